"""Applying a PostgreSQL feed in row order gives an exact copy of the table."""

import random

import pyarrow as pa
import pytest

from taskmaster.connectors.cdc import postgres_slot, postgres_unsent
from taskmaster.connectors.cdc.lsn import check_lsn
from taskmaster.connectors.columns import SEQVAL, START_LSN
from taskmaster.connectors.sql.database import TableName

# Random enough not to be compressed into the row.
LARGE = "(SELECT string_agg(md5(random()::text), '') FROM generate_series(1, 300))"
TYPES = {
    "boolean": ["true", "false"],
    "smallint": ["-32768"],
    "bigint": ["9223372036854775807"],
    "real": ["0.1", "NaN", "-Infinity", "1e-45"],
    "double precision": ["0.30000000000000004", "-0", "Infinity", "5e-324"],
    "numeric(38, 10)": ["-9999999999999999999999999999.9999999999", "0"],
    "numeric": ["1.500", "NaN", "-Infinity", "1e50", "0.00000001"],
    "money": ["-1234.56"],
    "text": ["", 'é😀\n\t\\"', "NULL"],
    "char(5)": ["a"],
    "bytea": ["", r"\x00ff"],
    "date": ["0001-01-01", "9999-12-31"],
    "time": ["23:59:59.999999"],
    "timetz": ["10:00+05:30"],
    "timestamp": ["0001-01-01", "9999-12-31 23:59:59.999999"],
    "timestamptz": ["2024-07-01 10:00:00.5Z", "1800-01-01Z", "0001-01-01Z", "9999-12-31 23:59:59Z"],
    "timestamptz[]": ['{"2024-07-01 10:00Z"}'],
    "interval": ["1 year -2 days 00:00:00.5"],
    "uuid": ["A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"],
    "jsonb": ['{"b": [1.0], "a": null}', "null"],
    "int[]": ["{1,NULL}"],
    "inet": ["10.0.0.1"],
    "mood": ["fine"],
    "pair": ["(,)"],
}


def test_inserts_updates_deletes_and_key_changes(db, started):
    assert started.feed.is_snapshot
    db.run_script(
        "INSERT INTO t VALUES (3, NULL); UPDATE t SET v = '' WHERE id = 1; DELETE FROM t WHERE id = 2;"
        "UPDATE t SET id = 2 WHERE id = 1"
    )
    assert started.load() == [(2, 3, None), (4, 1, ""), (1, 2, None), (1, 1, None), (2, 2, "")]
    assert not started.feed.is_snapshot
    assert started.load() == []
    assert check_lsn(started.mark) == started.mark


def test_transactions_arrive_in_commit_order_and_their_lsns_sort_the_same_way(db, started, module_database):
    batches = started.batches
    with module_database.connect() as slow, slow.transaction():
        slow.execute("INSERT INTO t VALUES (3, 'slow'), (4, 'slow')")
        db.run_script("INSERT INTO t VALUES (5, 'prompt')")
        assert started.load() == [(2, 5, "prompt")]
        batches += started.batches
    db.run_script("BEGIN; DELETE FROM t; ROLLBACK")
    assert started.load() == [(2, 3, "slow"), (2, 4, "slow")]
    rows = pa.Table.from_batches(batches + started.batches).to_pylist()
    places = [(row[START_LSN], row[SEQVAL]) for row in rows]
    assert places == sorted(places)
    assert len(set(places)) == 4


def test_a_commit_that_did_not_wait_for_the_disk_is_in_the_next_load(db, started):
    db.run_script("SET synchronous_commit = off")
    for number in range(3, 6):
        db.run_script(f"INSERT INTO t VALUES ({number}, 'c')")
        assert started.load() == [(2, number, "c")]


def test_changes_made_during_the_snapshot_are_not_lost(db, replica):
    db.run_script("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    feed = replica.open()
    db.run_script("INSERT INTO t VALUES (2)")
    assert sum(batch.num_rows for batch in feed.batches()) == 2
    db.run_script("DELETE FROM t WHERE id = 1")
    replica.mark = feed.mark
    assert replica.load() == [(2, 2), (1, 1)]


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin", "America/St_Johns"])
def test_values_equal_those_of_a_plain_read(db, replica, module_database, zone):
    db.run_script(f"ALTER DATABASE {module_database.name} SET timezone = '{zone}'; SET timezone = '{zone}'")
    columns = ", ".join(f"c{n} {kind}" for n, kind in enumerate(TYPES))
    db.run_script(
        "CREATE TYPE mood AS ENUM ('fine'); CREATE TYPE pair AS (a int, b int);"
        f"CREATE TABLE t (id int PRIMARY KEY, {columns})"
    )
    replica.load()
    for row in range(5):
        values = ", ".join(db.literal(v[row] if row < len(v) else None) for v in TYPES.values())
        db.run_script(f"INSERT INTO t VALUES ({row}, {values})")
    assert len(replica.load()) == 5
    replica.assert_equals_source()


@pytest.mark.parametrize("identity", ["DEFAULT", "FULL", "USING INDEX wider"])
def test_a_large_value_that_an_update_leaves_alone_is_still_delivered(db, replica, identity):
    db.run_script(
        "CREATE TABLE t (id int PRIMARY KEY, n int NOT NULL, body text, data bytea);"
        f"CREATE UNIQUE INDEX wider ON t (n, id); ALTER TABLE t REPLICA IDENTITY {identity};"
        f"INSERT INTO t SELECT n, 0, {LARGE}, {LARGE}::bytea FROM generate_series(1, 4) n"
    )
    replica.load()
    db.run_script(
        "UPDATE t SET n = 1; UPDATE t SET id = 9 WHERE id = 2; DELETE FROM t WHERE id = 3;"
        "UPDATE t SET data = NULL WHERE id = 4"
    )
    changes = replica.load()
    assert all(len(body) == 9600 for operation, _, _, body, _ in changes if operation != 1)
    assert changes[0][:3] == (4, 1, 1)
    replica.assert_equals_source()


def test_a_large_key(db, replica):
    db.run_script(
        "CREATE TABLE t (id text PRIMARY KEY, n int); ALTER TABLE t ALTER id SET STORAGE EXTERNAL;"
        f"INSERT INTO t VALUES (left({LARGE}, 2500), 0)"
    )
    [(_, key, _)] = replica.load()
    db.run_script("UPDATE t SET n = 1")
    assert replica.load() == [(4, key, 1)]


def test_generated_columns_have_the_value_that_they_had_at_each_change(db, replica):
    db.run_script(
        "CREATE TABLE t (id int PRIMARY KEY, doc jsonb, half numeric(5, 1) GENERATED ALWAYS AS (id / 2.0)"
        " STORED, tagged boolean GENERATED ALWAYS AS (doc ? 'tag') STORED)"
    )
    replica.load()
    db.run_script("""INSERT INTO t VALUES (1, '{"tag": 1}'); UPDATE t SET id = 3, doc = '{}'""")
    assert [(str(row[3]), row[4]) for row in replica.load()] == [
        ("0.5", True),
        ("None", None),
        ("1.5", False),
    ]
    replica.assert_equals_source()


def test_awkward_names(db, replica):
    db.run_script(
        'CREATE TABLE "it\'s ? {a}" ("K?" char(3), "k ""2""" date, n int, r text, "%s" text GENERATED ALWAYS'
        ' AS (r || n::text) STORED, PRIMARY KEY ("K?", "k ""2"""))'
    )
    replica.table = TableName(None, "IT'S ? {a}")
    replica.load()
    db.run_script(f"""INSERT INTO "it's ? {{a}}" VALUES ('''\\', '2024-01-01', 0, {LARGE})""")
    db.run_script("""UPDATE "it's ? {a}" SET n = 1""")
    assert len(replica.load()) == 2
    replica.assert_equals_source()


def test_truncation_leads_to_a_fresh_snapshot(db, started):
    db.run_script("INSERT INTO t VALUES (3, 'c'); TRUNCATE t; INSERT INTO t VALUES (4, 'd')")
    assert (started.load(acknowledge=False), started.feed.is_snapshot) == ([(2, 4, "d")], True)
    assert "truncated" in started.notices[0]
    db.run_script("INSERT INTO t VALUES (5, 'e')")
    assert (started.load(), started.feed.is_snapshot) == ([(2, 5, "e")], False)


def test_a_column_added_without_values_needs_no_snapshot(db, started):
    db.run_script("INSERT INTO t VALUES (3, 'c'); ALTER TABLE t ADD n int; UPDATE t SET n = 7 WHERE id = 3")
    assert started.load() == [(2, 3, "c", None), (4, 3, "c", 7)]
    started.assert_equals_source()


@pytest.mark.parametrize(
    "then",
    [
        "UPDATE t SET v = 'c'",
        "ALTER TABLE t RENAME n TO m",
        "ALTER TABLE t ALTER n TYPE int USING length(n)",
        "ALTER TABLE t DROP n, ADD n text",
    ],
)
def test_a_column_that_is_added_filled_and_changed_between_two_loads(db, started, then):
    db.run_script(f"ALTER TABLE t ADD n text; UPDATE t SET n = {LARGE}; {then}")
    started.load()
    started.assert_equals_source()


@pytest.mark.parametrize(
    "change",
    [
        "ADD n int DEFAULT 7",
        "ADD n int GENERATED ALWAYS AS IDENTITY",
        "DROP v",
        "DROP v, ADD v text",
        "RENAME v TO w",
        "ALTER v TYPE int USING ascii(v)",
        "DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (v)",
    ],
)
def test_a_change_of_columns_that_the_log_does_not_carry_leads_to_a_snapshot(db, started, change):
    db.run_script(f"INSERT INTO t VALUES (3, 'c'); ALTER TABLE t {change}")
    started.load()
    assert started.feed.is_snapshot
    assert "fresh snapshot" in started.notices[0]
    started.assert_equals_source()
    assert started.load() == []


@pytest.fixture
def partitioned(db, replica):
    db.run_script(
        "CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);"
        "CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);"
        "CREATE TABLE high (v text, id int NOT NULL); ALTER TABLE t ATTACH PARTITION high"
        " FOR VALUES FROM (10) TO (20); INSERT INTO t VALUES (1, 'a'), (11, 'b')"
    )
    replica.load()
    return replica


def test_rows_move_between_partitions_and_into_new_ones(db, partitioned):
    db.run_script(
        "UPDATE t SET id = 12 WHERE id = 1; CREATE TABLE top PARTITION OF t FOR VALUES FROM (20) TO (30)"
    )
    db.run_script("INSERT INTO t VALUES (21, 'c'), (2, 'd')")
    assert partitioned.load() == [(1, 1, None), (2, 12, "a"), (2, 21, "c"), (2, 2, "d")]


@pytest.mark.parametrize(
    "steps",
    [
        ["TRUNCATE high"],
        ["DROP TABLE high"],
        ["ALTER TABLE t DETACH PARTITION low"],
        [
            "CREATE TABLE top (LIKE t); INSERT INTO top VALUES (21, 'c')",
            "ALTER TABLE t ATTACH PARTITION top DEFAULT",
        ],
        [
            "CREATE TABLE top (LIKE t); INSERT INTO top VALUES (21, 'c');"
            "ALTER TABLE t ATTACH PARTITION top DEFAULT"
        ],
        ["ALTER TABLE t DETACH PARTITION low; DELETE FROM low", "ALTER TABLE t ATTACH PARTITION low DEFAULT"],
    ],
)
def test_rows_that_come_or_go_with_a_partition_lead_to_a_snapshot(db, partitioned, steps):
    for step in steps:
        db.run_script(step)
    partitioned.load()
    assert partitioned.feed.is_snapshot
    partitioned.assert_equals_source()


def test_one_huge_transaction_arrives_in_bounded_batches(db, started, monkeypatch):
    for module in postgres_slot, postgres_unsent:
        monkeypatch.setattr(module, "PAGE_BYTES", 50_000)
    db.run_script(
        f"INSERT INTO t SELECT n, CASE WHEN n < 50 THEN {LARGE} END FROM generate_series(3, 5000) n;"
        "UPDATE t SET id = -id"
    )
    assert len(started.load()) == 4998 + 2 * 5000
    assert max(batch.nbytes for batch in started.batches) < 150_000
    started.assert_equals_source()


@pytest.mark.parametrize("identity", ["DEFAULT", "FULL"])
def test_random_changes_with_failed_attempts_and_late_acknowledgements(db, replica, identity):
    chance = random.Random(identity)
    db.run_script(
        f"CREATE TABLE t (id int PRIMARY KEY, n int, v text); ALTER TABLE t REPLICA IDENTITY {identity}"
    )

    def change():
        a, b = chance.randrange(6), chance.randrange(6)
        value = chance.choice([LARGE, LARGE, "NULL", "''"])
        statements = [
            f"INSERT INTO t VALUES ({a}, 0, {value}) ON CONFLICT (id) DO UPDATE SET v = excluded.v",
            f"UPDATE t SET n = n + 1 WHERE id >= {a}",
            f"UPDATE t SET id = {b} WHERE id = {a} AND NOT EXISTS (SELECT FROM t WHERE id = {b})",
            f"DELETE FROM t WHERE id = {a}",
        ]
        db.run_script("; ".join(chance.choices(statements, [3, 2, 2, 1], k=3)))

    decided = []
    for _ in range(12):
        change()
        if chance.random() < 0.4:
            list(replica.open().batches())
        # The table goes on changing between the opening of a feed and its reading.
        replica.load(acknowledge=False, meanwhile=change)
        decided.append(replica.feed)
        chance.choice(decided).acknowledge()
        if chance.random() < 0.5:
            replica.load(acknowledge=False)
            replica.assert_equals_source()
    replica.load()
    replica.assert_equals_source()
