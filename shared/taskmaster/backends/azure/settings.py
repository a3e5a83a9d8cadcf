"""Builds the Azure back end's parts from a Function app's settings. Nothing here makes a request."""

import re
from collections.abc import Mapping
from typing import Any, TypeVar

from azure.core.credentials import TokenCredential
from azure.data.tables import TableServiceClient
from azure.storage.blob import BlobServiceClient
from azure.storage.queue import LinearRetry, QueueServiceClient

from taskmaster.backends.azure.blobs import AzureBlobs, blob_options
from taskmaster.backends.azure.calls import connection_options
from taskmaster.backends.azure.queues import AzureQueues
from taskmaster.backends.azure.secrets import KeyVaultSecrets
from taskmaster.backends.azure.table import AzureTable
from taskmaster.model.errors import Invalid

Client = TypeVar("Client", TableServiceClient, QueueServiceClient, BlobServiceClient)

_STORAGE = "AzureWebJobsStorage"


class AzureSettings:
    def __init__(self, env: Mapping[str, str], credential: TokenCredential) -> None:
        self._env = env
        self._credential = credential
        self._prefix = env.get("TASKMASTER_PREFIX") or "taskmaster"
        if not re.fullmatch(r"[a-z][a-z0-9]{2,21}", self._prefix):
            raise Invalid("TASKMASTER_PREFIX must be 3 to 22 lower-case letters or digits, a letter first.")

    def table(self) -> AzureTable:
        service = self._service(TableServiceClient, "table", connection_options())
        return AzureTable(service.get_table_client(self._prefix))

    def queues(self) -> AzureQueues:
        # By default the SDK waits some 15 seconds before it tries again.
        options = {"retry_policy": LinearRetry(backoff=1, random_jitter_range=1), **connection_options()}
        return AzureQueues(self._service(QueueServiceClient, "queue", options), self._prefix)

    def blobs(self) -> AzureBlobs:
        service = self._service(BlobServiceClient, "blob", blob_options())
        return AzureBlobs(service.get_container_client(self._prefix), own_container=True)

    def secrets(self) -> KeyVaultSecrets:
        url = self._env.get("TASKMASTER_KEY_VAULT_URL")
        if url and not url.startswith("https://"):
            raise Invalid("TASKMASTER_KEY_VAULT_URL must look like https://NAME.vault.azure.net.")
        return KeyVaultSecrets(url, self._credential)

    def _service(self, client: type[Client], service: str, options: dict[str, Any]) -> Client:
        if connection_string := self._env.get(_STORAGE):
            try:
                return client.from_connection_string(connection_string, **options)
            except (ValueError, KeyError):
                raise Invalid(f"{_STORAGE} is not a storage account's connection string.") from None
        return client(self._service_url(service), credential=self._credential, **options)

    def _service_url(self, service: str) -> str:
        if url := self._env.get(f"{_STORAGE}__{service}ServiceUri"):
            return url
        account = self._env.get(f"{_STORAGE}__accountName", "")
        if not re.fullmatch(r"[a-z0-9]{3,24}", account):
            raise Invalid(
                f"Set {_STORAGE} to a connection string, {_STORAGE}__accountName to a storage account's name,"
                f" or {_STORAGE}__{service}ServiceUri to its address."
            )
        return f"https://{account}.{service}.core.windows.net"
