"""Takes messages and runs attempts."""
