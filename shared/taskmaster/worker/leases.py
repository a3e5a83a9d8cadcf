"""Watches a process's running attempts: renews their leases, saves their logs, and enforces timeouts."""

import logging
import threading
from datetime import datetime, timedelta

from taskmaster.model.instances import DAWN
from taskmaster.scheduling import lifecycle
from taskmaster.store.store import Store
from taskmaster.store.transaction import Transaction
from taskmaster.worker.attempt import RunningAttempt

_LOOK_EVERY = 0.2
_SAVE_LOG_EVERY = timedelta(seconds=3)

logger = logging.getLogger("taskmaster")


class LeaseKeeper:
    def __init__(self, store: Store, lease: timedelta) -> None:
        self._store = store
        self._lease = lease
        self._lock = threading.Condition()
        self._kept: dict[RunningAttempt, tuple[datetime, int]] = {}  # When renewed, and log lines saved.
        self._is_watching = False

    def keep(self, attempt: RunningAttempt) -> None:
        with self._lock:
            self._kept[attempt] = (self._store.clock(), 0)
            if not self._is_watching:
                self._is_watching = True
                threading.Thread(target=self._watch, name="leases", daemon=True).start()

    def release(self, attempt: RunningAttempt) -> None:
        with self._lock:
            del self._kept[attempt]
            if not self._kept:
                self._lock.notify_all()

    def stop_all(self, reason: str) -> None:
        for attempt in self._attempts():
            _stop_aside(attempt, reason)

    def wait_until_idle(self, seconds: float) -> bool:
        with self._lock:
            return self._lock.wait_for(lambda: not self._kept, seconds)

    def renew_due(self) -> None:
        """Call it before a tick too, so that a laptop that wakes from sleep keeps its own attempts."""
        now = self._store.clock()
        with self._lock:
            kept = dict(self._kept)
        # One that ignores being stopped is left to its lease.
        alive = [a for a in kept if now - (a.stopped_at or now) < self._lease]
        if not any(self._is_due(attempt, *kept[attempt], now) for attempt in alive):
            return
        written = {attempt: attempt.log.written for attempt in alive}
        logs = {attempt: attempt.log.lines() for attempt in alive if written[attempt] > kept[attempt][1]}

        def renew(txn: Transaction) -> list[RunningAttempt]:
            held = [attempt for attempt in alive if lifecycle.renew(txn, attempt.instance, self._lease)]
            for attempt in logs.keys() & held:
                txn.record_log(attempt.instance.id, attempt.instance.attempts, logs[attempt])
            return held

        held = self._store.transact(renew)
        with self._lock:
            self._kept.update(
                {attempt: (now, written[attempt]) for attempt in alive if attempt in self._kept}
            )
        for attempt in set(alive) - set(held):
            _stop_aside(attempt, "The attempt lost its lease.")

    def _is_due(self, attempt: RunningAttempt, renewed_at: datetime, saved: int, now: datetime) -> bool:
        has_news = attempt.log.written > saved
        return now - renewed_at >= min(self._lease / 3, _SAVE_LOG_EVERY if has_news else self._lease)

    def _attempts(self) -> list[RunningAttempt]:
        with self._lock:
            return list(self._kept)

    def _watch(self) -> None:
        pause, stopped_last = threading.Event(), DAWN
        while True:
            pause.wait(_LOOK_EVERY)
            with self._lock:
                if not self._kept:
                    self._is_watching = False
                    return
            now = self._store.clock()
            # Again and again, since a cancel that falls between two statements stops neither.
            for attempt in self._attempts():
                if now >= attempt.deadline and (
                    not attempt.stopped_at or now - stopped_last > _SAVE_LOG_EVERY
                ):
                    stopped_last = now
                    _stop_aside(attempt)
            try:
                self.renew_due()
            except Exception:
                logger.exception("lease.not_renewed")


def _stop_aside(attempt: RunningAttempt, reason: str = "") -> None:
    """Cancelling talks to a server that may hang, and other leases must not wait for it."""
    threading.Thread(target=attempt.stop, args=(reason,), name="stop", daemon=True).start()
