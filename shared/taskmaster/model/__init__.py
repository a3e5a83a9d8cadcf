"""Definitions and state as typed, immutable values. No I/O."""
