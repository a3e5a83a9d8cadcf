"""Upkeep beside the scheduler. Each chore has a thread, so a slow one holds up nothing else."""

import logging
import threading
from collections.abc import Callable, Sequence

_PAUSE_AFTER_ERROR = 5

logger = logging.getLogger("taskmaster")


def attempt(chore: Callable[[], object]) -> bool:
    try:
        chore()
    except Exception:
        logger.exception("chore.failed")
        return False
    return True


class Chores:
    def __init__(
        self, chores: Sequence[Callable[[], object]], poll: float, settle: Callable[[], None]
    ) -> None:
        """Each chore is called every `poll` seconds. `settle` waits for what they have started."""
        self._poll = poll
        self._settle = settle
        self._stopping = threading.Event()
        self._threads = [threading.Thread(target=self._repeat, args=(c,), daemon=True) for c in chores]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join()
        self._settle()

    def _repeat(self, chore: Callable[[], object]) -> None:
        pause = self._poll
        while not self._stopping.wait(pause):
            pause = self._poll if attempt(chore) else _PAUSE_AFTER_ERROR
