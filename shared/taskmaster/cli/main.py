"""The `taskmaster` command. Each command imports what it uses only when it runs."""

import io
import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from taskmaster.cli import definitions, demo, marks, notifications, runs, serving
from taskmaster.cli.output import warn
from taskmaster.cli.session import Session
from taskmaster.model.errors import RequestError, TaskmasterError

FAILED, WRONG_REQUEST = 1, 2

_SHARED_FLAGS, _SHARED_VALUES = ("--json", "--yes", "-y"), ("--home", "--url")
_EPILOG = "Every command also takes --home DIR, --url URL, --json and --yes."

cli = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)


def _group(name: str, help: str) -> typer.Typer:
    cli.add_typer(group := typer.Typer(no_args_is_help=True, rich_markup_mode=None), name=name, help=help)
    return group


for _command in (
    demo.demo,
    definitions.apply,
    definitions.export,
    runs.run,
    runs.instances,
    runs.logs,
    serving.serve,
    serving.worker,
):
    cli.command(epilog=_EPILOG)(_command)
_secrets = _group("secret", "Store passwords, keys and tokens.")
_secrets.command("set", epilog=_EPILOG, context_settings={"allow_extra_args": True})(definitions.set_secret)
_group("schedule", "Try out cron rules.").command("preview")(definitions.preview)
_marks = _group("watermark", "Read or move how far a task has loaded.")
_marks.command("show", epilog=_EPILOG)(marks.show)
_marks.command("set", epilog=_EPILOG, context_settings={"ignore_unknown_options": True})(
    marks.move
)  # As in -5.
_marks.command("reset", epilog=_EPILOG)(marks.reset)
cli.add_typer(_notifications := typer.Typer(rich_markup_mode=None), name="notifications")
_notifications.callback(invoke_without_command=True, epilog=_EPILOG)(notifications.show)
_notifications.command("test", epilog=_EPILOG)(notifications.test)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"taskmaster {version('taskmaster')}")
        raise typer.Exit


@cli.callback()
def _start(
    context: typer.Context,
    home: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="Where state is kept: TASKMASTER_HOME, or ~/.taskmaster."),
    ] = None,
    url: Annotated[
        str | None,
        typer.Option(
            "--url", metavar="URL", help="Talk to a running app: TASKMASTER_URL, with TASKMASTER_TOKEN."
        ),
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Go ahead without asking.")] = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Scheduled data movement and job orchestration, defined as data."""
    context.obj = session = Session(os.environ, home, url, json, yes)
    context.call_on_close(session.close)


def _shared_first(args: Sequence[str]) -> list[str]:
    """Moves the options that every command takes to the front, where they are parsed."""
    shared: list[str] = []
    others: list[str] = []
    rest = list(args)
    while rest and rest[0] != "--":
        arg = rest.pop(0)
        if arg in _SHARED_VALUES:
            shared += [arg, rest.pop(0) if rest and not rest[0].startswith("--") else ""]
        else:
            is_shared = arg in _SHARED_FLAGS or arg.partition("=")[0] in _SHARED_VALUES
            (shared if is_shared else others).append(arg)
    return shared + others + rest


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name that the locale lacks must not fail a command.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        cli(_shared_first(sys.argv[1:]), prog_name="taskmaster")
    except TaskmasterError as error:
        warn(f"Error: {error}")
        sys.exit(WRONG_REQUEST if isinstance(error, RequestError) else FAILED)
    except Exception as error:
        warn(f"Error: {type(error).__name__}: {error}")
        sys.exit(FAILED)
