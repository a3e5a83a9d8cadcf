"""StorageToSql: files into a table, through staging, in one commit."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from taskmaster.model.base import one_of
from taskmaster.model.definitions import Task
from taskmaster.model.errors import Problem
from taskmaster.model.instances import Outcome
from taskmaster.model.placeholders import fill
from taskmaster.model.resolved import Traits
from taskmaster.model.systems import AnySystem, StorageSystem
from taskmaster.tasks.base import Context, TaskType
from taskmaster.tasks.file_source import SourceFiles
from taskmaster.tasks.settings import Flag, Settings

if TYPE_CHECKING:
    from taskmaster.connectors.sql.target import TargetPlan

Mode = Literal["Merge", "Append", "Replace", "ReplaceWhere"]


def _column_list(value: Any) -> Any:
    return [name.strip() for name in value.split(",")] if isinstance(value, str) else value


class TableTarget(Settings):
    type: Annotated[Literal["Table"], one_of("Table")] = "Table"
    table_schema: str | None = None
    table_name: str
    mode: Annotated[Mode | None, one_of("Merge", "Append", "Replace", "ReplaceWhere")] = None
    """With a key, `Merge`. Without one, increments append and full loads replace."""
    key: Annotated[tuple[str, ...], BeforeValidator(_column_list)] = ()
    """The columns that identify a row. By default the table's primary key, else the source's."""
    replace_where: str = ""
    """The SQL condition on the rows that Mode `ReplaceWhere` replaces."""
    allow_empty: Flag = False
    """Let a file without rows empty the table."""
    auto_create_table: Flag = True
    """Create the table if it is missing, and add new columns to it."""
    auto_generate_merge: Flag | None = None
    """True unless MergeSQL is given. With neither, rows stay in the staging table."""
    staging_table_schema: str | None = None
    staging_table_name: str | None = None
    """Needed only if your own SQL reads the staged rows."""
    pre_copy_sql: str = Field("", alias="PreCopySQL")
    """Runs before rows are staged."""
    post_copy_sql: str = Field("", alias="PostCopySQL")
    """Runs after rows are staged, and before they are merged."""
    merge_sql: str = Field("", alias="MergeSQL")
    """Moves rows from the staging table to the target, in place of the generated merge."""

    @property
    def generates_merge(self) -> bool:
        return not self.merge_sql if self.auto_generate_merge is None else self.auto_generate_merge


class StorageToSqlSettings(Settings):
    source: SourceFiles
    target: TableTarget


class StorageToSql(TaskType[StorageToSqlSettings]):
    """Loads Parquet, CSV or JSON files into a table."""

    settings = StorageToSqlSettings
    traits = Traits(is_load=True, is_repeatable=True)
    source_kind, target_kind = "storage", "sql"

    def check(
        self, task: Task, settings: StorageToSqlSettings, source: AnySystem | None
    ) -> Iterator[Problem]:
        target, here = settings.target, ("TaskMasterJson", "Target")
        if target.mode == "ReplaceWhere" and not target.replace_where:
            yield Problem((*here, "Mode"), "give the rows to replace, like ReplaceWhere: year = {yyyy}")
        if target.replace_where and target.mode not in (None, "ReplaceWhere"):
            yield Problem(
                (*here, "ReplaceWhere"), f"Mode {target.mode} does not use it; remove one of the two"
            )
        if not target.generates_merge and not target.staging_table_name:
            why = (
                "for MergeSQL to read"
                if target.merge_sql
                else "to keep the rows in, or set AutoGenerateMerge"
            )
            yield Problem((*here, "StagingTableName"), f"name a staging table {why}")

    def run(self, context: Context, settings: StorageToSqlSettings) -> Outcome:
        from taskmaster.loads.file_shipment import FileSource
        from taskmaster.loads.to_sql import SqlLoad
        from taskmaster.loads.upstream import Upstream
        from taskmaster.tasks.registry import output_of

        files, system, values = settings.source, context.source, context.placeholders
        assert isinstance(system, StorageSystem) and context.task.target
        plan = _plan(settings.target, values)
        if settings.target.merge_sql and plan.generate_merge:
            context.log.notice("MergeSQL is not used while AutoGenerateMerge is true.")
        with context.connections.storage(system) as blobs:
            source = FileSource(
                blobs,
                files.path(files.data_file_name, values),
                files.schema_file_name and files.path(files.schema_file_name, values),
                files.data_file_name_chunk_postfix if files.format == "Parquet" else False,
                partial(files.read, notice=context.log.notice),
                Upstream(context.book, system, files.path(files.data_file_name, {}), output_of),
                context.book.state().resets,
                context.log.info,
            )
            load = SqlLoad(
                context.book, partial(context.connections.database, create=True), context.log.notice
            )
            return load.run(context.task.target, plan.table, partial(source.ship, plan))


def _plan(target: TableTarget, values: Mapping[str, str]) -> "TargetPlan":
    from taskmaster.connectors.sql.names import TableName
    from taskmaster.connectors.sql.target import TargetPlan

    staging = target.staging_table_name
    return TargetPlan(
        table=TableName(target.table_schema, fill(target.table_name, values)),
        columns=[],
        mode="ReplaceWhere" if target.replace_where else target.mode,
        keyless="Append",
        key=target.key,
        replace_where=fill(target.replace_where, values),
        allow_empty=target.allow_empty,
        create=target.auto_create_table,
        staging=TableName(target.staging_table_schema, staging) if staging else None,
        pre_copy_sql=fill(target.pre_copy_sql, values),
        post_copy_sql=fill(target.post_copy_sql, values),
        merge_sql=fill(target.merge_sql, values),
        generate_merge=target.generates_merge,
    )
