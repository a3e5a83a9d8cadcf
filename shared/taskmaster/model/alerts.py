"""Alerts, what is watched in order to raise them, and the notifications that carry them."""

import re
from datetime import datetime
from typing import Literal

from taskmaster.model.base import Value
from taskmaster.model.instances import DAWN

ADDRESS = re.compile(r"[\w.+'-]+@[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*", re.ASCII)

AlertKind = Literal["NoWorker", "DeadlineMissed", "DeadlineEndangered", "Unsettled", "Failed", "Test"]
WatchKind = Literal["DeadlineMissed", "DeadlineEndangered", "Unsettled"]
Fate = Literal["Waiting", "Sending", "Retrying", "Sent", "GivenUp"]


class Alert(Value):
    at: datetime
    subject: str
    """A task's path, or a runtime's name."""
    message: str
    instance_id: int | None = None
    slot: datetime | None = None


class Cause(Value):
    """Alerts that say much the same."""

    kind: AlertKind
    likeness: str
    """What they share. Empty for those that found no room under a cause of their own."""
    count: int
    alerts: tuple[Alert, ...]
    """The first few."""


class Notification(Value):
    """One message to one recipient. Every try sends the same."""

    id: int
    """Follows the clock in seconds, so that old ones can be found by key."""
    recipient: str
    created_at: datetime
    causes: tuple[Cause, ...]
    status: Fate = "Sending"
    tries: int = 1
    due: datetime | None = None
    """Sending: the lease's end. Retrying: the next try."""
    ended_at: datetime | None = None
    error: str = ""


class Outbox(Value):
    """What one recipient is owed. Its key is an e-mail address in lower case, or a Webhook system's id."""

    recipient: str
    waiting: tuple[Cause, ...] = ()
    added_at: datetime = DAWN
    quiet_until: datetime = DAWN
    """What is waiting goes no sooner."""
    streak: int = 0
    """Notifications in a row, each of whose quiet times ended with more to say."""
    current: Notification | None = None
    given_up: Notification | None = None
    """Kept in sight for a while, unless a later one arrives."""


class Watch(Value):
    """Something to look at when its time comes."""

    kind: WatchKind
    """`DeadlineEndangered` only remembers, until the deadline, that the alert was raised."""
    at: datetime
    task_id: int
    slot: datetime
    instance_id: int | None = None
    is_manual: bool = False


class Outage(Value):
    """A runtime has queued work, and none of its workers has been seen since."""

    since: datetime
    told: tuple[str, ...] = ()
    """Keys of outboxes."""
