"""What the change feeds of all databases share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

import pyarrow as pa

from taskmaster.connectors.columns import CHANGE_FIELDS, INSERT, Column, schema_of
from taskmaster.connectors.sql.database import Database, TableName
from taskmaster.model.errors import Permanent

LSN_BYTES = 10


class Feed(ABC):
    """One load's worth of a table's changes, or a snapshot of it."""

    columns: list[Column]
    """The table's own."""
    is_snapshot: bool
    mark: str
    """To be saved once `batches` is exhausted, even if it gave no rows."""
    _end: int

    def __init__(self, db: Database, table: TableName, notice: Callable[[str], None]) -> None:
        self._db, self._table, self._notice = db, db.resolve(table), notice
        self._name = db.qualified(self._table)

    def batches(self) -> Iterator[pa.RecordBatch]:
        """CHANGE_FIELDS, then the columns. Row order is apply order."""
        schema = pa.schema([*CHANGE_FIELDS, *schema_of(self.columns)])
        for arrays in self._snapshot() if self.is_snapshot else self._changes():
            yield pa.RecordBatch.from_arrays(arrays, schema=schema)

    def acknowledge(self) -> None:  # noqa: B027
        """Lets the source forget the changes, once the mark is durable. May be missed, repeated or late."""

    @abstractmethod
    def _changes(self) -> Iterator[list[pa.Array]]: ...

    def _snapshot(self) -> Iterator[list[pa.Array]]:
        values = (self._end.to_bytes(LSN_BYTES), bytes(LSN_BYTES), None, INSERT)
        fixed = [pa.scalar(value, field.type) for value, field in zip(values, CHANGE_FIELDS, strict=True)]
        for batch in self._db.read(self._table, self.columns):
            yield [pa.repeat(value, batch.num_rows) for value in fixed] + batch.columns

    def _describe(self) -> list[Column]:
        columns = self._db.describe(self._table)
        if not any(column.in_primary_key for column in columns):
            raise Permanent(
                f"{self._name} has no primary key, so its updates and deletes cannot be applied to a copy. "
                "Add one, or load the table in full or by water mark."
            )
        return columns

    def _gap(self, cause: str) -> Permanent:
        return Permanent(
            f"There is a gap in the changes of {self._name}: {cause}. The water mark is kept. "
            "`taskmaster watermark reset` takes a fresh snapshot."
        )

    def _start_over(self, cause: str) -> None:
        self.is_snapshot = True
        self._notice(f"{cause}, so this load is a fresh snapshot of {self._name}.")
