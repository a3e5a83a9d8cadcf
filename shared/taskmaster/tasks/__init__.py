"""Task types and their registry."""
