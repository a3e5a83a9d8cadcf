"""Dates, windows, pauses, late files and backfills. The clock starts on Monday 1 March at 09:30 UTC."""

from datetime import timedelta

from taskmaster.model.instances import Backfill, FileWait, Status
from taskmaster.scheduling import lifecycle, planning
from tests.support.scheduler import START

A = {"name": "a", "schedule": "Every Hour"}
B = {"name": "b", "schedule": "Every Hour", "depends_on": "a"}
DAILY = {"noon": {"every": "Day", "at": "12:00"}}


def drain(scheduler, name):
    ran = []
    while "Queued" in scheduler.statuses(name):
        ran.append(scheduler.run(name))
        scheduler.tick()
    return ran


def test_dates_are_judged_by_the_slot_and_not_by_today(scheduler):
    dates = {"start_date": "2027-03-03", "end_date": "2027-03-04"}
    scheduler.define({"name": "a", "schedule": "noon", "catch_up": "All", **dates}, schedules=DAILY)
    scheduler.advance(days=10)
    assert [i.slot.day for i in drain(scheduler, "a")] == [3, 4]


def test_under_latest_the_last_slot_within_the_dates_runs(scheduler):
    scheduler.define({"name": "a", "schedule": "noon", "end_date": "2027-03-04"}, schedules=DAILY)
    scheduler.advance(days=10)
    assert [i.slot.day for i in drain(scheduler, "a")] == [4]


def test_a_dependant_is_skipped_outside_its_upstreams_dates(scheduler):
    scheduler.define({**A, "end_date": "2027-02-01"}, B)
    scheduler.advance(hours=1)
    assert "its EndDate is 2027-02-01" in scheduler.ended("b")[0].message


def test_a_window_may_span_midnight_and_is_in_the_flows_zone(scheduler):
    scheduler.define(
        {"name": "a", "not_before": "22:00", "not_after": "02:00"}, flow={"time_zone": "Asia/Tokyo"}
    )
    [instance] = scheduler.start("a")
    scheduler.advance(hours=3, minutes=29)
    assert "only from 22:00 to 02:00" in scheduler.why(instance)
    scheduler.advance(minutes=1)
    assert scheduler.statuses("a") == ["Queued"]


def test_a_window_that_closes_before_a_worker_comes_waits_for_the_next(scheduler):
    scheduler.define({"name": "a", "not_after": "10:00"})
    scheduler.start("a")
    scheduler.advance(hours=1)
    assert scheduler.claim("a") is None
    scheduler.advance(hours=13, minutes=30)
    assert scheduler.claim("a") is not None


def test_a_paused_system_holds_queued_work_and_owes_its_slots(scheduler):
    task = {**A, "source_system": "shop", "catch_up": "All"}
    scheduler.define(task, systems={"shop": {}})
    scheduler.advance(hours=1)
    scheduler.define(task, systems={"shop": {"paused": "disk swap"}})
    scheduler.advance(hours=2)
    assert "system 'shop' is paused (disk swap)" in scheduler.why(scheduler.open("a")[0])
    scheduler.define(task, systems={"shop": {"paused": False}})
    assert [i.slot.hour for i in drain(scheduler, "a")] == [10, 11, 12]


def test_a_paused_schedule_does_not_hold_a_manual_run(scheduler):
    scheduler.define({"name": "a", "schedule": "s"}, schedules={"s": {"cron": "0 * * * *", "paused": True}})
    scheduler.advance(hours=1)
    scheduler.start("a")
    assert scheduler.statuses("a") == ["Waiting", "Queued"]


def test_joining_the_current_slot_opens_it_once(scheduler):
    scheduler.define(A)
    for _ in range(2):
        scheduler.transact(lambda txn: planning.join_current_slot(txn, scheduler.task(txn.state, "a")))
        scheduler.tick()
    assert [i.slot.hour for i in scheduler.open("a")] == [9]


def test_a_late_file_holds_no_room_and_no_later_slot(scheduler):
    scheduler.define({**A, "catch_up": "All"}, {**B, "catch_up": "All"}, concurrency=1)
    scheduler.advance(hours=2)
    looking, now = scheduler.claim("a"), scheduler.clock()
    wait = FileWait(since=now, gives_up_at=now + timedelta(days=1), pattern="in/10.csv")
    scheduler.transact(lambda txn: lifecycle.wait_for_file(txn, looking, wait, now + timedelta(minutes=1)))
    assert "waits for the file in/10.csv to arrive" in scheduler.why(looking)
    assert [scheduler.run(name).slot.hour for name in "ab"] == [11, 11]
    scheduler.advance(minutes=1)
    assert [(i.slot.hour, i.attempts) for i in map(scheduler.run, "ab")] == [(10, 1), (10, 1)]


def backfill(scheduler, *names, days, max_open):
    def start(txn):
        ids = [scheduler.task(txn.state, name).id for name in names]
        span = {"after": START - timedelta(days=days), "through": START}
        txn.set(
            "backfills",
            1,
            Backfill(
                id=1, path="f", task_ids=ids, max_open=max_open, started_by="me", started_at=START, **span
            ),
        )

    scheduler.transact(start)


def test_a_backfill_opens_a_few_slots_at_a_time_and_goes_past_a_failure(scheduler):
    scheduler.define({**A, "schedule": "noon"}, {**B, "schedule": "noon"}, schedules=DAILY)
    backfill(scheduler, "a", "b", days=5, max_open=2)
    assert [i.slot.day for i in scheduler.open("b")] == [24, 25]
    scheduler.run("a", Status.FAILED)
    for _ in range(4):
        assert scheduler.run("a").slot == scheduler.run("b").slot
    assert scheduler.statuses("b") == ["Waiting"] + ["Succeeded"] * 4


def test_a_backfilled_week_waits_for_its_days_and_the_backfill_then_ends(scheduler):
    weekly = {"name": "b", "schedule": "sunday", "depends_on": {"task": "a", "match": "Period"}}
    schedules = DAILY | {"sunday": {"every": "Week", "weekdays": "Sun", "at": "18:00"}}
    scheduler.define({**A, "schedule": "noon"}, weekly, schedules=schedules)
    backfill(scheduler, "a", "b", days=3, max_open=10)
    for _ in range(3):
        assert scheduler.statuses("b") == ["Waiting"]
        scheduler.run("a")
    scheduler.run("b")
    with scheduler.app.store.read() as state:
        assert state.backfills == {}


def test_a_backfill_of_a_failed_slot_releases_its_dependant(scheduler):
    tasks = [{**task, "schedule": "noon", "catch_up": "All"} for task in (A, B)]
    scheduler.clock.now -= timedelta(days=1)
    scheduler.define(*tasks, schedules=DAILY)
    scheduler.advance(days=1)
    scheduler.run("a", Status.FAILED)
    backfill(scheduler, "a", days=1, max_open=1)
    scheduler.run("a")
    assert scheduler.statuses("b") == ["Queued"]
