"""The stored picture of a database's structure."""

from taskmaster.app import App
from taskmaster.loads.structure import Structure, read_structure
from taskmaster.model.audit import Caller
from taskmaster.model.definitions import path_of
from taskmaster.model.errors import NotFound
from taskmaster.operations.access import Permission
from taskmaster.operations.definitions.own_tasks import synchronize_task
from taskmaster.operations.paths import by_id
from taskmaster.operations.use_case import ById, use_case


@use_case("GET", "/systems/{Id}/structure", Permission.READ)
def get_structure(app: App, caller: Caller, request: ById) -> Structure:
    """Reads a database's tables and columns as Synchronize last saw them, and what had changed."""
    with app.store.read() as state:
        system = by_id(state.catalog, "System", request.id).spec
    if system.kind != "sql":
        raise NotFound(f"'{system.name}' is of type {system.type}, and has no tables.")
    if structure := read_structure(app.backend.blobs, request.id):
        return structure
    task = path_of(synchronize_task(system.name))
    raise NotFound(f"'{system.name}' has not been synchronized yet. Run '{task}'.")
