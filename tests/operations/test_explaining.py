import shlex
from datetime import timedelta

import pytest

from taskmaster.cli.explaining import lines
from taskmaster.model.errors import Invalid
from taskmaster.model.instances import Status
from taskmaster.operations.explaining import explain_instance, explain_path
from taskmaster.operations.forecasts import reset_estimates, simulate
from taskmaster.operations.interventions import suspend
from taskmaster.operations.pauses import pause
from tests.operations.operating import hourly


def text(desk, path):
    return "\n".join(lines(desk.call(explain_path, Path=path)))


def take(desk, name, minutes):
    running = desk.claim(name)
    desk.advance(minutes=minutes)
    desk.finish(running)


def test_why_follows_a_dependency_to_the_holder_of_a_limit(desk):
    desk.define(
        {"name": "reindex", "weight": 80, "target_system": "shop"},
        {"name": "extract", "weight": 40, "source_system": "shop"},
        {"name": "merge", "depends_on": "extract"},
        systems={"shop": {"load_limit": 100}},
    )
    desk.start("reindex")
    take(desk, "reindex", 2)
    desk.start("reindex")
    desk.claim("reindex")
    desk.start("extract", "merge")
    assert text(desk, "f/g/merge").splitlines() == [
        "'f/g/merge' (instance 4)",
        "  waits for 'f/g/extract' (instance 3), which is Waiting",
        "    needs weight 40 on system 'shop', where 80 of 100 is in use",
        "      'f/g/reindex' (instance 2) holds weight 80, has been running since 2027-03-01 09:32:00 UTC, "
        "and should end at about 2027-03-01 09:34:00 UTC",
        "",
        "What would release it:",
        "  the end of 'f/g/reindex', which should end at about 2027-03-01 09:34:00 UTC",
    ]


def test_a_long_chain_is_folded_and_keeps_its_root(desk):
    desk.define(hourly("t0"), *(hourly(f"t{n}", f"t{n - 1}") for n in range(1, 200)))
    desk.advance(hours=1)
    desk.run("t0", Status.FAILED, message="Disk full.")
    told = text(desk, "f")
    assert len(told.splitlines()) < 20 and "... 191 more steps ..." in told
    assert "> Disk full." in told and told.endswith("`taskmaster set-status succeeded 1`")


def test_a_wide_join_shows_every_kind_of_root(desk):
    wide = [f"t{n}" for n in range(80)]
    desk.define(*map(hourly, wide), hourly("join", *wide), concurrency=100)
    desk.advance(hours=1)
    for name in wide[1:]:
        desk.run(name, Status.FAILED)
    desk.call(suspend, Ids=[1])
    found = desk.call(explain_path, Path="f/g/join")
    assert "`taskmaster resume 1`" in found.releases
    assert (len(found.releases), found.more_releases, len(found.reasons) + found.left_out) == (10, 70, 81)


def test_a_task_without_an_open_instance_and_an_ended_instance(desk):
    desk.define(hourly("a"))
    desk.advance(hours=1)
    desk.run("a", Status.FAILED, message="No luck.")
    told = text(desk, "f/g/a")
    assert "its last (1) ended as Failed" in told and "> No luck." in told
    assert "has its next slot at 2027-03-01 11:00:00 UTC" in told
    [reason] = desk.call(explain_instance, Id=1).reasons
    assert (reason.message, reason.release) == ("No luck.", "`taskmaster rerun 1`")


def test_commands_in_a_release_are_safe_to_paste(desk):
    name = "-it's $(x); y"
    desk.define({"name": name, "target_system": name}, systems={name: {}})
    desk.call(pause, Kind="system", Name=name)
    assert [shlex.split(release.strip("`")) for release in desk.call(explain_path, Path="f").releases] == [
        ["taskmaster", "run", f"f/g/{name}"],
        ["taskmaster", "unpause", "system", "--", name],
    ]


def test_a_forecast_names_the_path_to_a_late_milestone_and_its_guesses(desk):
    daily = {"schedule": "night", "type": "SqlStatement"}
    desk.define(
        {"name": "slow", **daily},
        {"name": "new", **daily},
        {"name": "done", "schedule": "night", "depends_on": ["slow", "new"], "deadline": "02:03"},
        {"name": "held", "target_system": "x", **daily},
        schedules={"night": {"cron": "0 2 * * *", "time_zone": "Europe/Berlin"}},
        systems={"x": {"paused": True}},
    )
    desk.start("slow")
    take(desk, "slow", 5)
    found = desk.call(simulate, Date="2027-03-03")
    assert [(i.task, i.end and i.end.isoformat(), i.is_guess) for i in found.items] == [
        ("f/g/new", "2027-03-03T02:01:00+01:00", True),
        ("f/g/slow", "2027-03-03T02:05:00+01:00", False),
        ("f/g/done", "2027-03-03T02:05:00+01:00", False),
        ("f/g/held", None, True),
    ]
    [late] = found.late
    assert (
        [i.task for i in late.critical_path]
        == [i.task for i in found.critical_path]
        == ["f/g/slow", "f/g/done"]
    )
    assert (found.items[-1].note, desk.open()) == ("system 'x' is paused", [])
    assert desk.call(reset_estimates, Path="f").tasks == 1
    assert desk.call(simulate, Path="f/g/done").late == []
    with pytest.raises(Invalid, match="from today"):
        desk.call(simulate, Date="2027-02-28")


def test_a_retry_that_nobody_has_released_asks_for_a_scheduler(desk):
    desk.define({"name": "a", "max_repeat": 1})
    desk.start("a")
    desk.run("a", Status.FAILED)
    desk.clock.now += timedelta(hours=1)
    told = desk.call(explain_path, Path="f")
    assert [reason.reason for reason in told.reasons] == [
        "was due at 2027-03-01 09:40:00 UTC, but no scheduler or worker has looked since"
    ]
    assert "taskmaster serve" in told.releases[0]
