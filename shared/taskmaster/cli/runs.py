"""run, instances and logs."""

import signal
from collections import Counter
from typing import TYPE_CHECKING, Annotated, Any

import typer

from taskmaster.cli.notifications import warn_of_undelivered
from taskmaster.cli.output import counted, print_json, print_table, say, warn
from taskmaster.cli.session import Session
from taskmaster.model.errors import Transient

if TYPE_CHECKING:
    from taskmaster.operations.instances import InstanceView

_PATH_HELP = "A flow, flow/group or flow/group/task."
_RUN_KEYS = {"id", "task", "status", "attempts", "rows", "message"}
_LIST_KEYS = _RUN_KEYS | {"slot", "started_at", "ended_at"}


def run(
    context: typer.Context, path: Annotated[str, typer.Argument(metavar="PATH", help=_PATH_HELP)]
) -> None:
    """Run a flow, group or task once, and wait for it."""
    from taskmaster.cli.progress import watching
    from taskmaster.model.instances import COMPLETED

    session: Session = context.obj
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with watching(draw=not session.json) as watch:
            found = session.client.run(path, watch).instances
    except KeyboardInterrupt:
        raise Transient(
            "Interrupted. What is left of the run stays open; `taskmaster instances` shows it."
        ) from None
    if session.json:
        _print_json(found, _RUN_KEYS)
    else:
        _print_table(found, with_slot=False)
        say(
            ", ".join(f"{n:,} {status.lower()}" for status, n in Counter(i.status for i in found).items())
            + "."
        )
    if any(instance.status not in COMPLETED for instance in found):
        raise typer.Exit(1)


def instances(
    context: typer.Context,
    path: Annotated[str | None, typer.Argument(metavar="PATH", help=_PATH_HELP)] = None,
    status: Annotated[str | None, typer.Option("--status", metavar="STATUS", help="Such as Failed.")] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="How many: 50, or 10,000 with --json.")
    ] = None,
) -> None:
    """List instances, newest first."""
    from taskmaster.operations.instances import list_instances
    from taskmaster.operations.paging import MAX_PAGE

    session: Session = context.obj
    limit = limit or (10_000 if session.json else 50)
    found: list[InstanceView] = []
    cursor = None
    while len(found) < limit:
        size = min(limit - len(found), MAX_PAGE)
        page = session.call(list_instances, Path=path, Status=status, Cursor=cursor, PageSize=size)
        found += page.items
        if (cursor := page.next) is None:
            break
    if session.json:
        _print_json(found, _LIST_KEYS)
    elif found:
        _print_table(found, with_slot=True)
    else:
        say("No instances.")
    if cursor:
        warn(f"These are the newest {limit:,}. Raise --limit for more.")
    warn_of_undelivered(session)


def _print_json(found: list["InstanceView"], keys: set[str]) -> None:
    print_json({"Instances": [instance.model_dump(mode="json", include=keys) for instance in found]})


def _print_table(found: list["InstanceView"], with_slot: bool) -> None:
    print_table(
        ("Id", "Task", "Slot (UTC)", "Status", "Attempts", "Rows", "Message"),
        (
            (
                i.id,
                i.task,
                i.slot if with_slot else None,
                i.status,
                i.attempts,
                None if i.rows is None else f"{i.rows:,}",
                i.message,
            )
            for i in found
        ),
    )


def logs(
    context: typer.Context,
    instance: Annotated[int, typer.Argument(metavar="INSTANCE", help="The Id that `instances` shows.")],
) -> None:
    """Print the log of each attempt at an instance."""
    from taskmaster.operations.instances import get_instance, get_log, list_executions

    session: Session = context.obj
    shown = session.call(get_instance, Id=instance)
    attempts = [
        (execution, session.call(get_log, Id=instance, Attempt=execution.attempt).items)
        for execution in session.call(list_executions, Id=instance).items
    ]
    if session.json:
        executions: list[Any] = [{**execution.model_dump(), "Log": lines} for execution, lines in attempts]
        print_json({"Executions": executions})
        return
    say(f"{shown.task}: {shown.status}, {counted(shown.attempts, 'attempt')}. {shown.message}".rstrip())
    for execution, lines in attempts:
        started = f"{execution.started_at:%Y-%m-%d %H:%M:%S} UTC"
        say(f"\nAttempt {execution.attempt}: {execution.status}, started {started} on {execution.worker}")
        for line in lines:
            say(f"{line.at:%H:%M:%S} {line.kind:<9} " + line.text.rstrip().replace("\n", "\n" + " " * 19))
