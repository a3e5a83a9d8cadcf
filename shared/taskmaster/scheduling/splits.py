"""Split work: an instance's parts go through the queue a few at a time, and a last step gathers them.

The instance stays Running meanwhile. It keeps its place against limits, but has no lease or worker.
"""

from datetime import timedelta

from taskmaster.model.instances import ACTIVE, Instance, Outcome, Part, Parts, Split, Status
from taskmaster.model.resolved import ResolvedTask
from taskmaster.scheduling import lifecycle
from taskmaster.scheduling.split_basis import basis_of, is_stale
from taskmaster.store.transaction import Transaction


def split(txn: Transaction, claimed: Instance, task: ResolvedTask, parts: Parts) -> None:
    """`task` is as it was claimed, since the plan knows of no later change."""
    instance = txn.held(claimed)
    plan = Split(plan=parts.plan, basis=basis_of(txn.state, task), attempt=instance.attempt)
    txn.put(instance.but(split=plan, attempt=None, due=None, file_wait=None))
    first = txn.next("part", len(parts.inputs))
    shared = {"task_id", "group_id", "flow_id", "task", "slot", "run_id", "backfill_id"}
    fields = {name: getattr(instance, name) for name in shared}
    for index, given in enumerate(parts.inputs):
        part = Part(of=instance.id, number=index + 1, input=given)
        txn.put(Instance(id=-(first + index), part=part, **fields))


def advance(txn: Transaction, instance: Instance, lease: timedelta) -> None:
    """Follows every change to a split instance or to one of its parts."""
    parts = txn.state.parts_of(instance.id)
    failed = next((part for part in parts if part.status is Status.FAILED), None)
    if instance.stop or failed or is_stale(txn.state, instance):
        _wind_down(txn, instance, parts, failed)
    elif all(part.status is Status.SUCCEEDED for part in parts):
        lifecycle.enqueue(txn, instance, lease)
    else:
        most = txn.state.catalog.task(instance.task_id).spec.degree_of_copy_parallelism
        room = max(0, most - sum(part.status in ACTIVE for part in parts))
        for part in [part for part in parts if part.status is Status.WAITING][:room]:
            issued = part.but(attempts=instance.attempts, parameters=instance.parameters)
            lifecycle.enqueue(txn, issued, lease)


def _wind_down(txn: Transaction, instance: Instance, parts: list[Instance], failed: Instance | None) -> None:
    """Issues nothing more, and ends the attempt once no part is running."""
    for part in parts:
        if part.status is Status.QUEUED:
            lifecycle.wait(txn, part)
        elif part.attempt and instance.stop and not part.stop:
            txn.put(part.but(stop=instance.stop))
    if any(part.attempt for part in parts):
        return
    if instance.stop:
        lifecycle.obey(txn, instance, instance.stop)
    elif failed and failed.part:
        message = f"Chunk {failed.part.number} of {len(parts)}: {failed.message}"
        outcome = Outcome(status=Status.FAILED, message=message, may_retry=not failed.exhausted)
        lifecycle.fail(txn, lifecycle.end_execution(txn, instance, outcome), outcome)
    else:
        lifecycle.wait(txn, instance)


def forget_all(txn: Transaction) -> None:
    """For a forecast, in which each split instance is one attempt."""
    for instance in [instance for instance in txn.state.instances.values() if instance.split]:
        attempt = instance.current_attempt if instance.is_split else instance.attempt
        txn.put(lifecycle.without_parts(txn, instance).but(attempt=attempt))
