"""Change data capture: a table's inserts, updates and deletes, read from the source's log."""
