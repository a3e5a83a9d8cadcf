"""The SQL for reading SQLite, where a column can hold anything."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import dropwhile
from typing import Any
from uuid import uuid4

import pyarrow as pa
from pyarrow import types

from taskmaster.connectors.columns import Column
from taskmaster.connectors.sql import scripts
from taskmaster.connectors.sql.database import (
    Database,
    Stored,
    TableName,
    all_of,
    as_mark,
    has_zone,
    in_terms_of,
)
from taskmaster.connectors.sql.sqlite_link import SQLiteLink
from taskmaster.connectors.sql.sqlite_types import (
    EPOCH,
    MICROSECONDS_FROM,
    MILLISECONDS_FROM,
    NANOSECONDS_FROM,
    affinity,
    column_of,
    from_epoch,
    instant,
    to_arrow,
)
from taskmaster.connectors.sql.sqlite_writer import SQLiteWriter
from taskmaster.connectors.sql.writer import Writer
from taskmaster.model.errors import Permanent

_INTEGER, _REAL, _TEXT, _BLOB, _BIG_INTEGER = 1, 2, 4, 8, 16
_CLASSES = (
    "total(DISTINCT CASE typeof({0}) WHEN 'text' THEN 4 WHEN 'real' THEN 2 WHEN 'blob' THEN 8 "
    "WHEN 'integer' THEN iif({0} BETWEEN -9007199254740992 AND 9007199254740992, 1, 16) END)"
)
_KEYED = """
SELECT c.name FROM pragma_index_list(?1) i, pragma_index_info(i.name) c WHERE i.origin IN ('u', 'pk')
UNION SELECT "from" FROM pragma_foreign_key_list(?1)"""


class SQLite(Database):
    """It has no schemas, so a table's schema is ignored."""

    syntax = scripts.SQLITE
    link: SQLiteLink

    def quote(self, name: str) -> str:
        # In double quotes, the name of a missing column would be taken for a string.
        return "`" + name.replace("`", "``") + "`"

    def qualified(self, table: TableName) -> str:
        return self.quote(table.name)

    def _time_literal(self, value: datetime) -> str:
        return self._text_literal(value.isoformat(" "))

    def writer(self) -> Writer:
        return SQLiteWriter(self, self.link)

    def _open_transactions(self) -> int:
        return self.link.in_transaction

    def default_schema(self) -> None:
        return None

    def tables(self, named: str | None = None) -> list[TableName]:
        rows = self.query("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")
        return [TableName(None, name) for (name,) in rows]

    def base_tables(self) -> list[TableName]:
        rows = self.query("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'")
        return [TableName(None, name) for (name,) in rows]

    def find(self, table: TableName) -> TableName | None:
        return super().find(TableName(None, table.name))

    def catalog(self, table: TableName) -> list[Stored]:
        sql = 'SELECT name, type, "notnull", pk, hidden FROM pragma_table_xinfo(?) WHERE hidden <> 1'
        rows = self.query(sql, [table.name])
        keyed = {name for (name,) in self.query(_KEYED, [table.name])}
        found = []
        for name, declared, required, primary, hidden in rows:
            column = replace(
                column_of(name, declared),
                nullable=not (required or primary),
                in_primary_key=bool(primary),
                in_any_key=bool(primary) or name in keyed,
                is_identity=bool(primary) and name not in keyed,  # Only the row id has no index.
                is_computed=bool(hidden),
            )
            found.append(Stored(column, declared))
        return found

    def _query_columns(self, sql: str) -> list[Column]:
        # A view passes on the declared types of the columns that it selects.
        view = TableName(None, f"taskmaster_{uuid4().hex}")
        self.query(f"CREATE TEMP VIEW {view.name} AS {sql}")
        try:
            stored = self.catalog(view)
        finally:
            self.query(f"DROP VIEW {view.name}")
        names = {s.column.name.lower() for s in stored}
        for name in names:
            if f"{name}:1" in names:  # How SQLite renames a repeated column.
                raise Permanent(f"The query has two columns {name!r}. Give each its own name, with AS.")
        return [s.column for s in stored]

    def by_values(
        self,
        relation: TableName | str,
        columns: list[Column],
        where: str = "",
        usual: pa.Schema | None = None,
    ) -> list[Column]:
        fields = ", ".join(_CLASSES.format(self.quote(column.name)) for column in columns)
        [classes] = self.query(self._select(fields, relation, where))
        kinds = {field.name: field.type for field in usual or ()}
        choices = {
            column.name: _choices_from(kinds.get(column.name, column.type), column, int(found))
            for column, found in zip(columns, classes, strict=True)
        }
        # One choice may take values that the one before it took, so a change means another pass.
        unproven = [name for name in choices if len(choices[name]) > 1]
        while unproven:
            changed = set()
            sql = self._select(", ".join(map(self.quote, unproven)), relation, where)
            for batch in self.link.values(sql):
                for name, values in zip(unproven, batch, strict=True):
                    while len(choices[name]) > 1 and not _all_fit(values, choices[name][0]):
                        del choices[name][0]
                        changed.add(name)
            unproven = [name for name in changed if len(choices[name]) > 1]
        return [left[0] for left in choices.values()]

    def key_field(self, expression: str, column: Column) -> tuple[str, Column]:
        return f"quote({expression})", Column("k", pa.string(), "text")

    def key_literal(self, value: Any, column: Column) -> str | None:
        return None if value in ("Inf", "-Inf") else str(value)

    def now(self, column: Column) -> datetime:
        """SQLite's clock is always in UTC."""
        return in_terms_of(column, datetime.now(UTC))

    def holds_times(self, column: Column) -> bool:
        return super().holds_times(column) or column.type in (pa.string(), pa.int64())

    def as_times(self, values: pa.Array, column: Column) -> pa.Array:
        return from_epoch(values, column) if types.is_integer(values.type) else values

    def highest(
        self, relation: TableName | str, column: Column, at_most: datetime | None = None, where: str = ""
    ) -> datetime | int | None:
        """A column of numbers counts as times since 1970 only when `at_most` is given."""
        name = self.quote(column.name)
        if not (at_most or types.is_temporal(column.type) or types.is_string(column.type)):
            return super().highest(relation, column, where=where)
        if at_most and not where:
            where = self._near_top(relation, column, at_most)
        limit = f"taskmaster_instant({name}) <= {instant(at_most.isoformat())}" if at_most else ""
        sql = self._select(f"max(taskmaster_instant({name}))", relation, all_of(where, limit))
        self.on_statement(sql)
        zone = "UTC" if has_zone(column) else None
        return as_mark(pa.array(self.query(sql)[0], pa.timestamp("us", zone)), column)

    def _near_top(self, relation: TableName | str, column: Column, at_most: datetime) -> str:
        """No time below the one that sorts last can be the highest, which spares parsing most of them."""
        [(last,)] = self.query(self._select(f"max({self.quote(column.name)})", relation))
        micros = instant(last) or 0
        is_usable = 0 < micros <= (instant(at_most.isoformat()) or 0)
        return self.at_least(column, EPOCH + timedelta(microseconds=micros)) if is_usable else ""

    def at_least(self, column: Column, bound: datetime | int) -> str:
        name = self.quote(column.name)
        if isinstance(bound, int):
            return f"{name if types.is_integer(column.type) else f'CAST({name} AS NUMERIC)'} >= {bound}"
        micros = instant(bound.isoformat()) or 0
        # What is no time at all is let in, for the caller to report.
        exact = f"coalesce(taskmaster_instant({name}) >= {micros}, {name} IS NOT NULL)"
        if bound.year < 1971:
            return exact
        # An index can answer these: numbers sort before text, and an offset is less than a day.
        day = (EPOCH + timedelta(microseconds=micros, days=-1)).date()
        firsts = (micros // 10**6, micros // 1000, micros, micros * 1000)
        ends = (MILLISECONDS_FROM, MICROSECONDS_FROM, NANOSECONDS_FROM, "''")
        numbers = (f"{name} >= {first} AND {name} < {end}" for first, end in zip(firsts, ends, strict=True))
        return f"({name} >= '{day}' AND {exact} OR {' OR '.join(numbers)})"


def _choices_from(usual: pa.DataType, column: Column, classes: int) -> list[Column]:
    """Rows that are not read now may be why a column has its usual type, so it does not narrow again."""
    if usual == column.type:
        return _choices(column, classes)
    implied = {pa.int64(): _INTEGER, pa.float64(): _REAL, pa.binary(): _BLOB}.get(usual, _TEXT)
    choices = _choices(column, classes | implied)
    return list(dropwhile(lambda choice: choice.type != usual, choices)) or choices


def _choices(column: Column, classes: int) -> list[Column]:
    """The types to try in turn. The last one follows from the storage classes alone."""
    if not classes:
        return [column]
    if classes & _BLOB:
        kind, name = pa.binary(), "blob"
    elif classes & _TEXT or (classes & _REAL and classes & _BIG_INTEGER):
        kind, name = pa.string(), "text"
    else:
        kind, name = (pa.float64(), "real") if classes & _REAL else (pa.int64(), "integer")
    if kind == column.type and affinity(column.sql_type) not in ("", "NUMERIC"):
        return [column]
    plain = replace(column, type=kind, sql_type=name, precision=None, scale=None)
    if types.is_temporal(column.type) and not classes & (_REAL | _BLOB):
        zoned = [pa.timestamp("us", "UTC")] if types.is_timestamp(column.type) else []
        return [column, *(replace(column, type=other) for other in zoned), plain]
    if types.is_decimal(column.type) or (types.is_boolean(column.type) and classes == _INTEGER):
        return [column, plain]
    return [plain]


def _all_fit(values: tuple[Any, ...], column: Column) -> bool:
    try:
        to_arrow(values, column)
    except Permanent:
        return False
    return True
