"""StorageToSql: files into a table, through staging, in one commit."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from taskmaster.model.definitions import Task
from taskmaster.model.errors import Problem
from taskmaster.model.instances import Outcome
from taskmaster.model.resolved import ResolvedTask, Traits
from taskmaster.model.systems import AnySystem
from taskmaster.tasks.base import Context, Input, TaskType
from taskmaster.tasks.file_source import SourceFiles
from taskmaster.tasks.filling import Template
from taskmaster.tasks.settings import Settings
from taskmaster.tasks.table_target import TableTarget

if TYPE_CHECKING:
    from taskmaster.tasks.dry_run import DryRun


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
        return settings.target.check()

    def input(self, settings: StorageToSqlSettings) -> Input:
        return settings.source.input(settings.target.destination(settings.target.table_name))

    def templates(self, task: ResolvedTask, settings: StorageToSqlSettings) -> Iterator[Template]:
        yield from settings.source.templates()
        yield from settings.target.templates(task)

    def describe(self, dry: "DryRun", settings: StorageToSqlSettings) -> None:
        settings.source.describe(dry)
        settings.target.describe(dry)

    def run(self, context: Context, settings: StorageToSqlSettings) -> Outcome:
        from taskmaster.loads.file_shipment import ship
        from taskmaster.loads.rejects_file import with_rejects

        with settings.source.opened(context) as files:
            run = partial(settings.target.load, context, partial(ship, files))
            return with_rejects(context.book, files.blobs, files.rejects, run)
