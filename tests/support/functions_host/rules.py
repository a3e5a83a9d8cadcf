"""Reads host.json and bindings, refusing what the real host refuses and the worker lets through."""

import json
import os
import re
from dataclasses import dataclass
from datetime import timedelta

from croniter import croniter

_FUNCTION_NAME = r"(?i)(?!host$)[a-z][a-z0-9_-]{0,127}"
_BINDING_NAME = r"[A-Za-z][A-Za-z0-9]{0,127}|\$return"
_QUEUE_NAME = r"(?=.{3,63}$)[a-z0-9]+(-[a-z0-9]+)*"
_NCRONTAB_FIELD = r"(\*|(\d+|[A-Za-z]{3,})(-(\d+|[A-Za-z]{3,}))?)(/\d+)?"
_ROUTE_SEGMENT = r"\{\*?\w+\}|[^{}?/]+"


class Refused(Exception):
    pass


def _require(holds, problem):
    if not holds:
        raise Refused(problem)


def time_span(text):
    """.NET's [d.]hh:mm:ss. It would read 25:00:00 as 25 days."""
    found = re.fullmatch(r"(?:(\d+)\.)?([01]\d|2[0-3]):([0-5]\d):([0-5]\d(?:\.\d+)?)", text)
    _require(found, f"'{text}' is not a time span of the form [d.]hh:mm:ss")
    days, hours, minutes, seconds = (float(part or 0) for part in found.groups())
    return timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)


@dataclass(frozen=True)
class HostJson:
    route_prefix: str
    function_timeout: timedelta
    is_base64: bool
    batch_size: int
    new_batch_threshold: int
    max_polling_interval: timedelta
    visibility_timeout: timedelta
    max_dequeue_count: int


def read_host_json(folder):
    """What the file leaves out takes the host's default on a one-core instance."""
    document = json.loads((folder / "host.json").read_text())
    _require(document.get("version") == "2.0", 'host.json needs "version": "2.0"')
    _require("extensionBundle" in document, "Without an extensionBundle there are no queue triggers")
    extensions = document.get("extensions", {})
    queues = extensions.get("queues", {})
    encoding, batch_size = queues.get("messageEncoding", "base64").lower(), queues.get("batchSize", 16)
    _require(encoding in ("none", "base64"), f"'{encoding}' is not a messageEncoding")
    _require(1 <= batch_size <= 32, "batchSize lies between 1 and 32")
    return HostJson(
        route_prefix=extensions.get("http", {}).get("routePrefix", "api"),
        function_timeout=time_span(document.get("functionTimeout", "00:30:00")),
        is_base64=encoding == "base64",
        batch_size=batch_size,
        new_batch_threshold=queues.get("newBatchThreshold", batch_size // 2),
        max_polling_interval=time_span(queues.get("maxPollingInterval", "00:01:00")),
        visibility_timeout=time_span(queues.get("visibilityTimeout", "00:00:00")),
        max_dequeue_count=queues.get("maxDequeueCount", 5),
    )


def trigger_of(function, bindings, host_json):
    """The function's trigger binding, with its %settings% filled in and its route made whole."""
    _require(re.fullmatch(_FUNCTION_NAME, function), f"'{function}' is not a valid function name")
    for name in (binding["name"] for binding in bindings):
        _require(re.fullmatch(_BINDING_NAME, name), f"'{name}' is not a valid binding name")
    [trigger] = (binding for binding in bindings if binding["type"].endswith("Trigger"))
    trigger = {key: _resolve(value) if isinstance(value, str) else value for key, value in trigger.items()}
    match trigger["type"]:
        case "timerTrigger":
            _check_schedule(trigger["schedule"])
        case "queueTrigger":
            _check_queue(trigger)
        case "httpTrigger":
            trigger["route"] = _whole_route(host_json.route_prefix, trigger.get("route") or function)
        case other:
            raise Refused(f"The stand-in host has no {other}")
    return trigger


def _resolve(text):
    def setting(found):
        _require(found[1] in os.environ, f"'{found[0]}' does not resolve to a value")
        return os.environ[found[1]]

    return re.sub(r"%([^%]+)%", setting, text)


def _check_schedule(schedule):
    fields = schedule.split()
    is_plain = all(re.fullmatch(_NCRONTAB_FIELD, part) for field in fields for part in field.split(","))
    _require(
        len(fields) in (5, 6) and is_plain and croniter.is_valid(schedule, second_at_beginning=True),
        f"'{schedule}' is not an NCRONTAB expression",
    )


def _check_queue(trigger):
    queue, connection = trigger["queueName"], trigger["connection"]
    _require(re.fullmatch(_QUEUE_NAME, queue), f"'{queue}' is not a valid queue name")
    _require(os.environ.get(connection), f"The connection '{connection}' is not set")


def _whole_route(prefix, route):
    _require(
        not route.strip("/").lower().startswith(("admin", "runtime")),
        f"The route '{route}' conflicts with the host's own",
    )
    whole = f"{prefix}/{route}" if prefix else route.removeprefix("/")
    segments = whole.split("/")
    _require(
        all(re.fullmatch(_ROUTE_SEGMENT, segment) for segment in segments)
        and "{*" not in "".join(segments[:-1]),
        f"'{whole}' is not a valid route template",
    )
    return whole
