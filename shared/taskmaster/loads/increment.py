"""One water-marked read: the rows above the look-back's floor that have not been delivered yet."""

from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from taskmaster.connectors.columns import Column, schema_of
from taskmaster.connectors.sql.database import Database, TableName
from taskmaster.loads.lookback import HashedRows, LastWindow, Mask, NextWindow
from taskmaster.loads.mark_column import Bound, MarkType, find_mark_column
from taskmaster.model.errors import Permanent

BoundedQuery = Callable[[Bound | None, Bound | None], str]
"""Gives the SELECT for marks above the first bound and up to the second. None is no value yet."""


class Increment:
    """`hashes` is read at once, and counts only if it was written with the mark `saved`.

    Without it, `saved` is a mark set by hand, or None for a first load. The attributes are final,
    and `write_hashes` may be called, once `batches` is exhausted.
    """

    def __init__(
        self,
        db: Database,
        relation: TableName | str | BoundedQuery,
        columns: list[Column],
        mark_column: str,
        mark_type: MarkType,
        saved: str | None,
        look_back: timedelta | int,
        hashes: BinaryIO | None,
        scratch: Path,
        bounds_from: TableName | None = None,
    ) -> None:
        self.mark = saved
        self.new_null_marks = 0
        self.passed_null_marks = 0
        """Rows with a null mark that count as delivered because the mark was set by hand."""
        self._db, self._relation, self._columns = db, relation, columns
        self._look_back, self._bounds_from = look_back, bounds_from
        self._marks = self._source_marks = find_mark_column(db, columns, mark_column, mark_type)
        if callable(relation) and bounds_from:
            self._source_marks = find_mark_column(db, db.describe(bounds_from), mark_column, mark_type)
        self._saved = None if saved is None else self._marks.parse(saved)
        last = None if hashes is None else LastWindow(hashes)
        self._last = last if last and last.mark == self._saved else None
        if self._last:
            self._last.load([column.name for column in columns], scratch)
        self._floor = self._next_floor = self._last.floor if self._last else self._saved
        self._next = NextWindow(schema_of(columns), scratch)

    def batches(self) -> Iterator[pa.RecordBatch]:
        # The mark is fixed first, so a row that arrives during the read lies in the next window.
        mark = _greatest(self._saved, self._highest())
        if mark is not None:
            self._next_floor = _greatest(self._floor, self._marks.floor(mark, self._look_back))
        for batch in self._read(mark):
            new = self._sift(batch)
            if new.any():
                yield _only(batch, new)
        self.mark = None if mark is None else self._marks.text(mark)
        self._last = None

    def write_hashes(self, stream: BinaryIO) -> None:
        mark = None if self.mark is None else self._marks.parse(self.mark)
        self._next.write(stream, mark, self._next_floor)

    def _highest(self) -> int | None:
        source = self._bounds_from if callable(self._relation) else self._relation
        if source is None:
            raise Permanent("ExtractionSQL with water mark placeholders needs TableName, to find the mark.")
        return self._source_marks.highest(source)

    def _read(self, mark: int | None) -> Iterator[pa.RecordBatch]:
        if callable(self._relation):
            query = self._relation(*self._source_marks.query_bounds(self._floor, mark))
            return self._db.read(query, self._columns)
        where = ""
        if self._floor is not None:
            column = self._marks.column
            where = self._db.at_least(column, self._marks.bound(self._floor))
            if column.nullable:
                where = f"({where}) OR {self._db.quote(column.name)} IS NULL"
        return self._db.read(self._relation, self._columns, where)

    def _sift(self, batch: pa.RecordBatch) -> Mask:
        """Remembers the rows of the next window, and says which rows are new."""
        marks = self._marks.numbers(batch.column(self._marks.column.name))
        is_null: Mask = marks.is_null().to_numpy(zero_copy_only=False)
        new, kept = (_above(marks, floor) | is_null for floor in (self._floor, self._next_floor))
        hashed = new.copy() if self._last else kept
        if hashed.any():
            rows = HashedRows(_only(batch, hashed))
            self._next.add(rows, kept[hashed])
            if self._last:
                new[hashed] = ~self._last.claim(rows)
        if self._saved is not None and not self._last:
            self.passed_null_marks += marks.null_count
            new &= ~is_null
        self.new_null_marks += int((new & is_null).sum())
        return new


def _above(marks: pa.Array, floor: int | None) -> Mask:
    return np.ones(len(marks), bool) if floor is None else np.asarray(marks.fill_null(0)) > floor


def _only(batch: pa.RecordBatch, wanted: Mask) -> pa.RecordBatch:
    return batch if wanted.all() else batch.filter(pa.array(wanted))


def _greatest(*numbers: int | None) -> int | None:
    return max((number for number in numbers if number is not None), default=None)
