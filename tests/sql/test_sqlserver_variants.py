"""Row versions, chunks, bulk copy and Synapse, on the recording connection that parses every statement."""

import re
import sys
from datetime import date, datetime
from decimal import Decimal
from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest

from taskmaster.connectors.cdc.feeds import open_feed
from taskmaster.connectors.sql.key_ranges import key_ranges
from taskmaster.model.errors import Invalid, Permanent, TaskmasterError
from taskmaster.operations.marks import set_mark
from tests.loads.conftest import lab
from tests.sql.fake_sqlserver import column
from tests.sql.site import Site, changes
from tests.sql.test_sqlserver import ID, mssql, server, system
from tests.support.lab import as_yaml, extract

__all__ = ["lab", "mssql", "server"]

TEXT = column("v", "nvarchar", -1)
DDL = ("CREATE", "ALTER", "DROP", "TRUNCATE")


def site(**settings):
    return Site("sqlserver", system(user_name="me", secret_name="password").but(**settings), "p;w}d", "dbo")


@pytest.fixture
def pool(server):
    server.answers["is_read_committed_snapshot_on"] = [(True,)]
    yield site(type="Azure Synapse")
    is_open = False
    for sql in server.statements:
        is_open = sql == "BEGIN TRANSACTION" or (is_open and not sql.endswith(("COMMIT", "ROLLBACK")))
        assert not (is_open and sql.startswith(DDL)), sql
        assert not re.search(r"HOLDLOCK|applock|READ COMMITTED|IIF|OFFSET|dm_exec", sql)


def test_a_row_version_mark_stays_below_open_transactions(server, lab):
    def load(active, *rows):
        server.answers = {
            "MIN_ACTIVE": [(active.to_bytes(8),)],
            r"^SELECT \[id\]": [(id, version.to_bytes(8)) for id, version in rows],
        }
        return lab.run("f/g/extract")[0]

    server.tables["dbo", "orders"] = [ID, column("rv", "timestamp", 8, computed=True)]
    lab.secret("password", "secret")
    lab.systems["shop"] = as_yaml(system(user_name="me", secret_name="password"))
    lab.define(extract(WaterMark={"Column": "rv", "Type": "rowversion"}))
    load(255, (1, 254), (3, 256))  # Version 255 is not committed yet.
    assert lab.mark() == "0x00000000000000FE"
    load(300, (1, 254), (2, 255), (3, 256))
    assert "WHERE ([rv] >= 0x00000000000000FE)" in server.ran("SELECT [id]")[-1]
    assert [pq.read_table(lab.lake / name)["id"].to_pylist() for name in lab.files()] == [[1, 3], [2]]
    assert "ahead of the database" in load(200)["Message"]
    with pytest.raises(Invalid, match="not a row version"):
        lab.call(set_mark, Id=lab.id_of("f/g/extract"), Value="12")
    lab.call(set_mark, Id=lab.id_of("f/g/extract"), Value="0xa")
    assert load(200, (1, 10), (2, 11))["Rows"] == 1
    lab.define(extract("wrong", WaterMark={"Column": "id", "Type": "rowversion"}))
    assert "needs SQL Server's rowversion" in lab.go("wrong", "Failed")["Message"]


@pytest.mark.parametrize(
    ("stored", "values", "bounds"),
    [
        (("int",), [-5, 7], ["(-5)", "7"]),
        (("decimal", 9, 10, 8), [Decimal("1E-8")], ["(0.00000001)"]),
        (("varchar", 9), ["a-b", "é", "o'c"], ["'a-b'", "'o''c'"]),
        (("nvarchar", 18), ["é"], ["N'é'"]),
        (("date",), [date(2024, 1, 2)], ["CAST('2024-01-02T00:00:00' AS datetime2)"]),
    ],
)
def test_chunks_have_bounds_that_sort_as_the_column_does(server, mssql, stored, values, bounds):
    server.tables["dbo", "t"] = [column("k", *stored)]
    server.answers["ROW_NUMBER"] = list(enumerate(values))[::-1]
    [key] = mssql.db.describe(mssql.table())
    query = "WITH a AS (SELECT k FROM t) SELECT k FROM a ORDER BY k OPTION (MAXDOP 1)"
    ranges = key_ranges(mssql.db, query, key, "", range(2, 9, 2))
    assert [where.split(" AND ")[0] for where in ranges[1:]] == [f"[k] >= {bound}" for bound in bounds]
    for where in ranges:
        list(mssql.db.read(query, [key], where))


@pytest.fixture
def bulk(server, monkeypatch):
    """Stands in for mssql-python."""

    def copy(table, batch, **options):
        if seen.error:
            raise seen.error
        seen.copies.append((table, options))
        server.inserted += [tuple(row.values()) for row in batch.to_pylist()]

    def connect(text, **options):
        seen.logins.append(text)
        cursor = SimpleNamespace(bulkcopy_arrow=copy, close=lambda: None)
        return SimpleNamespace(cursor=lambda: cursor, close=lambda: None)

    seen = SimpleNamespace(copies=[], logins=[], error=None, connect=connect)
    monkeypatch.setitem(sys.modules, "mssql_python", seen)
    server.answers["^SELECT @@TRANCOUNT"] = [(0,)]
    return seen


def test_bulk_copy_lands_exact_values_in_a_table_that_is_dropped(server, bulk):
    target = site(bulk_copy=True)
    target.load(
        {"id": [1], "at": [datetime(2024, 1, 2, 3, 4, 5, 6)], "cost": [Decimal("0.10")], "ok": [True]}
    )
    assert server.inserted == [(1, "2024-01-02T03:04:05.000006", "0.10", True, 0)]
    [(table, options)] = bulk.copies
    assert options["keep_nulls"] and options["timeout"] > 30
    assert bulk.logins == [
        "Server=host;Database={a;b};UID=me;PWD={p;w}}d};Encrypt=yes;TrustServerCertificate=no"
    ]
    steps = [sql.split(" ")[0] for sql in server.statements if table in sql or sql.startswith("BEGIN")]
    assert steps == ["CREATE", "INSERT", "DROP", "BEGIN"]
    target.target().fence(2)  # The fake forgets no table, like a server after a crash.
    assert server.ran(f"DROP TABLE {table}") == [f"DROP TABLE {table}"] * 2


def test_a_failed_bulk_copy_commits_nothing_and_shows_no_password(server, bulk):
    bulk.error = RuntimeError("Refused p;w}d")
    with pytest.raises(TaskmasterError, match="bulk copy: Refused") as caught:
        site(bulk_copy=True).load({"id": [1]})
    assert "p;w}d" not in str(caught.value)
    assert (server.ran("COMMIT"), len(server.ran("DROP TABLE [dbo].[taskmaster_"))) == ([], 1)


def test_bulk_copy_is_not_used_inside_a_transaction_and_names_its_package(server, monkeypatch):
    monkeypatch.setitem(sys.modules, "mssql_python", None)
    assert site(bulk_copy=True).load({"id": [1]}, pre_copy_sql="EXEC a") == 1
    server.answers["^SELECT @@TRANCOUNT"] = [(0,)]
    with pytest.raises(Permanent, match="needs the package mssql-python"):
        site(bulk_copy=True).load({"id": [1]})


def test_synapse_is_read_only_where_it_hides_uncommitted_rows(server, pool):
    described = (False, 1, "v", True, 231, "nvarchar(10)", 20, 0, 0)
    server.answers |= {"sp_describe": [described], r"^SELECT \[v\]": [("a",)]}
    assert pool.select("SELECT v FROM t").to_pydict() == {"v": ["a"]}
    with pytest.raises(Permanent, match="ORDER BY"):
        pool.select("SELECT v FROM t ORDER BY v")
    with pytest.raises(Permanent, match="CDC needs"):
        open_feed(pool.db, pool.table(), "task", None, print)
    server.answers["is_read_committed_snapshot_on"] = [(False,)]
    with pytest.raises(Permanent, match="READ_COMMITTED_SNAPSHOT ON"):
        site(type="Azure Synapse").select("SELECT v FROM t")


def test_synapse_gets_its_table_first_and_merges_by_delete_and_insert(server, pool):
    server.becomes["CREATE TABLE [dbo].[t]"] = [column("id", "bigint", key=True), TEXT]
    pool.load(changes([2, 1], id=[1, 2], v=["a", None]), key=("id",), changes=True, pre_copy_sql="EXEC a")
    assert server.ran(
        ("CREATE TABLE [dbo].[t]", "BEGIN", "EXEC", "DELETE", "INSERT INTO [dbo].[t]", "COMMIT")
    ) == [
        "CREATE TABLE [dbo].[t] ([id] bigint NOT NULL, [v] nvarchar(max) COLLATE DATABASE_DEFAULT NULL, "
        "PRIMARY KEY NONCLUSTERED ([id]) NOT ENFORCED) WITH (DISTRIBUTION = ROUND_ROBIN, HEAP)",
        "BEGIN TRANSACTION",
        "EXEC a",
        "DELETE FROM [dbo].[t] WHERE EXISTS (SELECT 1 FROM #s s WHERE [dbo].[t].[id] = s.[id])",
        "INSERT INTO [dbo].[t] ([id], [v]) SELECT s.[id], s.[v] FROM #s s WHERE s.[__$operation] <> 1",
        "COMMIT",
    ]
    assert server.ran("")[-1] == "DROP TABLE #s"


def test_synapse_adds_and_widens_columns_before_the_transaction_and_keeps_those_not_loaded(server, pool):
    kept = [ID, column("kept", "int")]
    server.tables["dbo", "t"] = [*kept, column("n", "int")]
    server.becomes["ALTER TABLE [dbo].[t] ALTER"] = [*kept, column("n", "bigint")]
    server.becomes["ALTER TABLE [dbo].[t] ADD"] = [*kept, column("n", "bigint"), TEXT]
    server.becomes["CREATE TABLE [dbo].[stg]"] = [ID, column("n", "bigint"), TEXT]
    rows = {"id": [1], "n": [2**40], "v": ["a"]}
    pool.load(rows, widen=True, staging=pool.table("stg"), post_copy_sql="EXEC b")
    assert (
        len(server.ran("ALTER")),
        len(server.ran("UPDATE t SET")),
        server.ran("DELETE FROM [dbo].[t]"),
    ) == (2, 1, [])


def test_synapse_refuses_to_append_a_key_again(server, pool):
    server.tables["dbo", "t"] = [ID]
    server.answers["HAVING"] = [(1,)]
    with pytest.raises(Permanent, match="twice"):
        pool.load({"id": [1]}, mode="Append")
    assert server.ran("COMMIT") == []
