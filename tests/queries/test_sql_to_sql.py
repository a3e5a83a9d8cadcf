import shutil
from contextlib import closing

import pytest

from taskmaster.model.errors import Invalid
from taskmaster.operations.dry_runs import dry_run
from taskmaster.operations.marks import reset_mark
from taskmaster.scheduling.planning import start_run
from tests.crashes.workers import Workers
from tests.support.lab import Lab
from tests.support.waiting import until


def copy(mark="DateTime", source=None, **target):
    task = {"Name": "copy", "Type": "SqlToSql", "SourceSystem": "shop", "TargetSystem": "warehouse"}
    task |= {"WaterMark": {"Column": "changed", "Type": mark}} if mark else {}
    settings = {
        "Source": {"TableName": "orders", **(source or {})},
        "Target": {"TableName": "orders", **target},
    }
    return {**task, "MaxRepeat": 0, "TaskMasterJson": settings}


def items(lab):
    return [item for (item,) in lab.warehouse("select item from orders order by item")]


@pytest.mark.parametrize("mark", [None, "DateTime"])
def test_a_table_without_a_key_gets_each_row_once(lab, keyless, mark):
    lab.define(copy(mark))
    assert '"Failed"' not in lab.call(dry_run, Path="f").model_dump_json()
    lab.go("copy")
    lab.shop("insert into orders values ('pen', '2026-01-01 10:00:00'), ('late', '2026-01-01 09:30:00')")
    assert [lab.go("copy")["Rows"] for _ in range(2)] == ([2, 0] if mark else [4, 4])
    lab.call(reset_mark, Id=lab.id_of("f/g/copy"))
    lab.go("copy")
    assert items(lab) == ["late", "pen", "pen", "pen"]


def test_a_dropped_table_is_filled_again_and_a_restored_one_is_noticed(lab, keyless, tmp_path):
    lab.define(copy())
    lab.go("copy")
    lab.warehouse("drop table orders")
    assert lab.go("copy")["Rows"] == 2
    shutil.copy(tmp_path / "warehouse.db", tmp_path / "backup")
    lab.shop("insert into orders values ('ink', '2026-01-02 10:00:00')")
    lab.go("copy")
    shutil.copy(tmp_path / "backup", tmp_path / "warehouse.db")
    assert "only up to 2026-01-01T10:00:00" in lab.go("copy", "Failed")["Message"]


@pytest.mark.parametrize("database", ["SQLite", "PostgreSQL"])
def test_deletes_are_found_below_the_mark_and_outside_the_querys_filter(lab, orders, postgres, database):
    if database == "PostgreSQL":
        lab.use_postgres("warehouse", warehouse := postgres())

    def ids():
        sql = "select id from orders order by id"
        if database == "SQLite":
            return [id for (id,) in lab.warehouse(sql)]
        with warehouse.connect() as connection:
            return [id for (id,) in connection.execute(sql)]

    lab.shop("insert into orders values (3, 'new', '2026-03-01 10:00:00')")
    lab.define(copy(DetectDeletes=True))
    lab.go("copy")
    lab.shop("delete from orders where id = 1")
    assert "no longer has them: 1 rows" in lab.log(lab.go("copy"))
    lab.define(copy(None, {"ExtractionSQL": "select * from orders where id > 9"}, DetectDeletes=True))
    lab.go("copy")
    lab.shop("delete from orders")
    assert "AllowEmpty" in lab.go("copy", "Failed")["Message"]
    assert ids() == [2, 3]
    lab.define(copy(None, DetectDeletes=True, AllowEmpty=True))
    lab.go("copy")
    assert ids() == []


def test_a_source_that_fails_while_its_keys_are_read_changes_nothing(lab, orders):
    lab.shop("create view keys as select iif(id = 2, abs(-9223372036854775806 - id), id) id from orders")
    lab.warehouse("create table orders (id integer primary key, item text, changed datetime)")
    lab.warehouse("insert into orders values (9, 'old', null)")
    lab.define(
        copy(source={"TableName": "keys", "ExtractionSQL": "select * from orders"}, DetectDeletes=True)
    )
    assert "overflow" in lab.go("copy", "Failed")["Message"]
    assert (items(lab), lab.mark("copy")) == (["old"], None)


def test_settings_that_would_lose_rows_are_refused(lab):
    for task, message in [
        (copy(Mode="Replace"), "each increment would replace"),
        (copy(Mode="Append", DetectDeletes=True), "generated merge"),
        (copy(source={"TableName": "orders_{yyyy}"}, DetectDeletes=True), "all the keys"),
        (copy(source={"TableName": "", "ExtractionSQL": "select 1"}, DetectDeletes=True), "all the keys"),
    ]:
        with pytest.raises(Invalid, match=message):
            lab.define(task)


def test_the_mark_moves_with_the_commit_whenever_a_worker_is_killed(tmp_path):
    env = {"TASKMASTER_HOME": str(tmp_path / "home"), "TASKMASTER_LEASE_SECONDS": "2"}
    with closing(Lab(env, tmp_path)) as lab, Workers(env, tmp_path) as workers:
        lab.shop("create table orders (item text, changed integer)")
        lab.define(copy("BigInt"))
        task, steps = lab.id_of("f/g/copy"), ["after committing", "after merging"]
        for number, step in enumerate(steps):
            lab.shop(f"insert into orders values ('{step}', {number})")
            workers.top_up()
            workers.arm(step, "SIGKILL")
            [started] = lab.app.store.transact(
                lambda txn: start_run(txn, [txn.state.catalog.task(task)], "t")
            )
            workers.victim()
            ended = until(lambda id=started.id: lab.app.history.instance(id))
            assert (ended.status, ended.attempts, ended.rows) == ("Succeeded", 2, 1)
        assert (items(lab), lab.mark("copy")) == (steps, "1")
        assert [load.mark_to for load in lab.app.history.loads(task, 0)] == ["0", "1"]
