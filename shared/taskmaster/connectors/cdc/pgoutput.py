"""Decodes version 1 of PostgreSQL's logical replication protocol, a column at a time.

The layouts are those of "Logical Replication Message Formats" in PostgreSQL's manual.
"""

import struct
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from taskmaster.connectors.cdc.postgres_table import PostgresTable
from taskmaster.connectors.columns import DELETE, INSERT, UPDATE
from taskmaster.model.errors import Permanent

Numbers = NDArray[np.int64]
Mask = NDArray[np.bool_]

_BEGIN, _RELATION, _INSERT, _UPDATE, _DELETE = b"BRIUD"
_NEW_ROW, _TEXT, _UNCHANGED = b"Ntu"
_ALTERED = ""  # Stands for a column that has been renamed, retyped or dropped since.


@dataclass(frozen=True)
class Changes:
    """Changes in apply order, with their values as text."""

    commit_lsn: Numbers
    xid: Numbers
    sequence: Numbers
    """Rises within a transaction."""
    operation: Numbers
    values: dict[str, pa.Array]
    unsent: dict[str, Mask]
    """For each column, the inserts and updates whose value the log left out."""

    def __len__(self) -> int:
        return len(self.operation)

    def take(self, rows: Numbers) -> "Changes":
        return Changes(
            self.commit_lsn[rows],
            self.xid[rows],
            self.sequence[rows],
            self.operation[rows],
            {name: values.take(rows) for name, values in self.values.items()},
            {name: unsent[rows] for name, unsent in self.unsent.items()},
        )


class Decoder:
    """Takes one stream of messages, in pages that may end anywhere between two messages."""

    def __init__(self, table: PostgresTable, added: Collection[str]) -> None:
        """The columns in `added` are null in the changes made before they existed."""
        self._table, self._added = table, added
        self._relations = [part.oid for part in table.parts]
        self._names = [a.name for a in table.attributes]
        self._key = [a.name for a in table.attributes if a.in_key]
        self._layouts: dict[int, tuple[str, ...]] = {}
        self._begin = (0, 0, 0)  # The open transaction's commit LSN, id and first message.
        self._messages = 0

    def decode(self, data: bytes, lengths: Numbers) -> Iterator[Changes]:
        """`data` is messages laid end to end."""
        page = _Page(data)
        starts = lengths.cumsum() - lengths
        kinds = page.bytes[starts]
        transactions = self._transactions(page, starts, kinds)
        is_row = np.isin(kinds, (_INSERT, _UPDATE, _DELETE))
        # A relation is described before its first change, and again after its columns change.
        cuts = {0, *np.flatnonzero(kinds == _RELATION).tolist(), len(starts)}
        for first, stop in pairwise(sorted(cuts)):
            if kinds[first] == _RELATION:
                self._describe(data[starts[first] : starts[first] + lengths[first]])
            rows = first + np.flatnonzero(is_row[first:stop])
            for layout, run in self._runs(rows, page.number(starts[rows] + 1, 4)):
                yield self._changes(page, layout, starts[run], transactions[:, run])

    def _transactions(self, page: "_Page", starts: Numbers, kinds: NDArray[np.uint8]) -> Numbers:
        """For each message, its transaction's commit LSN and id, and its place in it."""
        begins = np.flatnonzero(kinds == _BEGIN)
        found = [page.number(starts[begins] + 1, 8), page.number(starts[begins] + 17, 4)]
        known = np.column_stack([self._begin, np.stack([*found, self._messages + begins])])
        result: Numbers = known[:, (kinds == _BEGIN).cumsum()]
        result[2] = self._messages + np.arange(len(starts)) - result[2]
        self._begin = tuple(known[:, -1])
        self._messages += len(starts)
        return result

    def _describe(self, message: bytes) -> None:
        (relation,) = struct.unpack_from(">I", message, 1)
        rest = message[5:].split(b"\0", 2)[2]  # After the schema's name and the table's.
        (count,) = struct.unpack_from(">H", rest, 1)
        present = {(a.name, a.type_id, a.modifier) for a in self._table.attributes}
        names, at = [], 3
        for _ in range(count):
            end = rest.index(0, at + 1)
            column = (rest[at + 1 : end].decode(), *struct.unpack_from(">Ii", rest, end + 1))
            names.append(column[0] if column in present else _ALTERED)
            at = end + 9
        if relation in self._relations and not set(self._key) <= set(names):
            raise Permanent(
                f"The key of {self._table.name} was altered after the water mark. "
                "`taskmaster watermark reset` takes a fresh snapshot."
            )
        self._layouts[relation] = tuple(names)

    def _runs(self, rows: Numbers, relations: Numbers) -> Iterator[tuple[tuple[str, ...], Numbers]]:
        """Neighbouring changes with one layout. Partitions may order their columns differently."""
        wanted = np.isin(relations, self._relations)
        distinct, which = np.unique(relations[wanted], return_inverse=True)
        layouts = [self._layouts[relation] for relation in distinct.tolist()]
        which = np.array([layouts.index(layout) for layout in layouts], int)[which]
        rows = rows[wanted]
        for first, stop in pairwise([*np.flatnonzero(np.diff(which, prepend=-1)), len(rows)]):
            yield layouts[which[first]], rows[first:stop]

    def _changes(
        self, page: "_Page", layout: tuple[str, ...], starts: Numbers, transactions: Numbers
    ) -> Changes:
        kinds = page.bytes[starts]
        has_old, has_new = page.bytes[starts + 5] != _NEW_ROW, kinds != _DELETE
        old, after_old = page.row(starts + 5, has_old, layout)
        new, _ = page.row(after_old, has_new, layout)
        unsent = {}
        for name in self._names:
            if name in layout:
                from_old = new[name].unchanged & old[name].is_text
                unsent[name] = new[name].unchanged & ~from_old
                new[name] = new[name].replaced(from_old, old[name])
            else:
                old[name] = new[name] = _Cells.nulls(len(starts))
                unsent[name] = has_new & (name not in self._added or _ALTERED in layout)

        key_changed = np.zeros(len(starts), bool)
        if (has_old & has_new).any():
            for name in self._key:
                differs = pc.not_equal(page.text(old[name]), page.text(new[name])).fill_null(False)
                key_changed |= differs.to_numpy(zero_copy_only=False)
        # Each message has two places: one for a delete, then one for an insert or update.
        message, half = np.nonzero(np.column_stack([~has_new | key_changed, has_new]))
        is_new = half.astype(bool)
        written = np.where((kinds == _INSERT) | key_changed, INSERT, UPDATE)
        commit_lsn, xid, place = transactions[:, message]
        return Changes(
            commit_lsn,
            xid,
            place * 2 + is_new,
            np.where(is_new, written[message], DELETE),
            {n: page.text(old[n].take(message).replaced(is_new, new[n].take(message))) for n in self._names},
            {name: mask[message] & is_new for name, mask in unsent.items()},
        )


@dataclass(frozen=True)
class _Cells:
    """Where one column's values lie in a page."""

    start: Numbers
    length: Numbers
    is_text: Mask
    unchanged: Mask

    @staticmethod
    def nulls(count: int) -> "_Cells":
        zeros, never = np.zeros(count, np.int64), np.zeros(count, bool)
        return _Cells(zeros, zeros, never, never)

    def take(self, rows: Numbers) -> "_Cells":
        return _Cells(self.start[rows], self.length[rows], self.is_text[rows], self.unchanged[rows])

    def replaced(self, where: Mask, other: "_Cells") -> "_Cells":
        return _Cells(
            np.where(where, other.start, self.start),
            np.where(where, other.length, self.length),
            np.where(where, other.is_text, self.is_text),
            self.unchanged & ~where,
        )


class _Page:
    def __init__(self, data: bytes) -> None:
        self._data = data + bytes(16)  # Rows that are absent are read too, and then ignored.
        self.bytes = np.frombuffer(self._data, np.uint8)

    def number(self, at: Numbers, size: int) -> Numbers:
        at_each_byte = np.ndarray(len(self._data) - size, f">u{size}", self._data, strides=(1,))
        return at_each_byte[at].astype(np.int64)

    def row(self, at: Numbers, present: Mask, layout: tuple[str, ...]) -> tuple[dict[str, _Cells], Numbers]:
        """Reads the rows at `at`, each a marker byte and TupleData. Also gives where they end."""
        at = at + 3 * present
        cells = {}
        for name in layout:
            kinds = self.bytes[at]
            is_text = present & (kinds == _TEXT)
            length = self.number(at + 1, 4) * is_text
            at = at + present + 4 * is_text
            cells[name] = _Cells(at, length, is_text, present & (kinds == _UNCHANGED))
            at = at + length
        return cells, at

    def text(self, cells: _Cells) -> pa.Array:
        """Views the page as values and the gaps between them, and copies the values out."""
        spans = np.flatnonzero(cells.is_text)
        starts, first, which = np.unique(cells.start[spans], return_index=True, return_inverse=True)
        edges = np.append(np.column_stack([starts, starts + cells.length[spans[first]]]), len(self._data))
        buffers = [None, pa.py_buffer(edges), pa.py_buffer(self._data)]
        pieces = pa.Array.from_buffers(pa.large_binary(), len(edges) - 1, buffers)
        picks = np.zeros(len(cells.start), np.int64)
        picks[spans] = which * 2
        return pieces.take(pa.array(picks, mask=~cells.is_text)).cast(pa.string())
