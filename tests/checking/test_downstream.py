"""A repair or an undo costs no task further down a row, and gives it none twice."""

import pytest

from tests.support.checks import check, refusal
from tests.support.delta import rows_of, to_delta
from tests.support.lab import convert, extract, merge


def test_an_undo_is_refused_if_a_task_behind_a_conversion_appends(lab, orders):
    hops = convert("orders/orders.parquet", "a/o.parquet"), convert("a/o.parquet", "b/o.csv", "second")
    reader = merge(source={"RelativePath": "b", "DataFileName": "o.csv"}, target={"Mode": "Append"})
    lab.define(extract(mark="DateTime"), *hops, reader)
    lab.go_through("extract", "convert", "second", "merge")
    lab.shop("insert into orders values (5, 'new', '2026-03-01')")
    lab.go("extract")
    check(lab, "undo")
    lab.go_through("extract", "convert")
    assert "'f/g/merge' appends them" in refusal(lab, "undo")
    lab.go_through("second", "merge")
    assert lab.warehouse("select count(*) from orders") == [(5,)]


@pytest.mark.parametrize(("key", "ids"), [("item", [1, 3, 4, 8]), ("item, id", [3, 4, 8])])
def test_a_repairs_delete_spares_the_row_that_has_taken_over_the_readers_key(lab, orders, key, ids):
    delta = to_delta("orders/orders.parquet", settings={"PrimaryKeyOverride": key})
    lab.define(extract(mark="DateTime"), merge(target={"Key": key}), delta)
    lab.go_through("extract", "merge", delta["Name"])
    lab.shop("delete from orders where id < 3; insert into orders values (8, 'ink', '2026-05-01')")
    lab.go_through("extract", "merge", delta["Name"])
    check(lab, "repair")
    lab.go_through("merge", delta["Name"])
    assert lab.warehouse("select id from orders order by 1") == rows_of(lab, "id") == [(id,) for id in ids]
    check(lab, "verify", "merge")
