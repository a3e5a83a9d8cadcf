"""Catalogs, extracts, water mark bounds, scripts and errors, on every kind of database."""

import threading
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest

from taskmaster.connectors.columns import Column
from taskmaster.connectors.sql import link
from taskmaster.connectors.sql.connect import connect
from taskmaster.model.errors import Permanent, Transient
from tests.support.credentials import FakeCredentials

ENDLESS = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) AS c FROM n"
NOON = datetime(2024, 6, 1, 12)


def test_the_catalog_gives_keys_and_names_resolve_in_any_case(site):
    site.run("CREATE TABLE @t (a int, b int, c int NOT NULL UNIQUE, d int, PRIMARY KEY (a, b))")
    flags = [(c.name, c.nullable, c.in_primary_key, c.in_any_key) for c in site.db.describe(site.table("T"))]
    assert flags == [
        ("a", False, True, True),
        ("b", False, True, True),
        ("c", False, False, True),
        ("d", True, False, False),
    ]


def test_a_missing_table_suggests_the_nearest(site):
    site.load({"a": [1]}, name="orders")
    with pytest.raises(Permanent, match="Did you mean 'orders'"):
        site.db.describe(site.table("ordres"))


def test_names_that_differ_only_in_case_must_be_exact(pg):
    pg.run('CREATE TABLE "Ab" (x int); CREATE TABLE "aB" ("Col" int, "COL" int)')
    assert pg.read("Ab").column_names == ["x"]
    with pytest.raises(Permanent, match="'Ab' or 'aB'"):
        pg.read("ab")
    with pytest.raises(Permanent, match="'COL' or 'Col'"):
        pg.load({"col": [1]}, name="aB")


def test_a_query_may_have_comments_a_semicolon_and_an_order(site):
    site.load({"a": [1, 3, 2]})
    rows = site.select(
        "-- why?\nWITH w AS (SELECT a FROM @t) SELECT a, ';' AS b FROM w ORDER BY a DESC; -- end"
    )
    assert rows.to_pydict() == {"a": [3, 2, 1], "b": [";"] * 3}
    with pytest.raises(Permanent, match=r"(?i)own name|more than once"):
        site.select("SELECT a, a FROM @t")


def test_an_extract_sees_no_uncommitted_row(site):
    if site.kind == "sqlserver":
        site.run("SET LOCK_TIMEOUT 500")
    site.load({"a": [1]})
    other = site.connect()
    other.writer().begin()
    other.run_script(site.sql("INSERT INTO @t VALUES (2)"))
    try:
        assert site.rows() == [(1,)]
    except Transient:
        assert site.kind == "sqlserver"  # Without row versions it waits for the writer.


def test_wide_rows_come_in_batches_of_bounded_size(site):
    site.load({"v": ["x" * 1_000_000] * 24})
    sizes = [batch.nbytes for batch in site.db.read(site.table(), site.db.describe(site.table()))]
    assert sum(sizes) > 24_000_000
    assert max(sizes) < 2.1 * link.BATCH_BYTES


def test_literals_and_parameters_stay_values(site):
    for text in ["it's", "a\\", "\\'; --", "a\\\nb", "?", "%s", "é😀"]:
        assert site.db.query(f"SELECT {site.db.literal(text)}") == [(text,)]
    assert site.db.query(f"SELECT '?%', 1 -{site.db.literal(-1)} WHERE 'x' = ? /* ? */", ["x"]) == [("?%", 2)]


@pytest.mark.parametrize("zone", [None, UTC])
def test_marks_on_a_time_column(site, zone):
    times = [(NOON + timedelta(microseconds=n)).replace(tzinfo=zone) for n in (-1, 0, 1)]
    site.load({"at": [*times, times[0].replace(year=2099), None]})
    [column] = site.db.describe(site.table())
    now = site.db.now(column)
    assert now.tzinfo == zone
    assert site.db.highest(site.table(), column, now) == times[2]
    assert site.db.highest(site.sql("SELECT * FROM @t"), column).year == 2099
    assert site.db.highest(site.table(), column, times[0].replace(year=2000)) is None
    assert len(site.rows(where=site.db.at_least(column, times[1]))) == 3


def test_marks_on_integers_and_dates(site):
    site.load({"n": [-5, 2**62 + 1], "day": [NOON.date(), None]})
    number, day = site.db.describe(site.table())
    assert site.db.highest(site.table(), number) == 2**62 + 1
    assert len(site.rows(where=site.db.at_least(number, -4))) == 1
    assert site.db.highest(site.table(), day, NOON) == NOON.replace(hour=0)
    assert len(site.rows(where=site.db.at_least(day, NOON.replace(hour=0)))) == 1


def test_postgres_gives_local_time_for_a_column_without_a_zone(pg):
    pg.run(
        f"ALTER DATABASE {pg.db.query('SELECT current_database()::text')[0][0]} SET TimeZone = 'Asia/Tokyo'"
    )
    db = pg.connect()
    local, aware = (db.now(Column("at", pa.timestamp("us", zone))) for zone in (None, "UTC"))
    assert round((local - aware.replace(tzinfo=None)) / timedelta(hours=1)) == 9


@pytest.mark.parametrize("declared", ["DATETIME", "TEXT", ""])
def test_sqlite_compares_times_in_any_spelling(lite, declared):
    early = ["2024-06-01T11:59:59.999999", "2024-06-01 20:00:00+09:00", "2024-06-01"]
    late = ["2024-06-01 12:00", "2024-06-01T12:00:00Z", "2024-05-31 23:30:00.5-13:00"]
    if declared != "TEXT":
        early, late = [*early, 1717243199, 1717243199999], [*late, 1717243200, 1717243200001]
    lite.run(f"CREATE TABLE t (at {declared}, late)")
    for value in early + late:
        lite.db.query("INSERT INTO t VALUES (?, ?)", [value, value in late])
    column = lite.db.describe(lite.table())[0]
    assert [row[1] for row in lite.rows(where=lite.db.at_least(column, NOON))] == [1] * len(late)
    highest = lite.db.highest(lite.table(), column, lite.db.now(column))
    assert highest.replace(tzinfo=None) == datetime(2024, 6, 1, 12, 30, 0, 500_000)


def test_a_script_counts_changed_rows_and_reports_a_late_error(site):
    seen = []
    site.db.on_statement = seen.append
    script = (
        "CREATE TABLE @t (v varchar(20))\ngo\nINSERT INTO @t VALUES ('a;\nGO\n'); SELECT 1\nGO 2\n-- done"
    )
    assert site.run(script) == 2
    assert (len(seen), site.rows()) == (3, [("a;\nGO\n",)] * 2)
    with pytest.raises(Permanent, match="nowhere"):
        site.run("SELECT 1; DELETE FROM nowhere")


def test_a_script_that_leaves_its_transaction_open_fails(site):
    site.run("CREATE TABLE @t (v int)\nGO\nBEGIN TRANSACTION; INSERT INTO @t VALUES (1)\nGO\nCOMMIT")
    with pytest.raises(Permanent, match="COMMIT"):
        site.run("BEGIN TRANSACTION; INSERT INTO @t VALUES (2)")
    assert site.db.query(site.sql("SELECT v FROM @t")) == [(1,)]


def test_a_timeout_stops_the_statement_and_keeps_the_session(site):
    slow = {"sqlserver": "WAITFOR DELAY '01:00'", "sqlite": ENDLESS}.get(site.kind, "SELECT pg_sleep(3600)")
    with pytest.raises(Transient, match="timeout"):
        site.db.run_script(slow, timedelta(milliseconds=100))
    assert site.db.query("SELECT 1") == [(1,)]


@pytest.mark.parametrize("rows_first", [0, 300_000])
def test_cancel_stops_an_extract(pg, rows_first):
    done = threading.Event()

    def keep_cancelling(db):
        while not done.wait(0.3):
            db.cancel()

    sql = f"SELECT generate_series(1, {rows_first}) AS n UNION ALL SELECT 1 FROM pg_sleep(3600)"
    columns = pg.db.describe(sql)
    thread = threading.Thread(target=keep_cancelling, args=[pg.db])
    thread.start()
    try:
        with pytest.raises(Transient):
            list(pg.db.read(sql, columns))
    finally:
        done.set()
        thread.join()


def test_an_error_late_in_an_extract_is_not_taken_for_its_end(pg):
    with pytest.raises(Permanent, match="division by zero"):
        pg.select("SELECT 1 / (5000 - i) AS v FROM generate_series(1, 5000) i")
    with pytest.raises(Transient):
        pg.select(
            "SELECT i = 5000 AND pg_terminate_backend(pg_backend_pid()) AS v FROM generate_series(1, 9000) i"
        )


def test_an_extract_can_be_left_unfinished(pg):
    sql = "SELECT generate_series(1, 2000000000) AS n"
    batches = pg.db.read(sql, pg.db.describe(sql))
    assert next(batches)["n"][0].as_py() == 1
    batches.close()
    assert pg.db.query("SELECT 1") == [(1,)]


def test_a_wrong_password_is_permanent_and_is_not_shown(pg):
    with pytest.raises(Permanent, match="authentication failed") as caught:
        connect(pg.system, FakeCredentials({"password": "wrong;}guess"}))
    assert "guess" not in str(caught.value)


def test_a_password_may_hold_any_character(pg):
    password, role = "a;b}c{ 'd\\=%41+é", f"r{id(pg)}"
    pg.run(f"CREATE ROLE {role} LOGIN PASSWORD {pg.db.literal(password)}")
    system = pg.system.model_copy(update={"user_name": role})
    if pg.kind == "odbc":
        system = system.model_copy(update={"connection_string": system.connection_string.split(";UID")[0]})
    with connect(system, FakeCredentials({"password": password})) as db:
        sql = "SELECT current_user::text AS who"
        assert next(db.read(sql, db.describe(sql)))["who"].to_pylist() == [role]


def test_a_missing_sqlite_file_is_not_made_for_reading(lite, tmp_path):
    with pytest.raises(Permanent, match="no file"):
        connect(lite.system, FakeCredentials())
    assert not list(tmp_path.iterdir())


def test_a_select_in_a_script_runs_to_its_end(pg):
    pg.run(
        "CREATE TABLE t (v int); CREATE FUNCTION f() RETURNS void LANGUAGE sql AS 'INSERT INTO t VALUES (1)'"
    )
    pg.run("SELECT f() FROM generate_series(1, 1200)")
    pg.run("WITH gone AS (DELETE FROM t RETURNING v) SELECT count(*) AS n INTO copy FROM gone")
    assert pg.rows("copy") == [(1200,)]
