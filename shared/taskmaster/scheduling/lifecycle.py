"""Every move of an instance from one status to another.

Waiting -> Queued -> Running -> Succeeded, Warning or Failed; from Running back to Waiting for a
retry; and from any open status to Skipped or Cancelled.
"""

from datetime import datetime, timedelta
from typing import Any

from taskmaster.model.base import format_duration
from taskmaster.model.errors import Superseded
from taskmaster.model.instances import COMPLETED, Attempt, Execution, Instance, Outcome, Status
from taskmaster.model.resolved import ResolvedTask
from taskmaster.scheduling import setbacks
from taskmaster.store.transaction import Transaction

MAX_RESTARTS = 3
_LONGEST_PAUSE = timedelta(hours=1)


def _backing_off(first: timedelta, times: int) -> timedelta:
    return min(first * (1 << min(times, 16)), _LONGEST_PAUSE)


def enqueue(txn: Transaction, instance: Instance, lease: timedelta) -> None:
    """Records the intent to send a message. Until a worker claims the instance, it is sent again."""
    sends = instance.sends if instance.status is Status.QUEUED else 0
    txn.put(
        instance.but(
            status=Status.QUEUED,
            readiness="held",
            queue=txn.state.catalog.task(instance.task_id).queue,
            sends=sends + 1,
            due=txn.now + _backing_off(lease, sends),
        )
    )


def wait(txn: Transaction, instance: Instance, until: datetime | None = None, **changes: Any) -> None:
    txn.put(instance.but(status=Status.WAITING, due=until, queue=None, sends=0, attempt=None, **changes))


def claim(txn: Transaction, id: int, queue: str, worker: str, lease: timedelta) -> Instance | None:
    """None if the message is out of date."""
    instance = txn.state.instances.get(id)
    if instance is None or instance.status is not Status.QUEUED or instance.queue != queue:
        return None
    task = txn.state.catalog.task(instance.task_id)
    attempt = Attempt(
        worker=worker,
        revision=task.revision,
        started_at=txn.now,
        deadline=txn.now + task.timeout,
        # Follows the clock, so that it stays above targets' fences after a restore from backup.
        fence=txn.next("fence", at_least=int(txn.now.timestamp() * 1e6)),
    )
    return txn.put(
        instance.but(
            status=Status.RUNNING,
            attempt=attempt,
            attempts=instance.attempts + 1,
            due=txn.now + lease,
            started_at=instance.started_at or txn.now,
        )
    )


def renew(txn: Transaction, claimed: Instance, lease: timedelta) -> bool:
    try:
        txn.put(txn.held(claimed).but(due=txn.now + lease))
    except Superseded:
        return False
    return True


def finish(txn: Transaction, claimed: Instance, outcome: Outcome) -> None:
    instance = txn.held(claimed)
    _end_execution(txn, instance, outcome)
    if outcome.status not in COMPLETED:
        _fail(txn, instance, outcome)
        return
    if instance.pending:
        txn.record_load(instance.task_id, instance.pending.load)
    close(txn, instance, outcome.status, outcome.message, rows=outcome.rows)


def timed_out(task: ResolvedTask) -> Outcome:
    message = f"Timed out after {format_duration(task.timeout)}. Raise Timeout if the work needs longer."
    return Outcome(status=Status.FAILED, message=message)


def lose(txn: Transaction, instance: Instance, reason: str) -> None:
    """Its worker is gone or silent, or its message could not be delivered."""
    task, attempt = txn.state.catalog.task(instance.task_id), instance.attempt
    overdue = (
        attempt is not None and instance.due is not None and attempt.deadline <= min(instance.due, txn.now)
    )
    outcome = timed_out(task) if overdue else Outcome(status=Status.FAILED, message=reason)
    _end_execution(txn, instance, outcome)
    if not overdue and (task.traits.is_repeatable or not attempt) and instance.losses < MAX_RESTARTS:
        wait(txn, instance, losses=instance.losses + 1, message=reason)
    else:
        _fail(txn, instance, outcome)


def _fail(txn: Transaction, instance: Instance, outcome: Outcome) -> None:
    task = txn.state.catalog.task(instance.task_id)
    failed = instance.but(failures=instance.failures + 1, message=outcome.message)
    may_retry = outcome.may_retry and not instance.exhausted and failed.failures <= task.max_repeat
    if instance.pending:
        # Its load may have taken effect, so Failed could be untrue. It goes on until that is known.
        pause = _backing_off(timedelta(seconds=1), instance.failures)
        wait(txn, failed, txn.now + pause, exhausted=not may_retry)
    elif may_retry:
        wait(txn, failed, txn.now + task.wait_to_retry)
    else:
        close(txn, failed, Status.FAILED, outcome.message)


def cancel(txn: Transaction, instance: Instance, message: str) -> None:
    _end_execution(txn, instance, Outcome(status=Status.CANCELLED, message=message))
    close(txn, instance, Status.CANCELLED, message)


def close(
    txn: Transaction, instance: Instance, status: Status, message: str, rows: int | None = None
) -> None:
    ended = instance.but(
        status=status,
        message=message,
        rows=rows,
        ended_at=txn.now,
        readiness="held",
        due=None,
        queue=None,
        sends=0,
        attempt=None,
        pending=None,
    )
    txn.close(ended)
    if instance.task_id in txn.state.catalog.by_id:
        setbacks.note(txn, ended)


def execution_of(instance: Instance, attempt: Attempt) -> Execution:
    """The running attempt, as users see it."""
    return Execution(
        instance_id=instance.id,
        attempt=instance.attempts,
        revision=attempt.revision,
        worker=attempt.worker,
        status=Status.RUNNING,
        started_at=attempt.started_at,
    )


def _end_execution(txn: Transaction, instance: Instance, outcome: Outcome) -> None:
    if instance.attempt:
        running = execution_of(instance, instance.attempt)
        txn.record_execution(
            running.but(status=outcome.status, ended_at=txn.now, rows=outcome.rows, message=outcome.message)
        )
