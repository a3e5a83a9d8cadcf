"""A preview shows how a source would be read."""

import gzip
import json

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from taskmaster.connectors.formats import samples
from taskmaster.model.audit import Caller
from taskmaster.model.errors import Forbidden, Invalid, Refused
from taskmaster.operations.source_previews import preview_source
from tests.support.lab import extract, merge

RECORDS = [{"id": n, "note": 'a "}\n]', "tags": [{"x": 1}]} for n in range(50)] + [{"id": "late"}]


def unsaved(lab, **source):
    lab.define()
    return lab.call(
        preview_source, Task={"SourceSystem": "lake", "TaskMasterJson": {"Source": source}}, Rows=2
    )


def test_an_unsaved_task_shows_types_rows_and_notices(lab):
    lab.drop("in.csv", "id;day;price\n007;01/02/2024;1,50\n8;;12345678901234567,25\n9;;\n")
    shown = unsaved(lab, DataFileName="in.csv")
    assert [column.type[:7] for column in shown.columns] == ["string", "string", "decimal"]
    assert shown.rows == [["007", "01/02/2024", "1.50"], ["8", None, "12345678901234567.25"]]
    assert any("DateOrder" in notice for notice in shown.notices)
    assert lab.files() == ["in.csv"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("in.csv.gz", "id,note\n" + "".join(f'{r["id"]},"a\nb\nc"\n' for r in RECORDS)),
        ("in.jsonl.gz", "\n".join(map(json.dumps, RECORDS))),
        ("in.json.gz", json.dumps(RECORDS, indent=1)),
    ],
    ids=["csv", "lines", "list"],
)
def test_a_long_file_is_cut_between_rows_and_says_so(lab, monkeypatch, name, content):
    lab.drop(name, gzip.compress(content.encode()))
    for size in range(200, 260, 7):
        monkeypatch.setattr(samples, "SAMPLE_BYTES", size)
        shown = unsaved(lab, DataFileName=name)
        assert (shown.columns[0].type, [row[0] for row in shown.rows]) == ("int64", ["0", "1"])
        assert any("only the first" in notice for notice in shown.notices)


def test_a_delta_table_is_shown(lab):
    write_deltalake(lab.lake / "table", pa.table({"bytes": [b"\1", None]}))
    assert unsaved(lab, Type="Delta", DataFileName="table").rows == [["0x01"], [None]]


def test_a_saved_task_shows_its_query_and_key_and_keeps_its_mark(lab, orders):
    query = "select id, changed from orders where changed > '{incrementalValueDateTime}'"
    query += " and changed <= '<newWatermark>'"
    lab.define(extract(mark="DateTime", source={"ExtractionSQL": query}))
    shown = lab.call(preview_source, Path="f/g/extract")
    assert [(column.name, column.is_key) for column in shown.columns] == [("id", True), ("changed", False)]
    assert ([row[0] for row in shown.rows], lab.mark(), lab.files()) == (["1", "2"], None, [])


def test_only_the_start_of_an_endless_query_is_read(lab, postgres):
    lab.use_postgres("shop", postgres())
    lab.define(
        extract(source={"TableName": "", "ExtractionSQL": "select generate_series(1, 1e12::bigint) n"})
    )
    assert lab.call(preview_source, Path="f/g/extract", Rows=2).rows == [["1"], ["2"]]


def test_it_needs_the_right_to_edit_and_names_what_is_wrong(lab):
    lab.define(merge())
    with pytest.raises(Forbidden):
        lab.call(preview_source, Caller(name="r", roles=frozenset({"Reader"})), Path="f/g/merge")
    with pytest.raises(Refused, match="No file fits"):
        lab.call(preview_source, Path="f/g/merge")
    with pytest.raises(Invalid, match=r"Task\.TaskMasterJson\.Source\.DataFileName"):
        unsaved(lab, DataFileName="../shop.csv")


def test_the_command_prints_columns_and_rows(lab):
    lab.define()
    lab.drop("in.csv", "id,item\n1,\n")
    done = lab.cli("preview", "--system", "lake", "--source", "{DataFileName: in.csv}")
    assert " ".join(done.stdout.split()) == "Column Type id int64 item string id item 1 NULL", done.stderr
