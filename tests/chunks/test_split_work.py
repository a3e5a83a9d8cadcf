"""The scheduler's side of split work, with the test as the worker."""

import random
from datetime import timedelta

import pytest

from taskmaster.model.errors import Refused, Superseded
from taskmaster.model.instances import ACTIVE, LogLine, Parts, Status
from taskmaster.scheduling import actions, forecast, lifecycle, splits
from taskmaster.scheduling.why import why
from taskmaster.store import keys
from taskmaster.store.retention import Retention
from tests.support.scheduler import LEASE, Scheduler

BIG = {"name": "big", "type": "SqlToStorage", "degree_of_copy_parallelism": 2, "wait_to_retry": "1m"}


class Splitter(Scheduler):
    def split(self, count):
        claimed = self.claim("big")
        parts = Parts(plan={}, inputs=tuple(range(count)))
        self.transact(lambda txn: splits.split(txn, claimed, self.task(txn.state, "big"), parts))
        return claimed

    def parts(self, *statuses):
        with self.app.store.read() as state:
            found = sorted(state.parts.values(), key=lambda part: -part.id)
        return [part for part in found if not statuses or part.status in statuses]

    def take(self):
        first = self.parts(Status.QUEUED)[0]
        return self.transact(lambda txn: lifecycle.claim(txn, first.id, first.queue, "test-worker", LEASE))

    def done(self, part):
        self.transact(lambda txn: lifecycle.finish_part(txn, part, part.part.input))

    def drain(self):
        numbers = []
        while self.parts(Status.QUEUED):
            self.done(part := self.take())
            numbers.append(part.part.number)
        return numbers

    def attempts(self, instance):
        return [(e.attempt, str(e.status)) for e in self.app.history.executions(instance.id)]


@pytest.fixture
def s(tmp_path):
    scheduler = Splitter({"TASKMASTER_HOME": str(tmp_path)})
    scheduler.define(BIG, {"name": "other"}, concurrency=1)
    scheduler.start("big")
    yield scheduler
    scheduler.app.close()


def test_parts_go_a_few_at_a_time_while_the_instance_keeps_its_place(s):
    whole = s.split(5)
    s.start("other")
    assert len(s.parts(Status.QUEUED)) == 2
    s.done(s.take())
    s.take()
    s.advance(minutes=90)
    assert (s.statuses("big"), s.statuses("other")) == (["Running"], ["Waiting"])
    with s.app.store.read() as state:
        [step] = why(state, [state.instances[whole.id]], s.clock())
        played = forecast.play(state.copy(), s.clock(), s.clock() + timedelta(hours=1)).played
    assert step.reason == "has 1 of 5 chunks done, and 1 running"
    assert [(p.instance.task, bool(p.end)) for p in played.values()] == [
        ("f/g/big", True),
        ("f/g/other", True),
    ]
    s.done(s.parts(Status.RUNNING)[0])
    s.advance(minutes=90)  # Past the Timeout, which each step has anew.
    assert s.drain() == [3, 4, 5]
    s.run("big")
    assert (s.attempts(whole), s.parts(), s.statuses("other")) == ([(1, "Succeeded")], [], ["Queued"])


def test_a_retry_redoes_only_unfinished_parts_and_no_other_instance_comes_between(s):
    whole = s.split(4)
    first, second = s.take(), s.take()
    s.finish(first, Status.FAILED, message="No route.")
    assert (s.statuses("big"), s.parts(Status.QUEUED)) == (["Running"], [])
    s.done(second)
    s.start("big")
    assert s.statuses("big") == ["Waiting", "Waiting"]
    assert s.open("big")[0].message == "Chunk 1 of 4: No route."
    s.define(BIG | {"timeout": "5h"})
    s.advance(minutes=1)
    assert s.claim("big") is None
    assert s.drain() == [1, 3, 4]
    s.run("big")
    assert s.attempts(whole) == [(1, "Failed"), (2, "Succeeded")]


def test_an_error_that_no_retry_mends_fails_the_instance(s):
    s.split(3)
    s.finish(s.take(), Status.FAILED, may_retry=False)
    assert (s.statuses("big"), s.parts()) == (["Failed"], [])


@pytest.mark.parametrize("finished", [1, 3])
@pytest.mark.parametrize("change", ["settings", "mark"])
def test_parts_are_thrown_away_when_the_task_changes(s, finished, change):
    whole = s.split(3)
    for _ in range(finished):
        s.done(s.take())
    if change == "mark":
        s.transact(lambda txn: txn.move_mark(whole.task_id, "5", "id", None, "test"))
    else:
        s.define(BIG | {"task_master_json": {"Source": {"TableName": "another"}}})
    if finished < 3:
        assert not s.parts(Status.QUEUED) or s.take() is None
    again = s.claim("big")
    assert (again.attempts, again.split, again.failures, s.parts()) == (2, None, 0, [])
    assert s.attempts(whole) == [(1, "Cancelled")]


def test_a_lost_part_starts_again_and_its_old_worker_changes_nothing(s):
    s.split(1)
    lost = s.take()
    s.clock.now += 2 * LEASE
    s.tick()
    with pytest.raises(Superseded):
        s.done(lost)
    assert s.drain() == [1]
    assert s.claim("big").attempts == 1


@pytest.mark.parametrize(
    ("action", "status"), [(actions.terminate, "Cancelled"), (actions.suspend, "Suspended")]
)
def test_stopping_waits_for_the_running_parts(s, action, status):
    whole = s.split(4)
    s.done(s.take())
    running = s.take()
    with pytest.raises(Refused, match="at work"):
        s.act(actions.set_status, whole, Status.SUCCEEDED)
    s.act(action, whole)
    assert s.statuses("big") == ["Running"]
    assert [bool(part.stop) for part in s.parts(*ACTIVE)] == [True]
    s.transact(lambda txn: lifecycle.lose(txn, txn.held(running), "Stopped."))
    assert (s.statuses("big"), s.attempts(whole)) == ([status], [(1, "Cancelled")])
    if status == "Suspended":
        s.act(actions.resume, whole)
        s.claim("big")
        assert s.drain() == [2, 3, 4]


def test_deleting_the_task_removes_its_parts(s):
    whole = s.split(3)
    running = s.take()
    s.transact(lambda txn: txn.delete(whole.task_id, "test"))
    assert (s.parts(), s.attempts(whole)) == ([], [(1, "Cancelled")])
    with pytest.raises(Superseded):
        s.done(running)


def test_the_steps_logs_read_as_one_and_go_with_their_instance(s):
    whole = s.split(1)
    for step, text in ((0, "Plan"), (1_800_000_000_000_001, "Chunk")):
        lines = [LogLine(at=s.clock(), kind="Info", text=text)]
        s.transact(lambda txn, lines=lines, step=step: txn.record_log(whole.id, 1, lines, step))
    s.drain()
    s.run("big")
    assert [line.text for line in s.app.history.log(whole.id, 1)] == ["Plan", "Chunk"]
    s.advance(days=91)
    Retention(s.app.store).work(seconds=30)
    assert s.app.store.table.scan(keys.attempts(whole.id), keys.end_of(keys.attempts(whole.id))) == []


@pytest.mark.parametrize("seed", range(6))
def test_under_any_mishaps_the_last_step_sees_every_part_once(s, seed):
    rng = random.Random(seed)
    s.define(BIG | {"max_repeat": 999})
    whole = s.split(12)
    finished = []
    while len(finished) < 12:
        [instance], running, roll = s.open("big"), s.parts(Status.RUNNING), rng.random()
        assert len(s.parts(*ACTIVE)) <= 2
        assert instance.is_split == bool(s.parts(*ACTIVE))
        if instance.status is Status.SUSPENDED:
            s.act(actions.resume, instance)
        elif instance.status is Status.QUEUED:
            assert s.claim("big") is None
        elif roll < 0.1 or instance.status is Status.WAITING:
            s.clock.now += 2 * LEASE
            s.tick()
        elif roll < 0.15 and not instance.stop:
            s.act(actions.suspend, instance)
        elif s.parts(Status.QUEUED) and (roll < 0.6 or not running):
            s.take()
        elif rng.random() < 0.2:
            s.finish(rng.choice(running), Status.FAILED)
        else:
            s.done(part := rng.choice(running))
            finished.append(part.part.input)
    assert sorted(finished) == [part.part.result for part in s.parts()] == list(range(12))
    assert s.open("big")[0].id == whole.id
