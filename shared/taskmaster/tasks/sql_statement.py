"""SqlStatement: users' own SQL."""

from collections.abc import Iterator

from pydantic import Field

from taskmaster.model.base import Duration
from taskmaster.model.definitions import Task
from taskmaster.model.errors import Problem
from taskmaster.model.instances import Outcome
from taskmaster.model.placeholders import fill
from taskmaster.model.systems import AnySystem
from taskmaster.tasks.base import Context, TaskType
from taskmaster.tasks.settings import Settings


class SqlStatementSettings(Settings):
    sql_statement: str = Field(alias="SQLStatement")
    """One or more statements. They need not return a row."""
    query_timeout: Duration | None = None
    """For each system. The task's Timeout applies as well."""


class SqlStatement(TaskType[SqlStatementSettings]):
    """Runs SQL on the source system, the target system, or one after the other."""

    settings = SqlStatementSettings
    source_kind = target_kind = "sql"
    needs_both_systems = False

    def check(
        self, task: Task, settings: SqlStatementSettings, source: AnySystem | None
    ) -> Iterator[Problem]:
        if not (task.source_system or task.target_system):
            yield Problem(("SourceSystem",), "name the database to run on as SourceSystem or TargetSystem")

    def run(self, context: Context, settings: SqlStatementSettings) -> Outcome:
        sql, rows = fill(settings.sql_statement, context.placeholders), 0
        systems = {system.id: system.spec for system in (context.task.source, context.task.target) if system}
        for system in systems.values():
            context.log.info(f"Running on '{system.name}'.")
            is_target = system.name == context.task.spec.target_system
            with context.connections.database(system, create=is_target) as db:
                rows += db.run_script(sql, settings.query_timeout or None)
        return Outcome(rows=rows)
