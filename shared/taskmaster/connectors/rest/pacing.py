"""Spaces out the requests that this process's tasks make to one system."""

import threading
import time

from taskmaster.model.systems import Rest

_lock = threading.Lock()
_last_turns: dict[tuple[str, str], float] = {}


def take_turn(system: Rest) -> float:
    """Zero if a request may go now. Else the seconds after which to ask again."""
    if not (limit := system.rate_limit):
        return 0
    key, gap = (system.name, system.base_url), limit.per.total_seconds() / limit.requests
    with _lock:
        now = time.monotonic()
        if (wait := _last_turns.get(key, now - 2 * gap) + gap - now) > 0:
            return wait
        _last_turns[key] = now
    return 0
