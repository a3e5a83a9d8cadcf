"""Arguments and options that several commands take."""

from typing import Annotated

import typer

_PATH_HELP = "A flow, flow/group or flow/group/task."

PathArgument = Annotated[str, typer.Argument(metavar="PATH", help=_PATH_HELP)]
OptionalPath = Annotated[str | None, typer.Argument(metavar="[PATH]", help=_PATH_HELP)]
TaskPath = Annotated[str, typer.Argument(metavar="TASK", help="Written as flow/group/task.")]
PathOption = Annotated[str | None, typer.Option("--path", metavar="PATH", help=_PATH_HELP)]
System = Annotated[str | None, typer.Option("--system", metavar="NAME", help="Only tasks that use it.")]
Since = Annotated[
    str | None, typer.Option("--since", metavar="6h", help="Only those that are open, or ended within it.")
]
Reason = Annotated[str, typer.Option("--reason", metavar="TEXT", help="Recorded with your name.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what it would do, and change nothing.")]
Force = Annotated[bool, typer.Option("--force", help="Let an older slot replace newer output.")]
NoWait = Annotated[bool, typer.Option("--no-wait", help="Return at once, and leave the work to a server.")]
