"""Only the latest attempt commits, and any other leaves no trace."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

from taskmaster.connectors.sql import sqlite_writer, sqlserver_writer
from taskmaster.connectors.sql.database import TableName
from taskmaster.connectors.sql.target import SqlTarget
from taskmaster.model.errors import Superseded, Transient
from tests.sql.site import plan_for

BIG = 2**63 - 2


def stage(site, target, *ids, name="t", **settings):
    rows = pa.table({"id": ids})
    target.stage(plan_for(site.table(name), rows, **settings), rows.to_batches())


def fenced(site, fence, **options):
    target = site.target(**options)
    target.fence(fence)
    return target


def test_the_next_attempt_finds_the_last_receipt(site):
    first, receipt = site.target(), '{"note": "é\'' + "x" * 9000 + '"}'
    assert (first.fence(1), first.columns()) == (None, None)
    for number in (1, 2):
        stage(site, first, number)
        first.commit(receipt)
    assert site.target(name="T").fence(BIG) == receipt
    assert site.target(owner="other").fence(1) is None
    assert [column.name for column in site.target().columns()] == ["id"]


def test_a_dropped_table_has_no_receipt_even_once_it_is_back(site):
    site.load({"id": [1]})
    site.run("DROP TABLE @t")
    assert site.target().fence(2) is None
    site.run("CREATE TABLE @t (id int)")
    assert site.target().fence(3) is None


def test_an_older_attempt_can_neither_commit_nor_fence(site):
    old = fenced(site, BIG)
    stage(site, old, 1)
    new = fenced(site, BIG + 1)
    with pytest.raises(Superseded):
        old.commit("old")
    stage(site, new, 2)
    with pytest.raises(Superseded):
        site.target().fence(9)
    assert site.tables() == set()
    new.commit("new")
    assert site.rows() == [(2,)]


def test_closing_without_a_commit_undoes_everything(site):
    site.load({"id": [1]}, name="log")
    db = site.connect()
    target = fenced(site, 1, db=db)
    stage(site, target, 1, staging=site.table("stg"), pre_copy_sql=site.sql("DELETE FROM @log"))
    db.close()
    assert (site.tables(), site.rows("log"), site.target().fence(2)) == ({"log"}, [(1,)], None)


def test_a_source_that_fails_midway_changes_nothing(site):
    def batches():
        yield pa.record_batch({"id": [2]})
        raise OSError("gone")

    site.load({"id": [1]})
    target = fenced(site, 2)
    with pytest.raises(OSError, match="gone"):
        target.stage(plan_for(site.table(), pa.table({"id": [1]}), mode="Replace"), batches())
    assert (site.rows(), site.target().fence(3)) == ([(1,)], "{}")


def test_an_attempt_frozen_in_its_merge_is_ended_or_waited_for(site, monkeypatch):
    for module in sqlite_writer, sqlserver_writer:
        monkeypatch.setattr(module, "FENCE_WAIT_SECONDS", 0)
    site.load({"id": [1]})
    frozen, thawed, db = threading.Event(), threading.Event(), site.connect()
    old = fenced(site, 2, db=db)
    stage(site, old, 2, mode="Replace")
    db.on_statement = lambda sql: sql.startswith("INSERT") and (frozen.set(), thawed.wait())
    with ThreadPoolExecutor(1) as pool:
        commit = pool.submit(old.commit, "old")
        try:
            assert frozen.wait(60)
            if site.kind != "sqlserver":  # Its readers wait instead.
                assert site.rows() == [(1,)]
            if site.kind in ("sqlite", "sqlserver"):
                with pytest.raises(Transient):
                    site.target().fence(3)
            else:
                assert site.target().fence(3) == "{}"
        finally:
            thawed.set()
    if site.kind in ("sqlite", "sqlserver"):
        assert (commit.result(), site.target().fence(3), site.rows()) == (None, "old", [(2,)])
    else:
        assert (type(commit.exception()), site.rows()) == (Superseded, [(1,)])


def test_many_tasks_start_at_once_and_share_a_staging_table(site):
    count, schema = 6, "Fresh" if site.kind in ("postgres", "odbc") else site.schema
    together = threading.Barrier(count)
    staging = TableName(schema, "stg")

    def load(number):
        table, rows = TableName(schema, f"t{number % 2}"), pa.table({"id": [number]})
        together.wait()
        db = site.connect()
        merge = f"INSERT INTO {db.qualified(table)} SELECT * FROM {db.qualified(staging)}"
        target = SqlTarget(db, table, f"task{number}", site.notices.append)
        target.fence(1)
        target.stage(
            plan_for(table, rows, staging=staging, generate_merge=False, merge_sql=merge), rows.to_batches()
        )
        target.commit("{}")

    with ThreadPoolExecutor(count) as pool:
        list(pool.map(load, range(count)))
    site.schema = schema
    assert (site.rows("t0"), site.rows("t1")) == ([(0,), (2,), (4,)], [(1,), (3,), (5,)])
    assert site.tables() == {"t0", "t1"}


def test_values_are_not_merged_into_a_column_that_was_made_while_they_were_staged(site):
    target = fenced(site, 1)
    stage(site, target, 1.5)
    site.run("CREATE TABLE @t (id int)")
    with pytest.raises(Transient, match="changed"):
        target.commit("{}")
