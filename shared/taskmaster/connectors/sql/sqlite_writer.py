"""SQLite's SQL for writing, and the forms in which it keeps values exact."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from taskmaster.connectors.casting import cast_exact, is_text
from taskmaster.connectors.columns import Column
from taskmaster.connectors.sql.database import Database, Stored, TableName, has_zone
from taskmaster.connectors.sql.fitting import refuse, storable
from taskmaster.connectors.sql.sqlite_link import SQLiteLink
from taskmaster.connectors.sql.sqlite_types import affinity, column_of, one_spelling
from taskmaster.connectors.sql.writer import FENCE_WAIT_SECONDS, Move, Writer
from taskmaster.model.errors import Permanent

_NAMES = {pa.bool_(): "BOOLEAN", pa.binary(): "BLOB", pa.string(): "TEXT", pa.date32(): "DATE"}
_LOOKS_NUMERIC = r"^\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\s*$"


class SQLiteWriter(Writer):
    def __init__(self, db: Database, link: SQLiteLink) -> None:
        super().__init__(db)
        self._link = link

    def declare(self, column: Column, keyed: bool = False) -> Stored:
        kind = storable(column.type)
        if types.is_decimal(kind):
            # TEXT in its name keeps SQLite from turning the digits into a float.
            fits_number = kind.precision <= (15 if kind.scale else 18)
            declared = f"DECIMAL{'' if fits_number else '_TEXT'}({kind.precision}, {kind.scale})"
        elif types.is_timestamp(kind) or types.is_time(kind):
            declared = "TIME" if types.is_time(kind) else "TIMESTAMPTZ" if kind.tz else "TIMESTAMP"
            declared += "(9)" if kind.unit == "ns" else ""
        else:
            declared = _NAMES.get(kind, "INTEGER" if types.is_integer(kind) else "REAL")
        return Stored(column_of(column.name, declared), declared)

    def name_fits(self, name: str) -> bool:
        return True

    def fit(self, values: pa.Array, stored: Stored) -> pa.Array:
        column, leaning = stored.column, affinity(stored.declared)
        if types.is_timestamp(column.type):
            values = _as_timestamps(values, column)
        elif types.is_string(column.type) and leaning != "TEXT":  # The declaration names no type.
            values = cast_exact(values, storable(values.type), column.name)
            if leaning == "NUMERIC" and types.is_string(values.type):
                values = _despite_affinity(values, stored)
        else:
            values = super().fit(values, stored)
        if types.is_floating(values.type):
            refuse(pc.is_nan(values), values, replace(stored, declared="SQLite, which turns it into NULL"))
        if types.is_decimal(values.type):
            as_number = leaning == "NUMERIC"
            return _as_numbers(values, stored) if as_number else cast_exact(values, pa.string(), column.name)
        return _spelt(values) if types.is_temporal(values.type) else values

    def staged_as(self, stored: Stored) -> str:
        return affinity(stored.declared) or "BLOB"

    def begin(self) -> None:
        self.db.link.execute("BEGIN IMMEDIATE")

    @contextmanager
    def bounded_waits(self) -> Iterator[None]:
        usual, self._link.patience = self._link.patience, FENCE_WAIT_SECONDS
        try:
            yield
        finally:
            self._link.patience = usual

    def schemas(self) -> list[str]:
        return []

    def place(self, table: TableName) -> TableName:
        return self.db.find(table) or TableName(None, table.name)

    def catalog(self, table: TableName) -> list[Stored]:
        return [
            replace(stored, collation=self._collation(table, stored)) for stored in super().catalog(table)
        ]

    def _collation(self, table: TableName, stored: Stored) -> str:
        # No pragma tells it, but a UNION compares as its first column does.
        nothing = f"SELECT {self.names([stored])} FROM {self.db.qualified(table)} WHERE 0"
        sql = f"SELECT count(*) FROM ({nothing} UNION VALUES ('a'), ('A'), ('b'), ('b '), ('b  '))"
        return {4: "NOCASE", 3: "RTRIM"}.get(self.db.query(sql)[0][0], "")

    def _is_fixed(self, stored: Stored) -> bool:
        return False

    def _delete(self, move: Move) -> str:
        deleted = f"SELECT {self.names(move.key, 's.')} FROM {move.source} s WHERE {self._is_delete()}"
        return f"DELETE FROM {move.target} WHERE ({self.names(move.key)}) IN ({deleted})"


def _as_timestamps(values: pa.Array, column: Column) -> pa.Array:
    """Text and counts since 1970 are already timestamps to SQLite, and an offset is kept anywhere."""
    if types.is_integer(values.type):
        return cast_exact(values, pa.int64(), column.name)
    if is_text(values.type):
        text = values.cast(pa.string())
        to_microseconds = pc.replace_substring_regex(one_spelling(text, zoned=True), r"(\.\d{6})\d+", r"\1")
        cast_exact(to_microseconds, pa.timestamp("us", "UTC"), column.name)
        return text
    kind = storable(values.type)
    keeps_own = types.is_timestamp(kind) and (kind.tz or not has_zone(column))
    return cast_exact(values, kind if keeps_own else column.type, column.name)


def _despite_affinity(text: pa.Array, stored: Stored) -> pa.Array:
    """SQLite turns text that looks like a number into one, unless the column is declared as text."""
    if stored.column.sql_type in ("numeric", "decimal", "number"):
        with suppress(Permanent):
            return cast_exact(text, pa.decimal256(76, 38), stored.column.name)
    plain_integer = pc.match_substring_regex(text, r"^(0|-?[1-9]\d{0,17})$")
    refuse(pc.and_not(pc.match_substring_regex(text, _LOOKS_NUMERIC), plain_integer), text, stored)
    return text


def _as_numbers(decimals: pa.Array, stored: Stored) -> pa.Array:
    with suppress(pa.ArrowInvalid):
        return decimals.cast(pa.int64())
    floats = decimals.cast(pa.string()).cast(pa.float64())
    if decimals.type.precision > 15:
        back = cast_exact(floats, pa.decimal256(76, decimals.type.scale), stored.column.name)
        changed = pc.or_(pc.not_equal(back, decimals.cast(back.type)), pc.greater(pc.abs(floats), 2.0**53))
        refuse(
            changed, decimals, replace(stored, declared=f"{stored.declared}, which SQLite keeps as a float")
        )
    return floats


def _spelt(times: pa.Array) -> pa.Array:
    """As SQLite's own functions write them, with a fraction only where there is one."""
    zoned = getattr(times.type, "tz", None)
    text = (times.view(pa.timestamp(times.type.unit)) if zoned else times).cast(pa.string())
    text = pc.replace_substring_regex(text, r"\.0+$|(\.\d{6})000$", r"\1")
    return pc.binary_join_element_wise(text, "+00:00", "") if zoned else text
