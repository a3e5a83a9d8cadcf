"""SqlToStorage: a table or a query to Parquet, whole or by water mark."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from taskmaster.model.base import one_of
from taskmaster.model.definitions import Task, WaterMark
from taskmaster.model.errors import Problem
from taskmaster.model.instances import Outcome
from taskmaster.model.placeholders import fill
from taskmaster.model.systems import AnySystem
from taskmaster.tasks.base import Context
from taskmaster.tasks.parquet_output import ParquetOutput, ParquetTarget
from taskmaster.tasks.settings import Settings

if TYPE_CHECKING:
    from taskmaster.loads.extract import Extract

_MARK_PLACEHOLDERS = (
    "{incrementalField}",
    "{incrementalValueDateTime}",
    "{incrementalValueBigInt}",
    "<newWatermark>",
)


class SqlSource(Settings):
    type: Annotated[Literal["Table", "SQL"], one_of("Table", "SQL")] = "Table"
    incremental_type: Annotated[Literal["Full", "Watermark"] | None, one_of("Full", "Watermark")] = None
    """`Watermark` if the task has a WaterMark, else `Full`."""
    table_schema: str | None = None
    table_name: str | None = None
    """With ExtractionSQL, the table that gives the key and, for its placeholders, the mark."""
    extraction_sql: str | None = Field(None, alias="ExtractionSQL")
    """One SELECT to read in place of the table."""
    chunk_field: str = "0"
    """Stands for `{chunkField}` in ExtractionSQL."""


class SqlToStorageSettings(Settings):
    source: SqlSource
    target: ParquetTarget = Field(default_factory=ParquetTarget)


def _mark(task: Task, source: SqlSource) -> WaterMark | None:
    return None if source.incremental_type == "Full" else task.water_mark


class SqlToStorage(ParquetOutput[SqlToStorageSettings]):
    """Writes a table or a query to Parquet, whole or by water mark."""

    settings = SqlToStorageSettings
    mark_types = ("DateTime", "BigInt")

    def check(
        self, task: Task, settings: SqlToStorageSettings, source: AnySystem | None
    ) -> Iterator[Problem]:
        given, here = settings.source, ("TaskMasterJson", "Source")
        used = [name for name in _MARK_PLACEHOLDERS if name in (given.extraction_sql or "")]
        if not (given.table_name or given.extraction_sql):
            yield Problem((*here, "TableName"), "give a TableName, or a query as ExtractionSQL")
        elif not (given.table_name or settings.target.data_file_name):
            yield Problem(("TaskMasterJson", "Target", "DataFileName"), "name the file, like orders.parquet")
        if given.incremental_type == "Watermark" and not task.water_mark:
            example = "WaterMark: {Column: updated_at, Type: DateTime}"
            yield Problem((*here, "IncrementalType"), f"the task needs a water mark, like {example}")
        elif used and not _mark(task, given):
            yield Problem(
                (*here, "ExtractionSQL"), f"{used[0]} needs a WaterMark and IncrementalType: Watermark"
            )
        elif set(used) - {"{incrementalField}"} and not given.table_name:
            yield Problem((*here, "TableName"), f"{used[-1]} needs a TableName, in which to find the mark")

    def mark_basis(self, task: Task, settings: SqlToStorageSettings) -> str | None:
        source, mark = settings.source, _mark(task, settings.source)
        return f"{'.'.join(filter(None, (source.table_name, mark.column)))} ({mark.type})" if mark else None

    def run(self, context: Context, settings: SqlToStorageSettings) -> Outcome:
        return self.load(context, settings, lambda: self._extract(context, settings))

    @contextmanager
    def _extract(self, context: Context, settings: SqlToStorageSettings) -> Iterator["Extract"]:
        from taskmaster.connectors.sql.names import TableName
        from taskmaster.loads.sql_extracts import FullExtract, MarkedExtract
        from taskmaster.loads.sql_query import describe

        source, task = settings.source, context.task.spec
        mark, basis = _mark(task, source), self.mark_basis(task, settings)
        table = None
        if source.table_name:
            table = TableName(source.table_schema, fill(source.table_name, context.placeholders))
        sql = source.extraction_sql and fill(
            source.extraction_sql, context.placeholders | {"chunkField": source.chunk_field}
        )
        with (
            context.connections.database(context.source) as db,
            TemporaryDirectory(prefix="taskmaster-") as scratch,
        ):
            relation, columns = describe(db, table, sql, mark)
            extract: FullExtract | MarkedExtract
            if mark and basis:
                extract = MarkedExtract(
                    context.book, db, relation, columns, mark, basis, table, Path(scratch), context.log.notice
                )
            else:
                assert not callable(relation), "checked when the task was saved"
                extract = FullExtract(context.book, db, relation, columns)
            if settings.target.plain_column_names:
                extract.use_plain_names()
            yield extract
