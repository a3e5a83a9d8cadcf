"""Modes, keys, columns and users' SQL, on every kind of database."""

import random
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from taskmaster.connectors.columns import Column
from taskmaster.model.errors import Permanent
from tests.sql.site import changes

KEY = ("id",)
NOTHING = pa.table({"id": pa.array([], pa.int64()), "v": pa.array([], pa.string())})


@pytest.fixture
def filled(site):
    site.load({"id": [1, 2], "v": ["a", "b"]}, key=KEY)
    return site


def test_a_merge_uses_the_primary_key_that_the_first_load_made(filled):
    assert filled.load({"id": [2, 3], "v": ["B", "c"]}) == 2
    assert filled.rows() == [(1, "a"), (2, "B"), (3, "c")]
    assert filled.tables() == {"t"}
    assert filled.notices == []


def test_the_last_row_of_a_repeated_new_key_wins(filled):
    filled.load({"id": [7, 7, 7], "v": ["x", "z", "y"]})
    assert filled.rows() == [(1, "a"), (2, "b"), (7, "y")]
    assert "2 of the rows" in filled.notices[0]


def test_columns_match_by_name_and_drift_is_reported(site):
    site.run("CREATE TABLE @t (id int PRIMARY KEY, v varchar(9), kept varchar(9) DEFAULT 'default')")
    site.run("INSERT INTO @t VALUES (1, 'a', 'mine')")
    site.load({"extra": [1.5, 2.5], "V": ["A", "B"], "ID": [1, 2]}, name="T")
    assert site.rows() == [(1, "A", "mine", 1.5), (2, "B", "default", 2.5)]
    assert ["'extra'" in site.notices[0], "'kept'" in site.notices[1]] == [True, True]


def test_a_key_needs_no_index_and_may_be_every_column(site):
    site.run("CREATE TABLE @t (a int, b int); INSERT INTO @t VALUES (1, 1)")
    site.load({"a": [1, 1, 1], "b": [1, 2, 2]}, key=("A", "b"))
    assert site.rows() == [(1, 1), (1, 2)]


def test_without_a_key_increments_append_and_full_loads_replace(site):
    site.load({"v": [1, 1]})
    site.load({"v": [1]})
    assert site.rows() == [(1,)] * 3
    site.load({"v": [2]}, keyless="Replace")
    assert site.rows() == [(2,)]
    site.load({"v": [3]}, starts_over=True)
    assert site.rows() == [(3,)]


def test_appended_history_gets_no_primary_key(site):
    columns = [Column("id", pa.int64(), in_primary_key=True)]
    for _ in range(2):
        site.load({"id": [1]}, mode="Append", columns=columns)
    assert site.rows() == [(1,), (1,)]


def test_no_rows_replace_nothing_unless_allowed(filled):
    filled.load(NOTHING, mode="Replace")
    filled.load({}, keyless="Replace")
    assert len(filled.rows()) == 2
    assert "AllowEmpty" in filled.notices[0]
    filled.load(NOTHING, mode="Replace", allow_empty=True)
    assert filled.rows() == []


def test_replace_where_replaces_only_its_part(filled):
    filled.load({"id": [5], "v": ["e"]}, mode="ReplaceWhere", replace_where="id > 1 -- the rest")
    assert filled.rows() == [(1, "a"), (5, "e")]


def test_starting_over_replaces_for_changes_and_merges_for_others(filled):
    filled.load({"id": [3], "v": ["c"]}, starts_over=True)
    assert len(filled.rows()) == 3
    filled.load(changes([2, 2, 1], id=[8, 9, 8], v=["h", "i", None]), changes=True, starts_over=True)
    assert filled.rows() == [(9, "i")]
    filled.load(changes([], id=NOTHING["id"], v=NOTHING["v"]), changes=True, starts_over=True)
    assert filled.rows() == []


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        ({"id": [3, None], "v": ["c", "d"]}, {}, "'id' is null in 1"),
        ({"v": ["c"]}, {"keyless": "Replace"}, "lack 'id'"),
        ({"id": [3]}, {"key": ("idd",)}, "Did you mean 'id'"),
        ({"id": [3], "v": ["c"], "V": ["d"]}, {}, "'v' and 'V'"),
        ({"id": [3], "new": [1]}, {"create": False}, "no column 'new'"),
        ({"id": [3]}, {"name": "tt", "create": False}, "Did you mean 't'"),
        ({"id": [3]}, {"name": "other", "mode": "Merge"}, "needs a key"),
        ({"id": [1, 1]}, {"name": "other", "mode": "Replace", "key": KEY}, "(?i)unique|duplicate"),
        ({"id": [0, 5], "new": [1, 1]}, {"mode": "ReplaceWhere", "replace_where": "id > 1"}, "1 of the rows"),
        ({"id": [3]}, {"generate_merge": False}, "StagingTableName"),
        ({"id": [3]}, {"pre_copy_sql": "DELETE FROM @t; COMMIT"}, "PreCopySQL"),
        ({"id": [3]}, {"pre_copy_sql": "DELETE FROM @t", "post_copy_sql": "DELETE FROM nowhere"}, "nowhere"),
    ],
)
def test_a_refused_load_says_why_and_changes_nothing(filled, rows, settings, message):
    settings = {name: filled.sql(v) if name.endswith("_sql") else v for name, v in settings.items()}
    with pytest.raises(Permanent, match=message):
        filled.load(rows, **settings)
    assert (filled.rows(), filled.tables()) == ([(1, "a"), (2, "b")], {"t"})


def test_a_change_that_could_lose_values_names_column_and_value(site):
    stamp = "datetime2(0)" if site.kind == "sqlserver" else "timestamp(0)"
    site.run(f"CREATE TABLE @t (n int, d decimal(6, 2), s varchar(3), ts {stamp}, day date)")
    cases = [
        ("n", 1.5, "1.5"),
        ("n", "x1", "x1"),
        ("d", Decimal("1.005"), "1.005"),
        ("d", 10_000, "10000"),
        ("day", datetime(2024, 1, 1, 12), "12:00"),
    ]
    if site.kind != "sqlite":  # It keeps these whole.
        cases += [
            ("s", "abc ", "'abc '"),
            ("ts", datetime(2024, 1, 1, 0, 0, 0, 500_000), "00.5"),
            ("ts", datetime(2024, 1, 1, tzinfo=UTC), "time zone"),
        ]
    for name, value, shown in cases:
        with pytest.raises(Permanent, match=f"'{name}'.*{shown}"):
            site.load({name: [None, value]})
    site.load({"n": [2.0], "d": ["1.500"], "s": [123], "ts": ["2024-01-01T10:00:00"], "day": ["2024-01-02"]})
    assert site.rows() == [(2, Decimal("1.50"), "123", datetime(2024, 1, 1, 10), datetime(2024, 1, 2).date())]


def test_identity_and_computed_columns(site):
    columns = {
        "sqlite": "id INTEGER PRIMARY KEY, n int, twice int AS (n * 2)",
        "sqlserver": "id int IDENTITY PRIMARY KEY, n int, twice AS n * 2",
    }
    standard = (
        "id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, n int, twice int GENERATED ALWAYS AS (n*2) STORED"
    )
    site.run(f"CREATE TABLE @t ({columns.get(site.kind, standard)})")
    site.load({"n": [1]})
    site.load({"id": [1, 9], "n": [2, 3], "twice": [0, 0]})
    assert site.rows() == [(1, 2, 4), (9, 3, 6)]


def test_odd_names_stay_names(site):
    odd = 'a "b" ]`\'?%s; --'
    for value in "xy":
        site.load({odd: [1], "select": [value]}, name=odd, key=(odd,))
    assert site.read(odd).to_pylist() == [{odd: 1, "select": "y"}]


def test_users_sql_runs_around_the_copy_and_before_the_merge(filled):
    filled.load(
        {"id": [2, 3, 4, 4], "v": ["x", "bad", "y", "z"]},
        staging=filled.table("stg"),
        pre_copy_sql=filled.sql("DELETE FROM @stg\nGO\nDELETE FROM @t WHERE id = 1"),
        post_copy_sql=filled.sql("DELETE FROM @stg WHERE v = 'bad'; UPDATE @stg SET v = UPPER(v)"),
        merge_sql="ignored",
    )
    assert (filled.rows(), filled.tables()) == ([(2, "X"), (4, "Z")], {"t"})


def test_post_copy_sql_may_not_make_keys_repeat(filled):
    with pytest.raises(Permanent, match="more than one row"):
        filled.load(
            {"id": [3, 4]}, staging=filled.table("stg"), post_copy_sql=filled.sql("UPDATE @stg SET id = 5")
        )


def test_a_given_merge_sees_only_its_own_rows_in_the_users_staging_table(filled):
    filled.run("CREATE TABLE @stg (id int, v varchar(5)); INSERT INTO @stg VALUES (99, 'stale')")
    merge = filled.sql("INSERT INTO @t SELECT * FROM @stg")
    filled.load({"V": ["c"], "id": [3]}, staging=filled.table("stg"), generate_merge=False, merge_sql=merge)
    assert (filled.rows(), filled.rows("stg")) == ([(1, "a"), (2, "b"), (3, "c")], [])


def test_a_narrow_staging_table_rounds_nothing(site):
    site.run("CREATE TABLE @stg (d decimal(5, 1))")
    with pytest.raises(Permanent, match=r"'d'.*1\.25"):
        site.load({"d": [Decimal("1.25")]}, staging=site.table("stg"), post_copy_sql="SELECT 1")


def test_with_no_merge_the_rows_stay_in_staging(filled):
    for number in (3, 4):
        filled.load({"id": [number]}, staging=filled.table("stg"), generate_merge=False)
    assert (filled.rows("stg"), len(filled.rows())) == ([(4,)], 2)


def test_the_target_is_never_emptied_as_a_staging_table(filled):
    with pytest.raises(Permanent, match="staging table"):
        filled.load({"id": [3]}, staging=filled.table("T"), post_copy_sql="SELECT 1")
    filled.load({"id": [3], "v": ["c"]}, staging=filled.table("t"))
    assert len(filled.rows()) == 3


def test_merges_and_changes_agree_with_a_dict(site):
    rng, model = random.Random(7), {}
    for _ in range(25):
        size, as_changes, starts_over = rng.randint(1, 120), rng.random() < 0.6, rng.random() < 0.2
        keys = [(rng.randrange(8), rng.choice("pqrs")) for _ in range(size)]
        values = [rng.choice([None, rng.randrange(1000)]) for _ in keys]
        operations = [rng.choice([1, 2, 4]) if as_changes else 2 for _ in keys]
        columns = {"a": [k[0] for k in keys], "b": [k[1] for k in keys], "v": pa.array(values, pa.int64())}
        rows = changes(operations, **columns) if as_changes else columns
        site.load(rows, key=("a", "b"), changes=as_changes, starts_over=starts_over)
        if as_changes and starts_over:
            model.clear()
        for key, value, operation in zip(keys, values, operations, strict=True):
            model[key] = value
            if operation == 1:
                del model[key]
        assert site.rows() == sorted(((*key, value) for key, value in model.items()), key=repr)


def test_a_view_is_merged_without_the_merge_statement(pg):
    pg.run("CREATE TABLE t (id int, v text); CREATE VIEW s AS SELECT * FROM t; INSERT INTO t VALUES (1), (2)")
    pg.load(changes([1, 4, 2], id=[1, 2, 3], v=[None, "b", "c"]), name="s", key=KEY, changes=True)
    assert pg.rows() == [(2, "b"), (3, "c")]


def test_users_sql_is_told_when_the_rows_start_over(lite):
    own = {
        "generate_merge": False,
        "staging": lite.table("stg"),
        "merge_sql": "INSERT INTO t SELECT id FROM stg",
    }
    for starts_over in (False, True):
        lite.load({"id": [1]}, starts_over=starts_over, **own)
        assert any("start over" in notice for notice in lite.notices) == starts_over
