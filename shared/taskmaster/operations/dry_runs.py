"""Dry runs: what a run would do, and whether it could."""

from datetime import datetime
from graphlib import TopologicalSorter

from taskmaster.app import App
from taskmaster.model.audit import Caller
from taskmaster.model.base import Value
from taskmaster.operations.access import Permission
from taskmaster.operations.parameters import checked
from taskmaster.operations.paths import by_path
from taskmaster.operations.placeholders import SlotText, slot_for
from taskmaster.operations.runs import WithParameters, runnable
from taskmaster.operations.use_case import use_case
from taskmaster.tasks.connections import Connections
from taskmaster.tasks.dry_run import DryRun, Finding, Made
from taskmaster.tasks.file_wait import awaited_by
from taskmaster.tasks.log import Log
from taskmaster.tasks.registry import TASK_TYPES


class TryRun(WithParameters):
    path: str
    """A flow, flow/group or flow/group/task."""
    slot: SlotText = None


class TriedTask(Value):
    task: str
    slot: datetime
    passed: bool
    findings: list[Finding]


class Tried(Value):
    passed: bool
    """No check failed."""
    tasks: list[TriedTask]
    left_out: list[str]


@use_case("POST", "/runs/dry-run", Permission.RUN)
def dry_run(app: App, caller: Caller, request: TryRun) -> Tried:
    """Checks each task under a path, and shows what it would do. It changes nothing."""
    now = app.store.clock()
    with app.store.read() as state:
        catalog = state.catalog
        chosen, left_out = runnable(
            catalog, by_path(catalog, request.path), lambda task: slot_for(task, request.slot, now)
        )
        tasks = {task.id: task for task in chosen}
        upstream = {id: [other for other in catalog.graph.upstream(id) if other in tasks] for id in tasks}
    parameters = checked(chosen, request.parameters, request.parameters_as_text)
    made: dict[int, list[Made]] = {}
    tried = []
    for id in TopologicalSorter(upstream).static_order():
        task, log = tasks[id], Log(app.store.clock)
        before = list({one.task + one.text: one for other in upstream[id] for one in made[other]}.values())
        values = task.placeholders(slot_for(task, request.slot, now), parameters)
        _describe(dry := DryRun(task, values, log, Connections(app.backend, log), before))
        made[id], findings = before + dry.made, dry.findings()
        passed = all(finding.kind != "Failed" for finding in findings)
        tried.append(TriedTask(task=task.path, slot=values.slot, passed=passed, findings=findings))
    return Tried(passed=all(task.passed for task in tried), tasks=tried, left_out=left_out)


def _describe(dry: DryRun) -> None:
    if not dry.connects:
        dry.say("Note", f"It runs on the runtime '{dry.task.runtime}', so no system or secret is checked.")
    task_type = TASK_TYPES[dry.task.spec.type]
    with dry.checking():
        settings = task_type.parse(dry.task.spec)
        if (awaited := awaited_by(dry.task, task_type.input(settings))) and awaited.system and awaited.files:
            dry.reads(awaited.system, awaited.files, "Waits")
        task_type.describe(dry, settings)
