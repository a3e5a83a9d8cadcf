"""How statements and rows travel to a database. What the statements say is the dialect's business."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from taskmaster.connectors.columns import Column

Row = tuple[Any, ...]

CONNECT_SECONDS = 30
BATCH_BYTES = 8 << 20
_MAX_ROWS = 20_000
_ROWS_AT_A_TIME = 32


class Link(ABC):
    """One session, in autocommit mode. Drivers' errors leave it as Permanent or Transient."""

    @abstractmethod
    def open(self) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def cancel(self) -> None: ...

    @abstractmethod
    def query(self, sql: str, params: Sequence[object] = ()) -> list[Row]: ...

    @abstractmethod
    def execute(self, sql: str) -> int:
        """Runs one or more statements to their end, and returns the number of rows that they changed."""

    @abstractmethod
    def fetch(self, sql: str, columns: list[Column]) -> Iterator[list[pa.Array]]:
        """The result in batches, each with an array of the given type for every column."""

    @abstractmethod
    def insert(self, table: str, names: list[str], batches: Iterable[list[pa.Array]]) -> None:
        """Adds rows to a table. `table` and `names` are already quoted."""


def column_batches(fetch_many: Callable[[int], Sequence[Sequence[Any]]]) -> Iterator[list[Row]]:
    """A cursor's rows as a tuple of values for each column, in batches of bounded size."""
    rows: list[Sequence[Any]] = []
    size, step = 0, 1
    while more := fetch_many(step):
        rows += more
        added = sum([len(v) + 50 if isinstance(v, str | bytes) else 40 for row in more for v in row])
        size += added
        step = max(1, min(step * 2, _ROWS_AT_A_TIME, BATCH_BYTES * len(more) // added))
        if size >= BATCH_BYTES or len(rows) >= _MAX_ROWS:
            yield list(zip(*rows, strict=True))
            rows, size = [], 0
    if rows:
        yield list(zip(*rows, strict=True))
