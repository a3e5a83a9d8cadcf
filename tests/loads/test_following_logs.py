"""StorageToSql reading what another task wrote: every load once, and in order."""

import random

import pytest

from taskmaster.operations.definitions.resources import TASKS
from taskmaster.operations.marks import reset_mark
from tests.support.lab import extract, merge

ALL = "select * from orders order by 1, 2"


def reset(lab, name):
    lab.call(reset_mark, Id=lab.id_of(f"f/g/{name}"))


def copy_of(lab):
    return [row[:-1] for row in lab.warehouse(ALL)]


def source_of(lab):
    return [row[:-1] for row in lab.shop(ALL)]


def test_several_unread_loads_are_applied_in_order(lab, orders):
    lab.define(extract(mark="DateTime"), merge())
    for item in ("cap", "nib", "pen", "lid"):
        lab.shop(f"update orders set item = '{item}' where id = 1")
        lab.go("extract")
    lab.go("merge")
    assert copy_of(lab) == [(1, "lid"), (2, "ink")]
    assert lab.go("merge")["Rows"] == 0


def test_keyless_increments_are_appended_once(lab, keyless):
    lab.define(extract(mark="DateTime"), merge())
    lab.go_through("extract", "merge", "merge")
    lab.shop("insert into orders values ('pen', '2026-01-01 10:00:00')")
    lab.go_through("extract", "merge", "merge")
    assert copy_of(lab) == [("pen",)] * 3


def test_a_keyless_full_load_replaces(lab, keyless):
    lab.define(extract(), merge(DependsOn="extract"))
    lab.run("f")
    lab.shop("update orders set item = 'ink'")
    lab.go("extract")
    lab.run("f")
    assert copy_of(lab) == [("ink",)] * 2


def test_after_a_reset_a_keyless_reader_replaces_its_rows(lab, keyless):
    lab.define(extract(mark="DateTime"), merge(DependsOn="extract"))
    lab.run("f")
    reset(lab, "extract")
    lab.run("f")
    assert copy_of(lab) == [("pen",)] * 2


def test_a_reset_before_the_first_read_doubles_nothing(lab, keyless):
    lab.define(extract(mark="DateTime"), merge())
    lab.go("extract")
    reset(lab, "extract")
    lab.go_through("extract", "merge")
    assert copy_of(lab) == [("pen",)] * 2


def test_a_first_load_keeps_the_rows_that_others_put_in_the_table(lab, keyless):
    lab.warehouse(
        "create table orders (item text, changed datetime); insert into orders values ('theirs', null)"
    )
    lab.define(extract(mark="DateTime"), merge(DependsOn="extract"))
    lab.run("f")
    assert copy_of(lab) == [("pen",), ("pen",), ("theirs",)]


@pytest.mark.parametrize("how", ["drop the table", "reset the reader"])
def test_a_reader_can_be_made_to_read_everything_again(lab, keyless, how):
    lab.define(extract(mark="DateTime"), merge(DependsOn="extract"))
    lab.run("f")
    lab.warehouse("drop table orders") if how == "drop the table" else reset(lab, "merge")
    assert lab.go("merge")["Rows"] == 2
    assert copy_of(lab) == [("pen",)] * 2


def test_loads_are_found_in_the_dated_folders_of_earlier_slots(lab, keyless, monkeypatch):
    dated = {"RelativePath": "orders/{yyyy}/{MM}/{dd}/"}
    lab.define(extract(mark="DateTime", target=dated), merge(source=dated))
    now = lab.app.store.clock
    with monkeypatch.context() as patch:
        patch.setattr(lab.app.store, "clock", lambda: now().replace(year=2020, month=2, day=3))
        lab.go("extract")
    lab.shop("insert into orders values ('ink', '2026-01-01 10:00:00')")
    lab.go_through("extract", "merge")
    assert lab.files()[0] == "orders/2020/02/03/orders.0000000001.parquet"
    assert copy_of(lab) == [("ink",), ("pen",), ("pen",)]


def test_a_wildcard_over_two_full_loads_keeps_both_when_one_is_renewed(lab, keyless):
    lab.shop("create table more as select 'ink' as item, changed from orders limit 1")
    more = extract("more", table="more", target={"DataFileName": "more.parquet"})
    lab.define(extract(), more, merge(source={"DataFileName": "*.parquet"}))
    lab.go_through("extract", "more", "merge")
    lab.go_through("extract", "merge")
    assert copy_of(lab) == [("ink",), ("pen",), ("pen",)]


def test_a_wildcard_that_also_fits_a_strangers_file_fails_rather_than_pass_it_over(lab, orders):
    lab.define(extract(), merge(source={"DataFileName": "*.parquet"}))
    lab.go("extract")
    lab.drop("orders/vendor.parquet", (lab.lake / "orders/orders.parquet").read_bytes())
    assert "orders/vendor.parquet" in lab.go("merge", "Failed")["Message"]


def test_the_log_is_followed_through_another_system_on_the_same_folder(lab, keyless):
    lab.systems["inner"] = {"Type": "FileServer", "Path": str(lab.lake / "orders")}
    reader = merge(source={"RelativePath": ""}, target={"Mode": "Append"}, SourceSystem="inner")
    lab.define(extract(mark="DateTime"), reader)
    lab.go_through("extract", "merge", "merge")
    assert copy_of(lab) == [("pen",)] * 2


def test_a_column_added_between_two_unread_loads_arrives(lab, orders):
    lab.define(extract(mark="DateTime"), merge())
    lab.go("extract")
    lab.shop("alter table orders add qty integer; insert into orders values (3, 'cap', '2026-01-02', 5)")
    lab.go_through("extract", "merge")
    assert lab.warehouse("select id, qty from orders") == [(1, None), (2, None), (3, 5)]


def test_a_load_whose_file_was_removed_is_not_passed_over(lab, orders):
    lab.define(extract(mark="DateTime"), merge())
    lab.go("extract")
    (lab.lake / lab.files()[0]).unlink()
    assert "orders.0000000001.parquet is gone" in lab.go("merge", "Failed")["Message"]


def test_changes_arrive_with_their_deletes_and_the_slot_goes_with_the_task(lab, postgres):
    shop = postgres()
    lab.use_postgres("shop", shop)
    lab.define(extract(Type="SqlCdcToStorage"), merge(DependsOn="extract"))
    with shop.connect() as db:
        db.execute(
            "create table orders (id int primary key, item text);"
            " insert into orders values (1, 'a'), (2, 'b')"
        )
        lab.run("f")
        db.execute(
            "delete from orders where id = 1; update orders set id = 3; insert into orders values (1, 'c')"
        )
        lab.go("extract")
        db.execute("insert into orders values (4, 'd'); delete from orders where id = 4")
        lab.run("f")
        assert lab.warehouse(ALL) == [(1, "c"), (3, "b")]

        db.execute(
            "select pg_drop_replication_slot(slot_name) from pg_replication_slots"
            " where database = current_database()"
        )
        db.execute("delete from orders where id = 3")
        mark = lab.mark()
        assert "gap" in lab.go("extract", "Failed")["Message"]  # Trap 7.
        assert lab.mark() == mark
        reset(lab, "extract")
        lab.run("f")
        assert lab.warehouse(ALL) == [(1, "c")]

        for name in ("merge", "extract"):
            lab.call(TASKS.delete, Id=lab.id_of(f"f/g/{name}"))
        assert (
            db.execute("select * from pg_replication_slots where database = current_database()").fetchall()
            == []
        )


@pytest.mark.parametrize("seed", range(4))
def test_any_order_of_changes_extracts_resets_and_merges_ends_in_an_equal_copy(lab, seed):
    rng, has_key = random.Random(seed), seed % 2
    lab.shop(f"create table orders (id integer {'primary key' * has_key}, item text, changed datetime)")
    lab.define(extract(mark="DateTime"), merge())
    for _ in range(40):
        step = rng.choice(["change"] * 4 + ["extract"] * 3 + ["merge"] * 2 + ["reset"])
        if step == "change":
            row = (rng.randrange(6), rng.choice("ab"), f"2026-01-01 10:0{rng.randrange(3)}:00")
            lab.shop(f"insert or replace into orders values {row}")
        elif step == "reset":
            reset(lab, rng.choice(["extract", "merge"]))
        else:
            lab.go(step)
    lab.go_through("extract", "merge")
    assert copy_of(lab) == source_of(lab) != []
