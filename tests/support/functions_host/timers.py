"""The host's side of a timer trigger."""

import json
import time
from contextlib import suppress
from datetime import UTC, datetime

from croniter import croniter

from tests.support.functions_host.worker import InvocationFailed, Proto


def fire(worker, function, trigger):
    worker.invoke(function, trigger, Proto(json=json.dumps({"IsPastDue": False})))


def keep_schedule(worker, function, trigger):
    while True:
        due = croniter(trigger["schedule"], datetime.now(UTC), second_at_beginning=True).get_next(float)
        while (left := due - time.time()) > 0:
            time.sleep(left)
        with suppress(InvocationFailed):  # It is not tried again before the next tick.
            fire(worker, function, trigger)
