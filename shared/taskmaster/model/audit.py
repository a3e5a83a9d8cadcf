"""Who did what, and when."""

from datetime import datetime
from typing import Literal

from pydantic import JsonValue

from taskmaster.model.base import Value

Role = Literal["Admin", "DBA", "Author", "Reader"]


class Caller(Value):
    name: str
    roles: frozenset[Role] = frozenset()


class AuditEntry(Value):
    id: int
    at: datetime
    by: str
    action: str
    target: str = ""
    detail: str = ""


class Revision(Value):
    """One change to a definition or a water mark."""

    revision: int
    at: datetime
    by: str
    action: Literal["Created", "Changed", "Deleted"]
    changed: tuple[str, ...] = ()
    """The keys that differ from the revision before."""
    value: dict[str, JsonValue]
