"""File formats, each converting to and from Arrow."""
