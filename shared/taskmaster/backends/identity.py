"""The app's own identity in Microsoft Entra ID."""

import os
from collections.abc import Callable, Mapping
from functools import cache
from typing import TYPE_CHECKING

from taskmaster.model.errors import Permanent

if TYPE_CHECKING:
    from azure.core.credentials import TokenCredential


def lazy_identity(env: Mapping[str, str]) -> Callable[[], "TokenCredential"]:
    """The managed identity where there is one, else the developer's sign-in. Built on first use."""

    @cache
    def identity() -> "TokenCredential":
        from azure.identity import DefaultAzureCredential, ManagedIdentityCredential

        if not env.get("IDENTITY_ENDPOINT"):
            return DefaultAzureCredential()
        # The SDK reads these from the process, and without them would ask some other endpoint.
        if not (os.environ.get("IDENTITY_ENDPOINT") and os.environ.get("IDENTITY_HEADER")):
            raise Permanent(
                "A managed identity needs IDENTITY_ENDPOINT and IDENTITY_HEADER in the process's environment."
            )
        client_id = env.get("AzureWebJobsStorage__clientId") or env.get("AZURE_CLIENT_ID")
        return ManagedIdentityCredential(client_id=client_id)

    return identity
