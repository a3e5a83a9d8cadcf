"""Watches a process's running attempts: renews their leases, saves their logs, and stops them when due."""

import logging
import threading
from datetime import datetime, timedelta
from weakref import WeakKeyDictionary

from taskmaster.model.instances import DAWN
from taskmaster.scheduling import lifecycle
from taskmaster.store.store import Store
from taskmaster.store.transaction import Transaction
from taskmaster.worker.attempt import RunningAttempt

_LOOK_EVERY = 0.2
_STOP_AGAIN_AFTER = timedelta(seconds=2)
_SAVE_LOG_EVERY = timedelta(seconds=3)

logger = logging.getLogger("taskmaster")


class LeaseKeeper:
    def __init__(self, store: Store, lease: timedelta, poll: float) -> None:
        self._poll = timedelta(seconds=poll)
        self._store = store
        self._lease = lease
        self._lock = threading.Condition()
        self._kept: dict[RunningAttempt, tuple[datetime, int]] = {}  # When renewed, and log lines saved.
        self._stopped: WeakKeyDictionary[RunningAttempt, datetime] = WeakKeyDictionary()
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

        def renew(txn: Transaction) -> None:
            held = [attempt for attempt in alive if lifecycle.renew(txn, attempt.instance, self._lease)]
            for attempt in logs.keys() & held:
                attempt.save_log(txn, logs[attempt])

        self._store.transact(renew)
        with self._lock:
            self._kept.update(
                {attempt: (now, written[attempt]) for attempt in alive if attempt in self._kept}
            )

    def _is_due(self, attempt: RunningAttempt, renewed_at: datetime, saved: int, now: datetime) -> bool:
        has_news = attempt.log.written > saved
        return now - renewed_at >= min(self._lease / 3, _SAVE_LOG_EVERY if has_news else self._lease)

    def _attempts(self) -> list[RunningAttempt]:
        with self._lock:
            return list(self._kept)

    def _watch(self) -> None:
        pause, read_at = threading.Event(), self._store.clock()
        while True:
            pause.wait(_LOOK_EVERY)
            with self._lock:
                if not self._kept:
                    self._is_watching = False
                    return
            now = self._store.clock()
            if fresh := now - read_at >= self._poll:
                read_at = now
            try:
                self._stop_overdue(now)
                self._stop_unwanted(now, fresh)
                self.renew_due()
            except Exception:
                logger.exception("lease.not_renewed")

    def _stop_overdue(self, now: datetime) -> None:
        for attempt in self._attempts():
            if now >= attempt.deadline:
                self._stop(attempt, now)

    def _stop_unwanted(self, now: datetime, fresh: bool) -> None:
        attempts = self._attempts()
        with self._store.read(fresh) as state:
            instances = [state.work(attempt.instance.id) for attempt in attempts]
        for attempt, instance in zip(attempts, instances, strict=True):
            if instance is None or instance.attempt != attempt.instance.attempt:
                self._stop(attempt, now, "The attempt lost its lease.")
            elif instance.stop and not attempt.instance.stop:  # Else it is there to settle a load.
                self._stop(attempt, now, instance.stop.message)

    def _stop(self, attempt: RunningAttempt, now: datetime, reason: str = "") -> None:
        """Again and again, since a cancel that falls between two statements stops neither."""
        if now - self._stopped.get(attempt, DAWN) >= _STOP_AGAIN_AFTER:
            self._stopped[attempt] = now
            _stop_aside(attempt, reason)


def _stop_aside(attempt: RunningAttempt, reason: str = "") -> None:
    """Cancelling talks to a server that may hang, and other leases must not wait for it."""
    threading.Thread(target=attempt.stop, args=(reason,), name="stop", daemon=True).start()
