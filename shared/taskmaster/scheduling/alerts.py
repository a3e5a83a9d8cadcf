"""Raises alerts for failures, missed deadlines and unsettled loads, in the transaction that calls for them.

None of this is part of `dispatch` or `timers`, so a forecast raises nothing.
"""

from datetime import datetime, timedelta

from taskmaster.model.alerts import Alert, Watch, WatchKind
from taskmaster.model.base import format_duration
from taskmaster.model.instances import COMPLETED, NEVER, Instance, Status
from taskmaster.model.resolved import ResolvedTask
from taskmaster.scheduling import outboxes
from taskmaster.scheduling.blocker import Blocker, when
from taskmaster.scheduling.blockers import reasons
from taskmaster.store.state import State
from taskmaster.store.transaction import Transaction

UNSETTLED_AFTER = timedelta(minutes=15)


def note_changes(txn: Transaction) -> None:
    """Follows the dispatch pass."""
    state = txn.state
    redefined = False
    for section, _, old, new in txn.unseen("alerts"):
        if section != "instances":
            redefined |= section == "definitions"
        elif new is None:
            if old and (old.gave_up or state.watches):
                _ended(txn, old)
        elif old is None:
            if new.deadline and not new.reruns:
                _watch_deadline(txn, new)
        elif new.pending and new.status is Status.WAITING:
            _watch(txn, "Unsettled", new, txn.now + UNSETTLED_AFTER)
        elif state.outages and new.attempt and not old.attempt:
            _worker_seen(txn, new)
    if redefined:  # Open instances may have gained their first recipient.
        for task_id in state.catalog.with_deadline:
            for instance in state.open_of(task_id):
                if instance.deadline and instance.deadline > txn.now:
                    _watch_deadline(txn, instance)


def _task(state: State, task_id: int) -> ResolvedTask | None:
    return state.catalog.task(task_id) if task_id in state.catalog.by_id else None


def _worker_seen(txn: Transaction, claimed: Instance) -> None:
    if (task := _task(txn.state, claimed.task_id)) and task.runtime in txn.state.outages:
        txn.set("outages", task.runtime, None)


def _watch_deadline(txn: Transaction, instance: Instance) -> None:
    if instance.deadline and not instance.backfill_id:
        _watch(txn, "DeadlineMissed", instance, instance.deadline)


def _watch(txn: Transaction, kind: WatchKind, instance: Instance, at: datetime) -> None:
    key, task = f"{kind}|{instance.id}", _task(txn.state, instance.task_id)
    if key not in txn.state.watches and task and outboxes.recipients_of(txn.state.catalog, task):
        txn.set("watches", key, watch_of(kind, instance, at))


def watch_of(kind: WatchKind, instance: Instance, at: datetime) -> Watch:
    return Watch(
        kind=kind,
        at=at,
        task_id=instance.task_id,
        slot=instance.slot,
        instance_id=instance.id,
        is_manual=bool(instance.run_id),
    )


def _ended(txn: Transaction, instance: Instance) -> None:
    if (key := f"Unsettled|{instance.id}") in txn.state.watches:
        txn.set("watches", key, None)
    if (task := _task(txn.state, instance.task_id)) is None:
        return
    if instance.gave_up and not (instance.check and instance.started_by):  # Whoever asked has the answer.
        note = " (It ended as Warning, so its dependants go on.)" * (instance.status is Status.WARNING)
        alert = Alert(
            at=txn.now,
            subject=task.path,
            message="Verification failed. " * bool(instance.check) + instance.message + note,
            instance_id=instance.id,
            slot=instance.slot,
        )
        outboxes.post(txn, outboxes.recipients_of(txn.state.catalog, task), "Failed", alert)
    if instance.status in COMPLETED:
        for key, watch in txn.state.watches_of(task.id):
            if watch.kind == "DeadlineMissed" and makes_up_for(task, instance, watch):
                txn.set("watches", key, None)
                if watch.at < txn.now:  # Nobody looked in between.
                    _missed(txn, task, watch, f"It completed only at {when(txn.now, task.zone)}.")


def makes_up_for(task: ResolvedTask, completed: Instance, watch: Watch) -> bool:
    """Whether this success meets the deadline that is watched."""
    if completed.check:
        return False
    stands_alone = task.runs_every_slot and not watch.is_manual
    if completed.id == watch.instance_id or (completed.slot == watch.slot and not completed.run_id):
        return True
    return completed.slot >= watch.slot and not stands_alone


def next_due(state: State) -> datetime:
    """When there is next a watch to look at, or a notification to send."""
    return min(state.watch_times[0][0] if state.watch_times else NEVER, outboxes.next_due(state))


def look_at_watches(txn: Transaction) -> None:
    state = txn.state
    while state.watch_times and state.watch_times[0][0] <= txn.now:
        key = state.watch_times[0][1]
        watch = state.watches[key]
        task, instance = _task(state, watch.task_id), state.instances.get(watch.instance_id or 0)
        txn.set("watches", key, None)
        if task and watch.kind == "DeadlineMissed":
            _missed(txn, task, watch, _standing(txn, instance))
        elif task and watch.kind == "Unsettled" and instance and instance.pending:
            txn.set("watches", key, watch.but(at=NEVER))  # Once is enough.
            message = (
                f"For {format_duration(UNSETTLED_AFTER)} it has been unable to finish a load that may have "
                f"taken effect. It keeps trying, and the task's later loads wait. {instance.message}"
            )
            post(txn, task, watch, message)


def _standing(txn: Transaction, instance: Instance | None) -> str:
    if instance is None:
        return "It ended without completing."
    if found := reasons(txn.state, instance, txn.now):
        return f"It is {instance.status}: {describe(found)}."
    return "It is still running."


def describe(found: list[Blocker]) -> str:
    return "; ".join(blocker.reason for blocker in found[:3])


def _missed(txn: Transaction, task: ResolvedTask, watch: Watch, standing: str) -> None:
    if task.spec.deadline is not None:
        post(txn, task, watch, f"It was due by {when(watch.at, task.zone)}. {standing}")


def post(txn: Transaction, task: ResolvedTask, watch: Watch, message: str) -> None:
    alert = Alert(
        at=txn.now, subject=task.path, message=message, instance_id=watch.instance_id, slot=watch.slot
    )
    outboxes.post(txn, outboxes.recipients_of(txn.state.catalog, task), watch.kind, alert)
