"""Waits for what another process does."""

import time


def until(condition, seconds=60, pause=0.1):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "The condition never held"
        time.sleep(pause)
    return value
