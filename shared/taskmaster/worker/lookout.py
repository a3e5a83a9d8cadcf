"""Once a minute, looks for trouble that no transaction shows: absent workers and endangered deadlines."""

import time
from datetime import datetime, timedelta

from taskmaster.model.instances import DAWN
from taskmaster.scheduling import dangers, outages
from taskmaster.store.store import Store
from taskmaster.store.transaction import Transaction

_EVERY = timedelta(seconds=55)  # Under a minute, so that no tick of the minute timer comes too early.
_REST = 20  # After a forecast, as a multiple of the time that it took.
_NEXT_FORECAST = "next_forecast"


class Lookout:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._due = DAWN

    def look(self) -> None:
        now = self._store.clock()
        if now < self._due:
            return
        self._due = now + _EVERY
        with self._store.read(fresh=False) as state:
            has_news = any(outages.news(state, now))
            is_turn = state.counters.get(_NEXT_FORECAST, 0) <= now.timestamp()
            deadlines = dangers.coming(state, now) if is_turn else {}
        if has_news:
            self._store.transact(outages.review)
        if deadlines:
            self._forecast(deadlines)

    def _forecast(self, deadlines: dict[dangers.Slot, datetime]) -> None:
        if not self._store.transact(_take_turn):
            return
        started = time.thread_time()
        with self._store.read(fresh=False) as state:
            copy = state.copy_later()
        found = dangers.foresee(copy(), self._store.clock(), deadlines)
        rest = timedelta(seconds=(time.thread_time() - started) * _REST)

        def report(txn: Transaction) -> None:
            dangers.report(txn, found)
            if rest > _EVERY:
                _put_off(txn, rest)

        if found or rest > _EVERY:
            self._store.transact(report)


def _take_turn(txn: Transaction) -> bool:
    """One process forecasts for all."""
    if is_turn := txn.state.counters.get(_NEXT_FORECAST, 0) <= txn.now.timestamp():
        _put_off(txn, _EVERY)
    return is_turn


def _put_off(txn: Transaction, pause: timedelta) -> None:
    txn.set("counters", _NEXT_FORECAST, int((txn.now + pause).timestamp()))
