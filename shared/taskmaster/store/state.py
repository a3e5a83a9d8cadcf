"""Everything that scheduling decisions read, held in memory with its indexes."""

from bisect import bisect_left, insort
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import Any, Literal, TypeVar

from taskmaster.model.instances import ACTIVE, NEVER, Cursor, Instance, Status
from taskmaster.model.loads import LoadState
from taskmaster.model.resolved import Traits
from taskmaster.store.catalog import Catalog

Section = Literal["definitions", "instances", "cursors", "load_states", "counters", "records"]
T = TypeVar("T", bound=tuple[Any, ...])

_NO_CURSOR = Cursor()
_NO_LOAD_STATE = LoadState()


class State:
    """Changed only through a Transaction, or by replaying one that another process committed."""

    def __init__(self, traits_of: Callable[[str], Traits]) -> None:
        self.catalog = Catalog(traits_of)
        self.instances: dict[int, Instance] = {}
        """The open ones. The rest are history."""
        self.cursors: dict[int, Cursor] = {}
        self.load_states: dict[int, LoadState] = {}
        self.counters: dict[str, int] = {}
        self.records: dict[str, str] = {}
        """History that is committed but has no row of its own yet."""

        self.timers: list[tuple[datetime, int]] = []
        """Instances by `due`."""
        self.slots: list[tuple[datetime, int]] = []
        """Tasks by the next slot to open."""
        self.ready: dict[int, list[tuple[datetime, int]]] = {}
        """For each group, the instances that only a limit holds, in the order they start."""
        self.active: dict[int, dict[int, Instance]] = {}
        """For each group, the queued and running instances."""
        self._by_task: dict[int, dict[int, Instance]] = {}
        self._by_run: dict[int, dict[int, Instance]] = {}

    def cursor(self, task_id: int) -> Cursor:
        return self.cursors.get(task_id, _NO_CURSOR)

    def load_state(self, task_id: int) -> LoadState:
        return self.load_states.get(task_id, _NO_LOAD_STATE)

    def open_of(self, task_id: int) -> list[Instance]:
        return list(self._by_task.get(task_id, {}).values())

    def open_in_run(self, run_id: int) -> Iterable[Instance]:
        return self._by_run.get(run_id, {}).values()

    def section(self, section: Section) -> Mapping[Any, Any]:
        return self.catalog.by_id if section == "definitions" else getattr(self, section)

    def set(self, section: Section, key: Any, value: Any) -> None:
        """None removes the entry."""
        if section == "definitions":
            self.catalog.set(key, value)
            return
        entries = getattr(self, section)
        old = entries.get(key)
        _place(entries, key, value)
        if section == "instances":
            if old:
                self._index(old, present=False)
            if value:
                self._index(value, present=True)
        elif section == "cursors":
            for cursor, present in ((old, False), (value, True)):
                if cursor and cursor.rule and not cursor.is_full and cursor.next_slot != NEVER:
                    _sort_in(self.slots, (cursor.next_slot, key), present)

    def _index(self, instance: Instance, present: bool) -> None:
        entry = instance if present else None
        _file_under(self._by_task, instance.task_id, instance.id, entry)
        if instance.run_id:
            _file_under(self._by_run, instance.run_id, instance.id, entry)
        if instance.due:
            _sort_in(self.timers, (instance.due, instance.id), present)
        if instance.status in ACTIVE:
            _file_under(self.active, instance.group_id, instance.id, entry)
        elif instance.status is Status.WAITING and instance.readiness == "ready":
            _sort_in(self.ready.setdefault(instance.group_id, []), (instance.slot, instance.id), present)


def _place(entries: dict[Any, Any], key: Any, value: Any) -> None:
    if value is None:
        entries.pop(key, None)
    else:
        entries[key] = value


def _file_under(index: dict[int, dict[int, Instance]], owner: int, id: int, value: Instance | None) -> None:
    _place(entries := index.setdefault(owner, {}), id, value)
    if not entries:
        del index[owner]


def _sort_in(entries: list[T], entry: T, present: bool) -> None:
    if present:
        insort(entries, entry)
    else:
        del entries[bisect_left(entries, entry)]
