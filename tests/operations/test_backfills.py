import pytest

from taskmaster.model.definitions import Task
from taskmaster.model.errors import Invalid, NotFound, Refused
from taskmaster.model.instances import Status
from taskmaster.operations import backfills
from taskmaster.operations.backfills import cancel_backfill, list_backfills, start_backfill
from taskmaster.operations.instances import list_instances
from taskmaster.operations.interventions import rerun
from tests.support.definitions import SHOP

DAYS = {"Path": "f/g/a", "From": "2027-02-01", "To": "2027-02-05"}


@pytest.fixture(autouse=True)
def nightly(desk):
    desk.define(
        {"name": "a", "schedule": "night"},
        {"name": "b", "schedule": "night", "depends_on": "a"},
        {"name": "manual", "depends_on": "a"},
        schedules={"night": {"cron": "30 0 * * *", "time_zone": "Asia/Tokyo"}},
    )


@pytest.mark.parametrize(
    ("first", "last", "days"),
    [
        ("2027-02-01", "2027-02-03", [1, 2, 3]),
        ("2027-02-01 00:30", "2027-02-02T00:30:00", [1, 2]),
        ("2027-02-01 00:30:01", "2027-02-02T15:30Z", [2, 3]),
        ("2027-02-28", "2027-03-01", [28, 1]),
    ],
)
def test_both_ends_are_included_in_the_zone_of_the_flow(desk, first, last, days):
    plan = desk.call(start_backfill, Path="f/g/a", From=first, To=last, DryRun=True)
    assert ([slot.day for slot in plan.slots], plan.id, desk.open()) == (days, None, [])


def test_it_opens_a_few_slots_at_a_time_and_can_be_cancelled(desk):
    plan = desk.call(start_backfill, **DAYS, Downstream=True, MaxOpen=2)
    assert [(each.task, each.slots) for each in plan.tasks] == [("f/g/a", 5), ("f/g/b", 5)]
    assert [(each.task, each.reason) for each in plan.left_out] == [("f/g/manual", "it has no schedule")]
    desk.run("a")
    desk.run("b")
    assert [(each.id, each.open) for each in desk.call(list_backfills).items] == [(plan.id, 4)]
    assert desk.call(cancel_backfill, Id=plan.id, Reason="wrong month").terminated == 4
    assert (desk.open(), desk.call(list_backfills).items) == ([], [])
    assert len(desk.call(list_instances, BackfillId=plan.id).items) == 6
    with pytest.raises(NotFound):
        desk.call(cancel_backfill, Id=plan.id)


def test_a_rerun_after_the_backfill_is_over_still_holds_dependants_of_a_failure(desk):
    desk.call(start_backfill, **DAYS | {"To": "2027-02-01"}, Downstream=True)
    first = desk.run("a")
    desk.run("b")
    desk.call(rerun, Ids=[first.id], Downstream=True)
    desk.run("a", Status.FAILED)
    assert [instance.status for instance in desk.open("b")] == ["Waiting"]


@pytest.mark.parametrize(
    ("wrong", "says"),
    [
        ({"To": "2027-03-02"}, "To: this lies in the future"),
        ({"To": "2027-01-31"}, "before From"),
        ({"From": "yesterday"}, "From: 'yesterday' is not a date"),
        ({"Path": "f/g/manual"}, "it has no schedule"),
        ({"From": "2027-02-05 01:00"}, "has a slot"),
        ({"From": "2027-01-01"}, "at most 10 slots"),
    ],
)
def test_refusals(desk, monkeypatch, wrong, says):
    monkeypatch.setattr(backfills, "MAX_SLOTS", 10)
    with pytest.raises((Invalid, Refused), match=says):
        desk.call(start_backfill, **DAYS | wrong)


def test_a_water_mark_is_refused_with_the_way_to_mend_rows(home):
    home.apply(SHOP)
    with pytest.raises(Refused, match=r"'sales/load/extract'.*taskmaster repair PATH"):
        home.call(start_backfill, Path="sales", From="2020-01-01", To="2020-01-02")


def test_an_inactive_task_holds_the_backfill_and_loses_no_slot(desk):
    desk.call(start_backfill, **DAYS | {"To": "2027-02-02"}, Downstream=True, MaxOpen=1)
    upstream = Task(flow="f", group="g", name="a", type="Marker", schedule="night")
    desk.save(upstream.but(is_active=False))
    desk.run("a")
    desk.run("b")
    assert desk.open() == []
    assert [each.held_by for each in desk.call(list_backfills).items] == ["task 'a' is inactive"]
    desk.save(upstream)
    assert [(i.slot.day, i.status) for i in desk.open()] == [(1, "Queued"), (1, "Waiting")]


def test_failures_that_nothing_in_the_backfill_waits_for_are_not_kept_in_the_state(desk):
    desk.call(start_backfill, **DAYS)
    for _ in range(4):
        failed = desk.run("a", Status.FAILED)
    with desk.app.store.read() as state:
        assert [each for each in state.cursor(failed.task_id).setbacks if each.backfill_id] == []
