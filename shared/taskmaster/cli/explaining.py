"""why."""

from collections.abc import Iterator
from textwrap import shorten
from typing import TYPE_CHECKING, Annotated

import typer

from taskmaster.cli.output import counted, print_json, say
from taskmaster.cli.session import Session

if TYPE_CHECKING:
    from taskmaster.operations.explaining import Explanation, Reason

_HELP = "A flow, flow/group, flow/group/task, or an instance's id."
_LONGEST_MESSAGE = 400


def why(
    context: typer.Context, subject: Annotated[str, typer.Argument(metavar="PATH|INSTANCE", help=_HELP)]
) -> None:
    """Say why something is not running, and what would release it."""
    from taskmaster.operations.explaining import explain_instance, explain_path

    session: Session = context.obj
    if subject.isdecimal():
        found = session.call(explain_instance, Id=subject)
    else:
        found = session.call(explain_path, Path=subject)
    if session.json:
        print_json(found)
    else:
        say("\n".join(lines(found)))


def lines(found: "Explanation") -> Iterator[str]:
    if not found.reasons:
        yield f"'{found.subject}' has no tasks."
    trail: list[Reason] = []
    for reason in found.reasons:
        if not reason.depth and (not trail or _who(trail[0]) != _who(reason)):
            yield "\n" * bool(trail) + _who(reason)
        del trail[reason.depth :]
        indent = "  " * (reason.depth + 1)
        if reason.steps_before:
            yield f"{indent}... {counted(reason.steps_before, 'more step')} ..."
        is_named = not trail or (not reason.steps_before and _names(trail[-1].reason, reason))
        yield f"{indent}{reason.reason}" if is_named else f"{indent}{_who(reason)} {reason.reason}"
        if reason.message:
            yield f"{indent}  > {shorten(reason.message, _LONGEST_MESSAGE, placeholder=' ...')}"
        trail.append(reason)
    if found.left_out > sum(reason.steps_before for reason in found.reasons):
        yield f"\n{counted(found.left_out, 'further reason')} left out. Ask about one task for its own."
    if found.releases:
        yield "\nWhat would release it:"
        yield from (f"  {release}" for release in found.releases)
    if found.more_releases:
        yield f"  and {found.more_releases:,} more"


def _who(reason: "Reason") -> str:
    return f"'{reason.task}' (instance {reason.instance_id})" if reason.instance_id else f"'{reason.task}'"


def _names(text: str, reason: "Reason") -> bool:
    return _who(reason) in text
