"""The SQL for reading SQL Server and Azure SQL."""

import re
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from taskmaster.connectors.columns import Column, is_time_as_text
from taskmaster.connectors.sql import scripts
from taskmaster.connectors.sql.bulk_copy import BulkCopy
from taskmaster.connectors.sql.database import Database, Stored, TableName
from taskmaster.connectors.sql.sqlserver_types import CONVERSIONS, column_of, declaration, split_seventh_digit
from taskmaster.connectors.sql.sqlserver_writer import SqlServerWriter
from taskmaster.connectors.sql.writer import Writer
from taskmaster.model.errors import Permanent

# 240 is the system type of every CLR type, such as geography.
_COLUMNS = """
SELECT c.name, TYPE_NAME(IIF(c.system_type_id = 240, c.user_type_id, c.system_type_id)),
    c.max_length, c.precision, c.scale, c.collation_name, c.is_nullable, c.is_identity,
    IIF(c.is_computed = 1 OR c.generated_always_type > 0 OR c.system_type_id = 189, 1, 0),
    (SELECT MAX(1 + CAST(i.is_primary_key AS int)) FROM sys.indexes i
     JOIN sys.index_columns k ON k.object_id = i.object_id AND k.index_id = i.index_id
     WHERE i.object_id = c.object_id AND k.column_id = c.column_id AND k.key_ordinal > 0
         AND (i.is_primary_key = 1 OR i.is_unique_constraint = 1)),
    (SELECT COUNT(*) FROM sys.foreign_key_columns f
     WHERE f.parent_object_id = c.object_id AND f.parent_column_id = c.column_id)
FROM sys.columns c WHERE c.object_id = OBJECT_ID(?) ORDER BY c.column_id"""
_RESULT = """
SELECT name, TYPE_NAME(IIF(system_type_id = 240, user_type_id, system_type_id)),
    max_length, precision, scale, error_message
FROM sys.dm_exec_describe_first_result_set(CAST(? AS nvarchar(max)), NULL, 0) ORDER BY column_ordinal"""
_DATETIME_TICK = timedelta(milliseconds=4)


class SqlServer(Database):
    syntax = scripts.TSQL
    count_all = "COUNT_BIG(*)"
    session = "SET XACT_ABORT ON; SET TRANSACTION ISOLATION LEVEL READ COMMITTED"
    columns_sql = _COLUMNS
    bulk_copy: BulkCopy | None = None

    def connect(self) -> None:
        super().connect()
        self.link.execute(self.session)

    def quote(self, name: str) -> str:
        return "[" + name.replace("]", "]]") + "]"

    def _text_literal(self, value: str) -> str:
        # A backslash before a line break would join the lines, so the two go in separate strings.
        text = "N" + super()._text_literal(value)
        split = re.sub(r"\\(?=[\r\n])", r"\\' + N'", text)
        return text if split == text else f"(CAST(N'' AS nvarchar(max)) + {split})"

    def _time_literal(self, value: datetime) -> str:
        return f"CAST('{value.isoformat()}' AS {'datetimeoffset' if value.tzinfo else 'datetime2'})"

    def _bytes_literal(self, value: bytes) -> str:
        return f"0x{value.hex()}"

    def writer(self) -> Writer:
        return SqlServerWriter(self, self.bulk_copy)

    def _open_transactions(self) -> int:
        return int(self.query("SELECT @@TRANCOUNT")[0][0])

    def default_schema(self) -> str:
        return self.query("SELECT SCHEMA_NAME()")[0][0] or "dbo"

    def _search_path(self) -> list[str | None]:
        return [self.default_schema(), "dbo"]

    def tables(self, named: str | None = None) -> list[TableName]:
        sql = "SELECT SCHEMA_NAME(schema_id), name FROM sys.objects WHERE type IN ('U', 'V')"
        rows = self.query(sql) if named is None else self.query(f"{sql} AND LOWER(name) = LOWER(?)", [named])
        return [TableName(*row) for row in rows]

    def base_tables(self) -> list[TableName]:
        rows = self.query("SELECT SCHEMA_NAME(schema_id), name FROM sys.tables WHERE is_ms_shipped = 0")
        return [TableName(*row) for row in rows]

    def catalog(self, table: TableName) -> list[Stored]:
        found = []
        for row in self.query(self.columns_sql, [self.qualified(table)]):
            collation, nullable, identity, computed, key, references = row[5:]
            column = replace(
                column_of(*row[:5]),
                nullable=bool(nullable),
                in_primary_key=key == 2,
                in_any_key=bool(key or references),
                is_identity=bool(identity),
                is_computed=bool(computed),
            )
            found.append(Stored(column, declaration(column), collation or ""))
        return found

    def _query_columns(self, sql: str) -> list[Column]:
        rows = self.query(_RESULT, [sql])
        if problems := [row[5] for row in rows if row[5]]:
            raise Permanent(f"SQL Server cannot run the query: {' '.join(problems)}")
        return [column_of(*row[:5]) for row in rows]

    def _select(self, fields: str, relation: TableName | str, where: str = "") -> str:
        if not isinstance(relation, str):
            return super()._select(fields, relation, where)
        # A derived table can hold neither WITH nor OPTION, and ORDER BY only with a limit.
        sql = self.syntax.trimmed(relation)
        code = self.syntax.code(sql).upper()
        if re.search(r"\b(NOLOCK|READUNCOMMITTED)\b", code):
            raise Permanent(
                "Take NOLOCK out of the query: it can miss rows, repeat them or read undone ones."
            )
        code = _outermost(code)
        first = re.search(r"\bSELECT\b", code) if code.startswith("WITH") else None
        option = re.search(r"\bOPTION\b", code)
        start, end = first.start() if first else 0, option.start() if option else len(sql)
        body = sql[start:end]
        if re.search(r"\bORDER\s+BY\b", code) and not re.search(r"\b(TOP|OFFSET)\b", code):
            body = self._without_limit(body)
        return f"{sql[:start]}{super()._select(fields, body, where)} {sql[end:]}".rstrip()

    def _without_limit(self, ordered: str) -> str:
        return f"{ordered}\nOFFSET 0 ROWS FETCH NEXT {2**63 - 1} ROWS ONLY"

    def _field(self, expression: str, column: Column) -> str:
        return CONVERSIONS.get(column.sql_type, "{}").format(expression)

    def _carried_as(self, column: Column) -> pa.DataType:
        as_text = column.sql_type in CONVERSIONS and pa.types.is_temporal(column.type)
        return pa.string() if as_text else column.type

    def key_literal(self, value: Any, column: Column) -> str | None:
        if column.sql_type in ("nchar", "nvarchar"):
            return None if "\0" in value else self.literal(value)
        if column.sql_type == "sql_variant":  # As text its values sort in another order.
            return None
        text = super().key_literal(value, column)
        # An SQL collation sorts Unicode text in another order.
        return text.removeprefix("N") if text and column.sql_type in ("char", "varchar") else text

    def _clock(self, utc: bool) -> str:
        return "SELECT SYSUTCDATETIME()" if utc else "SELECT SYSDATETIME()"

    def holds_times(self, column: Column) -> bool:
        return super().holds_times(column) or (is_time_as_text(column) and column.sql_type != "time")

    def as_times(self, values: pa.Array, column: Column) -> pa.Array:
        """A seventh digit rounds up, so that a mark covers its row."""
        if not is_time_as_text(column):
            return values
        times, digits = split_seventh_digit(values, column)
        return pc.add(times, pc.not_equal(digits, "0").cast(pa.int64()).cast(pa.duration("us")))

    def at_least(self, column: Column, bound: datetime | int) -> str:
        # A datetime that reads as .857 compares as .85667.
        if column.sql_type == "datetime" and isinstance(bound, datetime) and bound.year > 1:
            bound -= _DATETIME_TICK
        return super().at_least(column, bound)


def _outermost(code: str) -> str:
    """With everything in parentheses blanked."""
    depth, kept = 0, []
    for character in code:
        depth += character == "("
        kept.append(" " if depth else character)
        depth -= character == ")"
    return "".join(kept)
