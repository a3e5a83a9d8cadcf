"""What the task types that write a database's rows to Parquet share."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from taskmaster.model.base import one_of
from taskmaster.model.instances import Outcome
from taskmaster.model.resolved import Traits
from taskmaster.tasks.base import Context, TaskType
from taskmaster.tasks.settings import Flag, OutputFiles, OutputName, Settings

if TYPE_CHECKING:
    from taskmaster.loads.extract import Extract

S = TypeVar("S", bound=Settings)


class ParquetTarget(OutputFiles):
    type: Annotated[Literal["Parquet"], one_of("Parquet")] = "Parquet"
    data_file_name: OutputName | None = None
    """By default the table's name and `.parquet`. An increment gets its number before the extension."""
    schema_file_name: OutputName | None = None
    """Also write the columns and the key to this JSON file."""
    plain_column_names: Flag = False
    """Drop spaces and punctuation from column names, as Go Fast does."""


class ParquetOutput(TaskType[S]):
    traits = Traits(is_load=True, is_repeatable=True)
    source_kind, target_kind = "sql", "storage"

    def output(self, settings: Any) -> str:
        return str(settings.target.path(_data_file_name(settings), {}))

    def load(
        self, context: Context, settings: Any, open_extract: Callable[[], AbstractContextManager["Extract"]]
    ) -> Outcome:
        from taskmaster.loads.to_storage import Destination, StorageLoad

        target: ParquetTarget = settings.target
        assert context.task.target
        to = Destination(
            context.task.target,
            target.path(_data_file_name(settings), context.placeholders),
            target.schema_file_name and target.path(target.schema_file_name, context.placeholders),
        )
        return StorageLoad(context.book, context.connections.storage, context.log.info).run(to, open_extract)


def _data_file_name(settings: Any) -> str:
    table = "".join("_" if char in "/\\*?" else char for char in settings.source.table_name or "")
    return str(settings.target.data_file_name or f"{table}.parquet")
