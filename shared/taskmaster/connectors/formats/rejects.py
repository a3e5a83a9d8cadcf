"""Rows that cannot be loaded: each is an error, unless the task allows some to be set aside."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import msgspec

from taskmaster.model.errors import Permanent

MAX_REJECTS_BYTES = 64 << 20


class Place(NamedTuple):
    file: str
    line: int
    position: int = 0
    """Tells apart the records that share a line."""

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}" + (f", record {self.position}" if self.position else "")


class Rejects:
    """A row that is added again, by another pass over its file, counts once."""

    def __init__(self, most: int = 0) -> None:
        self.most = most
        self._rows: dict[Place, bytes] = {}
        self._size = 0

    def __len__(self) -> int:
        return len(self._rows)

    def add(self, place: Place, column: str | None, reason: str, text: bytes) -> None:
        if place in self._rows:
            return
        if len(self._rows) == self.most:
            excess = f" That is one more bad row than MaxRejects, {self.most:,}." if self.most else ""
            where = f"{place}, column '{column}'" if column else place
            raise Permanent(f"{where}: {reason}.{excess}")
        entry = {"File": place.file, "Line": place.line, "Column": column, "Reason": reason}
        self._rows[place] = msgspec.json.encode(entry | {"Row": text.decode(errors="backslashreplace")})
        self._size += len(self._rows[place])
        if self._size > MAX_REJECTS_BYTES:
            raise Permanent(f"{place}: {reason}. The bad rows take more than {MAX_REJECTS_BYTES >> 20} MB.")

    def lines(self) -> Iterator[bytes]:
        """As JSON Lines."""
        return (self._rows[place] + b"\n" for place in sorted(self._rows))


def misfits(rows: range, attempt: Callable[[slice], object]) -> Iterator[tuple[int, Exception]]:
    """The rows that `attempt` refuses, in order, found by halving."""
    try:
        attempt(slice(rows.start, rows.stop))
        return
    except (ValueError, Permanent) as error:
        if len(rows) == 1:
            yield rows.start, error
            return
    yield from misfits(rows[: len(rows) // 2], attempt)
    yield from misfits(rows[len(rows) // 2 :], attempt)
