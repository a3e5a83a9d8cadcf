"""Who did something, and why."""

from typing import Annotated

from pydantic import StringConstraints

from taskmaster.model.audit import Caller
from taskmaster.model.base import Value


class Reasoned(Value):
    reason: Annotated[str, StringConstraints(strip_whitespace=True, max_length=500)] = ""
    """Kept with the caller's name, in the message and in the audit trail."""

    def note(self, caller: Caller) -> str:
        return self.explaining(f"by {caller.name[:320]}")

    def explaining(self, what: str) -> str:
        return f"{what}: {self.reason}" if self.reason else what
