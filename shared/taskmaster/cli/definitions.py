"""apply, export and secret set."""

import getpass
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from taskmaster.cli.output import counted, print_json, say, warn
from taskmaster.cli.session import Session
from taskmaster.model.errors import Invalid

if TYPE_CHECKING:
    from taskmaster.operations.definitions.files import Applied, Difference

_MOST_LISTED = 50
_SIGNS = {"Create": "+", "Change": "~", "Rename": ">"}


def apply(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A YAML file of definitions.")],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the difference, and change nothing.")
    ] = False,
) -> None:
    """Save what differs in a definitions file."""
    from taskmaster.operations.definitions import files

    session: Session = context.obj
    text = _read(file)
    folder = session.client.folder_of(file)
    try:
        applied = session.call(files.apply, Text=text, Folder=folder, DryRun=dry_run)
    except Invalid as error:
        raise Invalid(f"{file} was not applied, and nothing was changed.", *error.problems) from None
    if session.json:
        print_json(applied)
    else:
        _describe(applied)


def _read(file: Path) -> str:
    from taskmaster.operations.definitions.yaml_text import MAX_FILE_SIZE

    try:
        with file.open(encoding="utf-8-sig") as stream:
            return stream.read(MAX_FILE_SIZE + 1)
    except OSError as error:
        raise Invalid(f"Cannot read {file}: {error.strerror}.") from None
    except UnicodeError:
        raise Invalid(f"{file} is not UTF-8 text. Save it as UTF-8.") from None


def _difference(each: "Difference") -> list[str]:
    """Text of several lines is compared line by line."""
    from difflib import unified_diff

    before, after = each.before or "", each.after or ""
    if isinstance(before, str) and isinstance(after, str) and "\n" in before + after:
        lines = list(unified_diff(before.splitlines(), after.splitlines(), n=2, lineterm=""))[3:]
        if lines:
            return [
                f"{each.key}:",
                *("    ..." if s[0] == "@" else f"  {s[0]} {s[1:]}".rstrip() for s in lines),
            ]
    old, new = (json.dumps(value, ensure_ascii=False) for value in (each.before, each.after))
    return [f"{each.key}: {old} -> {new}"]


def _describe(applied: "Applied") -> None:
    listed = applied.changes if applied.dry_run else applied.changes[:_MOST_LISTED]
    for change in listed:
        say(f"{_SIGNS[change.action]} {change.kind.lower()} {change.path}")
        for each in change.differences:
            say("\n".join(f"    {line}" for line in _difference(each)))
    if more := len(applied.changes) - len(listed):
        say(f"... and {more:,} more")
    for notice in applied.notices[:_MOST_LISTED]:
        warn(f"Notice: {notice}")
    if more := len(applied.notices[_MOST_LISTED:]):
        warn(f"... and {counted(more, 'more notice')}; --json lists them all.")
    created = sum(change.action == "Create" for change in applied.changes)
    counts = (
        f"{created:,} created, {len(applied.changes) - created:,} changed, {applied.unchanged:,} unchanged."
    )
    say(f"Dry run, nothing saved: {counts}" if applied.dry_run else counts)


def export(context: typer.Context) -> None:
    """Print every definition as YAML."""
    from taskmaster.operations.definitions import files

    session: Session = context.obj
    exported = session.call(files.export)
    if session.json:
        print_json(exported)
    else:  # As UTF-8 whatever the locale, since that is what `apply` reads. YAML escapes control characters.
        sys.stdout.buffer.write(exported.text.encode())
        sys.stdout.buffer.flush()


def set_secret(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="NAME", help="Letters, digits and hyphens.")],
) -> None:
    """Store a secret, read from standard input."""
    from taskmaster.backends.base import MAX_SECRET_BYTES
    from taskmaster.operations import deployment

    session: Session = context.obj
    if context.args:  # The parser's own complaint would repeat it.
        raise Invalid("A secret is read from standard input, so that it stays out of the shell's history.")
    if sys.stdin.isatty():
        value = getpass.getpass("Value (hidden): ")
    else:
        data = sys.stdin.buffer.read(4 * MAX_SECRET_BYTES)
        try:
            value = data.removesuffix(b"\r\n" if data.endswith(b"\r\n") else b"\n").decode("utf-8-sig")
        except UnicodeError:
            raise Invalid("A secret must be UTF-8 text.") from None
    if not value:
        raise Invalid("The secret is empty. Type it at the prompt, or pipe it to standard input.")
    session.call(deployment.set_secret, Name=name, Value=value)
    if session.json:
        print_json({"Name": name})
    else:
        say(f"Stored the secret '{name}'.")
