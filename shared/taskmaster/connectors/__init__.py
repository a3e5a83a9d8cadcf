"""Reaches databases, files and web APIs."""
