"""A notification in plain words, small enough for every kind of recipient."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import get_args

from taskmaster.model.alerts import Alert, AlertKind, Cause

MAX_BYTES = 14_000  # As JSON. Teams takes 28 KB, the card's own markup included.

_ONE: dict[AlertKind, str] = {
    "NoWorker": "Runtime {} has no worker",
    "DeadlineMissed": "{} missed its deadline",
    "DeadlineEndangered": "{} may miss its deadline",
    "Unsettled": "{} cannot settle a load",
    "Failed": "{} failed",
    "Test": "Test from {}",
}
_MANY: dict[AlertKind, str] = {
    "NoWorker": "runtimes without a worker",
    "DeadlineMissed": "deadlines missed",
    "DeadlineEndangered": "deadlines in danger",
    "Unsettled": "loads not settled",
    "Failed": "failures",
}


def title(causes: Sequence[Cause]) -> str:
    """On one line."""
    counts = Counter[AlertKind]()
    for cause in _gravest_first(causes):
        counts[cause.kind] += cause.count
    first = {cause.kind: cause.alerts[0] for cause in causes}
    parts = (_heading(kind, count, first[kind]) for kind, count in counts.items())
    return _fit(" ".join("; ".join(parts).split()), 600)


def paragraphs(causes: Sequence[Cause]) -> list[str]:
    """One for each cause."""
    return [_paragraph(cause, MAX_BYTES // len(causes)) for cause in _gravest_first(causes)]


def _gravest_first(causes: Sequence[Cause]) -> list[Cause]:
    return sorted(causes, key=lambda c: (get_args(AlertKind).index(c.kind), not c.likeness, -c.count))


def _heading(kind: AlertKind, count: int, first: Alert) -> str:
    return _ONE[kind].format(first.subject) if count == 1 else f"{count:,} {_MANY[kind]}"


def _paragraph(cause: Cause, room: int) -> str:
    first = cause.alerts[0]
    heading = _heading(cause.kind, cause.count, first)
    if cause.count == 1:
        return _fit(f"{heading}{_place(first)}\n{first.message}", room)
    text, shown = heading + ("" if cause.likeness else " with other causes"), 0
    for alert in cause.alerts:
        message = "" if shown and alert.message == first.message else f": {alert.message}"
        line = "\n- " + _fit(f"{alert.subject}{_place(alert)}{message}", room * 2 // 3)
        if shown and _size(text + line) > room:
            break
        text, shown = text + line, shown + 1
    return text + (f"\n- and {cause.count - shown:,} more" if cause.count > shown else "")


def _place(alert: Alert) -> str:
    instance = f"instance {alert.instance_id}, " if alert.instance_id else ""
    return f" ({instance}slot {alert.slot:%Y-%m-%d %H:%M:%S %Z})" if alert.slot else ""


def _size(text: str) -> int:
    return len(json.dumps(text))


def _fit(text: str, room: int) -> str:
    while (size := _size(text)) > room:
        text = text[: len(text) * room // size - 2] + "…"
    return text


def defused(text: str, opening: str) -> str:
    """Splits two characters that would open markup which has no escape, with an invisible joiner."""
    while opening in text:
        text = text.replace(opening, "\u2060".join(opening))
    return text
