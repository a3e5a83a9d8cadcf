"""Writing to any other database, with the types that its ODBC driver lists."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import pyarrow as pa
import pyodbc
from pyarrow import types

from taskmaster.connectors.columns import Column
from taskmaster.connectors.sql.database import Database, Stored, TableName
from taskmaster.connectors.sql.fitting import storable
from taskmaster.connectors.sql.odbc_link import OdbcLink
from taskmaster.connectors.sql.writer import FENCE_WAIT_SECONDS, Move, Writer
from taskmaster.model.errors import Permanent

_CODES = {
    pa.bool_(): [pyodbc.SQL_BIT],
    pa.int16(): [pyodbc.SQL_SMALLINT],
    pa.int32(): [pyodbc.SQL_INTEGER],
    pa.int64(): [pyodbc.SQL_BIGINT],
    pa.float32(): [pyodbc.SQL_DOUBLE],
    pa.float64(): [pyodbc.SQL_DOUBLE],
    pa.date32(): [pyodbc.SQL_TYPE_DATE],
    pa.timestamp("us"): [pyodbc.SQL_TYPE_TIMESTAMP],
    pa.binary(): [pyodbc.SQL_LONGVARBINARY, pyodbc.SQL_VARBINARY],
}
_KEY_LENGTH = 255


class OdbcWriter(Writer):
    stages_in_transaction = True

    def __init__(self, db: Database, link: OdbcLink) -> None:
        super().__init__(db)
        self._link = link

    def declare(self, column: Column, keyed: bool = False) -> Stored:
        kind, name = storable(column.type, "us"), column.name
        if types.is_decimal(kind):
            return Stored(Column(name, kind), f"DECIMAL({kind.precision}, {kind.scale})")
        if kind in _CODES:
            declared = self._type_name(_CODES[kind], column)
            return Stored(Column(name, kind), declared + ("(6)" if types.is_timestamp(kind) else ""))
        # ODBC carries neither offsets nor fractions of a time of day, so those are kept as text.
        if keyed:
            declared = self._type_name([pyodbc.SQL_WVARCHAR, pyodbc.SQL_VARCHAR], column)
            return Stored(Column(name, pa.string(), length=_KEY_LENGTH), f"{declared}({_KEY_LENGTH})")
        declared = self._type_name([pyodbc.SQL_WLONGVARCHAR, pyodbc.SQL_LONGVARCHAR], column)
        return Stored(Column(name, pa.string()), declared)

    def _type_name(self, codes: list[int], column: Column) -> str:
        with self._link.cursor() as cursor:
            for code in codes:
                if rows := cursor.getTypeInfo(code).fetchall():
                    return str(rows[0][0])
        raise Permanent(f"The driver lists no type for column {column.name!r}. Create the table yourself.")

    def name_fits(self, name: str) -> bool:
        with self._link.errors():
            longest = self._link.connection.getinfo(pyodbc.SQL_MAX_COLUMN_NAME_LEN)
        return not longest or len(name.encode()) <= longest

    def begin(self) -> None:
        with self._link.errors():
            self._link.connection.autocommit = False

    def commit(self) -> None:
        with self._link.errors():
            self._link.connection.commit()
            self._link.connection.autocommit = True

    def rollback(self) -> None:
        with self._link.errors():
            self._link.connection.rollback()
            self._link.connection.autocommit = True

    @contextmanager
    def bounded_waits(self) -> Iterator[None]:
        with self.db.time_limit(timedelta(seconds=FENCE_WAIT_SECONDS)):
            yield

    def schemas(self) -> list[str]:
        with self._link.cursor() as cursor:
            return [row[1] for row in cursor.tables(catalog="", schema="%", table="")]

    def _temporary(self, table: TableName) -> tuple[str, str]:
        return "CREATE TABLE", self.db.qualified(table)

    def _update(self, move: Move, settings: str) -> str:
        return (
            f"MERGE INTO {move.target} t USING {move.source} s ON ({self._same_key(move)}) "
            f"WHEN MATCHED THEN UPDATE SET {settings}"
        )
