"""Instances, their attempts, and where each task stands in its schedule."""

from datetime import UTC, datetime
from enum import StrEnum
from typing import Literal

from taskmaster.model.base import Value
from taskmaster.model.loads import PendingLoad

NEVER = datetime(9999, 1, 1, tzinfo=UTC)
DAWN = datetime(2, 1, 1, tzinfo=UTC)


class Status(StrEnum):
    WAITING = "Waiting"
    """Something holds it back, and `scheduling.blockers` says what."""
    QUEUED = "Queued"
    """Counts against its limits, and waits for a worker."""
    RUNNING = "Running"
    """A worker holds its lease."""
    SUSPENDED = "Suspended"
    SUCCEEDED = "Succeeded"
    WARNING = "Warning"
    """Done, with something to look at. Dependants go on."""
    FAILED = "Failed"
    CANCELLED = "Cancelled"
    SKIPPED = "Skipped"


ACTIVE = frozenset({Status.QUEUED, Status.RUNNING})
COMPLETED = frozenset({Status.SUCCEEDED, Status.WARNING})

# ready: only a limit holds it. held: it will start by itself. stuck: it needs a person or a later slot.
Readiness = Literal["ready", "held", "stuck"]


class Attempt(Value):
    """The attempt that holds an instance's lease."""

    worker: str
    revision: int
    started_at: datetime
    deadline: datetime
    fence: int
    """Higher than that of any earlier attempt, of any instance."""


class Instance(Value):
    """One task for one slot or manual start."""

    id: int
    task_id: int
    group_id: int
    flow_id: int
    task: str
    slot: datetime
    until: datetime | None = None
    """Dependants with a slot in [slot, until) wait for this instance."""
    run_id: int | None = None
    """Set for a manual run: the id of its first instance. The others follow without a gap."""
    started_by: str | None = None
    status: Status = Status.WAITING
    readiness: Readiness = "held"
    due: datetime | None = None
    """Waiting: when to retry. Queued: when to send the message again. Running: the lease's end."""
    queue: str | None = None
    sends: int = 0
    attempts: int = 0
    failures: int = 0
    losses: int = 0
    attempt: Attempt | None = None
    pending: PendingLoad | None = None
    exhausted: bool = False
    """No retry is left: further attempts only settle the pending load."""
    started_at: datetime | None = None
    ended_at: datetime | None = None
    rows: int | None = None
    message: str = ""


class Setback(Value):
    """A stretch of slots, or a manual run, in which a task did not complete."""

    slot: datetime
    until: datetime | None = None
    run_id: int | None = None
    instance_id: int | None = None
    """None where the task had no slot."""
    status: Status = Status.SKIPPED


class Cursor(Value):
    """Every slot before `next_slot` has completed, unless it is open or among the setbacks."""

    rule: str = ""
    """What `next_slot` was worked out from. Empty while the task is inactive."""
    next_slot: datetime = DAWN
    last_slot: datetime = DAWN
    last_success: datetime = DAWN
    setbacks: tuple[Setback, ...] = ()
    is_full: bool = False
    """Further slots open only when an open one ends."""

    @property
    def has_succeeded(self) -> bool:
        return self.last_success > DAWN


class Execution(Value):
    """One attempt at an instance."""

    instance_id: int
    attempt: int
    revision: int
    """Of the task's definition."""
    worker: str
    status: Status
    started_at: datetime
    ended_at: datetime | None = None
    rows: int | None = None
    message: str = ""


class LogLine(Value):
    at: datetime
    kind: Literal["Info", "Notice", "Statement", "Error"]
    text: str


class Outcome(Value):
    """How an attempt ended."""

    status: Status = Status.SUCCEEDED
    rows: int | None = None
    message: str = ""
    may_retry: bool = True
