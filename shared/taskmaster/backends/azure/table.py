"""The table, as one partition of an Azure table."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import islice
from typing import Any

from azure.core import MatchConditions
from azure.core.exceptions import HttpResponseError, ResourceNotFoundError
from azure.data.tables import TableClient, TableEntity, UpdateMode

from taskmaster.backends.azure.calls import error_code, explaining, making_if_missing
from taskmaster.backends.base import ABSENT, ANY, Conflict, Row, Table, Write
from taskmaster.backends.limits import check_key, check_writes

_PARTITION = "main"
_PROPERTY_BYTES = 64 * 1024
_PAGE_ROWS = 1000
_RANGE = "PartitionKey eq @partition and RowKey ge @start and RowKey lt @stop"
_UNMET = ("EntityAlreadyExists", "ResourceNotFound", "EntityNotFound")
_CHANGED = "A record was changed by someone else."

_Operation = tuple[str, dict[str, Any], dict[str, Any]]


class AzureTable(Table):
    """The first commit makes the table; until then it reads as empty."""

    def __init__(self, client: TableClient) -> None:
        self._client = client

    def get(self, key: str) -> Row | None:
        check_key(key)
        with self._explaining():
            try:
                return _row(self._client.get_entity(_PARTITION, key))
            except ResourceNotFoundError:
                return None

    def scan(self, start: str, stop: str, limit: int | None = None) -> list[Row]:
        # The pager follows continuation tokens, even from empty pages, and only when asked for more.
        entities = self._client.query_entities(
            _RANGE,
            parameters={"partition": _PARTITION, "start": start, "stop": stop},
            results_per_page=min(limit or _PAGE_ROWS, _PAGE_ROWS),
        )
        with self._explaining():
            try:
                return [_row(entity) for entity in islice(entities, limit)]
            except ResourceNotFoundError:
                return []

    def commit(self, writes: Sequence[Write]) -> list[str]:
        check_writes(writes)
        if not writes:
            return []
        operations = [_operation(write) for write in writes]
        with self._explaining():
            try:
                replies = making_if_missing(
                    lambda: self._submit(operations), "TableNotFound", self._client.create_table
                )
            except HttpResponseError as error:
                if error.status_code == 412 or error_code(error) in _UNMET:
                    raise Conflict(_CHANGED) from None
                raise
        return [
            ABSENT if w.value is None else reply["etag"] for w, reply in zip(writes, replies, strict=True)
        ]

    def close(self) -> None:
        self._client.close()

    def _submit(self, operations: list[_Operation]) -> Sequence[Mapping[str, Any]]:
        if len(operations) > 1:
            return self._client.submit_transaction(operations)
        [(verb, entity, options)] = operations
        if verb != "delete":
            reply: Mapping[str, Any] = getattr(self._client, f"{verb}_entity")(entity, **options)
            return [reply]
        # The SDK passes over a missing row in silence, so look at the reply itself.
        statuses: list[int] = []
        self._client.delete_entity(
            entity, raw_response_hook=lambda r: statuses.append(r.http_response.status_code), **options
        )
        if statuses[-1] == 404:
            raise Conflict(_CHANGED)
        return [{}]

    def _explaining(self) -> AbstractContextManager[None]:
        return explaining(f"the table {self._client.table_name}", "Storage Table Data Contributor")


def _operation(write: Write) -> _Operation:
    key, value, expect = write
    entity: dict[str, Any] = {"PartitionKey": _PARTITION, "RowKey": key}
    condition = {} if expect == ANY else {"etag": expect, "match_condition": MatchConditions.IfNotModified}
    if value is None:
        if expect == ABSENT:
            raise Conflict(_CHANGED)
        return "delete", entity, condition
    for number, start in enumerate(range(0, len(value), _PROPERTY_BYTES)):
        entity[f"V{number}"] = value[start : start + _PROPERTY_BYTES]
    if expect == ABSENT:
        return "create", entity, {"response_preference": "return-no-content"}
    return "upsert" if expect == ANY else "update", entity, {"mode": UpdateMode.REPLACE, **condition}


def _row(entity: TableEntity) -> Row:
    parts: list[bytes] = []
    while part := entity.get(f"V{len(parts)}"):
        parts.append(part)
    return Row(entity["RowKey"], b"".join(parts), str(entity.metadata["etag"]))
