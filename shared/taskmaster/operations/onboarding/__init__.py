"""Proposes definitions that keep a copy of a whole database in step."""
