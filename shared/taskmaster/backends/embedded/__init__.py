"""SQLite and folders: the back end that needs nothing installed."""
