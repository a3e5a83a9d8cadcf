"""Where a dedicated SQL pool of Azure Synapse differs from SQL Server."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import pyarrow as pa

from taskmaster.connectors.columns import Column
from taskmaster.connectors.sql.database import Stored, TableName
from taskmaster.connectors.sql.sqlserver import SqlServer
from taskmaster.connectors.sql.sqlserver_types import column_of
from taskmaster.connectors.sql.sqlserver_writer import SqlServerWriter
from taskmaster.connectors.sql.writer import Move, Writer
from taskmaster.model.errors import Permanent

_COLUMNS = """
SELECT c.name, TYPE_NAME(c.system_type_id), c.max_length, c.precision, c.scale, c.collation_name,
    c.is_nullable, c.is_identity, 0, k.kind, 0
FROM sys.columns c LEFT JOIN (
    SELECT i.object_id, i.column_id, MAX(CASE WHEN k.type = 'PK' THEN 2 ELSE 1 END) AS kind
    FROM sys.key_constraints k
    JOIN sys.index_columns i ON i.object_id = k.parent_object_id AND i.index_id = k.unique_index_id
    GROUP BY i.object_id, i.column_id
) k ON k.object_id = c.object_id AND k.column_id = c.column_id
WHERE c.object_id = OBJECT_ID(?) ORDER BY c.column_id"""
_MISSING_TYPES = ("xml", "hierarchyid", "geography", "geometry")


class Synapse(SqlServer):
    session = "SET XACT_ABORT ON"
    columns_sql = _COLUMNS

    def writer(self) -> Writer:
        return SynapseWriter(self, self.bulk_copy)

    def _query_columns(self, sql: str) -> list[Column]:
        rows = self.query(f"EXEC sp_describe_first_result_set @tsql = {self.literal(sql)}")
        return [column_of(row[2], row[5].partition("(")[0], *row[6:9]) for row in rows]

    def _without_limit(self, ordered: str) -> str:
        raise Permanent("Take ORDER BY out of the query: Synapse allows it there only with TOP.")

    @cached_property
    def _reads_committed(self) -> bool:
        rows = self.query("SELECT is_read_committed_snapshot_on FROM sys.databases WHERE name = DB_NAME()")
        return bool(rows and rows[0][0])

    def _fetch(self, sql: str, columns: list[Column]) -> Iterator[list[pa.Array]]:
        if not self._reads_committed:
            raise Permanent(
                "This Synapse pool shows uncommitted rows, and no session can change that. Connect to master "
                "and run ALTER DATABASE [pool] SET READ_COMMITTED_SNAPSHOT ON."
            )
        return super()._fetch(sql, columns)


class SynapseWriter(SqlServerWriter):
    has_transactional_ddl = False
    table_options = " WITH (DISTRIBUTION = ROUND_ROBIN, HEAP)"  # A columnstore holds no (max) column.
    primary_key = "PRIMARY KEY NONCLUSTERED ({}) NOT ENFORCED"

    def declare(self, column: Column, keyed: bool = False) -> Stored:
        return super().declare(
            replace(column, sql_type="") if column.sql_type in _MISSING_TYPES else column, keyed
        )

    def lock(self, table: TableName) -> None:
        """An update locks its whole table, so the ledger's already bars the schema's other loads."""

    def bar_readers(self, target: str) -> None:
        """There are no table hints."""

    def run_users_sql(self, sql: str, setting: str) -> None:
        Writer.run_users_sql(self, sql, setting)  # Transactions do not nest.

    def merge(self, move: Move) -> None:
        [(width,)] = self.db.query(
            "SELECT COUNT(*) FROM sys.columns WHERE object_id = OBJECT_ID(?)", [move.target]
        )
        if width > len(move.columns):  # A deleted row would lose the values that do not come again.
            super().merge(move)
            return
        match = self._same_key(move, move.target)
        self.db.execute(
            f"DELETE FROM {move.target} WHERE EXISTS (SELECT 1 FROM {move.source} s WHERE {match})"
        )
        super().insert(move)

    def insert(self, move: Move, only_new: bool = False, order: str = "") -> None:
        if not only_new:
            self._refuse_repeats(replace(move, key=[s for s in move.columns if s.column.in_primary_key]))
        super().insert(move, only_new)

    def _refuse_repeats(self, move: Move) -> None:
        """The pool enforces no key, and yet trusts it in queries. So this cannot be asked afterwards."""
        if not move.key:
            return
        key = self.names(move.key, "s.")
        where = f" WHERE NOT ({self._is_delete()})" if move.changes else ""
        joined = f"{move.source} s LEFT JOIN {move.target} t ON {self._same_key(move)}{where}"
        repeated = f"COUNT_BIG(*) > 1 OR COUNT_BIG({self.names(move.key[:1], 't.')}) > 0"
        for values in self.db.query(f"SELECT TOP 1 {key} FROM {joined} GROUP BY {key} HAVING {repeated}"):
            raise Permanent(f"{move.target} would hold the key {values} twice. Use Mode: Merge.")
