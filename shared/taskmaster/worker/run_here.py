"""Works on one manual run in this process, for `taskmaster run` without a server."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from taskmaster.model.definitions import DEFAULT_RUNTIME
from taskmaster.model.instances import Instance, Status
from taskmaster.model.resolved import queue_name
from taskmaster.scheduling.blockers import blockers
from taskmaster.store.state import State
from taskmaster.worker.messages import Messenger
from taskmaster.worker.pool import LIGHT_TASKS, Pool, room_for_loads
from taskmaster.worker.worker import Worker


def is_settled(state: State, run_id: int) -> bool:
    """Nothing more can happen in the run."""
    return all(instance.readiness == "stuck" for instance in state.open_in_run(run_id))


class RunHere:
    """Takes instances straight from the state, so it leaves other work, and the queues, alone."""

    def __init__(self, worker: Worker, messenger: Messenger, poll: float) -> None:
        self._worker = worker
        self._messenger = messenger
        self._poll = poll
        self._changed = threading.Event()
        self._unsent: list[Instance] = []
        self._pools = {
            queue_name(DEFAULT_RUNTIME, for_loads): Pool(worker, size, self._changed.set)
            for for_loads, size in ((False, LIGHT_TASKS), (True, room_for_loads()))
        }

    def run(self, start: Callable[[], int], on_progress: Callable[[int], None]) -> int:
        """`start` makes the run and returns its id. `on_progress` is told the id as it goes on."""
        with self._holding_messages():
            self._worker.tick(plan=False)
            run_id = start()
            while self._step(run_id):
                on_progress(run_id)
                if not self._changed.wait(self._poll):
                    self._worker.tick(plan=False)
            return run_id

    @contextmanager
    def _holding_messages(self) -> Iterator[None]:
        self._messenger.deliver = self._unsent.extend
        try:
            yield
        finally:
            self._worker.stop(grace=0)
            self._messenger.deliver = self._messenger.send
            with self._worker.store.read(fresh=False) as state:
                left = [i for group in state.active.values() for i in group.values() if not i.attempt]
            self._messenger.send(left)
            for pool in self._pools.values():
                pool.close()

    def _step(self, run_id: int) -> bool:
        self._changed.clear()
        unsent = [self._unsent.pop(0) for _ in range(len(self._unsent))]
        self._messenger.send(i for i in unsent if i.run_id != run_id or i.queue not in self._pools)
        is_idle = not any(pool.busy for pool in self._pools.values())
        with self._worker.store.read(fresh=False) as state:
            if is_idle and is_settled(state, run_id):
                return False
            queued = [i for group in state.active.values() for i in group.values() if i.run_id == run_id]
            queued = [i for i in queued if i.status is Status.QUEUED]
            if is_idle and not queued:
                queued = _in_the_way(state, run_id)
        for queue, pool in self._pools.items():
            if wanted := [(queue, i.id) for i in queued if i.queue == queue][: pool.free]:
                pool.start(self._worker.claim(wanted))
        return True


def _in_the_way(state: State, run_id: int) -> list[Instance]:
    """Queued instances that hold the run up. There may be no other worker to take them."""
    seen = {instance.id: instance for instance in state.open_in_run(run_id) if instance.readiness != "stuck"}
    todo = list(seen.values())
    while todo:
        if (instance := todo.pop()).status is Status.WAITING:
            found = {other.id: other for blocker in blockers(state, instance) for other in blocker.instances}
            todo += [other for id, other in found.items() if id not in seen]
            seen |= found
    return [instance for instance in seen.values() if instance.status is Status.QUEUED]
