"""Delivers rows exactly once: prepare, decide, publish."""
