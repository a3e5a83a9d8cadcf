"""How a delivery can fail. Any other error is tried again, since an operator may mend its cause."""

from datetime import timedelta

from taskmaster.model.errors import Permanent, Transient

SEND_SECONDS = 30


class Rejected(Permanent):
    """The server will never take this notification."""


class Busy(Transient):
    """The server says how long to stay away."""

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.retry_after = timedelta(seconds=min(max(seconds, 0), 10**6))
