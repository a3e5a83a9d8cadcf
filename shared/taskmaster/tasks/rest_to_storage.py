"""RestToStorage: a web API's replies to a JSON Lines file."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from taskmaster.model.base import one_of
from taskmaster.model.definitions import Task
from taskmaster.model.errors import Problem
from taskmaster.model.instances import Outcome
from taskmaster.model.placeholders import fill
from taskmaster.model.resolved import Traits
from taskmaster.model.secret_refs import references
from taskmaster.model.systems import AnySystem, Rest
from taskmaster.tasks.base import Context, TaskType
from taskmaster.tasks.connections import may_use
from taskmaster.tasks.settings import OutputFiles, OutputName, Settings

if TYPE_CHECKING:
    from taskmaster.loads.extract import Extract


def _as_text(body: Any) -> Any:
    return json.dumps(body) if isinstance(body, dict | list) else body


class RestSource(Settings):
    type: Annotated[Literal["Rest"], one_of("Rest")] = "Rest"
    relative_url: str = ""
    """Follows the system's BaseUrl."""
    request_method: Annotated[Literal["GET", "POST"], one_of("GET", "POST")] = "GET"
    request_body: Annotated[str, BeforeValidator(_as_text)] = ""
    """JSON, sent with POST."""
    pagination: Annotated[
        Literal["Disabled", "NextPageUrlKey"] | None, one_of("Disabled", "NextPageUrlKey")
    ] = None
    """By default, pages are followed if the system has a NextPageUrlKey."""
    records_path: str = ""
    """The dotted path of each page's list of records, or `$` if the page is that list."""


class JsonTarget(OutputFiles):
    type: Annotated[Literal["Json"], one_of("Json")] = "Json"
    data_file_name: OutputName


class RestToStorageSettings(Settings):
    source: RestSource = Field(default_factory=RestSource)
    target: JsonTarget


class RestToStorage(TaskType[RestToStorageSettings]):
    """Writes a web API's records to a JSON Lines file, following its pages."""

    settings = RestToStorageSettings
    traits = Traits(is_load=True, is_repeatable=True)
    source_kind, target_kind = "rest", "storage"

    def check(
        self, task: Task, settings: RestToStorageSettings, source: AnySystem | None
    ) -> Iterator[Problem]:
        if not isinstance(source, Rest):
            return
        given, here = settings.source, ("TaskMasterJson", "Source")
        if given.pagination == "NextPageUrlKey" and not source.next_page_url_key:
            yield Problem((*here, "Pagination"), f"set NextPageUrlKey on the system '{source.name}'")
        for key, text in (("RelativeUrl", given.relative_url), ("RequestBody", given.request_body)):
            try:
                refused = [ref.name for ref in references(text) if not may_use(source, *ref)]
            except ValueError as error:
                yield Problem((*here, key), str(error))
                continue
            for name in refused:
                yield Problem(
                    (*here, key), f"list the secret '{name}' under Secrets of the system '{source.name}'"
                )

    def output(self, settings: RestToStorageSettings) -> str:
        return settings.target.path(settings.target.data_file_name, {})

    def run(self, context: Context, settings: RestToStorageSettings) -> Outcome:
        from taskmaster.loads.to_storage import Destination, StorageLoad

        assert context.task.target
        file = settings.target.path(settings.target.data_file_name, context.placeholders)
        load = StorageLoad(context.book, context.connections.storage, context.log.info)
        return load.run(Destination(context.task.target, file), lambda: _extract(context, settings.source))


@contextmanager
def _extract(context: Context, source: RestSource) -> Iterator["Extract"]:
    from taskmaster.connectors.rest.client import RestRequest, fetch_pages
    from taskmaster.loads.rest_extract import RestExtract

    system, connections = context.source, context.connections
    assert isinstance(system, Rest)
    request = RestRequest(
        relative_url=fill(source.relative_url, context.placeholders),
        method=source.request_method,
        body=fill(source.request_body, context.placeholders),
        paged=source.pagination == "NextPageUrlKey" if source.pagination else bool(system.next_page_url_key),
        records_path=source.records_path,
    )
    pages = fetch_pages(
        system, request, connections.credentials(system), context.log.info, connections.cancelled
    )
    with closing(pages):
        yield RestExtract(context.book, pages, source.records_path)
