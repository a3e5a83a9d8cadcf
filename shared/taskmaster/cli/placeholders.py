"""placeholders."""

from typing import Annotated

import typer

from taskmaster.cli.output import print_json, print_table
from taskmaster.cli.session import Session

Slot = Annotated[
    str | None, typer.Option(metavar="TIME", help="A date or an ISO 8601 time. By default, now.")
]


def placeholders(
    context: typer.Context,
    path: Annotated[str | None, typer.Argument(metavar="PATH", help="A task, to see its values.")] = None,
    slot: Slot = None,
) -> None:
    """List the placeholders, with their meanings."""
    from taskmaster.operations.placeholders import list_placeholders

    session: Session = context.obj
    found = session.call(list_placeholders, Path=path, Slot=slot)
    if session.json:
        print_json(found)
    else:
        print_table(("Placeholder", "Value", "Meaning"), ((p.name, p.value, p.meaning) for p in found.items))
