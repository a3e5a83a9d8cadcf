"""Verifying, repairing and undoing loads."""
