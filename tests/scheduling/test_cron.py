import random
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from taskmaster.model.instances import NEVER
from taskmaster.model.schedules import Rule, Schedule
from taskmaster.scheduling.slots import check_cron, latest_slot, next_slot


def rule_of(cron, zone):
    return Rule.of(Schedule(name="s", cron=cron, time_zone=zone))


def slots(cron, zone, after, count):
    at, found = datetime.fromisoformat(after), []
    for _ in range(count):
        at = next_slot(rule_of(cron, zone), at)
        found.append(at.astimezone(ZoneInfo(zone)).isoformat())
    return found


def test_six_fields_have_seconds_first():
    assert slots("15 30 2 * * *", "UTC", "2027-01-01T00:00Z", 1) == ["2027-01-01T02:30:15+00:00"]
    assert slots("30 2 * * *", "UTC", "2027-01-01T00:00Z", 1) == ["2027-01-01T02:30:00+00:00"]


def test_trap_1_a_time_that_does_not_exist_fires_once_just_after_the_gap():
    assert slots("0 30 2 * * *", "Europe/Berlin", "2027-03-27T12:00Z", 2) == [
        "2027-03-28T03:00:00+02:00",
        "2027-03-29T02:30:00+02:00",
    ]


def test_trap_1_a_time_that_comes_twice_fires_at_the_first():
    assert slots("0 30 1 * * *", "America/New_York", "2027-11-06T12:00Z", 2) == [
        "2027-11-07T01:30:00-04:00",
        "2027-11-08T01:30:00-05:00",
    ]


def test_asking_from_inside_the_repeated_hour_does_not_fire_again():
    assert slots("0 30 1 * * *", "America/New_York", "2027-11-07T01:10-05:00", 1) == [
        "2027-11-08T01:30:00-05:00"
    ]


@pytest.mark.parametrize(
    ("zone", "day"),
    [
        ("Europe/Berlin", "2027-03-27"),
        ("Europe/Berlin", "2027-10-30"),
        ("Australia/Lord_Howe", "2027-04-03"),
        ("Australia/Lord_Howe", "2027-10-02"),
        ("America/Santiago", "2027-09-04"),
        ("America/Havana", "2027-11-06"),
    ],
)
def test_a_rule_for_every_hour_keeps_its_pace_through_a_clock_change(zone, day):
    found = [datetime.fromisoformat(at) for at in slots("*/15 * * * *", zone, f"{day}T00:00Z", 200)]
    assert {later - earlier for earlier, later in pairwise(found)} == {timedelta(minutes=15)}


def test_daily_rules_fire_once_a_day_in_any_zone():
    rng = random.Random(1)
    for zone in ["Europe/London", "America/Santiago", "Australia/Lord_Howe", "Africa/Cairo", "Asia/Kolkata"]:
        cron = f"{rng.choice([0, 15, 30])} {rng.choice([0, 1, 2, 23])} * * *"
        days = [at[:10] for at in slots(cron, zone, "2027-01-01T12:00Z", 365)]
        assert len(set(days)) == 365, (cron, zone)


@pytest.mark.parametrize("cron", ["* * * * * *", "0 */7 * * *", "0 0 0 1 */3 *", "* * 2 * * *"])
def test_the_latest_slot_is_found_without_walking(cron):
    rule = rule_of(cron, "Europe/Berlin")
    now = datetime(2027, 5, 17, 13, 14, 15, 161718, tzinfo=UTC)
    latest = latest_slot(rule, now)
    assert next_slot(rule, latest - timedelta(seconds=1)) == latest <= now
    assert next_slot(rule, latest) > now


@pytest.mark.parametrize(
    ("cron", "cause"),
    [
        ("* * * *", "has 4 fields"),
        ("0 0 0 * * * 2027", "has 7 fields"),
        ("61 * * * *", "not a cron rule"),
        ("0 0 30 2 *", "never comes"),
        ("R * * * *", "random"),
        ("@sometimes", "not a cron rule"),
        ("*/0 * * * *", "not a cron rule"),
    ],
)
def test_a_bad_rule_names_its_fault(cron, cause):
    with pytest.raises(ValueError, match=cause):
        check_cron(cron)


def test_run_once_has_no_further_slot():
    assert next_slot(rule_of("N/A", "UTC"), datetime(2027, 1, 1, tzinfo=UTC)) == NEVER
