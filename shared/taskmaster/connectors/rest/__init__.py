"""Reading paged HTTP APIs."""
