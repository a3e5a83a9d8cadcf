"""The only code that knows keys and indexes."""
