"""Removes ended instances that are older than their flow's KeepHistory, and old notifications.

A transaction first condemns a batch: from then on none of it can be rerun, and the state lists its
rows. Any process can then delete those, and a second transaction strikes them off.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import islice

from taskmaster.backends.base import MAX_WRITES, Conflict, Write
from taskmaster.model.definitions import Flow
from taskmaster.model.instances import DAWN, Instance
from taskmaster.store import keys
from taskmaster.store.encoding import unpack
from taskmaster.store.history import History
from taskmaster.store.state import State
from taskmaster.store.store import Store
from taskmaster.store.transaction import Transaction

EVERY = timedelta(hours=1)
KEEP_NOTIFICATIONS = timedelta(days=90)
BATCH = 100
_ATTEMPT_ROWS = 200  # Read at a time, since logs are large.


class Retention:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._table = store.table
        self._due = DAWN
        self._round: Iterator[bool] = iter(())
        self._at_work = threading.Lock()

    def work(self, seconds: float = 0) -> bool:
        """Takes one step of the hourly round, or as many as fit the time. False when there are no more."""
        if not self._at_work.acquire(blocking=False):
            return False
        try:
            stop_at = time.monotonic() + seconds
            while (more := next(self._round, False) or self._begin()) and time.monotonic() < stop_at:
                pass
            return more
        finally:
            self._at_work.release()

    def _begin(self) -> bool:
        now = self._store.clock()
        if now < self._due:
            return False
        self._due, self._round = now + EVERY, self._steps(now)
        return next(self._round, False)

    def _steps(self, now: datetime) -> Iterator[bool]:
        self._store.flush()
        self._remove_condemned()
        start = keys.ENDED
        while first := self._table.scan(start, keys.end_of(keys.ENDED), 1):
            flow_id, _ = keys.parse_ended(start := first[0].key)
            stop = keys.ended(flow_id, now - self._keep_of(flow_id))
            while start < stop and (rows := self._table.scan(start, stop, BATCH)):
                if self._condemn([row.key for row in rows]):
                    start = rows[-1].key + "!"
                    self._remove_condemned()
                yield True
            start = keys.end_of(keys.ended_in(flow_id))
            yield True
        start = keys.newest_first(keys.NOTIFICATIONS, int((now - KEEP_NOTIFICATIONS).timestamp()))
        while rows := self._table.scan(start, keys.end_of(keys.NOTIFICATIONS), BATCH):
            self._delete([row.key for row in rows])
            yield True

    def _keep_of(self, flow_id: int) -> timedelta:
        with self._store.read(fresh=False) as state:
            saved = state.catalog.by_id.get(flow_id)
        flow: Flow = saved.spec if saved else self._deleted(flow_id)
        return flow.keep_history

    def _deleted(self, flow_id: int) -> Flow:
        return Flow.model_validate(next(History(self._store).revisions(flow_id)).value)

    def _condemn(self, entries: list[str]) -> bool:
        """False if an operator changed history meanwhile, so that what was read may be out of date."""
        with self._store.read() as state:
            amendments = state.counters.get("amendments")
            wanted = _wanted(state)
        self._store.flush()
        found = {entry: self._rows(entry) for entry in entries if keys.parse_ended(entry)[1] not in wanted}

        def condemn(txn: Transaction) -> bool:
            if txn.state.counters.get("amendments") != amendments:
                return False
            for entry, (id, rows) in found.items():
                txn.set("removals", entry, rows)
                if id and id > txn.state.counters.get("highest_removed", 0):
                    txn.set("counters", "highest_removed", id)
            return True

        return not found or self._store.transact(condemn)

    def _rows(self, entry: str) -> tuple[int | None, tuple[str, ...]]:
        """The instance that goes with this entry of the index, if any, and the rows to delete."""
        flow_id, id = keys.parse_ended(entry)
        row = self._table.get(keys.newest_first(keys.INSTANCES, id))
        instance = Instance.model_validate_json(unpack(row.value)) if row else None
        if instance and entry == keys.ended_entry(instance):
            return id, (*keys.lists_of(instance), *self._attempt_rows(id), entry)
        if instance and instance.flow_id == flow_id:  # It has ended again since, and has a later entry.
            return None, (entry,)
        return None, (keys.newest_first(keys.instances_of(flow_id), id), entry)

    def _attempt_rows(self, id: int) -> Iterator[str]:
        start, stop = keys.attempts(id), keys.end_of(keys.attempts(id))
        while True:
            rows = self._table.scan(start, stop, _ATTEMPT_ROWS)
            yield from (row.key for row in rows)
            if len(rows) < _ATTEMPT_ROWS:
                return
            start = rows[-1].key + "!"

    def _remove_condemned(self) -> None:
        with self._store.read(fresh=False) as state:
            removals = dict(state.removals)
        if not removals:
            return
        rows = iter(dict.fromkeys(key for rows in removals.values() for key in rows))
        while some := list(islice(rows, MAX_WRITES)):
            self._delete(some)

        def strike_off(txn: Transaction) -> None:
            txn.next("amendments")  # Whoever read one of them earlier must read again.
            for entry in removals:
                txn.set("removals", entry, None)

        self._store.transact(strike_off)

    def _delete(self, row_keys: list[str]) -> None:
        try:
            self._table.commit([Write(key, None) for key in row_keys])
        except Conflict:  # Some are gone already: a process crashed here, or another is at it.
            for key in row_keys:
                with suppress(Conflict):
                    self._table.commit([Write(key, None)])


def is_condemned(state: State, id: int) -> bool:
    row = keys.newest_first(keys.INSTANCES, id)
    return any(row in rows for rows in state.removals.values())


def _wanted(state: State) -> set[int | None]:
    """Instances that are open again, or that operators are told to rerun."""
    named = {setback.instance_id for cursor in state.cursors.values() for setback in cursor.setbacks}
    return named.union(state.instances)
