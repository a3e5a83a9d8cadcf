"""How the files of loads are named and found."""

import re
from collections.abc import Sequence
from itertools import count
from pathlib import PurePath
from posixpath import splitext

from taskmaster.model.systems import FileServer, StorageSystem

SEQUENCE_DIGITS = 10
_LONGEST_NAME = 56  # In bytes. With a number after it, PostgreSQL still takes it whole.


def numbered(name: str, sequence: int | str) -> str:
    """orders.parquet becomes orders.0000000007.parquet. Text, such as `*`, is put in as it is."""
    stem, extension = splitext(name)
    return (
        f"{stem}.{sequence:0{SEQUENCE_DIGITS}}{extension}"
        if isinstance(sequence, int)
        else f"{stem}.{sequence}{extension}"
    )


def chunk_of(name: str, number: int | str) -> str:
    """orders.parquet becomes orders.chunk_7.parquet, as in Go Fast."""
    return numbered(name, f"chunk_{number}")


def is_chunk_of(file: str, name: str) -> bool:
    stem, extension = map(re.escape, splitext(name))
    return re.fullmatch(rf"{stem}\.chunk_\d+{extension}", file) is not None


def sequence_in(file: str, name: str) -> int | None:
    """The inverse of `numbered`."""
    stem, extension = map(re.escape, splitext(name))
    found = re.fullmatch(rf"{stem}\.(\d{{{SEQUENCE_DIGITS}}}){extension}", file)
    return int(found[1]) if found else None


def has_wildcards(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern


def root_of(system: StorageSystem) -> str:
    """Ends in a slash. Two systems can lead to the same files."""
    if isinstance(system, FileServer):
        return PurePath(system.path).as_posix().rstrip("/") + "/"
    return f"{system.server.lower().replace('.dfs.', '.blob.', 1).rstrip('/')}/{system.container}/"


def free_name(text: str, taken: set[str]) -> str:
    """A name that suits a folder, a task and a table in any database, and adds it to `taken`.

    `taken` holds folded names, since many of those places ignore letter case.
    """
    plain = re.sub(r"\W+", "_", text).encode()[:_LONGEST_NAME].decode(errors="ignore")
    names = (plain if number == 1 else f"{plain}_{number}" for number in count(1))
    name = next(name for name in names if name.casefold() not in taken)
    taken.add(name.casefold())
    return name


def free_names(texts: Sequence[str], taken: set[str]) -> list[str]:
    """Those that need no change choose first, so that they keep their names."""
    order = sorted(range(len(texts)), key=lambda index: bool(re.search(r"\W", texts[index])))
    names = {index: free_name(texts[index], taken) for index in order}
    return [names[index] for index in range(len(texts))]
