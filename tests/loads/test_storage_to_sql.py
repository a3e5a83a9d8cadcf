"""StorageToSql reading files that it finds by listing."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.lab import merge

CSV = {"DataFileName": "*.csv"}
ALL = "select * from orders order by 1"


def drop_parquet(lab, name, **columns):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns), sink)
    lab.drop(name, sink.getvalue().to_pybytes())


def test_trap_11_codes_keep_their_zeros_and_all_files_are_read(lab):
    lab.drop("orders/a.csv", "code,qty\n00123,1\n")
    lab.drop("orders/b.csv", "Sales report\n\nQty;Code\n2;04567\n")
    lab.define(merge(source=CSV))
    assert [lab.go("merge")["Rows"] for _ in range(2)] == [2, 2]
    assert lab.warehouse(ALL) == [("00123", 1), ("04567", 2)]


def test_trap_12_columns_match_by_name_and_new_ones_are_reported(lab):
    lab.warehouse("create table orders (id integer primary key, item text, note text default 'none')")
    lab.drop("orders/a.csv", "qty,ITEM,id\n5,007,1\n")
    lab.define(merge(source=CSV))
    log = lab.log(lab.go("merge"))
    assert lab.warehouse("select id, item, note, qty from orders") == [(1, "007", "none", 5)]
    assert "qty" in log and "note" in log


def test_trap_13_the_last_row_of_a_key_wins(lab):
    lab.drop("orders/a.csv", "id,part,item\n1,1,pen\n1,2,cap\n1,1,ink\n")
    lab.define(merge(source=CSV, target={"Key": "id, part"}))
    lab.go_through("merge", "merge")
    assert lab.warehouse("select * from orders order by 2") == [(1, 1, "ink"), (1, 2, "cap")]


def test_a_bad_value_names_its_place_and_leaves_the_table(lab):
    lab.warehouse("create table orders (id integer); insert into orders values (9)")
    lab.drop("orders/a.csv", "id\n1\ntwo\n")
    lab.define(merge(source=CSV, MaxRepeat=2))
    failed = lab.go("merge", "Failed")
    assert failed["Attempts"] == 1 and all(part in failed["Message"] for part in ("a.csv", "line 3", "two"))
    assert lab.warehouse(ALL) == [(9,)]


def test_a_commit_that_the_target_refuses_is_one_failed_attempt(lab):
    lab.warehouse("create table orders (id integer primary key, qty integer check (qty > 0))")
    lab.drop("orders/a.csv", "id,qty\n1,1\n2,-1\n")
    lab.define(merge(source=CSV))
    assert lab.go("merge", "Failed")["Attempts"] == 1
    assert lab.warehouse(ALL) == []


def test_an_empty_file_replaces_nothing_unless_allowed(lab):
    lab.warehouse("create table orders (id integer); insert into orders values (9)")
    lab.drop("orders/a.csv", "id\n")
    lab.define(merge(source=CSV), merge("allowed", source=CSV, target={"AllowEmpty": "true"}))
    lab.go("merge")
    assert lab.warehouse(ALL) == [(9,)]
    lab.go("allowed")
    assert lab.warehouse(ALL) == []


def test_a_missing_file_fails_and_a_wildcard_that_fits_none_warns(lab):
    lab.define(merge(), merge("any", source=CSV))
    assert "orders/orders.parquet" in lab.go("merge", "Failed")["Message"]
    assert "orders/*.csv" in lab.go("any", "Warning")["Message"]


def test_go_fasts_chunks_schema_file_and_document_load_as_they_are(lab):
    drop_parquet(lab, "raw/boat.chunk_1.parquet", BoatId=[1], BoatName=["Tern"])
    drop_parquet(lab, "raw/boat.chunk_2.parquet", BoatId=[2], BoatName=["Gull"])
    schema = [
        {"ORDINAL_POSITION": 1, "COLUMN_NAME": "BoatId", "DATA_TYPE": "int", "PKEY_COLUMN": True},
        {"ORDINAL_POSITION": 2, "COLUMN_NAME": "Boat Name", "DATA_TYPE": "nvarchar"},
    ]
    lab.drop("raw/boat.json", json.dumps(schema))
    document = {
        "Source": {
            "Type": "Parquet",
            "RelativePath": "/raw/",
            "DataFileName": "boat.parquet",
            "SchemaFileName": "boat.json",
            "MaxConcurrentConnections": 0,
            "SkipLineCount": "",
            "DataFileNameChunkPostfix": "Enabled",
        },
        "Target": {
            "Type": "Table",
            "StagingTableSchema": "",
            "StagingTableName": "stg_Boat",
            "TableName": "Boat",
            "AutoCreateTable": "true",
            "AutoGenerateMerge": "true",
            "PreCopySQL": "",
            "MergeSQL": "",
        },
    }
    lab.define(merge(TaskMasterJson=json.dumps(document)))
    lab.go_through("merge", "merge")
    assert lab.warehouse('select BoatId, "Boat Name" from Boat') == [(1, "Tern"), (2, "Gull")]


@pytest.fixture(params=["SQLite", "PostgreSQL"])
def query(request, lab, postgres):
    """Runs SQL on the warehouse."""
    if request.param == "SQLite":
        yield lab.warehouse
        return
    lab.use_postgres("warehouse", warehouse := postgres())
    with warehouse.connect() as db:
        yield lambda sql: (cursor := db.execute(sql)).description and cursor.fetchall()


def test_users_own_sql_runs_in_order_and_in_one_commit(lab, query):
    query("create table orders (id integer primary key, item text); insert into orders values (9, 'old')")
    lab.drop("orders/a.csv", "id,item\n1,pen\n")
    steps = {
        "StagingTableName": "stage",
        "PreCopySQL": "delete from orders",
        "PostCopySQL": "update stage set item = upper(item)",
    }
    lab.define(
        merge("broken", CSV, {**steps, "MergeSQL": "insert into orders select nothing from stage"}),
        merge("merge", CSV, {**steps, "MergeSQL": "insert into orders select id, item from stage"}),
    )
    lab.go("broken", "Failed")
    assert query(ALL) == [(9, "old")]
    lab.go("merge")
    assert query(ALL) == [(1, "PEN")]


def test_replace_where_replaces_only_its_part(lab):
    lab.warehouse(
        "create table orders (day integer, item text); insert into orders values (1, 'a'), (2, 'b')"
    )
    lab.drop("orders/a.csv", "day,item\n2,c\n")
    lab.define(merge(source=CSV, target={"ReplaceWhere": "day = 2"}))
    lab.go("merge")
    assert lab.warehouse(ALL) == [(1, "a"), (2, "c")]
