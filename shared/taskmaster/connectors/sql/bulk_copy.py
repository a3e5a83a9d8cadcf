"""SQL Server's bulk copy, through the optional mssql-python."""

from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from typing import Any

import pyarrow as pa
from pyarrow import types

from taskmaster.connectors.columns import Column
from taskmaster.connectors.sql.database import TableName
from taskmaster.connectors.sql.errors import sorted_error
from taskmaster.connectors.sql.writer import Writer
from taskmaster.model.errors import Permanent, TaskmasterError

_BATCH_SECONDS = 600


class BulkCopy:
    """It has a connection of its own, which sees no #table, so the rows land in an ordinary one.

    That holds values as they would be bound, and the server converts them as it does without bulk copy.
    """

    def __init__(self, system: str, settings: str, password: str, identity: Callable[[], Any] | None) -> None:
        self._system, self._settings, self._password, self._identity = system, settings, password, identity

    def fill(
        self,
        writer: Writer,
        landing: TableName,
        into: str,
        columns: list[Column],
        batches: Iterable[list[pa.Array]],
    ) -> None:
        db, table = writer.db, writer.db.qualified(landing)
        names, forms = [f"c{n}" for n in range(len(columns))], [_landed_as(column) for column in columns]
        schema = pa.schema([(name, kind) for name, (kind, _) in zip(names, forms, strict=True)])
        parts = ", ".join(f"{name} {declared} NULL" for name, (_, declared) in zip(names, forms, strict=True))
        with closing(self._connect()) as connection:
            db.link.execute(f"CREATE TABLE {table} ({parts}){writer.table_options}")
            try:
                for arrays in batches:
                    self._copy(connection, table, pa.record_batch(arrays, names).cast(schema))
                db.link.execute(f"INSERT INTO {into} SELECT {', '.join(names)} FROM {table}")
            finally:
                with suppress(TaskmasterError):  # Else the task's next attempt drops it.
                    db.link.execute(f"DROP TABLE {table}")

    def _connect(self) -> Any:
        try:
            import mssql_python
        except ImportError:
            raise Permanent(
                f"System {self._system!r} has BulkCopy, which needs the package mssql-python. "
                "Install Taskmaster with its extra `bulk-copy`, or take BulkCopy out."
            ) from None
        try:
            provider = self._identity() if self._identity else None
            return mssql_python.connect(self._settings, autocommit=True, token_provider=provider)
        except Exception as error:
            raise sorted_error(self._system, None, f"bulk copy: {error}", self._password) from None

    def _copy(self, connection: Any, table: str, batch: pa.RecordBatch) -> None:
        try:
            with closing(connection.cursor()) as cursor:
                cursor.bulkcopy_arrow(table, batch, timeout=_BATCH_SECONDS, table_lock=True, keep_nulls=True)
        except Exception as error:  # Its native core raises built-in types.
            raise sorted_error(self._system, None, f"bulk copy: {error}", self._password) from None


def _landed_as(column: Column) -> tuple[pa.DataType, str]:
    kind = column.type
    if types.is_boolean(kind):
        return kind, "bit"
    if types.is_integer(kind):
        return pa.int64(), "bigint"
    if types.is_floating(kind):
        return pa.float64(), "float"
    if types.is_binary(kind):
        return kind, "varbinary(max)"
    return pa.string(), "nvarchar(max)" if types.is_string(kind) else "nvarchar(64)"
