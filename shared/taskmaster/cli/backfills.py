"""backfill, and backfills list and cancel."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from taskmaster.cli.options import DryRun, Force, NoWait, PathArgument, Reason
from taskmaster.cli.output import counted, print_json, print_table, say, say_some, warn
from taskmaster.cli.runs import print_outcome, read_newest
from taskmaster.cli.session import Session

if TYPE_CHECKING:
    from taskmaster.operations.backfills import BackfillPlan


def backfill(
    context: typer.Context,
    path: PathArgument,
    first: Annotated[str, typer.Option("--from", metavar="WHEN", help="A date or time in the flow's zone.")],
    last: Annotated[str, typer.Option("--to", metavar="WHEN", help="Both ends are included.")],
    downstream: Annotated[
        bool, typer.Option("--downstream", help="Also the tasks that depend on them.")
    ] = False,
    max_open: Annotated[int | None, typer.Option(metavar="N", help="Slots at work at once: 3.")] = None,
    force: Force = False,
    reason: Reason = "",
    dry_run: DryRun = False,
    no_wait: NoWait = False,
) -> None:
    """Run the past slots of a flow, group or task."""
    from taskmaster.operations.backfills import start_backfill

    session: Session = context.obj
    fields = {"Path": path, "From": first, "To": last, "Downstream": downstream, "MaxOpen": max_open}
    fields |= {"Force": force, "Reason": reason}
    plan = session.call(start_backfill, **fields, DryRun=True)
    if dry_run and session.json:
        print_json(plan)
        return
    _describe(plan, say if dry_run else warn)
    if dry_run:
        return
    session.confirm(f"Run {counted(sum(task.slots for task in plan.tasks), 'instance')}?")
    fields["To"] = plan.slots[-1].isoformat()  # No slot that has come since the preview.
    if not no_wait:
        _report(session, session.see_through(start_backfill, **fields))
    elif session.json:
        print_json(session.call(start_backfill, **fields))
    else:
        say(f"Started backfill {session.call(start_backfill, **fields).id}.")


def _describe(plan: "BackfillPlan", write: Callable[[str], None]) -> None:
    slots = [f"{slot:%Y-%m-%d %H:%M:%S}" for slot in plan.slots]
    if len(slots) > 7:
        slots[3:-3] = ["..."]
    say_some(f"{counted(len(plan.slots), 'slot')} ({plan.time_zone}):", slots, write)
    tasks = [f"{task.task}, {counted(task.slots, 'slot')}" for task in plan.tasks]
    say_some(f"{counted(len(tasks), 'task')}:", tasks, write)
    say_some("Left out:", [f"{each.task}: {each.reason}" for each in plan.left_out], write)


def _report(session: Session, plan: "BackfillPlan") -> None:
    from taskmaster.model.instances import COMPLETED

    total = sum(task.slots for task in plan.tasks)
    found = read_newest(session, total, BackfillId=plan.id)[0][::-1]
    if session.json:
        print_json({**plan.model_dump(), "Instances": found})
    else:
        print_outcome(found)
    if any(not instance.ended_at for instance in found):
        warn(f"Backfill {plan.id} goes on once its failures are mended, unless you cancel it.")
    elif len(found) < total:
        warn("Some slots have not run. `taskmaster backfills list` shows whether they are held.")
    if len(found) < total or any(instance.status not in COMPLETED for instance in found):
        raise typer.Exit(1)


def show(context: typer.Context) -> None:
    """List the backfills that are under way."""
    from taskmaster.operations.backfills import list_backfills

    session: Session = context.obj
    found = session.call(list_backfills)
    if session.json:
        print_json(found)
    elif found.items:
        print_table(
            (
                "Id",
                "Path",
                "Opened through (UTC)",
                "Last slot (UTC)",
                "Open",
                "Stuck",
                "Held, since",
                "Started by",
            ),
            (
                (b.id, b.path, b.opened_through, b.through, b.open, b.stuck, b.held_by or None, b.started_by)
                for b in found.items
            ),
        )
    else:
        say("No backfill is under way.")


def cancel(
    context: typer.Context, id: Annotated[int, typer.Argument(metavar="ID")], reason: Reason = ""
) -> None:
    """Open no further slot, and terminate what is open."""
    from taskmaster.operations.backfills import cancel_backfill

    session: Session = context.obj
    done = session.call(cancel_backfill, Id=id, Reason=reason)
    if session.json:
        print_json(done)
    else:
        say(f"Cancelled backfill {id}, and terminated {counted(done.terminated, 'instance')}.")
