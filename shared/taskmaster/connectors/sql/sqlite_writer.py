"""SQLite's SQL for writing, and the forms in which it keeps values exact."""

import re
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
from taskmaster.connectors.sql.sqlite_types import ANY_DECIMAL, affinity, column_of, one_spelling
from taskmaster.connectors.sql.writer import FENCE_WAIT_SECONDS, Move, Writer
from taskmaster.model.errors import Permanent

_NAMES = {pa.bool_(): "BOOLEAN", pa.binary(): "BLOB", pa.string(): "TEXT", pa.date32(): "DATE"}
_FLOAT_DIGITS = 15
_LONGEST_NUMBER = 300
_PLAIN = r"^-?[0-9]+(\.[0-9]+)?$"
_LOOKS_NUMERIC = r"^\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\s*$"


class SQLiteWriter(Writer):
    def __init__(self, db: Database, link: SQLiteLink) -> None:
        super().__init__(db)
        self._link = link

    def declare(self, column: Column, keyed: bool = False) -> Stored:
        kind = storable(column.type)
        if types.is_decimal(kind):
            fits_number = kind.precision <= (_FLOAT_DIGITS if kind.scale else 18)
            declared = f"{'DECIMAL' if fits_number else ANY_DECIMAL.upper()}({kind.precision}, {kind.scale})"
        elif types.is_string(kind) and column.sql_type in ("numeric", ANY_DECIMAL):
            declared = ANY_DECIMAL.upper()
        elif types.is_timestamp(kind) or types.is_time(kind):
            declared = "TIME" if types.is_time(kind) else "TIMESTAMPTZ" if kind.tz else "TIMESTAMP"
            declared += "(9)" if kind.unit == "ns" else ""
        else:
            declared = _NAMES.get(kind, "INTEGER" if types.is_integer(kind) else "REAL")
        return Stored(column_of(column.name, declared), declared)

    def widened(self, stored: Stored, kind: pa.DataType) -> Stored:
        """A declaration cannot be altered, and does not keep out wider values."""
        return replace(stored, column=replace(stored.column, type=kind))

    def retype(self, table: TableName, stored: Stored) -> None:
        pass

    def name_fits(self, name: str) -> bool:
        return True

    def fit(self, values: pa.Array, stored: Stored) -> pa.Array:
        column, leaning = stored.column, affinity(stored.declared)
        if types.is_timestamp(column.type):
            values = _as_timestamps(values, column)
        elif column.sql_type == ANY_DECIMAL or (types.is_decimal(column.type) and leaning == "BLOB"):
            return _numbers_where_exact(cast_exact(super().fit(values, stored), pa.string(), column.name))
        elif types.is_string(column.type) and leaning != "TEXT":  # The declaration names no type.
            values = cast_exact(values, storable(values.type), column.name)
            if leaning == "NUMERIC" and types.is_string(values.type):
                values = _despite_affinity(values, stored)
        else:
            values = super().fit(values, stored)
        if types.is_floating(values.type):
            refuse(pc.is_nan(values), values, replace(stored, declared="SQLite, which turns it into NULL"))
        if types.is_decimal(values.type):
            as_number = leaning in ("NUMERIC", "INTEGER")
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

    def delete_others(self, move: Move) -> int:
        # Without an index it would search all of the keys for each row.
        self.db.link.execute(f"CREATE INDEX taskmaster_keys ON {move.source} ({self.names(move.key)})")
        return super().delete_others(move)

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


def _numbers_where_exact(text: pa.Array) -> pa.Array:
    """Integers, floats where the digits come back from them, and else the digits. Equal values stay equal."""
    with suppress(pa.ArrowInvalid):
        if pc.match_substring_regex(text, _PLAIN).false_count == 0:
            if not pc.match_substring(text, ".").true_count:
                return text.cast(pa.int64())
            if pc.max(pc.binary_length(pc.ascii_rtrim(text, "0"))).as_py() <= _FLOAT_DIGITS:
                floats = text.cast(pa.float64())
                if pc.max(pc.abs(floats)).as_py() < 10**_FLOAT_DIGITS:
                    return floats
    values = [digits and _number_if_exact(digits) for digits in text.to_pylist()]
    classes = {int: pa.int64(), float: pa.float64(), str: pa.string()}
    places = {kind: place for place, kind in enumerate(classes)}
    return pa.UnionArray.from_sparse(
        pa.array([places.get(type(value), 0) for value in values], pa.int8()),
        [pa.array([v if type(v) is kind else None for v in values], to) for kind, to in classes.items()],
    )


def _number_if_exact(digits: str) -> int | float | str:
    if len(digits) > _LONGEST_NUMBER or not re.match(_PLAIN, digits):
        return digits
    whole, _, part = digits.partition(".")
    part = part.rstrip("0")
    if not part and -(2**63) <= int(whole) < 2**63:
        return int(whole)
    if part and len((whole + part).lstrip("-0")) <= _FLOAT_DIGITS:
        return float(digits)
    return f"{whole}.{part}" if part else whole


def _spelt(times: pa.Array) -> pa.Array:
    """As SQLite's own functions write them, with a fraction only where there is one."""
    zoned = getattr(times.type, "tz", None)
    text = (times.view(pa.timestamp(times.type.unit)) if zoned else times).cast(pa.string())
    text = pc.replace_substring_regex(text, r"\.0+$|(\.\d{6})000$", r"\1")
    return pc.binary_join_element_wise(text, "+00:00", "") if zoned else text
