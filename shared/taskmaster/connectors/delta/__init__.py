"""Delta tables. The deltalake library keeps the log; rows are merged here, in bounded memory."""
