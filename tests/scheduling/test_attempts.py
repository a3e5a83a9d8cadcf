from datetime import timedelta

import pytest

from taskmaster.model.errors import Refused, Superseded
from taskmaster.model.instances import Status
from taskmaster.scheduling.planning import MAX_OPEN

STATEMENT = {"name": "a", "type": "SqlStatement"}
LOAD = {"name": "a", "type": "SqlToStorage"}


def go_silent(scheduler):
    claimed = scheduler.claim("a")
    scheduler.clock.now += timedelta(seconds=61)
    scheduler.tick()
    return claimed


def test_a_group_runs_no_more_than_its_concurrency(scheduler):
    scheduler.define(*({"name": name} for name in "abc"), concurrency=2)
    scheduler.start(*"abc")
    assert "Concurrency of 2" in scheduler.why(scheduler.open("c")[0])
    scheduler.run("b")
    assert scheduler.statuses("c") == ["Queued"]


def test_raising_the_concurrency_starts_more_at_once(scheduler):
    scheduler.define(*({"name": name} for name in "abc"), concurrency=1)
    scheduler.start(*"abc")
    scheduler.define(concurrency=3)
    assert {i.status for i in scheduler.open()} == {Status.QUEUED}


@pytest.mark.parametrize(
    ("task", "second"),
    [
        ({"name": "a"}, "Waiting"),
        ({"name": "a", "allow_multiple_active_instances": True}, "Queued"),
        ({**LOAD, "allow_multiple_active_instances": True}, "Waiting"),
    ],
)
def test_instances_of_one_task_overlap_only_when_allowed_and_never_for_loads(scheduler, task, second):
    scheduler.define(task)
    scheduler.start("a")
    scheduler.start("a")
    assert scheduler.statuses("a") == ["Queued", second]


def test_a_load_is_retried_once_after_ten_minutes(scheduler):
    scheduler.define(LOAD)
    scheduler.start("a")
    scheduler.run("a", Status.FAILED)
    scheduler.advance(minutes=9)
    assert "for attempt 2" in scheduler.why(scheduler.open("a")[0])
    scheduler.advance(minutes=1)
    claimed = scheduler.run("a", Status.FAILED)
    assert scheduler.statuses("a") == ["Failed"]
    assert [e.attempt for e in scheduler.app.history.executions(claimed.id)] == [1, 2]


def test_an_error_that_no_retry_can_mend_fails_at_once(scheduler):
    scheduler.define({**LOAD, "max_repeat": 5})
    scheduler.start("a")
    scheduler.run("a", Status.FAILED, may_retry=False)
    assert scheduler.statuses("a") == ["Failed"]


def test_trap_4_a_silent_worker_frees_its_place_and_its_statement_is_not_repeated(scheduler):
    scheduler.define(STATEMENT, {"name": "b"}, concurrency=1)
    scheduler.start("a", "b")
    go_silent(scheduler)
    [failed] = scheduler.ended("a")
    assert (failed.status, failed.message) == (Status.FAILED, "Worker test-worker stopped answering.")
    assert scheduler.statuses("b") == ["Queued"]


def test_a_load_whose_worker_is_lost_restarts_at_once_three_times(scheduler):
    scheduler.define({**LOAD, "max_repeat": 0})
    scheduler.start("a")
    for _ in range(3):
        go_silent(scheduler)
        assert scheduler.statuses("a") == ["Queued"]
    go_silent(scheduler)
    assert scheduler.statuses("a") == ["Failed"]


def test_a_superseded_attempt_cannot_change_the_status(scheduler):
    scheduler.define(LOAD)
    scheduler.start("a")
    frozen = go_silent(scheduler)
    fresh = scheduler.claim("a")
    with pytest.raises(Superseded):
        scheduler.finish(frozen)
    assert fresh.attempt.fence > frozen.attempt.fence
    assert scheduler.statuses("a") == ["Running"]


def test_an_attempt_that_outlives_its_timeout_in_silence_counts_as_timed_out(scheduler):
    scheduler.define({**LOAD, "timeout": "30s", "max_repeat": 0})
    scheduler.start("a")
    go_silent(scheduler)
    assert scheduler.ended("a")[0].message.startswith("Timed out after 30s")


def test_a_lost_message_is_sent_again(scheduler):
    scheduler.define({"name": "a"})
    scheduler.start("a")
    queues = scheduler.app.backend.queues
    queues.delete("work", lost := queues.receive("work", 32, 30))
    scheduler.advance(seconds=61)
    assert [m.body for m in queues.receive("work", 32, 30)] == [m.body for m in lost] != []


def test_a_poisoned_message_is_replaced_and_in_the_end_fails_its_instance(scheduler):
    scheduler.define(STATEMENT)
    scheduler.start("a")
    for _ in range(4):
        [message] = scheduler.app.backend.queues.receive("work", 32, 30)
        scheduler.app.worker.handle_poison("work", message.body)
    [failed] = scheduler.ended("a")
    assert failed.status is Status.FAILED and "poisoned" in failed.message


def test_a_queued_instance_follows_its_task_to_another_runtime(scheduler):
    scheduler.define({"name": "a"})
    [instance] = scheduler.start("a")
    scheduler.define({"name": "a", "runtime": "basement"})
    assert scheduler.app.worker.claim([("work", instance.id)]) == []
    [message] = scheduler.app.backend.queues.receive("basement-work", 32, 30)
    scheduler.app.worker.handle("basement-work", message.body)
    assert scheduler.statuses("a") == ["Succeeded"]


def test_deleting_a_task_cancels_its_instances_and_keeps_its_history(scheduler):
    scheduler.define({"name": "a"}, {"name": "b"}, concurrency=1)
    scheduler.start("a", "b")
    claimed = scheduler.claim("a")
    scheduler.transact(lambda txn: txn.delete(claimed.task_id, "test"))
    assert (scheduler.statuses("a"), scheduler.statuses("b")) == (["Cancelled"], ["Queued"])


def test_too_many_open_instances_of_one_task_are_refused(scheduler):
    scheduler.define({"name": "a"})
    for _ in range(MAX_OPEN):
        scheduler.start("a")
    with pytest.raises(Refused, match="open instances"):
        scheduler.start("a")
