"""Taskmaster: scheduled data movement and job orchestration, defined as data."""
