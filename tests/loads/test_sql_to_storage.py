import json

import pyarrow.parquet as pq
import pytest

from taskmaster.model.errors import Invalid
from tests.support.lab import as_yaml, extract

FIRST, SECOND = "orders/orders.0000000001.parquet", "orders/orders.0000000002.parquet"


def items(lab, name):
    return pq.read_table(lab.lake / name)["item"].to_pylist()


def test_a_full_load_replaces_its_file_and_writes_go_fasts_schema_files(lab, orders):
    lab.define(extract(target={"SchemaFileName": "orders.json"}))
    lab.go("extract")
    lab.shop("delete from orders where id = 1")
    assert lab.go("extract")["Rows"] == 1
    assert lab.files() == ["orders/orders.json", "orders/orders.parquet", "orders/orders.parquetschema.json"]
    assert items(lab, "orders/orders.parquet") == ["ink"]
    schema = json.loads((lab.lake / "orders/orders.json").read_text())
    assert [(c["COLUMN_NAME"], c["PKEY_COLUMN"]) for c in schema] == [
        ("id", True),
        ("item", False),
        ("changed", False),
    ]


def test_a_failed_load_leaves_the_file_and_the_mark(lab, orders):
    lab.define(extract(mark="DateTime"))
    lab.go("extract")
    mark = lab.mark()
    lab.shop("insert into orders values (3, 'cap', 'soon'), (4, 'nib', '2026-02-01 10:00:00')")
    assert "soon" in lab.go("extract", "Failed")["Message"]
    assert (lab.files(), lab.mark()) == ([FIRST], mark)


def test_a_missing_table_fails_at_once_and_names_the_nearest(lab, orders):
    lab.define(extract(table="order", MaxRepeat=3))
    failed = lab.go("extract", "Failed")
    assert failed["Attempts"] == 1 and "'orders'" in failed["Message"]


def test_an_unchanged_source_adds_nothing(lab, orders):
    lab.define(extract(mark="DateTime"))
    assert [lab.go("extract")["Rows"] for _ in range(3)] == [2, 0, 0]
    assert lab.files() == [FIRST]
    assert len(list(lab.app.backend.blobs.find("hashes/"))) == 1


def test_trap_5_a_keyless_table_with_one_timestamp_throughout(lab, keyless):
    lab.define(extract(mark="DateTime"))
    lab.go("extract")
    lab.shop("insert into orders values ('pen', '2026-01-01 10:00:00'), ('ink', '2026-01-01 10:00:00')")
    assert [lab.go("extract")["Rows"] for _ in range(2)] == [2, 0]
    assert items(lab, SECOND) == ["pen", "ink"]


def test_a_value_that_goes_from_a_to_b_and_back_is_delivered_each_time(lab, orders):
    lab.define(extract(mark="DateTime"))
    lab.go("extract")
    for item in ("cap", "pen"):
        lab.shop(f"update orders set item = '{item}' where id = 1")
        lab.go("extract")
    assert [items(lab, name) for name in lab.files()[1:]] == [["cap"], ["pen"]]


def test_new_rows_without_a_mark_are_delivered_once_with_a_warning(lab, orders):
    lab.define(extract(mark="DateTime"))
    lab.go("extract")
    lab.shop("insert into orders values (3, 'cap', null)")
    assert "changed" in lab.go("extract", "Warning")["Message"]
    assert lab.go("extract")["Rows"] == 0
    assert items(lab, SECOND) == ["cap"]


@pytest.mark.parametrize(
    ("mark", "where"),
    [
        (
            {"Column": "id", "Type": "BigInt"},
            "{incrementalField} > {incrementalValueBigInt} and id <= <newWatermark>",
        ),
        (
            {"Column": "changed", "Type": "DateTime"},
            "changed > '{incrementalValueDateTime}' and changed <= '<newWatermark>'",
        ),
        ({"Column": "id", "Type": "BigInt"}, "id % <batchcount> = <item> - 1"),
    ],
)
def test_extraction_sql_with_go_fasts_placeholders_misses_and_repeats_nothing(lab, orders, mark, where):
    lab.shop("insert into orders values (-7, 'old', '1850-01-01 00:00:00')")
    sql = f"select id, upper(item) as item, changed from orders where {where}"
    lab.define(extract(source={"ExtractionSQL": sql}, WaterMark=mark))
    lab.go("extract")
    lab.shop("insert into orders values (3, 'cap', '2026-01-01 10:00:00')")
    lab.go("extract")
    assert [sorted(items(lab, name)) for name in lab.files()] == [["INK", "OLD", "PEN"], ["CAP"]]


def test_a_mark_is_not_used_for_another_column(lab, orders):
    lab.define(extract(mark="DateTime"))
    lab.go("extract")
    lab.define(extract(WaterMark={"Column": "id", "Type": "BigInt"}))
    assert "watermark set" in lab.go("extract", "Failed")["Message"]


def test_an_increment_never_overwrites_a_file_that_is_already_there(lab, orders):
    lab.drop(FIRST, "from an earlier installation")
    lab.define(extract(mark="DateTime"))
    lab.go("extract")
    assert (lab.lake / FIRST).read_text() == "from an earlier installation"
    assert items(lab, SECOND) == ["pen", "ink"]


def test_column_names_stay_as_they_are_unless_plain_ones_are_asked_for(lab):
    lab.shop(
        """create table orders ("Order #" integer, "unit (kg)" text); insert into orders values (1, 'a')"""
    )
    lab.define(
        extract(), extract("plain", target={"DataFileName": "plain.parquet", "PlainColumnNames": True})
    )
    lab.run("f")
    names = [pq.read_schema(lab.lake / name).names for name in lab.files()]
    assert names == [["Order #", "unit (kg)"], ["Order", "unitkg"]]


def test_it_writes_to_a_blob_container(lab, orders, azurite):
    container = azurite.container()
    lab.secret("storage-key", azurite.account_key)
    lab.systems["lake"] = as_yaml(container)
    lab.define(extract(mark="DateTime"))
    lab.go("extract")
    with azurite.container_client(container.container) as client:
        assert list(client.list_blob_names()) == [FIRST]


def test_a_water_marked_load_prints_nothing_on_standard_error(lab, orders):
    lab.define(extract(mark="DateTime"))
    for _ in range(2):
        done = lab.cli("run", "f")
        assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("system", [{"Type": "Odbc", "ConnectionString": "DSN=shop"}, None])
def test_cdc_on_a_system_without_a_change_feed_is_refused_when_it_is_saved(lab, system):
    lab.systems["shop"] = system or lab.systems["shop"]
    with pytest.raises(Invalid, match="SourceSystem"):
        lab.define(extract(Type="SqlCdcToStorage"))
