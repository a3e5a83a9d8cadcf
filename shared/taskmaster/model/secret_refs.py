"""`$InsertSecret(...)$END`: how a definition says where a secret goes without holding it."""

import re
from collections.abc import Callable
from typing import NamedTuple

_PART = r"\$(KeyVault|SecretName|LinkedServiceName)\(([^()$]*)\)"
# The tail is optional so that a misspelt reference is found, and not sent as it stands.
_REFERENCE = re.compile(rf"\$InsertSecret(?:\(\s*(?P<parts>(?:{_PART}[.\s]*)+)\)\$END)?", re.IGNORECASE)
_SPELLING = (
    "write a secret as $InsertSecret($SecretName(name))$END, or in full as "
    "$InsertSecret($KeyVault(vault).$SecretName(name).$LinkedServiceName(service))$END; "
    "the names of secrets and vaults hold only letters, digits and hyphens"
)


class SecretRef(NamedTuple):
    name: str
    vault: str | None = None

    def __str__(self) -> str:
        vault = f"$KeyVault({self.vault})." if self.vault else ""
        return f"$InsertSecret({vault}$SecretName({self.name}))$END"


def references(text: str) -> list[SecretRef]:
    """In order of appearance. Raises ValueError for a malformed one."""
    return [_parse(match) for match in _REFERENCE.finditer(text)]


def expand(text: str, resolve: Callable[[str, str | None], str], encode: Callable[[str], str] = str) -> str:
    """Puts `encode(resolve(name, vault))` in place of each reference. Values are not expanded again."""
    return _REFERENCE.sub(lambda match: encode(resolve(*_parse(match))), text)


def _parse(match: re.Match[str]) -> SecretRef:
    pairs = re.findall(_PART, match["parts"] or "", re.IGNORECASE)
    parts = {key.lower(): value.strip() for key, value in pairs}
    name, vault = parts.get("secretname", ""), parts.get("keyvault", "")
    if len(parts) < len(pairs) or not name or not re.fullmatch(r"[A-Za-z0-9-]+", name + vault):
        raise ValueError(_SPELLING)
    return SecretRef(name, vault or None)
