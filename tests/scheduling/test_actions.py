import pytest

from taskmaster.model.errors import Refused
from taskmaster.model.instances import Status
from taskmaster.scheduling import actions

A = {"name": "a", "schedule": "Every Hour", "catch_up": "All"}
B = {**A, "name": "b", "depends_on": "a"}


@pytest.fixture
def failed(scheduler):
    scheduler.define(A, B)
    scheduler.advance(hours=1)
    return scheduler.run("a", Status.FAILED)


def test_a_rerun_is_the_same_instance_and_slot_with_the_current_revision(scheduler, failed):
    scheduler.define({**A, "description": "mended"}, B)
    scheduler.act(actions.rerun, failed)
    again = scheduler.run("a")
    assert (again.id, again.slot, again.attempts, again.attempt.revision) == (failed.id, failed.slot, 2, 2)
    assert (scheduler.statuses("a"), scheduler.statuses("b")) == (["Succeeded"], ["Queued"])
    assert list(scheduler.app.history.troubles()) == []


def test_setting_succeeded_releases_dependants_and_says_who_did_it(scheduler, failed):
    scheduler.act(actions.set_status, failed, Status.SUCCEEDED)
    assert scheduler.ended("a")[0].message == "Set to Succeeded by test"
    assert scheduler.statuses("b") == ["Queued"]


@pytest.mark.parametrize("catch_up", ["All", "Latest"])
def test_setting_failed_holds_dependants_that_have_not_started(scheduler, catch_up):
    scheduler.define({**A, "catch_up": catch_up}, {**B, "not_before": "12:00"})
    scheduler.advance(hours=1)
    scheduler.act(actions.set_status, scheduler.run("a"), Status.FAILED)
    assert "ended as Failed" in scheduler.why(scheduler.open("b")[0])


def test_a_terminated_attempt_keeps_its_room_until_it_stops_and_is_not_retried(scheduler):
    scheduler.define({"name": "a", "max_repeat": 3}, {"name": "b"}, concurrency=1)
    scheduler.start("a", "b")
    running = scheduler.claim("a")
    scheduler.act(actions.terminate, running)
    assert scheduler.statuses("b") == ["Waiting"]
    scheduler.finish(running, Status.FAILED)
    assert (scheduler.statuses("a"), scheduler.statuses("b")) == (["Cancelled"], ["Queued"])


def test_work_that_was_done_before_the_order_arrived_is_not_called_cancelled(scheduler):
    scheduler.define({"name": "a"})
    scheduler.start("a")
    scheduler.act(actions.terminate, running := scheduler.claim("a"))
    scheduler.finish(running)
    assert scheduler.statuses("a") == ["Succeeded"]


def test_a_suspended_instance_holds_its_dependants_but_no_later_slot(scheduler):
    scheduler.define(A, B)
    scheduler.advance(hours=2)
    scheduler.act(actions.suspend, first := scheduler.open("a")[0])
    assert [scheduler.run(name).slot.hour for name in "ab"] == [11, 11]
    scheduler.act(actions.resume, first)
    assert [scheduler.run(name).slot.hour for name in "ab"] == [10, 10]


def test_a_running_statement_cannot_be_suspended(scheduler):
    scheduler.define({"name": "a", "type": "SqlStatement"})
    scheduler.start("a")
    with pytest.raises(Refused, match="would repeat"):
        scheduler.act(actions.suspend, scheduler.claim("a"))


def test_rerunning_one_that_waits_to_retry_starts_it_now(scheduler):
    scheduler.define({"name": "a", "max_repeat": 1})
    scheduler.start("a")
    scheduler.act(actions.rerun, scheduler.run("a", Status.FAILED))
    assert scheduler.statuses("a") == ["Queued"]


def test_warning_after_repeats_lets_dependants_go_on(scheduler):
    scheduler.define({**A, "warning_after_repeats": True}, B)
    scheduler.advance(hours=1)
    scheduler.run("a", Status.FAILED, message="No luck.")
    assert (scheduler.statuses("a"), scheduler.statuses("b")) == (["Warning"], ["Queued"])
