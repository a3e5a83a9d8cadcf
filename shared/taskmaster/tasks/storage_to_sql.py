"""StorageToSql: files into a table, through staging, in one commit."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from taskmaster.connectors.sql.names import TableName
from taskmaster.model.base import one_of
from taskmaster.model.definitions import Task
from taskmaster.model.errors import Problem
from taskmaster.model.instances import Outcome
from taskmaster.model.resolved import ResolvedTask, Traits
from taskmaster.model.systems import AnySystem
from taskmaster.tasks.base import Context, Input, Scope, TaskType
from taskmaster.tasks.file_source import SourceFiles
from taskmaster.tasks.filling import Template, fill_name, fill_sql
from taskmaster.tasks.settings import ColumnNames, Flag, Settings
from taskmaster.tasks.table_modes import TableModes

if TYPE_CHECKING:
    from taskmaster.connectors.sql.database import Database
    from taskmaster.connectors.sql.target import TargetPlan
    from taskmaster.tasks.dry_run import DryRun


class TableTarget(TableModes):
    type: Annotated[Literal["Table"], one_of("Table")] = "Table"
    table_schema: str | None = None
    table_name: str
    key: ColumnNames = ()
    """The columns that identify a row. By default the table's primary key, else the source's."""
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
    """Loads Parquet, CSV, JSON or Excel files into a table."""

    settings = StorageToSqlSettings
    traits = Traits(is_load=True, is_repeatable=True)
    source_kind, target_kind = "storage", "sql"

    def check(
        self, task: Task, settings: StorageToSqlSettings, source: AnySystem | None
    ) -> Iterator[Problem]:
        target, here = settings.target, ("TaskMasterJson", "Target")
        yield from target.check_mode()
        if not target.generates_merge and not target.staging_table_name:
            why = (
                "for MergeSQL to read"
                if target.merge_sql
                else "to keep the rows in, or set AutoGenerateMerge"
            )
            yield Problem((*here, "StagingTableName"), f"name a staging table {why}")

    def input(self, settings: StorageToSqlSettings) -> Input:
        return settings.source.input(settings.target.destination(settings.target.table_name))

    def templates(self, task: ResolvedTask, settings: StorageToSqlSettings) -> Iterator[Template]:
        target = settings.target
        yield from settings.source.templates()
        yield Template(("Target", "TableName"), "name", target.table_name)
        for key, sql in _users_sql(target).items():
            yield Template(("Target", key), "sql", sql, task.target.spec if task.target else None)

    def describe(self, dry: "DryRun", settings: StorageToSqlSettings) -> None:
        target, table = settings.target, _table(dry, settings.target)
        settings.source.describe(dry)
        dry.say("Writes", f"The table {table} in '{dry.target.name}'")
        with dry.database(dry.target, create=target.auto_create_table) as db:
            for key, sql in _filled_sql(dry, target, db).items():
                if sql:
                    dry.say("Statement", f"{key}, not checked: {sql}")
            with dry.checking(dry.maker_of(dry.target, table.name)):
                if db and (target.auto_create_table or not target.generates_merge) and not db.find(table):
                    dry.say("Note", f"There is no table {table} yet.")
                elif db:
                    dry.say("Checked", f"The table {db.resolve(table)} exists.")
        dry.makes(
            dry.target, " ".join([table.name, target.staging_table_name or "", *_users_sql(target).values()])
        )

    def run(self, context: Context, settings: StorageToSqlSettings) -> Outcome:
        from taskmaster.loads.file_shipment import ship
        from taskmaster.loads.rejects_file import with_rejects
        from taskmaster.loads.to_sql import SqlLoad

        assert context.task.target
        target = settings.target
        if target.merge_sql and target.generates_merge:
            context.log.notice("MergeSQL is not used while AutoGenerateMerge is true.")
        with settings.source.opened(context) as files:
            load = SqlLoad(
                context.book, partial(context.connections.database, create=True), context.log.notice
            )
            plan = partial(_plan, context, target)
            run = partial(load.run, context.task.target, _table(context, target), plan, partial(ship, files))
            return with_rejects(context.book, files.blobs, files.rejects, run)


def _table(scope: Scope, target: TableTarget) -> TableName:
    return TableName(target.table_schema, fill_name(target.table_name, scope.placeholders))


def _users_sql(target: TableTarget) -> dict[str, str]:
    return {
        "PreCopySQL": target.pre_copy_sql,
        "PostCopySQL": target.post_copy_sql,
        "MergeSQL": target.merge_sql,
        "ReplaceWhere": target.replace_where,
    }


def _filled_sql(scope: Scope, target: TableTarget, db: "Database | None") -> dict[str, str]:
    return {
        key: fill_sql(sql, scope.placeholders, scope.target, db) for key, sql in _users_sql(target).items()
    }


def _plan(scope: Scope, target: TableTarget, db: "Database") -> "TargetPlan":
    from taskmaster.connectors.sql.target import TargetPlan

    staging, sql = target.staging_table_name, _filled_sql(scope, target, db)
    return TargetPlan(
        table=_table(scope, target),
        columns=[],
        mode=target.chosen_mode,
        keyless="Append",
        key=target.key,
        replace_where=sql["ReplaceWhere"],
        allow_empty=target.allow_empty,
        create=target.auto_create_table,
        staging=TableName(target.staging_table_schema, staging) if staging else None,
        pre_copy_sql=sql["PreCopySQL"],
        post_copy_sql=sql["PostCopySQL"],
        merge_sql=sql["MergeSQL"],
        generate_merge=target.generates_merge,
    )
