"""A water-marked load misses no row and repeats none."""

from datetime import UTC, datetime, timedelta

import pytest

from taskmaster.model.errors import Permanent
from tests.support.increments import Loader

KEYED = "CREATE TABLE t (id integer PRIMARY KEY, v text, at timestamp)"
KEYLESS = "CREATE TABLE t (id integer, v text, at timestamp)"
only_on = lambda name: pytest.mark.parametrize("db", [name], indirect=True)  # noqa: E731


def insert(db, *rows):
    """Each row is an id and a time of day on one date."""
    for number, time in rows:
        at = f"'2024-03-01 {time}'" if time else "NULL"
        db.run_script(f"INSERT INTO t (id, v, at) VALUES ({number}, 'a', {at})")


def test_a_row_that_ties_with_the_mark_is_delivered_once(db, loader):
    db.run_script(KEYED)
    insert(db, (1, "08:00:00"), (2, "10:00:00"))
    assert loader.ids() == [1, 2]
    assert loader.mark == "2024-03-01T10:00:00"
    insert(db, (3, "10:00:00"))
    assert loader.ids() == [3]
    assert loader.ids() == []


def test_ties_are_caught_without_any_look_back(db, loader):
    loader.look_back = timedelta(0)
    db.run_script(KEYED)
    insert(db, (1, "10:00:00"))
    loader.load()
    insert(db, (2, "10:00:00"), (3, "09:59:59.999999"))
    assert loader.ids() == [2]


@only_on("pg")
def test_a_transaction_that_commits_after_the_mark_has_passed_it_is_delivered(db, loader, module_database):
    db.run_script(KEYED)
    with module_database.connect() as slow, slow.transaction():
        slow.execute("INSERT INTO t VALUES (1, 'late', localtimestamp)")
        db.run_script("INSERT INTO t VALUES (2, 'prompt', localtimestamp)")
        assert loader.ids() == [2]
    assert loader.ids() == [1]
    assert loader.ids() == []


@pytest.mark.parametrize("table", [KEYED, KEYLESS])
def test_a_value_that_goes_from_a_to_b_and_back_is_delivered_each_time(db, loader, table):
    db.run_script(table)
    insert(db, (1, "10:00:00"), (2, "10:00:00"))
    loader.load()
    for value in "bab":
        db.run_script(f"UPDATE t SET v = '{value}' WHERE id = 1")
        assert [row[:2] for row in loader.load()] == [(1, value)]


def test_identical_rows_are_counted(db, loader):
    db.run_script(KEYLESS)
    insert(db, *[(1, "10:00:00")] * 2)
    assert loader.ids() == [1, 1]
    insert(db, (1, "10:00:00"))
    assert loader.ids() == [1]
    assert loader.ids() == []


def test_null_marks_are_delivered_once_and_counted(db, loader):
    db.run_script(KEYED)
    assert (loader.ids(), loader.mark) == ([], None)
    insert(db, (1, None))
    assert (loader.ids(), loader.last.new_null_marks, loader.mark) == ([1], 1, None)
    insert(db, (2, "10:00:00"))
    assert (loader.ids(), loader.last.new_null_marks) == ([2], 0)
    insert(db, (3, None), (4, "20:00:00"))
    assert (loader.ids(), loader.last.new_null_marks) == ([3, 4], 1)
    assert loader.ids() == []


@pytest.mark.parametrize(
    "text", ["2024-03-01 10:00", "2024-03-01T10:00:00Z", "2024-03-01T12:00:00+02:00", "20240301T100000"]
)
def test_no_look_back_reaches_a_mark_set_by_hand(db, loader, text):
    db.run_script(KEYED)
    insert(db, (1, "09:50:00"), (2, "10:00:00"), (3, "10:00:00.000001"), (4, None))
    loader.set_mark(text)
    assert (loader.ids(), loader.last.passed_null_marks, loader.last.new_null_marks) == ([3], 1, 0)
    insert(db, (5, "10:00:00"), (6, "10:05:00"), (7, None))
    assert loader.ids() == [6, 7]
    assert loader.ids() == []


def test_hashes_that_belong_to_another_mark_do_not_count(db, loader):
    db.run_script(KEYED)
    insert(db, (1, "09:50:00"), (2, "10:00:00"))
    loader.load()
    loader.mark = "2024-03-01 10:00Z"
    insert(db, (3, "09:51:00"))
    assert loader.ids() == [3]
    loader.mark = "2024-03-01 09:55"
    assert loader.ids() == [2]
    loader.mark = None
    assert loader.ids() == [1, 2, 3]


def test_changing_the_look_back_repeats_nothing(db, loader):
    db.run_script(KEYED)
    insert(db, (1, "05:00:00"), (2, "09:30:00"), (3, "10:00:00"))
    loader.load()
    for look_back in timedelta(days=1), timedelta(0), timedelta(days=999_999):
        loader.look_back = look_back
        assert loader.ids() == loader.ids() == []
    insert(db, (4, "20:00:00"))
    loader.load()
    insert(db, (5, "11:00:00"))
    assert loader.ids() == [5]


def test_the_mark_never_goes_back(db, loader):
    db.run_script(KEYED)
    insert(db, (1, "05:00:00"), (2, "10:00:00"))
    loader.load()
    db.run_script("DELETE FROM t WHERE id = 2")
    assert (loader.ids(), loader.mark) == ([], "2024-03-01T10:00:00")


def test_a_row_from_the_future_is_delivered_once_and_hides_nothing(db, loader):
    db.run_script(f"{KEYED}; INSERT INTO t VALUES (1, 'a', '2099-01-01 00:00:00')")
    assert loader.ids() == [1]
    insert(db, (2, "10:00:00"))
    assert (loader.ids(), loader.mark) == ([2], "2024-03-01T10:00:00")
    insert(db, (3, "11:00:00"))
    assert loader.ids() == [3]


@pytest.mark.parametrize("kind", ["date", "text"])
def test_a_row_dated_yesterday_that_commits_after_midnight_is_delivered(sqlite, tmp_path, kind):
    sqlite.run_script(f"CREATE TABLE t (id int, at {kind}); INSERT INTO t VALUES (1, '2024-03-02')")
    loader = Loader(sqlite, tmp_path)
    loader.load()
    sqlite.run_script("INSERT INTO t VALUES (2, '2024-03-01'), (3, '2024-03-02'), (4, '2024-02-29')")
    assert loader.ids() == [2, 3]


@pytest.mark.parametrize(
    ("kind", "mark_type", "low", "middle", "high", "mark"),
    [
        ("date", "DateTime", "'2024-01-01'", "'2024-03-01'", "'2024-03-02'", "2024-03-02T00:00:00"),
        (
            "timestamptz",
            "DateTime",
            "'2024-03-01 11:00:00+09:00'",
            "'2024-03-01 10:00:00+00:00'",
            "'2024-03-01 05:30:00-05:00'",
            "2024-03-01T10:30:00+00:00",
        ),
        (
            "timestamp",
            "DateTime",
            "'0001-01-01 00:00:00'",
            "'1969-12-31 23:30:00'",
            "'1970-01-01 00:00:00'",
            "1970-01-01T00:00:00",
        ),
        ("smallint", "BigInt", "-32768", "-5", "7", "7"),
        ("bigint", "BigInt", str(-(2**63)), str(2**63 - 2), str(2**63 - 1), str(2**63 - 1)),
        ("numeric(30, 0)", "BigInt", "1", "9007199254740992", "9007199254740993", "9007199254740993"),
        ("numeric", "BigInt", "9", "99999", "100000", "100000"),
    ],
)
def test_each_type_of_mark(db, tmp_path, kind, mark_type, low, middle, high, mark):
    db.run_script(f'CREATE TABLE t (id int, "Seen At" {kind})')
    loader = Loader(db, tmp_path, "seen at", mark_type)
    assert loader.ids() == []
    db.run_script(f"INSERT INTO t VALUES (1, {low})")
    assert loader.ids() == [1]
    db.run_script(f"INSERT INTO t VALUES (2, {high})")
    assert (loader.ids(), loader.mark) == ([2], mark)
    db.run_script(f"INSERT INTO t VALUES (3, {middle}), (4, {high}), (5, {low})")
    assert (loader.ids(), loader.mark) == ([3, 4], mark)


@only_on("sqlite")
def test_text_marks_are_compared_as_times_whatever_their_spelling(db, loader):
    db.run_script("CREATE TABLE t (id int, at text); INSERT INTO t VALUES (1, '2024-03-01T10:00:00')")
    loader.load()
    db.run_script(
        "INSERT INTO t VALUES (2, '2024-03-01 09:30'), (3, '2024-02-29T23:30:00-10:00'),"
        " (4, '2024-03-01T11:00:00+05:00'), (5, '2024-03-01T10:00:00.1234567Z')"
    )
    assert loader.ids() == [2, 3, 5]
    db.run_script("INSERT INTO t VALUES (6, 'soon')")
    with pytest.raises(Permanent, match=r"'soon'.*column at"):
        loader.load()


@only_on("sqlite")
def test_a_row_less_than_a_microsecond_above_a_mark_set_by_hand_is_delivered(db, loader):
    db.run_script(KEYED.replace("timestamp", "timestamp(7)"))
    insert(db, (1, "10:00:00"), (2, "10:00:00.0000001"))
    loader.set_mark("2024-03-01 10:00")
    assert loader.ids() == [2]
    assert loader.ids() == []


@only_on("pg")
def test_the_clock_is_the_sources(db, loader, module_database):
    db.run_script(
        f"ALTER DATABASE {module_database.name} SET timezone = 'Asia/Tokyo'; SET timezone = 'Asia/Tokyo'"
    )
    db.run_script(f"{KEYED}; INSERT INTO t VALUES (1, 'a', localtimestamp)")
    loader.load()
    assert datetime.fromisoformat(loader.mark).replace(tzinfo=UTC) > datetime.now(UTC) + timedelta(hours=8)


@pytest.mark.parametrize(
    ("column", "mark_type", "saved", "message"),
    [
        ("price", "DateTime", None, "needs dates or timestamps"),
        ("at", "BigInt", None, "needs whole numbers"),
        ("price", "BigInt", None, "needs whole numbers"),
        ("nothing", "BigInt", None, "must be one of the columns that are read: id, price, at"),
        ("id", "BigInt", "soon", "not a whole number"),
        ("at", "DateTime", "1/2/2024", "not an ISO 8601 time"),
    ],
)
def test_a_wrong_mark_is_refused(db, tmp_path, column, mark_type, saved, message):
    db.run_script("CREATE TABLE t (id int, price numeric(9, 2), at timestamp)")
    loader = Loader(db, tmp_path, column, mark_type)
    loader.set_mark(saved)
    with pytest.raises(Permanent, match=message):
        loader.load()


@only_on("pg")
def test_text_is_no_time_where_the_database_has_real_ones(db, loader):
    db.run_script("CREATE TABLE t (id int, at text); INSERT INTO t VALUES (1, '2024-03-01')")
    with pytest.raises(Permanent, match="needs dates or timestamps"):
        loader.load()


@pytest.mark.parametrize("table", [KEYED, KEYLESS])
@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE t ADD COLUMN extra integer DEFAULT 7",
        "ALTER TABLE t DROP COLUMN n",
        "ALTER TABLE t RENAME COLUMN n TO m",
        "CREATE TABLE u AS SELECT id, v, n, at FROM t; DROP TABLE t; ALTER TABLE u RENAME TO t",
    ],
)
def test_a_change_of_columns_neither_repeats_nor_hides_rows(db, loader, table, change):
    db.run_script(f"{table}; ALTER TABLE t ADD COLUMN n integer DEFAULT 5")
    insert(db, (1, "10:00:00"), (2, "10:00:00"), (3, None))
    loader.load()
    db.run_script(f"{change}; UPDATE t SET v = 'b' WHERE id = 2")
    insert(db, (4, "10:00:00"))
    assert loader.ids() == [2, 4]
    assert loader.ids() == []


@only_on("pg")
@pytest.mark.parametrize(
    ("before", "after", "value", "near"),
    [
        ("smallint", "bigint", "-1", "65535"),
        ("integer", "numeric(20, 2)", "5", "5.25"),
        ("integer", "numeric(10, 0)", "5", "4294967301"),
        ("integer", "double precision", "5", "5.5"),
        ("integer", "text", "5", "'five'"),
        ("numeric(5, 2)", "numeric(50, 4)", "1.5", "1.5001"),
        ("numeric(5, 2)", "numeric", "1.5", "1.501"),
        ("real", "double precision", "0.1", "0.1"),
        ("date", "timestamp", "'2024-01-01'", "'2024-01-01 00:00:01'"),
        ("timestamp", "timestamptz", "'2024-01-01'", "'2024-01-01 00:00:01'"),
        ("varchar(3)", "text", "'abc'", "'abcd'"),
    ],
)
def test_a_widened_column_neither_repeats_nor_hides_rows(db, loader, before, after, value, near):
    db.run_script(f"SET timezone = 'UTC'; {KEYED}; ALTER TABLE t ADD COLUMN n {before} DEFAULT {value}")
    insert(db, *[(number, "10:00:00") for number in range(4)])
    db.run_script("UPDATE t SET n = NULL WHERE id > 1")
    loader.load()
    db.run_script(f"ALTER TABLE t ALTER n TYPE {after}; UPDATE t SET n = {near} WHERE id IN (1, 3)")
    assert loader.ids() == [1, 3]
    assert loader.ids() == []


@only_on("sqlite")
@pytest.mark.parametrize(
    ("kind", "value"), [("int", "5"), ("real", "1.0"), ("datetime", "'2024-01-01T10:00'")]
)
def test_one_odd_value_that_retypes_a_column_repeats_nothing(db, loader, kind, value):
    db.run_script(f"{KEYED}; ALTER TABLE t ADD COLUMN n {kind} DEFAULT {value}")
    insert(db, (1, "10:00:00"), (2, "10:00:00"))
    loader.load()
    db.run_script("UPDATE t SET n = 'odd' WHERE id = 2")
    assert loader.ids() == [2]


def extraction_sql(lower, upper):
    lower, upper = (
        bound.isoformat(" ", "milliseconds") if bound else "1900-01-01" for bound in (lower, upper)
    )
    return f"SELECT id, v, at FROM t WHERE v <> 'private' AND at > '{lower}' AND at <= '{upper}'"


def test_a_query_with_bounds_in_milliseconds_misses_and_repeats_nothing(db, loader):
    loader.relation = extraction_sql
    db.run_script(f"{KEYED}; INSERT INTO t VALUES (9, 'a', '2099-01-01 00:00:00'), (8, 'a', NULL)")
    assert loader.ids() == []
    insert(db, (1, "09:00:00.000400"), (2, "10:00:00.000500"))
    assert loader.ids() == [1, 2]
    insert(db, (3, "09:00:00.000500"), (4, "10:00:00.000500"), (5, "10:00:00.000900"))
    assert loader.ids() == [3, 4, 5]
    assert loader.ids() == []
    loader.set_mark("2024-03-01 10:00:00.0005")
    assert loader.ids() == [5]


@only_on("sqlite")
@pytest.mark.parametrize("kind", ["text", "datetime"])
def test_a_query_that_compares_times_as_text_misses_nothing(db, loader, kind):
    loader.relation = extraction_sql
    db.run_script(f"CREATE TABLE t (id int, v text, at {kind})")
    db.run_script("INSERT INTO t VALUES (1, 'a', '2024-03-01T08:00:00'), (2, 'a', '2024-03-01T10:00:00')")
    assert loader.ids() == [1, 2]
    assert loader.ids() == []


def test_a_query_with_integer_bounds(db, tmp_path):
    def query(lower, upper):
        return f"SELECT id FROM t WHERE id > {-1 if lower is None else lower} AND id <= {upper or 0}"

    db.run_script("CREATE TABLE t (id integer); INSERT INTO t VALUES (1), (100)")
    loader = Loader(db, tmp_path, "id", "BigInt", 10, query)
    assert loader.ids() == [1, 100]
    db.run_script("INSERT INTO t VALUES (89), (90), (101)")
    assert loader.ids() == [90, 101]


@only_on("sqlite")
@pytest.mark.parametrize("unit", [1, 1000, 10**6, 10**9])
def test_a_count_since_1970_is_a_time(db, loader, unit):
    at = 1709287200 * unit
    db.run_script(f"CREATE TABLE t (id int, at integer); INSERT INTO t VALUES (1, {at})")
    assert (loader.load(), loader.mark) == ([(1, at)], "2024-03-01T10:00:00")
    db.run_script(f"INSERT INTO t VALUES (2, {at - 3600 * unit}), (3, {at - 3601 * unit}), (4, NULL)")
    assert (loader.ids(), loader.ids()) == ([2, 4], [])
    loader.set_mark(None)
    db.run_script("INSERT INTO t VALUES (5, 20240301)")
    with pytest.raises(Permanent, match=r"20240301.*BigInt"):
        loader.load()


@only_on("sqlite")
@pytest.mark.parametrize(("column", "mark_type"), [("at", "DateTime"), ("id", "BigInt")])
def test_an_increment_leaves_old_rows_unread_and_keeps_their_types(db, tmp_path, column, mark_type):
    db.run_script(
        "CREATE TABLE t (id integer PRIMARY KEY, n int, price numeric, at datetime);"
        "CREATE INDEX i ON t (at);"
        "WITH RECURSIVE s (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < 5000) "
        "INSERT INTO t SELECT i, 'odd', 0.5, '2020-01-01 00:00:00' FROM s;"
        "INSERT INTO t VALUES (50000, 1, 1, '2024-03-01 10:00:00')"
    )
    loader, steps = Loader(db, tmp_path, column, mark_type), []
    loader.load()
    db.run_script("INSERT INTO t VALUES (50001, 2, 2, '2024-03-01 10:00:01')")
    db.link._connection.set_progress_handler(lambda: steps.append(1), 100)
    assert [repr(row[:3]) for row in loader.load()] == ["(50001, '2', 2.0)"]
    assert len(steps) * 100 < 5000


@only_on("sqlite")
def test_a_computed_column_of_a_query_with_bounds_is_typed_by_its_values(db, loader):
    loader.relation = lambda *bounds: extraction_sql(*bounds).replace("id, v", "id * 2 AS twice")
    db.run_script(KEYED)
    insert(db, (1, "10:00:00"))
    assert (loader.ids(), loader.ids()) == ([2], [])
