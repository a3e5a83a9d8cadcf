"""Kinds of dependency, multiday modes, priority and load limits."""

from datetime import UTC, datetime

import pytest

from taskmaster.model.instances import Status
from taskmaster.scheduling import actions

HOURLY = {"schedule": "Every Hour", "catch_up": "All"}


def queued(scheduler):
    return "".join(sorted(i.task[-1] for i in scheduler.open() if i.status is Status.QUEUED))


def test_exclusive_tasks_never_run_together_and_a_failure_holds_neither(scheduler):
    scheduler.define({"name": "a"}, {"name": "b", "depends_on": {"task": "a", "type": "Exclusive"}})
    scheduler.start("b")
    [a] = scheduler.start("a")
    assert "never runs together with 'f/g/b'" in scheduler.why(a)
    scheduler.run("b", Status.FAILED)
    assert queued(scheduler) == "a"


def test_first_goes_on_after_one_success_and_is_stuck_only_when_all_have_failed(scheduler):
    scheduler.define(
        {"name": "a"}, {"name": "b"}, {"name": "c", "depends_on": ["a", "b"], "dependency_mode": "First"}
    )
    scheduler.start(*"abc")
    scheduler.run("a", Status.FAILED)
    assert scheduler.open("c")[0].readiness == "held"
    failed = scheduler.run("b", Status.FAILED)
    assert scheduler.open("c")[0].readiness == "stuck"
    scheduler.act(actions.rerun, failed)
    scheduler.run("b")
    assert queued(scheduler) == "c"


def test_same_date_waits_for_a_later_slot_of_that_day(scheduler):
    early = {"name": "b", "schedule": "ten", "depends_on": {"task": "a", "match": "SameDate"}}
    scheduler.define(
        {"name": "a", "schedule": "eve"}, early, schedules={"ten": "0 10 * * *", "eve": "0 20 * * *"}
    )
    scheduler.advance(hours=1)
    assert "2027-03-01 20:00:00 UTC is not open yet" in scheduler.why(scheduler.open("b")[0])
    scheduler.advance(hours=10)
    scheduler.run("a")
    assert queued(scheduler) == "b"


def test_month_end_waits_for_every_day_of_the_month_the_last_included(scheduler):
    scheduler.clock.now = datetime(2027, 1, 31, 23, tzinfo=UTC)
    scheduler.define(
        {"name": "a", "schedule": "daily", "catch_up": "All"},
        {"name": "b", "schedule": "end", "depends_on": {"task": "a", "match": "Period"}},
        schedules={"daily": "0 22 * * *", "end": {"every": "Month", "reversed": True, "at": "06:00"}},
    )
    for day in range(1, 28):
        scheduler.advance(days=1)
        scheduler.run("a", Status.FAILED if day == 3 else Status.SUCCEEDED)
    failed = scheduler.ended("a")[2]
    scheduler.advance(hours=8)
    assert f"(instance {failed.id}) ended as Failed" in scheduler.why(scheduler.open("b")[0])
    scheduler.act(actions.set_status, failed, Status.SUCCEEDED)
    assert queued(scheduler) == ""
    scheduler.advance(hours=16)
    scheduler.run("a")
    assert queued(scheduler) == "b"


@pytest.mark.parametrize(("kind", "after_a"), [("EntireGroup", "b"), ("TasksMatchedByTagAndSchedule", "bxz")])
def test_a_group_waits_for_another_whole_or_by_tag(scheduler, kind, after_a):
    scheduler.define(
        {"name": "a", "dependency_chain_tag": "orders"},
        {"name": "b", "dependency_chain_tag": "stock"},
        {"name": "c", "is_active": False},
        {"name": "x", "group": "h", "dependency_chain_tag": "Orders"},
        {"name": "y", "group": "h", "dependency_chain_tag": "stock"},
        {"name": "z", "group": "h"},
        groups={"h": {"depends_on": {"group": "g", "type": kind}}},
        flow={"schedule": "Every Hour"},
    )
    scheduler.advance(hours=1)
    scheduler.run("a")
    assert queued(scheduler) == after_a
    scheduler.run("b")
    assert queued(scheduler) == "xyz"


def test_a_task_started_by_the_clock_alone_neither_waits_for_groups_nor_holds_them(scheduler):
    scheduler.define(
        {"name": "a"},
        {"name": "b", "execution_mode": "Schedule"},
        {"name": "x", "group": "h"},
        {"name": "y", "group": "h", "execution_mode": "Schedule"},
        groups={"h": {"depends_on": "g"}},
        flow={"schedule": "Every Hour"},
    )
    scheduler.advance(hours=1)
    assert queued(scheduler) == "aby"
    scheduler.run("a")
    assert queued(scheduler) == "bxy"


@pytest.mark.parametrize(
    ("mode", "needs"), [("Parallel", ""), ("Serial", "a"), ("Consumed", "ab"), ("FullyProcessed", "abc")]
)
def test_multiday_modes_say_how_much_of_the_previous_slot_must_be_done(scheduler, mode, needs):
    first = {"name": "a", "multiday_mode": mode, "allow_multiple_active_instances": True}
    scheduler.define(first, {"name": "b", "depends_on": "a"}, {"name": "c", "depends_on": "b"}, flow=HOURLY)
    scheduler.advance(hours=2)
    for name in needs:
        assert scheduler.statuses("a")[1] == "Waiting"
        scheduler.run(name)
    assert scheduler.statuses("a")[1] == "Queued"


@pytest.mark.parametrize("catch_up", ["All", "Latest"])
def test_serial_holds_later_slots_until_a_failure_is_mended(scheduler, catch_up):
    scheduler.define({"name": "a", "multiday_mode": "Serial", **HOURLY, "catch_up": catch_up})
    scheduler.advance(hours=1)
    failed = scheduler.run("a", Status.FAILED)
    for _ in range(3):
        scheduler.advance(hours=1)
    assert queued(scheduler) == ""
    scheduler.act(actions.rerun, failed)
    assert scheduler.run("a").id == failed.id
    assert queued(scheduler) == "a"


@pytest.mark.parametrize(("inherits", "order"), [(True, "abcx"), (False, "xabc")])
def test_priority_is_inherited_through_the_whole_chain(scheduler, inherits, order):
    scheduler.define(
        {"name": "x", "priority": 10},
        {"name": "a", "inherits_priority": inherits},
        {"name": "b", "depends_on": "a"},
        {"name": "c", "depends_on": "b", "priority": 1},
        concurrency=1,
    )
    scheduler.start(*"xabc")
    assert "".join(scheduler.run(queued(scheduler)).task[-1] for _ in order) == order


def test_a_systems_limit_holds_across_groups(scheduler):
    scheduler.define(
        {"name": "a", "source_system": "shop", "target_system": "shop", "weight": 80},
        {"name": "b", "target_system": "shop", "weight": 40, "group": "h"},
        {"name": "c", "group": "h"},
        systems={"shop": {"load_limit": 100}},
        groups={"h": {}},
    )
    _, b, _ = scheduler.start(*"abc")
    assert queued(scheduler) == "ac"
    assert "needs weight 40 on system 'shop', where 80 of 100 is in use" in scheduler.why(b)
    scheduler.run("a")
    assert queued(scheduler) == "bc"


@pytest.mark.parametrize("limited", ["group", "system"])
def test_a_heavy_task_is_not_starved_by_a_stream_of_light_ones(scheduler, limited):
    light = {"name": "a", "source_system": "shop", "allow_multiple_active_instances": True}
    heavy = {"name": "b", "source_system": "shop", "weight": 30, "group": "g" if limited == "group" else "h"}
    limit = {"load_limit": 30}
    groups = {"g": limit if limited == "group" else {}, "h": {}}
    scheduler.define(light, heavy, systems={"shop": limit if limited == "system" else {}}, groups=groups)
    for name in "aaab":
        scheduler.start(name)
    for _ in range(3):
        scheduler.start("a")
        scheduler.run("a")
    assert queued(scheduler) == "b"


def test_a_full_group_leaves_its_systems_to_others(scheduler):
    scheduler.define(
        {"name": "a"},
        {"name": "b", "source_system": "shop"},
        {"name": "c", "source_system": "shop", "group": "h"},
        concurrency=1,
        systems={"shop": {"load_limit": 10}},
        groups={"h": {}},
    )
    scheduler.start(*"abc")
    assert queued(scheduler) == "ac"


def test_a_task_takes_a_runtime_that_both_its_systems_allow(scheduler):
    systems = {"shop": {"runtimes": ["basement", "attic"]}, "lake": {"runtimes": ["default", "attic"]}}
    scheduler.define({"name": "a", "source_system": "shop", "target_system": "lake"}, systems=systems)
    scheduler.start("a")
    assert scheduler.open("a")[0].queue == "attic-work"


def test_a_multiday_mode_lets_the_slot_through_that_makes_up_for_a_skipped_one(scheduler):
    scheduler.define(
        {"name": "a", "catch_up": "All"},
        {"name": "b", "catch_up": "Latest", "depends_on": "a"},
        {"name": "c", "catch_up": "All", "depends_on": "b"},
        flow={"schedule": "Every Hour", "multiday_mode": "FullyProcessed"},
    )
    scheduler.advance(hours=1)
    failed = scheduler.run("a", Status.FAILED)
    scheduler.advance(hours=1)
    scheduler.act(actions.rerun, failed)
    for name in "aabcc":
        scheduler.run(name)
    assert scheduler.open() == []
    assert scheduler.statuses("b") == ["Skipped", "Succeeded"]
