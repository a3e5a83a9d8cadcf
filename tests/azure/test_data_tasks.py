"""The data tasks with state and lake in Azure storage, and their commands through a server."""

import gzip
import io
import json

import pyarrow.parquet as pq
import pytest
import xlsxwriter
from typer.testing import CliRunner

from taskmaster.cli.main import cli
from tests.support.http_server import HttpServer
from tests.support.lab import Lab, as_yaml, convert, extract, merge


@pytest.fixture
def lab(azure_env, azurite, tmp_path):
    with Lab(azure_env, tmp_path) as lab:
        lab.secret("storage-key", azurite.account_key)
        lab.systems["lake"] = as_yaml(azurite.container())
        lab.shop("""
            create table orders (id integer primary key, changed integer);
            insert into orders values (1, 1), (2, 2);
        """)
        yield lab


@pytest.fixture
def lake(lab, azurite):
    with azurite.container_client(lab.systems["lake"]["Container"]) as container:
        yield container


def task(name, type, source, target, settings, **more):
    systems = {"SourceSystem": source, "TargetSystem": target}
    return {"Name": name, "Type": type, **systems, "MaxRepeat": 0, "TaskMasterJson": settings, **more}


def ids(lake, prefix):
    """Of each Parquet file, in name order."""
    files = [lake.download_blob(name).readall() for name in lake.list_blob_names(name_starts_with=prefix)]
    return [pq.read_table(io.BytesIO(file))["id"].to_pylist() for file in files]


def test_files_are_converted(lab, lake):
    with xlsxwriter.Workbook(sheet := io.BytesIO()) as book:
        book.add_worksheet().write_column(0, 0, ["id", 3])
    lake.upload_blob("a.csv", b"id\n1\n")
    lake.upload_blob("b.csv.gz", gzip.compress(b"id\n2\n"))
    lake.upload_blob("c.xlsx", sheet.getvalue())
    lab.define(
        convert("a.csv", "out/a.parquet", "csv"),
        convert("b.csv.gz", "out/b.parquet", "gzip"),
        convert("c.xlsx", "c.json", "excel"),
    )
    assert [instance["Status"] for instance in lab.run("f")] == ["Succeeded"] * 3
    assert ids(lake, "out/") == [[1], [2]]
    assert json.loads(lake.download_blob("c.json").readall()) == {"id": 3}


def test_an_api_is_followed_by_its_water_mark(lab, lake):
    records = [{"id": 1}]
    settings = {"Source": {"RecordsPath": "$"}, "Target": {"DataFileName": "api.parquet"}}
    with HttpServer(lambda request: records) as server:
        lab.systems["api"] = {"Type": "Rest", "BaseUrl": server.url}
        mark = {"Column": "id", "Type": "BigInt"}
        lab.define(task("fetch", "RestToStorage", "api", "lake", settings, WaterMark=mark))
        lab.go("fetch")
        records.append({"id": 2})
        lab.go("fetch")
    assert ids(lake, "api") == [[1], [2]]


def test_deletes_reach_a_copy_and_a_query_across_both(lab, lake):
    copy = {"Source": {"TableName": "orders"}, "Target": {"TableName": "orders", "DetectDeletes": True}}
    sql = "select id from shop.orders full join warehouse.orders using (id)"
    query = {"SQLStatement": sql, "Target": {"DataFileName": "both.parquet"}}
    lab.define(
        task(
            "copy", "SqlToSql", "shop", "warehouse", copy, WaterMark={"Column": "changed", "Type": "BigInt"}
        ),
        task("query", "CrossDatabaseSql", None, "lake", query, SourceSystems=["shop", "warehouse"]),
    )
    lab.go("copy")
    lab.shop("delete from orders where id = 1")
    lab.go_through("copy", "query")
    assert ids(lake, "both") == [[2]]


def test_a_transfers_old_version_is_removed(lab, lake):
    lab.define(
        task("transfer", "Transfer", "shop", "lake", {"Target": {"RelativePath": "raw"}}),
        task(
            "tidy", "StorageManagement", "lake", None, {"Source": {"RelativePath": "raw"}, "KeepVersions": 1}
        ),
    )
    lab.go("transfer")
    lab.shop("insert into orders values (3, 3)")
    lab.go_through("transfer", "tidy")
    assert ids(lake, "raw/") == [[1, 2, 3]]


def test_the_commands_work_through_a_server(lab, lake):
    lab.define(extract(mark="BigInt"), merge())
    lab.go("extract")
    lab.shop("delete from orders where id = 1")
    proposed = lab.folder / "shop.yaml"
    with lab.serve() as server:

        def command(*args, status=0):
            result = CliRunner(env={"TASKMASTER_TOKEN": server.token}).invoke(
                cli, ["--url", server.url, "--yes", *args]
            )
            assert result.exit_code == status, (result.output, result.exception)
            return result.stdout

        assert "id=1" in command("verify", "f/g/extract", status=1)
        command("repair", "f/g/extract")
        assert ids(lake, "orders/") == [[1, 2], [1]]
        command("undo", "f/g/extract")
        assert ids(lake, "orders/") == [[1, 2]]
        assert "changed" in command("preview", "f/g/merge")
        command("onboard", "shop", "--target", "warehouse", "--storage", "lake", "--output", str(proposed))
    assert lab.apply(proposed.read_text()).changes
