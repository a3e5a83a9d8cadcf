"""The definitions, indexed by id, by path and by what refers to them."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from taskmaster.model.definitions import (
    BUILT_IN_SCHEDULES,
    Definition,
    Flow,
    Group,
    Kind,
    Saved,
    Schedule,
    Task,
    kind_of,
    path_of,
)
from taskmaster.model.instances import DAWN
from taskmaster.model.resolved import ResolvedTask, Traits, inherited, resolve

Reference = tuple[Kind, str]


def references(spec: Definition) -> list[Reference]:
    """Everything that a definition names, its parent included."""
    found: list[tuple[Kind, str | None]] = []
    if isinstance(spec, Flow | Group | Task):
        found.append(("Schedule", spec.schedule))
    if isinstance(spec, Group):
        found.append(("Flow", spec.flow))
    if isinstance(spec, Task):
        found += [("Group", f"{spec.flow}/{spec.group}")]
        found += [("System", spec.source_system), ("System", spec.target_system)]
        found += [("Task", path) for path in spec.upstream_paths()]
    return [(kind, path) for kind, path in found if path]


def _key(kind: Kind, path: str) -> Reference:
    return kind, path.casefold()


class Catalog:
    def __init__(self, traits_of: Callable[[str], Traits]) -> None:
        self.by_id: dict[int, Saved[Any]] = {}
        self._traits_of = traits_of
        self._by_path: dict[Reference, set[int]] = defaultdict(set)  # Two only in the midst of a swap.
        self._referrers: dict[Reference, set[int]] = defaultdict(set)
        self._resolved: dict[int, ResolvedTask] = {}
        for id, spec in BUILT_IN_SCHEDULES.items():
            self.set(
                id,
                Saved[Schedule](id=id, revision=1, created_by="", changed_by="", changed_at=DAWN, spec=spec),
            )

    def set(self, id: int, saved: Saved[Any] | None) -> None:
        self._resolved.clear()
        if old := self.by_id.pop(id, None):
            self._by_path[_key(kind_of(old.spec), path_of(old.spec))].discard(id)
            for reference in references(old.spec):
                self._referrers[_key(*reference)].discard(id)
        if saved:
            self.by_id[id] = saved
            self._by_path[_key(kind_of(saved.spec), path_of(saved.spec))].add(id)
            for reference in references(saved.spec):
                self._referrers[_key(*reference)].add(id)

    def find(self, kind: Kind, path: str | None) -> Saved[Any] | None:
        """Letter case is ignored."""
        for id in self._by_path.get(_key(kind, path or ""), ()):
            return self.by_id[id]
        return None

    def all(self, kind: Kind) -> list[Saved[Any]]:
        return [saved for saved in self.by_id.values() if kind_of(saved.spec) == kind]

    def referrers(self, spec: Definition) -> list[Saved[Any]]:
        """The definitions that name this one: children, users and dependants, oldest first."""
        return [self.by_id[id] for id in sorted(self._referrers.get(_key(kind_of(spec), path_of(spec)), ()))]

    def dependants(self, task: ResolvedTask) -> frozenset[int]:
        return frozenset(self._referrers.get(_key("Task", task.path), ()))

    def tasks_under(self, saved: Saved[Any]) -> Iterator[int]:
        """A task itself, or the tasks that take something from a flow, group, schedule or system."""
        if isinstance(saved.spec, Task):
            yield saved.id
        else:
            for referrer in self.referrers(saved.spec):
                yield from self.tasks_under(referrer)

    def task(self, id: int) -> ResolvedTask:
        """Only for a catalog in which every reference holds, as it does after each commit."""
        if (resolved := self._resolved.get(id)) is None:
            resolved = self._resolved[id] = self._resolve(self.by_id[id])
        return resolved

    def _resolve(self, task: Saved[Task]) -> ResolvedTask:
        spec = task.spec
        flow, group = self._get("Flow", spec.flow), self._get("Group", f"{spec.flow}/{spec.group}")
        schedule = self.find("Schedule", inherited("schedule", spec, group.spec, flow.spec))
        return resolve(
            task,
            group,
            flow,
            schedule.spec if schedule else None,
            self.find("System", spec.source_system),
            self.find("System", spec.target_system),
            tuple(self._get("Task", path).id for path in spec.upstream_paths()),
            self._traits_of(spec.type),
        )

    def _get(self, kind: Kind, path: str) -> Saved[Any]:
        if (saved := self.find(kind, path)) is None:
            raise LookupError(f"{kind} '{path}' is named but not defined")
        return saved
