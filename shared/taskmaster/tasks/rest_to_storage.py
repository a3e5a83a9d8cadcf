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
from taskmaster.model.resolved import ResolvedTask, Traits
from taskmaster.model.secret_refs import references
from taskmaster.model.systems import AnySystem, Rest
from taskmaster.tasks.base import Context, Scope, TaskType
from taskmaster.tasks.connections import may_use
from taskmaster.tasks.filling import Template, fill_body, fill_path, fill_url
from taskmaster.tasks.settings import OutputFiles, OutputName, Settings

if TYPE_CHECKING:
    from taskmaster.connectors.rest.request import RestRequest
    from taskmaster.loads.extract import Extract
    from taskmaster.tasks.dry_run import DryRun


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
        return settings.target.path(settings.target.data_file_name)

    def templates(self, task: ResolvedTask, settings: RestToStorageSettings) -> Iterator[Template]:
        source, target = settings.source, settings.target
        yield Template(("Source", "RelativeUrl"), "url", source.relative_url)
        yield Template(
            ("Source", "RequestBody"), "body", source.request_body, task.source.spec if task.source else None
        )
        yield Template(("Target", "RelativePath"), "path", target.relative_path)
        yield Template(("Target", "DataFileName"), "path", target.data_file_name)

    def describe(self, dry: "DryRun", settings: RestToStorageSettings) -> None:
        from taskmaster.connectors.rest.masking import Masker
        from taskmaster.connectors.rest.request import Prepared

        system, request = dry.source, _request(dry, settings.source)
        assert isinstance(system, Rest)
        body = f" with {request.body}" if request.method == "POST" and request.body else ""
        address = f"{system.base_url} and {request.relative_url}"
        with dry.checking():
            if dry.connects:
                masker = Masker(dry.connections.credentials(system))
                address = masker.text(Prepared(system, request, masker).url)
                dry.say("Checked", "The address, headers and secrets are in order. No request was sent.")
        dry.say("Request", f"{request.method} {address}{body}")
        dry.writes(dry.target, fill_path(self.output(settings), dry.placeholders))

    def run(self, context: Context, settings: RestToStorageSettings) -> Outcome:
        from taskmaster.loads.to_storage import Destination, StorageLoad

        assert context.task.target
        file = fill_path(self.output(settings), context.placeholders)
        load = StorageLoad(context.book, context.connections.storage, context.log.info)
        return load.run(Destination(context.task.target, file), lambda: _extract(context, settings.source))


def _request(scope: Scope, source: RestSource) -> "RestRequest":
    from taskmaster.connectors.rest.request import RestRequest

    system = scope.source
    assert isinstance(system, Rest)
    return RestRequest(
        relative_url=fill_url(source.relative_url, scope.placeholders),
        method=source.request_method,
        body=fill_body(source.request_body, scope.placeholders, system),
        paged=source.pagination == "NextPageUrlKey" if source.pagination else bool(system.next_page_url_key),
        records_path=source.records_path,
    )


@contextmanager
def _extract(context: Context, source: RestSource) -> Iterator["Extract"]:
    from taskmaster.connectors.rest.client import fetch_pages
    from taskmaster.loads.rest_extract import RestExtract

    system, connections, request = context.source, context.connections, _request(context, source)
    assert isinstance(system, Rest)
    pages = fetch_pages(
        system, request, connections.credentials(system), context.log.info, connections.cancelled
    )
    with closing(pages):
        yield RestExtract(context.book, pages, source.records_path)
