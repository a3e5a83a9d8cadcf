"""Decides what runs and when. No I/O."""
