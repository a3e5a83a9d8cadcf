"""Makes every reference hold: each resolves, is spelled as its target is, fits, and closes no cycle."""

from graphlib import CycleError, TopologicalSorter
from typing import Any

from taskmaster.model.definitions import Flow, Group, Kind, Task, kind_of, path_of
from taskmaster.operations.definitions.layout import Layout
from taskmaster.operations.paths import some
from taskmaster.operations.validation import Path
from taskmaster.tasks.registry import TASK_TYPES, check_task

_NAMED: tuple[tuple[str, str, Kind], ...] = (
    ("schedule", "Schedule", "Schedule"),
    ("source_system", "SourceSystem", "System"),
    ("target_system", "TargetSystem", "System"),
)


def link(layout: Layout, unreadable: set[tuple[Kind, str]]) -> None:
    """Rewrites the layout's definitions, adds those that name a renamed one, and notes the problems."""
    _Linker(layout, unreadable).run()


class _Linker:
    def __init__(self, layout: Layout, unreadable: set[tuple[Kind, str]]) -> None:
        self._layout = layout
        self._catalog = layout.catalog
        self._unreadable = unreadable
        self._upstream: dict[int, list[int]] = {}

    def run(self) -> None:
        layout = self._layout
        for id in layout.moved():
            for referrer in self._catalog.referrers(self._catalog.by_id[id].spec):
                layout.specs.setdefault(referrer.id, referrer.spec)
        for id, spec in list(layout.specs.items()):
            if isinstance(spec, Flow | Group | Task):
                layout.specs[id] = self._linked(id, spec)
        for id, draft in layout.drafts.items():
            if draft.settings:
                self._check_task(id)
            elif kind_of(draft.spec) == "System":
                self._check_users_of(id)
        self._check_cycles()

    def _linked(self, id: int, spec: Flow | Group | Task) -> Any:
        changes: dict[str, Any] = {}
        for name, key, kind in _NAMED:
            if (written := getattr(spec, name, None)) is not None:
                target = self._target(id, kind, written.strip(), (key,)) if written.strip() else None
                changes[name] = self._layout.spec(target).name if target else None
        if isinstance(spec, Task):
            author = spec if id in self._layout.drafts else self._catalog.by_id[id].spec
            found = [
                self._target(id, "Task", p, ("DependsOn", i)) for i, p in enumerate(author.upstream_paths())
            ]
            self._upstream[id] = list(dict.fromkeys(filter(None, found)))
            paths = (path_of(self._layout.spec(upstream)) for upstream in self._upstream[id])
            changes["depends_on"] = tuple(map(spec.relative, paths))
        return spec.but(**changes)

    def _target(self, id: int, kind: Kind, path: str, key: Path) -> int | None:
        layout = self._layout
        if (draft := layout.drafts.get(id)) is None:  # What is stored means the names as they were.
            saved = self._catalog.find(kind, path)
            return saved.id if saved else None
        if target := layout.follow(kind, path):
            return target
        if (kind, path.rpartition("/")[2].casefold()) not in self._unreadable:
            near = layout.nearest(kind, path)
            if isinstance(draft.spec, Task) and kind == "Task":
                path, near = draft.spec.relative(path), near and draft.spec.relative(near)
            fix = f"did you mean '{near}'?" if near else "define it, or name one that exists"
            if kind == "Schedule" and not near and len(path.split()) >= 5:
                fix = "define the cron rule under Schedules, and write its Name here"
            shown = (
                "of that name" if set(path) & set("=@") else f"'{path[:700]}'"
            )  # Maybe a connection string.
            layout.problems.add((*draft.at, *key), f"there is no {kind.lower()} {shown}; {fix}")
        return None

    def _systems(self, task: Task) -> list[Any]:
        ids = (
            name and self._layout.find("System", name) for name in (task.source_system, task.target_system)
        )
        return [self._layout.spec(id) if id else None for id in ids]

    def _check_task(self, id: int) -> None:
        draft, task = self._layout.drafts[id], self._layout.specs[id]
        assert isinstance(draft.spec, Task) and draft.settings
        written, systems = (draft.spec.source_system, draft.spec.target_system), self._systems(task)
        if all(system or not (name or "").strip() for name, system in zip(written, systems, strict=True)):
            self._layout.problems.add_under(draft.at, check_task(task, draft.settings, *systems))

    def _check_users_of(self, id: int) -> None:
        """A changed system must still fit the tasks that the request leaves alone."""
        layout, old = self._layout, self._catalog.by_id.get(id)
        if old is None or old.spec == layout.specs[id]:
            return
        for user in self._catalog.referrers(old.spec):
            if user.id not in layout.drafts:
                task = layout.spec(user.id)
                for problem in check_task(task, TASK_TYPES[task.type].parse(task), *self._systems(task)):
                    message = f"this no longer fits the task '{path_of(task)}': {problem}"
                    layout.problems.add((*layout.drafts[id].at, "Type"), message)

    def _check_cycles(self) -> None:
        graph: dict[int, Any] = dict(self._upstream)
        todo = [id for upstream in graph.values() for id in upstream]
        while todo:
            if (id := todo.pop()) not in graph:
                graph[id] = self._catalog.task(id).upstream
                todo += graph[id]
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as error:
            ring = error.args[1][:0:-1]
            start = next(index for index, id in enumerate(ring) if id in self._layout.drafts)
            names = [path_of(self._layout.spec(id)) for id in ring[start:] + ring[:start]]
            cycle = f"{some(names, ' -> ', most=30)} -> {names[0]}"
            at = (*self._layout.drafts[ring[start]].at, "DependsOn")
            self._layout.problems.add(at, f"this makes a cycle: {cycle}; remove one of these links")
