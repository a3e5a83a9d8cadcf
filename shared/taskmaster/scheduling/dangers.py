"""Finds, by forecast, the deadlines that will be missed unless somebody acts."""

from collections import defaultdict
from datetime import datetime, timedelta
from typing import NamedTuple

from taskmaster.model.alerts import Watch
from taskmaster.model.instances import COMPLETED, NEVER, Instance
from taskmaster.scheduling import outboxes
from taskmaster.scheduling.alerts import describe, makes_up_for, post, watch_of
from taskmaster.scheduling.blocker import when
from taskmaster.scheduling.blockers import reasons
from taskmaster.scheduling.forecast import Forecast, Played, play, usual_duration
from taskmaster.store.state import State
from taskmaster.store.transaction import Transaction

SLOTS_AHEAD = timedelta(hours=1)
DEADLINES_AHEAD = timedelta(hours=24)
_MOST_STEPS = 8

Slot = tuple[int, datetime]
"""A task's id, and one of its slots."""


class Danger(NamedTuple):
    watch: Watch
    message: str


def _key(task_id: int, slot: datetime) -> str:
    return f"DeadlineEndangered|{task_id}|{slot.timestamp()}"


def coming(state: State, now: datetime) -> dict[Slot, datetime]:
    """The deadlines worth a forecast: near, of interest to somebody, and not yet reported."""
    found: dict[Slot, datetime] = {}
    for id in state.catalog.with_deadline:
        task, cursor = state.catalog.task(id), state.cursor(id)
        if not outboxes.recipients_of(state.catalog, task):
            continue
        slots = {i.slot: i.deadline for i in state.open_of(id) if not i.backfill_id}
        if cursor.rule and cursor.next_slot <= now + SLOTS_AHEAD:
            slots[cursor.next_slot] = task.deadline_of(cursor.next_slot)
        for slot, deadline in slots.items():
            if deadline and now < deadline <= now + DEADLINES_AHEAD and _key(id, slot) not in state.watches:
                found[id, slot] = deadline
    return found


def foresee(copy: State, now: datetime, deadlines: dict[Slot, datetime]) -> list[Danger]:
    """Uses up `copy`. A task that has never succeeded takes no time, so a guess alarms nobody."""
    in_the_way = {
        id: describe(reasons(copy, instance, now))
        for id, instance in copy.instances.items()
        if (instance.task_id, instance.slot) in deadlines
    }
    forecast = play(copy, now, max(deadlines.values()), lambda id: usual_duration(copy, id) or timedelta(0))
    ends: dict[int, list[tuple[Instance, datetime]]] = defaultdict(list)
    for played in forecast.played.values():
        if played.end and played.instance.status in COMPLETED:
            ends[played.instance.task_id].append((played.instance, played.end))
    dangers = []
    for id, played in forecast.played.items():
        instance = played.instance
        deadline = deadlines.get((instance.task_id, instance.slot), NEVER)
        if deadline > forecast.through or not instance.deadline or instance.backfill_id:
            continue
        task = copy.catalog.task(instance.task_id)
        watch = watch_of("DeadlineEndangered", instance, deadline)
        if not any(end <= deadline and makes_up_for(task, other, watch) for other, end in ends[task.id]):
            outlook = _outlook(forecast, played, in_the_way.get(id, ""), task.zone)
            watch = watch if id in in_the_way else watch.but(instance_id=None)  # Its id is pretended.
            dangers.append(Danger(watch, f"It is due by {when(deadline, task.zone)}, {outlook}"))
    return dangers


def _outlook(forecast: Forecast, played: Played, in_the_way: str, zone: str) -> str:
    if played.end is None:
        return f"but will not start in time: {(in_the_way or played.note).rstrip('.')}."
    steps = [step.instance.task for step in forecast.critical_path(played)]
    if len(steps) > _MOST_STEPS:
        steps[_MOST_STEPS // 2 : -_MOST_STEPS // 2] = [f"({len(steps) - _MOST_STEPS:,} more)"]
    return f"but should end at about {when(played.end, zone)}. Critical path: {' -> '.join(steps)}."


def report(txn: Transaction, dangers: list[Danger]) -> None:
    """Leaves out what has been overtaken while the forecast was made."""
    state = txn.state
    for watch, message in dangers:
        key = _key(watch.task_id, watch.slot)
        has_ended = watch.instance_id and watch.instance_id not in state.instances
        if (
            key in state.watches
            or has_ended
            or watch.at <= txn.now
            or watch.task_id not in state.catalog.by_id
        ):
            continue
        txn.set("watches", key, watch)
        post(txn, state.catalog.task(watch.task_id), watch, message)
