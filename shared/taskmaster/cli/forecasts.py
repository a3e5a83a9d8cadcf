"""simulate and estimates reset."""

from collections import defaultdict
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from taskmaster.cli.options import OptionalPath, PathArgument
from taskmaster.cli.output import counted, print_json, print_table, say, say_some
from taskmaster.cli.session import Session

if TYPE_CHECKING:
    from taskmaster.operations.forecasts import Expected, Simulation

_MOST_ROWS = 100
_MOST_IN_PATH = 12


def simulate(
    context: typer.Context,
    path: OptionalPath = None,
    date: Annotated[str | None, typer.Option("--date", metavar="DATE", help="That day's slots.")] = None,
    hours: Annotated[int | None, typer.Option(metavar="N", help="Or those of the next N hours: 24.")] = None,
) -> None:
    """Forecast when tasks start and end, and what will be late."""
    from taskmaster.operations import forecasts

    session: Session = context.obj
    found = session.call(forecasts.simulate, Path=path, Date=date, Hours=hours)
    if session.json:
        print_json(found)
        return
    say(f"Forecast from {_at(found.start)} to {_at(found.through)} ({found.time_zone}).")
    if found.is_cut_short:
        say("It stops there, since it holds as many instances as a forecast may.")
    if not found.items:
        say("Nothing is due.")
        return
    _print_times([item for item in found.items if item.start])
    if len(found.critical_path) > 1:
        say("\nCritical path:")
        _print_path(found.critical_path)
    _print_troubles(found)


def _at(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S}" if moment else "never"


def _print_times(items: list["Expected"]) -> None:
    by_task: dict[str, list[Expected]] = defaultdict(list)
    for item in items:
        by_task[item.task].append(item)
    if items:
        say("")
    if len(items) > _MOST_ROWS and len(by_task) < len(items):
        print_table(
            ("Task", "Runs", "First start", "Last end", "Note"),
            ((task, len(own), own[0].start, own[-1].end, _note(own[0])) for task, own in by_task.items()),
        )
    elif items:
        print_table(
            ("Task", "Slot", "Start", "End", "Deadline", "Note"),
            ((i.task, i.slot, i.start, i.end, i.deadline, _note(i)) for i in items),
        )


def _note(item: "Expected") -> str:
    return ", ".join(["milestone"] * item.is_milestone + ["guess"] * item.is_guess)


def _print_path(path: list["Expected"], indent: str = "  ") -> None:
    texts = [f"{_at(item.start)} to {_at(item.end)}  {item.task}" for item in path]
    if len(texts) > _MOST_IN_PATH + 1:
        half = _MOST_IN_PATH // 2
        texts[half:-half] = [f"... {len(texts) - _MOST_IN_PATH:,} more ..."]
    say("\n".join(indent + text for text in texts))


def _print_troubles(found: "Simulation") -> None:
    if found.late:
        say("\nLate:")
    for late in found.late[:20]:
        end = f"ends at {_at(late.end)}" if late.end else "never starts"
        say(f"  {late.task} is due by {_at(late.deadline)}, and {end}")
        if len(late.critical_path) > 1:
            _print_path(late.critical_path, "    ")
    if more := len(found.late[20:]):
        say(f"  ... and {more:,} more")
    if not found.late and any(item.deadline for item in found.items):
        say("\nNo milestone will be late.")
    for title, is_skipped in (("Never starts", False), ("Skipped", True)):
        unstarted = [i for i in found.items if not i.start and i.is_skipped == is_skipped]
        say_some(f"\n{title}:", [f"{i.task}, slot {_at(i.slot)}: {i.note}" for i in unstarted])
    if guessed := {item.task for item in found.items if item.is_guess and item.start}:
        say(f"\nA guess is one minute, for {counted(len(guessed), 'task')} with no recent success to go by.")


def reset_estimates(context: typer.Context, path: PathArgument) -> None:
    """Forget how long the tasks under a path took."""
    from taskmaster.operations import forecasts

    session: Session = context.obj
    done = session.call(forecasts.reset_estimates, Path=path)
    if session.json:
        print_json(done)
    else:
        say(f"Forgot the durations of {counted(done.tasks, 'task')}.")
