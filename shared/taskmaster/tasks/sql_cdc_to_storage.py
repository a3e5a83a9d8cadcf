"""SqlCdcToStorage: a table's inserts, updates and deletes, from the database's log, to Parquet."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from taskmaster.model.base import one_of
from taskmaster.model.definitions import Task
from taskmaster.model.errors import Problem
from taskmaster.model.instances import Outcome
from taskmaster.model.resolved import ResolvedTask
from taskmaster.model.systems import AnySystem, SQLite
from taskmaster.tasks.base import Context
from taskmaster.tasks.connections import Connections
from taskmaster.tasks.parquet_output import ParquetOutput, ParquetTarget
from taskmaster.tasks.settings import Settings

if TYPE_CHECKING:
    from taskmaster.loads.extract import Extract


class CdcSource(Settings):
    type: Annotated[Literal["Table"], one_of("Table")] = "Table"
    incremental_type: Annotated[Literal["Watermark"], one_of("Watermark")] = "Watermark"
    table_schema: str | None = None
    table_name: str


class SqlCdcToStorageSettings(Settings):
    source: CdcSource
    target: ParquetTarget = Field(default_factory=ParquetTarget)


class SqlCdcToStorage(ParquetOutput[SqlCdcToStorageSettings]):
    """Writes a snapshot of a table to Parquet, and from then on its inserts, updates and deletes."""

    settings = SqlCdcToStorageSettings
    mark_types = ("lsn",)

    def check(
        self, task: Task, settings: SqlCdcToStorageSettings, source: AnySystem | None
    ) -> Iterator[Problem]:
        if isinstance(source, SQLite):
            yield Problem(("SourceSystem",), "SQLite has no change log; use SqlToStorage with a WaterMark")

    def mark_basis(self, task: Task, settings: SqlCdcToStorageSettings) -> str:
        return f"{settings.source.table_name} (lsn)"

    def run(self, context: Context, settings: SqlCdcToStorageSettings) -> Outcome:
        return self.load(context, settings, lambda: self._extract(context, settings))

    def retire(self, task: ResolvedTask, owner: str, connections: Connections) -> None:
        from taskmaster.connectors.cdc.feeds import drop_feed

        assert task.source
        with connections.database(task.source.spec) as db:
            drop_feed(db, owner)

    @contextmanager
    def _extract(self, context: Context, settings: SqlCdcToStorageSettings) -> Iterator["Extract"]:
        from taskmaster.connectors.sql.names import TableName
        from taskmaster.loads.sql_extracts import ChangeExtract

        table = TableName(settings.source.table_schema, settings.source.table_name)
        basis = self.mark_basis(context.task.spec, settings)
        with context.connections.database(context.source) as db:
            extract = ChangeExtract(context.book, db, table, basis, context.log.notice)
            if settings.target.plain_column_names:
                extract.use_plain_names()
            yield extract
