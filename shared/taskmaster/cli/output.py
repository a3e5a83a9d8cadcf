"""What commands print. Users' text is never read as markup, and never steers the terminal."""

import re
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_STYLES = {"Succeeded": "green", "Warning": "yellow", "Failed": "bold red", "Running": "cyan"}


def harmless(text: str) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def say(text: str) -> None:
    print(harmless(text), flush=True)


def warn(text: str, end: str = "\n") -> None:
    print(harmless(text), end=end, file=sys.stderr, flush=True)


def print_json(value: Any) -> None:
    import json

    from pydantic_core import to_jsonable_python

    print(json.dumps(to_jsonable_python(value), indent=2 if sys.stdout.isatty() else None), flush=True)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S}"
    return "" if value is None else " ".join(harmless(str(value)).split("\n"))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A terminal gets it fitted to its width. Anything else gets one whole line for each row."""
    cells = [list(map(_cell, row)) for row in rows]
    used = [index for index in range(len(columns)) if any(row[index] for row in cells)]
    lines = [[row[index] for index in used] for row in (columns, *cells)]
    if sys.stdout.isatty():
        _print_fitted(lines[0], lines[1:])
        return
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    say("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines))


def _print_fitted(columns: list[str], rows: list[list[str]]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for name in columns:
        is_number = name in ("Id", "Attempts", "Rows")
        table.add_column(
            name,
            justify="right" if is_number else "left",
            overflow="fold",
            no_wrap=is_number or name == "Status",
        )
    for row in rows:
        styles = (
            _STYLES.get(cell, "") if name == "Status" else "" for name, cell in zip(columns, row, strict=True)
        )
        table.add_row(*map(Text, row, styles))
    Console().print(table)
