"""What commands print. Users' text is never read as markup, and never steers the terminal."""

import re
import sys
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Any

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MOST_LINES = 30
_NUMBERS = ("Id", "Attempts", "Rows", "Runs", "Bytes")
_STYLES = {"Succeeded": "green", "Warning": "yellow", "Failed": "bold red", "Running": "cyan"}


def harmless(text: str) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def say(text: str) -> None:
    print(harmless(text), flush=True)


def warn(text: str, end: str = "\n") -> None:
    print(harmless(text), end=end, file=sys.stderr, flush=True)


def say_some(title: str, lines: Sequence[str], write: Callable[[str], None] = say) -> None:
    """The first few lines under their title. Without lines, nothing."""
    more = [f"... and {len(lines) - _MOST_LINES:,} more; --json lists them all"] * (len(lines) > _MOST_LINES)
    if lines:
        write("\n  ".join([title, *lines[:_MOST_LINES], *more]))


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
    """One line for each row, without the columns that are empty throughout."""
    cells = [list(map(_cell, row)) for row in rows]
    used = [index for index in range(len(columns)) if any(row[index] for row in cells)]
    lines = [[row[index] for index in used] for row in (columns, *cells)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    pads = [str.rjust if name in _NUMBERS else str.ljust for name in lines[0]]
    padded = [
        [pad(cell, width) for pad, cell, width in zip(pads, line, widths, strict=True)] for line in lines
    ]
    if sys.stdout.isatty():
        _print_styled(lines[0], padded)
    else:
        say("\n".join("  ".join(line).rstrip() for line in padded))


def _print_styled(columns: list[str], lines: list[list[str]]) -> None:
    """Messages too long for the terminal go under their rows."""
    from rich.console import Console
    from rich.padding import Padding
    from rich.text import Text

    console = Console()
    is_split = columns[-1] == "Message" and len("  ".join(lines[0])) > console.width
    for line in lines:
        is_header = line is lines[0]
        message = line.pop().rstrip() if is_split else ""
        text = Text("  ", style="bold" if is_header else "").join(
            Text(cell, _STYLES.get(cell.rstrip(), "") if name == "Status" else "")
            for name, cell in zip(columns, line, strict=False)
        )
        text.rstrip()
        console.print(text, soft_wrap=True)
        if message and not is_header:
            console.print(Padding(Text(message, "dim"), (0, 0, 0, 4), expand=False))
