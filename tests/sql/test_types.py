"""Values come back exact from every kind of database, or the load fails naming the column."""

import random
import struct
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest

from taskmaster.connectors.casting import cast_exact
from taskmaster.connectors.columns import Column
from taskmaster.connectors.sql.postgres_types import from_text
from taskmaster.model.errors import Permanent

LAST = datetime(9999, 12, 31, 23, 59, 59, 999_999)
FIRST = datetime(1, 1, 1)
TEXTS = ["", " a ", "NULL", "\\N", "\\.", 'a,"b"\r\nc\n', "Zoë 山田 😀", "00123", "1e5", "'{?}%", "x" * 9000]


def integers(bits, signed=True):
    low = -(2 ** (bits - 1)) if signed else 0
    return [low, low + 2**bits - 1, 0], lambda rng: rng.randrange(low, low + 2**bits)


def decimals(precision, scale):
    top = 10**precision - 1
    extremes = [Decimal(f"{units}E-{scale}") for units in (top, -top, 1, 0)]
    return extremes, lambda rng: Decimal(
        f"{rng.randint(-top, top) // 10 ** rng.randrange(precision)}E-{scale}"
    )


def moment(rng):
    return FIRST + timedelta(microseconds=rng.randrange((LAST - FIRST) // timedelta(microseconds=1)))


KINDS = {
    pa.bool_(): ([True, False], lambda rng: rng.random() < 0.5),
    pa.int8(): integers(8),
    pa.int16(): integers(16),
    pa.int32(): integers(32),
    pa.int64(): integers(64),
    pa.uint32(): integers(32, signed=False),
    pa.uint64(): integers(64, signed=False),
    pa.float32(): ([3.4028234e38, 0.1, 1.2e-38], lambda rng: rng.uniform(-1e9, 1e9)),
    pa.float64(): (
        [1.7976931348623157e308, 2.2250738585072014e-308, 0.1 + 0.2, 1e17],
        lambda rng: struct.unpack("d", struct.pack("q", rng.randrange(2**53, 2**62)))[0],
    ),
    **{pa.decimal128(*size): decimals(*size) for size in [(15, 4), (18, 0), (18, 2), (38, 0), (38, 37)]},
    pa.decimal256(76, 20): decimals(76, 20),
    pa.string(): (TEXTS, lambda rng: "".join(rng.choices("ab \t\n\"',\\é😀", k=rng.randrange(9)))),
    pa.large_string(): (TEXTS[:3], lambda rng: "a"),
    pa.binary(): (
        [b"", b"\0", b"\\x00", bytes(range(256)) * 40],
        lambda rng: rng.randbytes(rng.randrange(9)),
    ),
    pa.date32(): ([date.min, date.max], lambda rng: moment(rng).date()),
    pa.time64("us"): ([time.min, time.max], lambda rng: moment(rng).time()),
    pa.timestamp("us"): ([FIRST, LAST, datetime(2024, 1, 1, 0, 0, 0, 100_000)], moment),
    pa.timestamp("ms"): ([FIRST], lambda rng: moment(rng).replace(microsecond=5000)),
    pa.timestamp("us", "UTC"): ([FIRST, LAST], moment),
    pa.timestamp("us", "Asia/Tokyo"): ([datetime(2024, 1, 1, tzinfo=UTC)], lambda rng: None),
}


def test_every_type_comes_back_with_its_extreme_values(site):
    rng, size = random.Random(11), 150
    columns = {"id": pa.array(range(size))}
    for kind, (extremes, draw) in KINDS.items():
        values = [*extremes, None, *(draw(rng) for _ in range(size - len(extremes) - 1))]
        columns[str(kind)] = pa.array(values, kind)
    for _ in ("insert", "update"):
        site.load(columns, key=("id",))
        back = site.read().sort_by("id")
        for name, sent in columns.items():
            assert cast_exact(back[name].combine_chunks(), sent.type, name).to_pylist() == sent.to_pylist(), (
                name
            )
    assert [back.schema.field(str(kind)).type for kind in (pa.decimal128(18, 2), pa.date32())] == [
        pa.decimal128(18, 2),
        pa.date32(),
    ]


def test_nested_values_are_stored_as_json(site):
    site.load({"v": [{"price": Decimal("1.10"), "tags": ["é", None]}, None]})
    assert site.rows() == [('{"price":1.10,"tags":["é",null]}',), (None,)]


POSTGRES_VALUES = [
    ("numeric", "123456789012345678901234567890123456789.0000000001", None),
    ("numeric", "NaN", None),
    ("numeric(5, -2)", "1234500", Decimal(1234500)),
    ("numeric(2, 4)", "0.0012", Decimal("0.0012")),
    ("numeric(90, 1)", "1.5", None),
    ("money", "-92233720368547758.08", Decimal("-92233720368547758.08")),
    ("uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", None),
    ("json", '{"a":  1.10}', None),
    ("jsonb", '{"a": 1.10}', None),
    ("int[]", "{{1,NULL},{3,4}}", None),
    ("char(2)[]", '{ab,"c "}', None),
    ("timestamptz[]", '{"2024-01-01 00:00:00+05:45"}', None),
    ("timestamptz", "1800-01-01 00:00+00", datetime(1800, 1, 1, tzinfo=UTC)),
    ("mood", "so so", None),
    ("price", "1.25", Decimal("1.25")),
    ("pair", "(,)", None),
    ("interval", "1 year 2 mons -3 days +04:05:06.000007", None),
    ("timetz", "01:02:03.000004+05:30", None),
    ("inet", "10.0.0.1", None),
    ("bit(3)", "101", None),
    ("char(4)", "ab  ", None),
    ("int4range", "[1,5)", None),
    ("xml", "<a/>", None),
    ("oid", "4294967295", None),
    ("bytea", "\\x00ff", b"\0\xff"),
    ("boolean", "false", False),
    ("float8", "-Infinity", float("-inf")),
    ("real", "0.5", 0.5),
    ("timestamptz", "2024-06-01 12:00:00.5+02", datetime(2024, 6, 1, 10, 0, 0, 500_000, UTC)),
    ("time", "23:59:59.5", time(23, 59, 59, 500_000)),
]


def test_postgres_types_arrive_exact_and_make_a_target_of_the_same_kind(pg):
    pg.run(
        "CREATE TYPE mood AS ENUM ('so so'); CREATE TYPE pair AS (a int, b int);"
        "CREATE DOMAIN amount AS numeric(6, 2); CREATE DOMAIN price AS amount CHECK (VALUE > 0)"
    )
    [(name,)] = pg.db.query("SELECT current_database()::text")
    for setting in ("TimeZone = 'Asia/Kathmandu'", "DateStyle = German", "bytea_output = escape"):
        pg.run(f"ALTER DATABASE {name} SET {setting}")
    del pg.db
    pg.run(f"CREATE TABLE t ({', '.join(f'c{n} {case[0]}' for n, case in enumerate(POSTGRES_VALUES))})")
    pg.run(f"INSERT INTO t VALUES ({', '.join(pg.db.literal(case[1]) for case in POSTGRES_VALUES)})")
    pg.run("INSERT INTO t DEFAULT VALUES")
    columns, rows = pg.db.describe(pg.table()), pg.read()
    expected = [[text if value is None else value, None] for _, text, value in POSTGRES_VALUES]
    assert [values.to_pylist() for values in rows.columns] == expected
    assert [c.type for c in pg.db.describe("SELECT * FROM t; -- all")] == [c.type for c in columns]

    pg.load(rows, name="copy", columns=columns)
    assert pg.read("copy") == rows
    retyped = {
        a.sql_type
        for a, b in zip(columns, pg.db.describe(pg.table("copy")), strict=True)
        if a.sql_type != b.sql_type
    }
    assert retyped == {"money", "character"}
    pg.load(rows, mode="Replace")
    assert pg.read() == rows

    pg.run("SET TimeZone = 'UTC'")
    for column in (column for column in columns if column.sql_type != "timestamp with time zone[]"):
        text = pg.db.query(f"SELECT concat({column.name}) FROM t WHERE c0 IS NOT NULL")[0][0]
        assert from_text(pa.array([text, None]), column).to_pylist() == rows[column.name].to_pylist()


@pytest.mark.parametrize(
    "value",
    [
        "'infinity'::date",
        "'-infinity'::date",
        "'infinity'::timestamp",
        "'-infinity'::timestamptz",
        "'0044-03-15 BC'::date",
        "'294000-01-01'::timestamp",
        "'24:00'::time",
        "'NaN'::numeric(5, 2)",
    ],
)
def test_a_postgres_value_without_an_arrow_twin_fails_naming_the_column(pg, value):
    with pytest.raises(Permanent, match="'odd'"):
        pg.select(f"SELECT localtimestamp AS fine, {value} AS odd")


@pytest.mark.parametrize(
    ("declared", "value"),
    [
        ("numeric(4, 1)[]", "{1.25}"),
        ("interval(0)", "1.5 seconds"),
        ("text", "a\0b"),
        ("name", "x" * 64),
        ("uuid", "nonsense"),
        ("money", Decimal("1.005")),
        ("real", 0.1234567891),
    ],
)
def test_postgres_is_not_left_to_round_or_cut(pg, declared, value):
    pg.run(f"CREATE TABLE t (odd {declared})")
    with pytest.raises(Permanent, match=r"odd|nonsense"):
        pg.load({"odd": [value]})


def test_a_name_that_postgres_would_cut_is_refused(pg):
    for rows, name in [({"é" * 32: [1]}, "t"), ({"a": [1]}, "t" * 64)]:
        with pytest.raises(Permanent, match="longer than"):
            pg.load(rows, name=name)


@pytest.mark.parametrize(
    ("declared", "stored", "kind", "expected"),
    [
        ("INTEGER", "1, 'n/a'", pa.string(), ["1", "n/a"]),
        ("INTEGER", "1, 2.5", pa.float64(), [1, 2.5]),
        ("", "9007199254740993, 0.5", pa.string(), ["9007199254740993", "0.5"]),
        ("", "9007199254740993, NULL", pa.int64(), [9007199254740993, None]),
        ("BOOLEAN", "1, 2", pa.int64(), [1, 2]),
        ("DECIMAL(5, 2)", "1, 0.1", pa.decimal128(5, 2), [1, Decimal("0.1")]),
        ("DECIMAL(5, 2)", "1, 0.1 + 0.2", pa.float64(), [1, 0.1 + 0.2]),
        ("DATE", "'2024-01-01 10:00'", pa.string(), ["2024-01-01 10:00"]),
        (
            "DATETIME",
            "'2024-01-01T10:00', '2024-01-02'",
            pa.timestamp("us"),
            [datetime(2024, 1, 1, 10), datetime(2024, 1, 2)],
        ),
        (
            "DATETIME",
            "'2024-01-01 10:00:00+02:00', '2024-01-01 08:00'",
            pa.timestamp("us", "UTC"),
            [datetime(2024, 1, 1, 8, tzinfo=UTC)] * 2,
        ),
        ("DATETIME", "'2024-02-30 00:00:00'", pa.string(), ["2024-02-30 00:00:00"]),
        ("DATETIME", "'2024-01-01 00:00:00.1234567'", pa.string(), ["2024-01-01 00:00:00.1234567"]),
        ("DATETIME", "1704067200, 1704067200000", pa.timestamp("us"), [datetime(2024, 1, 1)] * 2),
        ("DATETIME", "20240131120000", pa.int64(), [20240131120000]),
    ],
)
def test_sqlite_honours_a_declared_type_only_where_every_value_fits(lite, declared, stored, kind, expected):
    lite.run(f"CREATE TABLE t (v {declared}); INSERT INTO t VALUES ({stored.replace(',', '), (')})")
    for rows in lite.read(), lite.select("SELECT v FROM t"):
        assert (rows["v"].type, rows["v"].to_pylist()) == (kind, expected)


@pytest.mark.parametrize(
    ("declared", "value"),
    [
        ("REAL", float("nan")),
        ("REAL", 2**53 + 1),
        ("DECIMAL(20, 2)", Decimal("123456789012345678.91")),
        ("NUMERIC", "0.12345678901234567891"),
        ("STRING", "00123"),
        ("DATETIME", "soon"),
        ("TIMESTAMPTZ", datetime(2024, 1, 1)),
    ],
)
def test_sqlite_is_not_left_to_alter_a_value(lite, declared, value):
    lite.run(f"CREATE TABLE t (odd {declared})")
    with pytest.raises(Permanent, match="'odd'"):
        lite.load({"odd": [value]})


def test_keys_are_equal_when_the_server_says_so(lite):
    lite.run("CREATE TABLE t (k TEXT COLLATE NOCASE, v); INSERT INTO t VALUES ('a', 0)")
    lite.load({"k": ["A", "b", "B"], "v": [1, 2, 3]}, key=("k",))
    assert lite.rows() == [("A", 1), ("B", 3)]


def test_postgres_takes_every_type_when_one_column_forces_text(pg):
    pg.run("CREATE TABLE t (u uuid)")
    sent = {str(kind): pa.array([*extremes[:1], None], kind) for kind, (extremes, _) in KINDS.items()}
    pg.load({"u": [None, None], "wait": [timedelta(days=1, microseconds=1), None], **sent})
    back = pg.read()
    assert back["wait"][0].as_py() == "24:00:00.000001"
    for name, values in sent.items():
        assert cast_exact(back[name], values.type, name).to_pylist() == values.to_pylist(), name


@pytest.mark.parametrize("kind", [pa.decimal128(38, 2), pa.string()])
def test_wide_decimals_compare_as_numbers_in_sqlite_and_stay_exact(lite, kind):
    prices, long = ["9.50", "10.25", "100.00", "-3.00"], ["123456789012345678.91", "9007199254740993.00"]
    columns = [Column("price", kind, "numeric")]
    for texts in prices, prices + long, long[1:]:
        lite.load({"price": pa.array(texts).cast(kind)}, columns=columns, key=("price",))
    above = lite.db.query("SELECT price FROM t WHERE price > 10 ORDER BY price")
    assert above == [(10.25,), (100,), (9007199254740993,), (long[0],)]
    assert sorted(Decimal(price) for (price,) in lite.rows()) == sorted(map(Decimal, prices + long))


@pytest.mark.parametrize(
    ("declared", "loaded", "following"),
    [
        ("serial", [1, 7], 8),
        ("serial", [1], 2),
        ("bigint GENERATED ALWAYS AS IDENTITY", [7], 8),
        ("int GENERATED BY DEFAULT AS IDENTITY (START 50)", [7], 50),
        ("int GENERATED BY DEFAULT AS IDENTITY (INCREMENT -1)", [-7, 3], -8),
        ("int DEFAULT nextval('\"Shared\"')", [7], 8),
    ],
)
def test_postgres_numbers_new_rows_past_the_loaded_ones(pg, declared, loaded, following):
    pg.run(f'CREATE SEQUENCE "Shared"; CREATE TABLE t ("Id" {declared} PRIMARY KEY)')
    pg.load({"Id": loaded})
    assert pg.db.query('INSERT INTO t DEFAULT VALUES RETURNING "Id"') == [(following,)]
