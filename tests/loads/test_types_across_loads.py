"""The types that text files get, and how a table follows them from load to load."""

from decimal import Decimal
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.lab import merge

CSV = {"DataFileName": "a.csv"}


@pytest.fixture(params=["SQLite", "PostgreSQL"])
def query(request, lab):
    if request.param == "SQLite":
        yield lab.warehouse
        return
    lab.use_postgres("warehouse", database := request.getfixturevalue("postgres")())
    with database.connect() as db:
        yield lambda sql: (cursor := db.execute(sql)).description and cursor.fetchall()


@pytest.mark.parametrize(("name", "form"), [("a.csv", "n,at\n{},{}"), ("a.json", '{{"n": {}, "at": "{}"}}')])
def test_a_table_that_the_task_made_is_widened(lab, query, name, form):
    lab.define(merge(source={"DataFileName": name}, target={"Mode": "Append"}))
    rows = [
        ("1", "2024-01-01"),
        ("2.75", "2024-01-02 10:00:00"),
        ("10.125", "2024-01-03"),
        ("11", "2024-01-04"),
    ]
    logs = []
    for row in rows:
        lab.drop(f"orders/{name}", form.format(*row))
        logs.append(lab.log(lab.go("merge")))
    assert ["widened" in log for log in logs] == [False, True, True, False]
    found = query("select n, at from orders order by n")
    assert [Decimal(str(n)) for n, _ in found] == [Decimal(n) for n, _ in rows]
    assert str(found[1][1]) == rows[1][1]


@pytest.mark.parametrize("later", ["id,n\n2,007", "id,n\n2,x", "id,n\n2.5,1"])
def test_a_code_a_word_or_a_wider_key_fails(lab, later):
    lab.define(merge(source=CSV, target={"Key": "id"}))
    for text, status in ("id,n\n1,1", "Succeeded"), (later, "Failed"):
        lab.drop("orders/a.csv", text)
        lab.go("merge", status)
    assert lab.warehouse("select * from orders") == [(1, 1)]


def test_a_table_that_someone_else_made_keeps_its_types(lab, query):
    query("create table orders (n integer)")
    lab.define(merge(source=CSV))
    lab.drop("orders/a.csv", "n\n1")
    lab.go("merge")
    lab.drop("orders/a.csv", "n\n2.75")
    assert "'2.75' does not fit" in lab.go("merge", "Failed")["Message"]


def test_null_values_are_null_in_any_column(lab):
    lab.drop("orders/a.csv", "land,n\nNA,-999\nNAM,1\nnone,2\n")
    lab.define(merge(source={**CSV, "NullValues": ["NA", "-999"]}))
    lab.go("merge")
    assert lab.warehouse("select * from orders") == [(None, None), ("NAM", 1), ("none", 2)]


def test_a_schema_file_orders_the_columns_of_a_file_without_a_header(lab):
    lab.warehouse("create table orders (b text, a text, note text)")
    lab.drop("orders/a.csv", "first,second\n")
    lab.drop(
        "orders/s.json",
        '[{"COLUMN_NAME": "a", "DATA_TYPE": "text"}, {"COLUMN_NAME": "b", "DATA_TYPE": "text"}]',
    )
    lab.define(merge(source={**CSV, "FirstRowAsHeader": False, "SchemaFileName": "s.json"}))
    lab.go("merge")
    assert lab.warehouse("select a, b from orders") == [("first", "second")]


def test_a_first_file_with_only_a_header_does_not_make_every_column_text(lab, query):
    lab.define(merge(source=CSV, target={"Key": "id"}))
    for text in "id,n\n", "id,n\n1,9\n2,10\n":
        lab.drop("orders/a.csv", text)
        lab.go("merge")
    assert query("select id, n from orders order by n") == [(1, 9), (2, 10)]


def test_a_parquet_uuid_arrives_as_its_usual_text(lab, query):
    value, sink = uuid4(), pa.BufferOutputStream()
    pq.write_table(pa.table({"id": pa.array([value.bytes], pa.uuid())}), sink)
    lab.drop("orders/orders.parquet", sink.getvalue().to_pybytes())
    lab.define(merge())
    lab.go("merge")
    assert query("select id from orders") == [(str(value),)]
