"""How the files of loads are named and found."""

import re
from pathlib import PurePath
from posixpath import splitext

from taskmaster.model.systems import FileServer, StorageSystem

SEQUENCE_DIGITS = 10


def numbered(name: str, sequence: int | str) -> str:
    """orders.parquet becomes orders.0000000007.parquet. Text, such as `*`, is put in as it is."""
    stem, extension = splitext(name)
    return (
        f"{stem}.{sequence:0{SEQUENCE_DIGITS}}{extension}"
        if isinstance(sequence, int)
        else f"{stem}.{sequence}{extension}"
    )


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
