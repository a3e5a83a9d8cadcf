"""The Synchronize task that comes with each database. It lives in a reserved flow, and follows its system."""

from collections.abc import Sequence
from typing import Any

from taskmaster.model.definitions import Definition, Flow, Group, Saved, Task, kind_of, path_of
from taskmaster.store.catalog import Catalog
from taskmaster.store.transaction import Transaction

OWN_FLOW = Flow(name="_system")
_GROUP = Group(name="synchronize", flow=OWN_FLOW.name)
_BY = "Taskmaster"


def synchronize_task(system: str) -> Task:
    # The least weight, so that it fits any LoadLimit.
    return Task(
        name=system, flow=_GROUP.flow, group=_GROUP.name, type="Synchronize", source_system=system, weight=1
    )


def is_in_own_flow(spec: Definition) -> bool:
    return isinstance(spec, Flow | Group | Task) and path_of(spec).split("/")[0] == OWN_FLOW.name


def follows_system(spec: Definition) -> bool:
    return isinstance(spec, Task) and (spec.flow, spec.group, spec.type) == (
        _GROUP.flow,
        _GROUP.name,
        "Synchronize",
    )


def is_untouched(catalog: Catalog, spec: Definition) -> bool:
    """Saving the systems would bring it back as it is, and no definition of a user's names it."""
    as_added = synchronize_task(spec.name) if follows_system(spec) else _GROUP
    return spec in (as_added, OWN_FLOW) and all(
        is_untouched(catalog, user.spec) for user in catalog.referrers(spec)
    )


def goes_with_system(catalog: Catalog, spec: Definition) -> bool:
    return follows_system(spec) and not catalog.referrers(spec)


def follow_systems(txn: Transaction, changes: Sequence[tuple[Saved[Any] | None, Definition]]) -> None:
    """For changes that have been written. Renames come first, since they free names."""
    systems: list[tuple[Any, Any]] = [
        (old and old.spec, new) for old, new in changes if kind_of(new) == "System"
    ]
    catalog = txn.state.catalog
    for old, new in systems:
        if new.kind != "sql":
            remove_followers(txn, new)
        for task in catalog.referrers(new) if old and old.name != new.name else ():
            is_free = not catalog.find("Task", path_of(synchronize_task(new.name)))
            if goes_with_system(catalog, task.spec) and task.spec.name == old.name and is_free:
                txn.save(task.spec.but(name=new.name), _BY, task.id)
    for old, new in systems:
        is_new = new.kind == "sql" and not (old and old.kind == "sql")
        for spec in (OWN_FLOW, _GROUP, synchronize_task(new.name)) if is_new else ():
            if not catalog.find(kind_of(spec), path_of(spec)):
                txn.save(spec, _BY)


def remove_followers(txn: Transaction, system: Definition) -> None:
    for task in txn.state.catalog.referrers(system):
        if goes_with_system(txn.state.catalog, task.spec):
            txn.delete(task.id, _BY)
