"""The SQL Server feed's logic, on a fake connection."""

import random

import pytest

from taskmaster.connectors.cdc.feeds import drop_feed
from taskmaster.connectors.sql.database import TableName
from taskmaster.model.errors import Permanent, Transient
from tests.support.fake_sqlserver_cdc import FakeColumn, FakeSqlServer
from tests.support.replica import Replica
from tests.support.tsql import assert_parses

GAP = "gap.*{}.*`taskmaster watermark reset` takes a fresh snapshot"
INSTANCE = "it's [odd]"


def put(key, value, new_key=None, **more):
    return key, {"id": new_key or key, "v": value, **more}


@pytest.fixture
def source():
    server = FakeSqlServer()
    server.commit(put(1, "a"))
    server.enable(INSTANCE)
    server.capture()
    return server


@pytest.fixture
def replica(source):
    return Replica(source.database(), TableName(None, "T"), "task")


@pytest.fixture(params=["change table", "no rights to it", "no command id"])
def started(request, source, replica):
    source.may_read_change_tables = request.param != "no rights to it"
    source.has_command_id = request.param != "no command id"
    assert (replica.load(), replica.feed.is_snapshot) == ([(2, 1, "a")], True)
    return replica


def test_changes_arrive_once_and_in_apply_order(source, started):
    source.commit(put(2, "b"), put(2, "c"), put(1, "a", new_key=3), (2, None), put(2, "d"))
    assert started.load() == []
    source.capture()
    assert started.load() == [(2, 2, "b"), (4, 2, "c"), (1, 1, "a"), (2, 3, "a"), (1, 2, "c"), (2, 2, "d")]
    assert (started.load(), started.notices) == ([], [])
    drop_feed(started.db, "task")


def test_the_lsn_is_fixed_before_the_snapshot(source, replica):
    source.before_read = lambda: (source.commit(put(2, "b")), source.capture())
    replica.load()
    source.before_read = lambda: None
    assert replica.load() == [(2, 2, "b")]


def test_a_quiet_table_keeps_ahead_of_the_clean_up(source, started):
    for _ in range(3):
        source.log_end += 100
        source.capture()
        assert started.load() == []
        source.clean_up(source.captured)
    assert started.mark.startswith(f"0x{source.captured:020X}")


def test_a_clean_up_up_to_the_next_change_is_no_gap(source, started):
    source.commit(put(2, "b"))
    source.capture()
    source.clean_up(source.captured)
    assert started.load() == [(2, 2, "b")]


@pytest.mark.parametrize("during_the_read", [False, True])
def test_changes_that_were_cleaned_up_are_a_gap(source, started, during_the_read):
    source.commit(put(2, "b"))
    source.commit(put(3, "c"))
    source.capture()
    source.before_read = lambda: source.clean_up(source.captured)
    if not during_the_read:
        source.before_read()
    with pytest.raises(Permanent, match=GAP.format(f"{started.mark[:22]} and 0x{source.captured:020X}")):
        started.load()
    started.mark = None
    assert len(started.load()) == 3


def test_a_restored_database_is_a_gap(source, started):
    source.captured -= 1
    with pytest.raises(Permanent, match=GAP.format("restored")):
        started.load()


def test_capture_that_was_switched_off_is_a_gap(source, started):
    source.instances.clear()
    with pytest.raises(Permanent, match=GAP.format("no capture instance")):
        started.load()
    source.commit(put(2, "b"))
    source.enable(INSTANCE)
    source.capture()
    with pytest.raises(Permanent, match=GAP.format("capture was off")):
        started.load()


def test_a_zero_minimum_never_means_from_the_start(source, started):
    source.has_min_lsn = False
    with pytest.raises(Permanent, match="may not read it"):
        started.load()


def test_a_snapshot_waits_until_capture_has_reached_the_table(source, replica):
    instance = source.instances[INSTANCE]
    for source.captured, instance.oldest in (None, 50), (49, 50), (49, None):
        with pytest.raises(Transient, match="has not reached"):
            replica.load()


def test_a_capture_job_that_is_not_running_is_pointed_out_and_the_mark_kept(source, started):
    mark = started.mark
    source.minutes_since_capture = 90
    assert (started.load(), started.mark) == ([], mark)
    assert "for 90 minutes" in started.notices[0]
    source.captured = None
    assert (started.load(), started.mark) == ([], mark)
    assert "capture job" in started.notices[0]


@pytest.mark.parametrize("is_enabled", [True, False])
def test_a_table_without_capture_says_how_to_enable_it(source, replica, is_enabled):
    source.is_enabled, source.instances = is_enabled, {}
    with pytest.raises(Permanent, match="sp_cdc_enable_table") as error:
        replica.load()
    statements = str(error.value).partition("run: ")[2]
    assert ("sp_cdc_enable_db" in statements) != is_enabled
    assert_parses(statements)


def test_a_table_without_a_key_is_refused(source, replica):
    source.columns["id"].is_key = False
    with pytest.raises(Permanent, match="no primary key"):
        replica.load()


def test_a_key_that_is_not_captured_is_refused(source, replica):
    del source.instances[INSTANCE].columns["id"]
    with pytest.raises(Permanent, match="lacks part of the key"):
        replica.load()


def test_a_second_instance_is_taken_up_once_it_covers_the_mark(source, started):
    source.columns["n"] = FakeColumn(3)
    source.commit(put(2, "b", n=7))
    source.enable("a_second")
    source.commit(put(3, "c", n=8))
    source.capture()
    assert started.load() == [(2, 2, "b"), (2, 3, "c")]
    assert "no values for n" in started.notices[0]
    assert started.load() == [(2, 1, "a", None), (2, 2, "b", 7), (2, 3, "c", 8)]
    assert started.feed.is_snapshot
    del source.instances[INSTANCE]
    source.commit(put(3, "d", n=9))
    source.capture()
    assert (started.load(), started.notices) == ([(4, 3, "d", 9)], [])


def test_a_second_instance_with_the_same_columns_needs_no_snapshot(source, started):
    source.enable("a_second")
    source.capture()
    started.load()
    del source.instances[INSTANCE]
    source.commit(put(2, "b"))
    source.capture()
    assert started.load() == [(2, 2, "b")]


@pytest.mark.parametrize("column", [FakeColumn(2, "nvarchar", is_computed=True), FakeColumn(3, "nvarchar")])
def test_a_column_that_is_captured_as_null_is_left_out_with_a_notice(source, replica, column):
    source.columns["v"] = column
    assert replica.load() == [(2, 1)]
    source.commit(put(2, "b"))
    source.capture()
    assert replica.load() == [(2, 2)]
    assert "no values for v" in replica.notices[0]


def test_random_changes_with_lagging_capture(source, started):
    chance = random.Random(1)
    for step in range(40):
        keys = chance.choices(range(1, 5), k=4)
        source.commit(*(chance.choice([put(key, f"{step}.{n}"), (key, None)]) for n, key in enumerate(keys)))
        if caught_up := chance.random() < 0.5:
            source.capture()
        if chance.random() < 0.1:
            started.mark = None
        started.load()
        if caught_up:
            started.assert_equals_source()
