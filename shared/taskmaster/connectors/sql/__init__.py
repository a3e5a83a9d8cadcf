"""SQL databases as sources and targets: dialects write the SQL, and links carry the rows."""
