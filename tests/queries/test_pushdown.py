"""Whatever is sent to the sources, a query gives what DuckDB gives with all the rows at hand."""

import random
import sqlite3
from contextlib import ExitStack, closing
from functools import partial

import pytest

from taskmaster.connectors.columns import schema_of
from taskmaster.connectors.cross.query import CrossQuery
from taskmaster.connectors.duck import Duck
from taskmaster.connectors.sql.connect import connect
from taskmaster.connectors.sql.names import TableName
from taskmaster.model.systems import SQLite
from tests.support.credentials import FakeCredentials

VALUES = {
    "n": ["-1", "0", "7"],
    "s": ["'a'", "'A'", "'a '", "'B'", "'é?''\\'"],
    "m": ["-1.50", "0.25", "2.00"],
    "d": ["'1969-12-31'", "'2026-01-01'", "'2026-01-02'"],
    "t": ["'2026-01-01 10:00:00'", "'2026-01-01T10:00:00.5'", "'2026-01-02 00:00:00'"],
    "z": ["'2026-01-01 10:00:00+00:00'", "'2026-01-02 01:00:00+15:00'", "'2026-01-01 23:00:00-02:00'"],
}
SHAPES = [
    "SELECT a.id FROM {0} a WHERE {a} AND {a2}",
    "SELECT a.id FROM {0} a WHERE {a} OR {a2}",
    "SELECT count(*) FROM {0} a WHERE NOT ({a})",
    "SELECT a.id, b.s FROM {0} a JOIN {1} b USING (n) WHERE {a} AND {b}",
    "SELECT a.id, b.m FROM {0} a LEFT JOIN {1} b ON a.s = b.s AND {a} WHERE {b}",
    "SELECT a.id, b.t FROM {0} a FULL JOIN {1} b ON a.id = b.id AND {b} WHERE {a}",
    "WITH x AS (FROM {0}) SELECT a.id, b.s FROM x a, x b WHERE a.n = b.n AND {a} AND {b}",
    "SELECT a.id FROM {0} a WHERE {a} AND a.n NOT IN (SELECT n FROM {1} b WHERE {b})",
    "SELECT r FROM (SELECT *, rank() OVER (ORDER BY id) r FROM {0}) a WHERE {a}",
    "SELECT a.id FROM (FROM {0} ORDER BY id LIMIT 9) a WHERE {a}",
    "WITH RECURSIVE r(i) AS (SELECT 0 UNION SELECT id FROM r, {0} a WHERE id < i + 9 AND {a}) FROM r",
]


def condition(rng, alias):
    column = rng.choice(list(VALUES))
    name, (one, other) = f"{alias}.{column}", rng.sample(VALUES[column], 2)
    return rng.choice(
        [
            *(f"{name} {sign} {one}" for sign in ("=", "=", "<>", "<", "<=", ">", ">=")),
            f"{name} IN ({one}, {other})",
            f"({name} IS NULL OR {name} = {one})",
            f"{name} IS NOT NULL",
            f"{alias}.s COLLATE NOCASE = 'b'",
            f"{alias}.s LIKE 'a%'",
        ]
    )


@pytest.fixture
def systems(tmp_path, postgres):
    rng, database = random.Random(0), postgres()
    rows = [[str(id), *(rng.choice([*values, "NULL"]) for values in VALUES.values())] for id in range(40)]
    script = (
        "create table t (id int, n int, s text collate nocase, m decimal(5, 2), d date, t timestamp, "
        f"z timestamptz); insert into t values {', '.join('(' + ', '.join(row) + ')' for row in rows)}"
    )
    with closing(sqlite3.connect(tmp_path / "a.db")) as lite, database.connect() as pg:
        lite.executescript(script)
        pg.execute(
            "create collation nocase (provider = icu, locale = 'und-u-ks-level1', deterministic = false)"
        )
        pg.execute(f"alter database {database.name} set timezone = 'Asia/Tokyo'; {script}")
    credentials = FakeCredentials({"pg-password": database.password})
    specs = {"lite": SQLite(name="a", type="SQLite", path=str(tmp_path / "a.db")), "pg": database.system()}
    return {name: partial(connect, spec, credentials) for name, spec in specs.items()}


def run(systems, sql):
    with ExitStack() as stack:
        query = CrossQuery(stack.enter_context(Duck()), sql, systems, stack)
        rows = [tuple(row.values()) for batch in query.run()[1] for row in batch.to_pylist()]
        return rows, query.tables


def test_no_filter_drops_a_row_that_duckdb_would_keep(systems):
    rng, narrowed = random.Random(1), 0
    with Duck() as whole:
        for name, open_database in systems.items():
            with open_database() as db:
                columns = db.describe(table := TableName(None, "t"))
                whole.keep(f"{name}_t", schema_of(columns), db.read(table, columns))
        for shape in SHAPES * 2:
            names = rng.choices(list(systems), k=2)
            filters = {key: condition(rng, key[0]) for key in ("a", "a2", "b")}
            sql = shape.format(*(f"{name}.t" for name in names), **filters)
            rows, tables = run(systems, sql)
            expected = whole.query(shape.format(*(f"{name}_t" for name in names), **filters))
            assert sorted(map(repr, rows)) == sorted(map(repr, expected)), sql
            narrowed += any(table.where for table in tables)
    assert narrowed >= 5


@pytest.mark.parametrize("system", ["lite", "pg"])
def test_each_kind_of_filter_is_sent_and_narrows_the_read(systems, system):
    for column, values in VALUES.items():
        rows, [table] = run(systems, f"SELECT id FROM {system}.t WHERE {column} = {values[-1]}")
        with systems[system]() as db:
            sent = sum(map(len, db.read(table.name, table.needed, table.where)))
        assert [needed.name for needed in table.needed] == ["id", column]
        assert 0 < len(rows) <= sent and (sent < 40 or (system, column) == ("lite", "m"))


def test_the_clock_stands_still_between_planning_and_running(systems):
    with ExitStack() as stack:
        duck = stack.enter_context(Duck())
        query = CrossQuery(duck, "SELECT epoch_us(now()) FROM pg.t LIMIT 1", systems, stack)
        [(planned,)] = duck.query("SELECT epoch_us(now())")
        assert next(query.run()[1])[0].to_pylist() == [planned]
