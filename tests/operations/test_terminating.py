"""Terminate stops real work, and never leaves a load half done."""

import sqlite3
from contextlib import closing

import pytest

from taskmaster.operations.interventions import terminate
from taskmaster.operations.marks import get_mark
from tests.support.definitions import SHOP, fill_shop, flow, statement
from tests.support.waiting import until

SLEEPING = (
    "select count(*) from pg_stat_activity where wait_event = 'PgSleep' and datname = current_database()"
)


@pytest.mark.parametrize("is_load", [False, True])
def test_a_postgresql_query_in_another_process_is_stopped(home, postgres, is_load):
    db = postgres()
    home.secret("pg-password", db.password)
    task = statement("a", "select pg_sleep(600)")
    if is_load:
        settings = {"Source": {"TableName": "slow"}, "Target": {"DataFileName": "slow.parquet"}}
        task |= {"Type": "SqlToStorage", "SourceSystem": "db", "TargetSystem": "lake"}
        task |= {"TaskMasterJson": settings, "WaterMark": {"Column": "id", "Type": "BigInt"}}
    (lake := home.folder / "lake").mkdir()
    systems = [db.system().model_dump(mode="json", exclude_defaults=True) | {"Type": "PostgreSQL"}]
    home.apply(flow(task, Systems=[*systems, {"Name": "lake", "Type": "FileServer", "Path": "lake"}]))
    with db.connect() as connection:
        connection.execute("create view slow as select 1 as id from pg_sleep(600)")
        with home.start("run", "f") as process:
            until(lambda: connection.execute(SLEEPING).fetchone()[0])
            home.call(terminate, Path="f", Reason="too slow")
            assert process.wait(60) == 1
            until(lambda: not connection.execute(SLEEPING).fetchone()[0])
    ended = home.app.history.instance(1)
    assert (ended.status, ended.message) == ("Cancelled", "Terminated by tester: too slow")
    assert list(lake.rglob("*.parquet")) == []
    if is_load:
        assert home.call(get_mark, Id=ended.task_id).value is None


def delivered(home, name):
    if name == "extract":
        files, mark = (
            list(home.folder.glob("lake/orders/*.parquet")),
            home.call(get_mark, Id=home.id_of(f"sales/load/{name}")),
        )
        assert bool(files) == bool(mark.value)
        return bool(files)
    with closing(sqlite3.connect(home.folder / "warehouse.db")) as db:
        exists = db.execute("select 1 from sqlite_master where name = 'orders'").fetchone()
        return bool(exists and db.execute("select count(*) from orders").fetchone()[0])


@pytest.mark.parametrize("name", ["extract", "merge"])
def test_a_load_terminated_after_any_of_its_commits_is_whole_or_absent(home, name):
    fill_shop(home.folder)
    home.apply(SHOP)
    if name == "merge":
        home.run("sales/load/extract")
    commits_left = 0

    def terminate_in_time(txn):
        nonlocal commits_left
        attempts = home.app.worker._leases._attempts()
        if attempts and any(c.section == "instances" and c.new and c.new.attempt for c in txn.changes):
            commits_left -= 1
            if commits_left == 0 and home.call(terminate, Path="sales").items:
                until(lambda: attempts[0].stopped_at, pause=0.02)

    home.app.store.listeners.append(terminate_in_time)
    for commits in range(1, 10):
        commits_left = commits
        [ended] = home.run(f"sales/load/{name}")
        assert (ended["Status"], delivered(home, name)) in (("Cancelled", False), ("Succeeded", True))
        if ended["Status"] == "Succeeded":
            break
    assert ended["Status"] == "Succeeded"
    orders = [entry for entry in home.app.history.audit() if entry.action == "Terminate"]
    assert len(orders) == commits, "No order came after the load had committed"
