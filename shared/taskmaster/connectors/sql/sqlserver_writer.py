"""The SQL for writing to SQL Server and Azure SQL."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from taskmaster.connectors.casting import cast_exact, is_text
from taskmaster.connectors.columns import Column, is_time_as_text
from taskmaster.connectors.sql.bulk_copy import BulkCopy
from taskmaster.connectors.sql.database import Database, Stored, TableName
from taskmaster.connectors.sql.fitting import counts, refuse, storable
from taskmaster.connectors.sql.sqlserver_types import declaration, split_seventh_digit, time_type
from taskmaster.connectors.sql.writer import FENCE_WAIT_SECONDS, Move, Writer
from taskmaster.model.errors import Permanent, TaskmasterError

_NAMES = {
    pa.bool_(): "bit",
    pa.int16(): "smallint",
    pa.int32(): "int",
    pa.int64(): "bigint",
    pa.float32(): "real",
    pa.float64(): "float",
    pa.date32(): "date",
}
_KEPT = {"xml": pa.string(), "hierarchyid": pa.string(), "geography": pa.binary(), "geometry": pa.binary()}
_NARROW = ("char", "varchar", "text")
_EXACT = "Latin1_General_100_BIN2"
_LONGEST, _LONGEST_KEY = 4000, 450
_LOCK = """
DECLARE @result int;
EXEC @result = sp_getapplock @Resource = {}, @LockMode = 'Exclusive', @LockTimeout = -1;
IF @result < 0 THROW 51205, 'The lock on the target table was not granted (1205);', 1;"""


class SqlServerWriter(Writer):
    def __init__(self, db: Database, bulk_copy: BulkCopy | None) -> None:
        super().__init__(db)
        self._bulk_copy, self._landing = bulk_copy, ""

    def end_older_attempts(self, load: str, fence: int) -> None:
        """Drops the tables in which their bulk copies landed."""
        prefix = f"taskmaster_{load}_"
        self._landing = f"{prefix}{fence}"
        for table in self.db.tables() if self._bulk_copy else ():
            older = table.name.removeprefix(prefix)
            if table.name.startswith(prefix) and older.isdecimal() and int(older) <= fence:
                with suppress(TaskmasterError):  # Its own attempt may be dropping it.
                    self.db.link.execute(f"DROP TABLE {self.db.qualified(table)}")

    def fill(
        self, beside: TableName, into: str, columns: list[Column], batches: Iterable[list[pa.Array]]
    ) -> None:
        # After PreCopySQL the transaction is open, and another connection would wait for the new table.
        if self._bulk_copy and not self.db.query("SELECT @@TRANCOUNT")[0][0]:
            self._bulk_copy.fill(self, beside._replace(name=self._landing), into, columns, batches)
        else:
            super().fill(beside, into, columns, batches)

    def declare(self, column: Column, keyed: bool = False) -> Stored:
        kind = storable(column.type)
        if types.is_decimal(kind) and kind.precision > 38:
            kind = pa.string()
        collation = ""
        if kind in _NAMES:
            new = Column(column.name, kind, _NAMES[kind])
        elif types.is_decimal(kind):
            new = Column(column.name, kind, "decimal", precision=kind.precision, scale=kind.scale)
        elif types.is_temporal(kind):
            name = "time" if types.is_time(kind) else "datetimeoffset" if kind.tz else "datetime2"
            new = Column(column.name, kind, name, scale=7 if kind.unit == "ns" else 6)
        elif is_time_as_text(column):
            new = Column(column.name, kind, column.sql_type, scale=column.scale)
        elif column.sql_type in ("uniqueidentifier", "uuid") and types.is_string(kind):
            new = Column(column.name, kind, "uniqueidentifier")
        elif _KEPT.get(column.sql_type) == kind:
            new = Column(column.name, kind, column.sql_type)
        elif types.is_binary(kind):
            new = Column(column.name, kind, "varbinary", length=_length(column.length, keyed))
        else:
            # Other databases count characters, not UTF-16 units, and tell 'a' from 'A' in a key.
            own = column.sql_type in ("char", "varchar", "nchar", "nvarchar") and column.length
            length = _length(column.length and column.length * (1 if own else 2), keyed)
            new = Column(column.name, kind, "nvarchar", length=length)
            collation = "DATABASE_DEFAULT" if own or not keyed else _EXACT
        return Stored(new, declaration(new), collation)

    def name_fits(self, name: str) -> bool:
        return len(name.encode("utf-16-le")) <= 2 * 128

    def fit(self, values: pa.Array, stored: Stored) -> pa.Array:
        """Decimals and times go as text, because pyodbc drops offsets and digits when it binds them."""
        if is_time_as_text(stored.column):
            return self._fit_seven_digits(values, stored)
        values, column = super().fit(values, stored), stored.column
        wrong = _beyond_type(values, column)
        if wrong is not None:
            refuse(wrong, values, stored)
        if types.is_timestamp(column.type):
            text = values.view(pa.timestamp(column.type.unit)).cast(pa.string())
            width = {"smalldatetime": 19, "datetime": 23}.get(column.sql_type, 27)
            text = pc.utf8_slice_codeunits(pc.replace_substring(text, " ", "T"), 0, width)
            return pc.binary_join_element_wise(text, "+00:00", "") if column.type.tz else text
        if types.is_temporal(column.type):
            return pc.utf8_slice_codeunits(values.cast(pa.string()), 0, len("00:00:00.0000000"))
        return cast_exact(values, pa.string(), column.name) if types.is_decimal(column.type) else values

    def _fit_seven_digits(self, values: pa.Array, stored: Stored) -> pa.Array:
        column, digits = stored.column, None
        if is_text(values.type):
            values, digits = split_seventh_digit(values.cast(pa.string()), column)
        kind = time_type(column.sql_type, "ns" if getattr(values.type, "unit", "") == "ns" else "us")
        text = self.fit(values, replace(stored, column=replace(column, type=kind)))
        if digits is None:
            return text
        zone = "+00:00" if column.sql_type == "datetimeoffset" else ""
        return pc.binary_join_element_wise(pc.replace_substring(text, "+00:00", ""), digits, zone, "")

    def retype(self, table: TableName, stored: Stored) -> None:
        definition = self.definition(stored, required=not stored.column.nullable)
        self.db.execute(f"ALTER TABLE {self.db.qualified(table)} ALTER COLUMN {definition}")

    def staged_as(self, stored: Stored) -> str:
        column = stored.column
        if column.sql_type in _NARROW:
            return declaration(replace(column, sql_type="nvarchar", length=_length(column.length, False)))
        return "binary(8)" if column.sql_type == "timestamp" else stored.declared

    def altered(self, stored: Stored) -> str | None:
        if stored.column.sql_type not in _NARROW:
            return None
        # A character outside the column's code page would become a question mark.
        name = self.names([stored])
        return f"CAST(CAST({name} AS varchar(max)) AS nvarchar(max)) <> {name} COLLATE {_EXACT}"

    def definition(self, stored: Stored, declared: str = "", required: bool = False) -> str:
        return super().definition(stored, declared, required) + ("" if required else " NULL")

    def begin(self) -> None:
        self.db.link.execute("BEGIN TRANSACTION")

    def rollback(self) -> None:
        self.db.link.execute("IF @@TRANCOUNT > 0 ROLLBACK")

    def lock(self, table: TableName) -> None:
        self.db.link.execute(_LOCK.format(self.db.literal(f"taskmaster {table}".lower()[:255])))

    def bar_readers(self, target: str) -> None:
        self.db.query(f"SELECT TOP (1) 1 FROM {target} WITH (TABLOCKX, HOLDLOCK)")

    @contextmanager
    def bounded_waits(self) -> Iterator[None]:
        self.db.link.execute(f"SET LOCK_TIMEOUT {FENCE_WAIT_SECONDS * 1000}")
        try:
            yield
        finally:
            self.db.link.execute("SET LOCK_TIMEOUT -1")

    def run_users_sql(self, sql: str, setting: str) -> None:
        # Transactions nest here, so a balanced pair is harmless. One spare level absorbs a stray COMMIT.
        self.begin()
        self.db.run_script(sql)
        if self.db.query("SELECT @@TRANCOUNT")[0][0] != 2:
            raise Permanent(f"{setting} runs in the load's transaction, and must leave it as it found it.")
        self.commit()

    def schemas(self) -> list[str]:
        return [name for (name,) in self.db.query("SELECT name FROM sys.schemas")]

    def _temporary(self, table: TableName) -> tuple[str, str]:
        return "CREATE TABLE", f"#{table.name}"

    def _insert(self, target: str, columns: list[Stored], select: str) -> None:
        sql = f"INSERT INTO {target} ({self.names(columns)}) {select}"
        if not any(map(self._is_fixed, columns)):
            self.db.execute(sql)
            return
        self.db.execute(f"SET IDENTITY_INSERT {target} ON")
        try:
            self.db.execute(sql)
        finally:
            with suppress(TaskmasterError):  # It outlasts a rollback.
                self.db.execute(f"SET IDENTITY_INSERT {target} OFF")

    def _joined(self, move: Move) -> str:
        return f"FROM {move.target} t JOIN {move.source} s ON {self._same_key(move)}"

    def _delete(self, move: Move) -> str:
        return f"DELETE t {self._joined(move)} WHERE {self._is_delete()}"

    def _update(self, move: Move, settings: str) -> str:
        return f"UPDATE t SET {settings} {self._joined(move)}"


def _length(wanted: int | None, keyed: bool) -> int:
    if wanted and 0 < wanted <= (_LONGEST_KEY if keyed else _LONGEST):
        return wanted
    return _LONGEST_KEY if keyed else -1


def _beyond_type(values: pa.Array, column: Column) -> pa.Array | None:
    """Where a value fits the column's Arrow type, and yet the server would change or refuse it."""
    match column.sql_type:
        case "real" | "float":
            return pc.invert(pc.is_finite(values))
        case "tinyint":
            return pc.or_(pc.less(values, 0), pc.greater(values, 255))
        case "binary":
            return pc.not_equal(pc.binary_length(values), column.length)
        case "uniqueidentifier":
            return pc.invert(
                pc.match_substring_regex(values, r"(?i)^\{?[\da-f]{8}(-[\da-f]{4}){4}[\da-f]{8}\}?$")
            )
        case "datetime":  # Ticks of 1/300 s read as .000, .003 and .007.
            return pa.array(~np.isin(counts(values) % 10_000, (0, 3000, 7000)))
        case "smalldatetime":
            return pa.array(counts(values) % 60_000_000 != 0)
    return None
