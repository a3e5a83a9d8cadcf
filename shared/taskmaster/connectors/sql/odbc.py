"""Any other database: standard SQL, with ODBC's catalog calls."""

from dataclasses import replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cached_property

import pyarrow as pa
import pyodbc

from taskmaster.connectors.columns import Column
from taskmaster.connectors.sql.database import Database, Stored, TableName
from taskmaster.connectors.sql.fitting import decimal_or_text
from taskmaster.connectors.sql.odbc_link import OdbcLink
from taskmaster.connectors.sql.odbc_writer import OdbcWriter
from taskmaster.connectors.sql.writer import Writer
from taskmaster.model.errors import Permanent

# By the class that pyodbc returns the column's values as.
_TYPES = {
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    bytes: pa.binary(),
    bytearray: pa.binary(),
    date: pa.date32(),
    time: pa.time64("us"),
    datetime: pa.timestamp("us"),
}
_BOUNDED = (pyodbc.SQL_CHAR, pyodbc.SQL_VARCHAR, pyodbc.SQL_WCHAR, pyodbc.SQL_WVARCHAR)


class Odbc(Database):
    link: OdbcLink

    @cached_property
    def _mark(self) -> str:
        with self.link.errors():
            return str(self.link.connection.getinfo(pyodbc.SQL_IDENTIFIER_QUOTE_CHAR)).strip() or '"'

    def quote(self, name: str) -> str:
        return self._mark + name.replace(self._mark, self._mark * 2) + self._mark

    def _text_literal(self, value: str) -> str:
        if "\\" in value:
            raise Permanent(f"Databases differ on what a backslash means, so {value!r} cannot be quoted.")
        return super()._text_literal(value)

    def _time_literal(self, value: datetime) -> str:
        return f"{{ts '{value.replace(tzinfo=None).isoformat(' ')}'}}"

    def writer(self) -> Writer:
        return OdbcWriter(self, self.link)

    def run_script(self, sql: str, timeout: timedelta | None = None) -> int:
        # ODBC cannot ask whether a transaction is open.
        if self.syntax.leaves_transaction_open(sql):
            raise Permanent("The SQL would leave a transaction open. End it with COMMIT.")
        return super().run_script(sql, timeout)

    def default_schema(self) -> None:
        return None

    def find(self, table: TableName) -> TableName | None:
        if table.schema:
            return super().find(table)
        # ODBC does not say which schema is the default one, so the name must be in only one.
        schemas = {t.schema for t in self.tables() if t.name.lower() == table.name.lower()}
        if len(schemas) > 1:
            raise Permanent(f"Several schemas have a table {table.name!r}. Say which, with TableSchema.")
        return super().find(TableName(next(iter(schemas), None), table.name))

    def tables(self, named: str | None = None) -> list[TableName]:
        return self._listed("TABLE,VIEW")

    def base_tables(self) -> list[TableName]:
        return self._listed("TABLE")

    def _listed(self, kinds: str) -> list[TableName]:
        with self.link.cursor() as cursor:
            return [TableName(row[1] or None, row[2]) for row in cursor.tables(tableType=kinds)]

    def catalog(self, table: TableName) -> list[Stored]:
        with self.link.cursor() as cursor:
            key = {row[3] for row in cursor.primaryKeys(table.name, schema=table.schema)}
            # The names are patterns to this call, so `_` also matches other tables.
            rows = cursor.columns(table.name, schema=table.schema).fetchall()
        listed = {row[3]: row for row in rows if (row[1] or None, row[2]) == table}
        found = []
        for column in self._query_columns(f"SELECT * FROM {self.qualified(table)}"):
            code, declared, size = listed[column.name][4:7]
            keyed = column.name in key
            column = replace(column, sql_type=declared.lower(), in_primary_key=keyed, in_any_key=keyed)
            if code in _BOUNDED and size:
                column, declared = replace(column, length=size), f"{declared}({size})"
            elif column.precision:
                declared = f"{declared}({column.precision}, {column.scale})"
            found.append(Stored(column, declared))
        return found

    def _query_columns(self, sql: str) -> list[Column]:
        with self.link.cursor() as cursor:
            described = cursor.execute(f"SELECT * FROM ({sql}) q WHERE 1 = 0").description
        columns = []
        for name, kind, _, _, precision, scale, nullable in described:
            column = Column(name, _TYPES.get(kind, pa.string()), nullable=nullable is not False)
            if kind is Decimal:
                precision, scale = (precision, scale) if 0 < precision <= 76 else (76, 38)
                column = replace(column, type=decimal_or_text(precision, scale), precision=precision)
            columns.append(replace(column, scale=scale) if kind in (Decimal, datetime, time) else column)
        return columns
