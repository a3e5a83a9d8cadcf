"""What a connector may use to sign in to one system."""

from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from azure.core.credentials import TokenCredential


class Credentials(Protocol):
    def secret(self, name: str, vault: str | None = None) -> str:
        """A secret that the system names. From here on it is masked in logs and errors."""

    def identity(self) -> "TokenCredential":
        """The app's managed identity."""
