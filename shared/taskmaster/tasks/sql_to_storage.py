"""SqlToStorage: a table or a query to Parquet, whole or by water mark."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from taskmaster.connectors.sql.names import TableName, require_name
from taskmaster.model.base import one_of
from taskmaster.model.definitions import Task, WaterMark
from taskmaster.model.errors import Problem
from taskmaster.model.instances import Outcome
from taskmaster.model.resolved import ResolvedTask
from taskmaster.model.systems import AnySystem
from taskmaster.tasks.base import Context, Scope
from taskmaster.tasks.filling import Template, fill_name, fill_sql
from taskmaster.tasks.parquet_output import ParquetOutput, ParquetTarget
from taskmaster.tasks.settings import Settings

if TYPE_CHECKING:
    from taskmaster.connectors.sql.database import Database
    from taskmaster.loads.extract import Extract
    from taskmaster.tasks.dry_run import DryRun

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


def _table(scope: Scope, source: SqlSource) -> TableName | None:
    name = source.table_name
    return TableName(source.table_schema, fill_name(name, scope.placeholders)) if name else None


def _query(scope: Scope, source: SqlSource, db: "Database | None") -> str:
    """Parameters go in last, so that no value is taken for a placeholder. The whole read is one chunk."""
    sql = source.extraction_sql or ""
    for name, value in (("{chunkField}", source.chunk_field), ("<batchcount>", "1"), ("<item>", "1")):
        sql = sql.replace(name, value)
    return fill_sql(sql, scope.placeholders, scope.source, db)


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

    def templates(self, task: ResolvedTask, settings: SqlToStorageSettings) -> Iterator[Template]:
        source = settings.source
        yield Template(("Source", "TableName"), "name", source.table_name)
        yield Template(
            ("Source", "ExtractionSQL"),
            "sql",
            source.extraction_sql,
            task.source.spec if task.source else None,
        )
        yield from super().templates(task, settings)

    def describe(self, dry: "DryRun", settings: SqlToStorageSettings) -> None:
        from taskmaster.loads.sql_query import describe

        table, mark = _table(dry, settings.source), _mark(dry.task.spec, settings.source)
        what = f"The table {table}" if table else "A query"
        dry.say("Reads", f"{what} in '{dry.source.name}'" + (f", by {mark.column}" if mark else ""))
        with dry.database(dry.source) as db:
            if sql := _query(dry, settings.source, db):
                dry.say("Statement", sql)
            with dry.checking(dry.maker_of(dry.source, table.name if table and not sql else None)):
                if db:
                    names = [column.name for column in describe(db, table, sql, mark)[1]]
                    dry.say("Checked", f"Columns: {', '.join(names)}.")
                    if mark:
                        require_name(mark.column, names, "water mark column", "the source")
        self.describe_output(dry, settings)

    def run(self, context: Context, settings: SqlToStorageSettings) -> Outcome:
        return self.load(context, settings, lambda: self._extract(context, settings))

    @contextmanager
    def _extract(self, context: Context, settings: SqlToStorageSettings) -> Iterator["Extract"]:
        from taskmaster.loads.sql_extracts import FullExtract, MarkedExtract
        from taskmaster.loads.sql_query import describe

        source, task = settings.source, context.task.spec
        mark, basis = _mark(task, source), self.mark_basis(task, settings)
        table = _table(context, source)
        with (
            context.connections.database(context.source) as db,
            TemporaryDirectory(prefix="taskmaster-") as scratch,
        ):
            relation, columns = describe(db, table, _query(context, source, db), mark)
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
