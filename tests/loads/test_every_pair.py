"""Every type, with its extreme values, through every pair of format and database: exact, or an error."""

import math
import random
from contextlib import closing
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import pairwise

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from taskmaster.connectors.casting import cast_exact
from tests.support.lab import Lab, convert, extract, merge

FORMATS = ["Parquet", "Csv", "Json", "Delta"]
DATABASES = ["SQLite", "PostgreSQL"]
PLACES = FORMATS + DATABASES

TEXTS = [
    "",
    " ",
    "007",
    "NULL",
    "NA",
    "\\N",
    'a"b',
    "a,b;c\t|",
    "a\r\nb\rc\n",
    "\\",
    "\ufeffé😀\u2028",
    "=1+1",
]
FIRST, LAST = datetime.min, datetime.max  # noqa: DTZ901
WIDE = Decimal("9" * 28 + "." + "9" * 10)
EVERYWHERE = {
    "bool": pa.array([True, False]),
    **{f"int{n}": pa.array([-(2 ** (n - 1)), 2 ** (n - 1) - 1, 0], f"int{n}") for n in (8, 16, 32, 64)},
    **{f"uint{n}": pa.array([0, 2**n - 1], f"uint{n}") for n in (8, 16, 32)},
    "float32": pa.array([3.4028234663852886e38, 1e-45, 0.1, -math.inf], pa.float32()),
    "float64": pa.array([1.7976931348623157e308, 5e-324, 0.1 + 0.2, 1e21, 1.234, math.inf]),
    "decimal": pa.array([WIDE, WIDE.copy_negate(), Decimal("1e-10"), Decimal(0)], pa.decimal128(38, 10)),
    "text": pa.array([*TEXTS, "x" * 100_000]),
    "digits": pa.array(["1", "2024"]),
    "bytes": pa.array([b"", b"\0", bytes(range(256))]),
    "date": pa.array([date.min, date.max, date(1582, 10, 10)]),
    "moment": pa.array([FIRST, LAST]),
    "zoned": pa.array([FIRST.replace(tzinfo=UTC), LAST.replace(tzinfo=UTC)], pa.timestamp("us", "UTC")),
}
# What some places cannot hold.
SOMEWHERE = {
    "uint64": pa.array([2**64 - 1], pa.uint64()),
    "nan": pa.array([math.nan, 1.0]),
    "huge": pa.array([Decimal("9" * 76)], pa.decimal256(76, 0)),
    "nul": pa.array(["a\0b"]),
    "time": pa.array([time.min, time.max]),
    "nanos": pa.array([2**63 - 1, -(2**63) + 1, 1], pa.timestamp("ns")),
    "far": pa.array([3_000_000, -800_000], pa.date32()),
    "span": pa.array([timedelta(days=-400, microseconds=1)]),
}
# A database that lacks the type keeps the whole value as text.
AS_TEXT = {
    "nanos": {
        "2262-04-11 23:47:16.854775807",
        "1677-09-21 00:12:43.145224193",
        "1970-01-01 00:00:00.000000001",
    },
    "far": {"10183-09-21", "-0221-09-04"},
    "span": {"-9599:59:59.999999"},
}


@pytest.fixture(scope="module")
def shared_lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pairs")
    with closing(Lab({"TASKMASTER_HOME": str(folder / "home")}, folder)) as lab:
        lab.lake.mkdir()
        lab.systems["SQLite"] = lab.systems["warehouse"]
        yield lab


def sample(columns, rng):
    rows = max(map(len, columns.values())) + 1
    picks = {}
    for name, values in columns.items():
        order = [*range(len(values)), *[None] * (rows - len(values))]
        picks[name] = values.take(pa.array(rng.sample(order, rows), pa.int64()))
    return pa.table({"id": range(rows), **picks})


def step(name, source, target):
    """Tasks that bring the rows from one place to the next. A place is its kind and its name."""
    (kind, old), (next_kind, new) = source, target
    if kind in DATABASES:
        file = {"RelativePath": "", "DataFileName": f"{old}_read"}
        first = extract(f"{name} out", old, target=file, SourceSystem=kind)
        return [first, *step(name, ("Parquet", f"{old}_read"), target)]
    if next_kind in DATABASES:
        file = {"Type": kind, "RelativePath": "", "DataFileName": old}
        return [merge(name, file, {"TableName": new}, TargetSystem=next_kind)]
    return [convert(old, new, name, {"Type": kind}, {"Type": next_kind, "FormulaCells": "Keep"})]


def travel(lab, label, table, route):
    """The rows after the route, or the message of the load that refused them."""
    places = [(kind, f"{label}_{n}") for n, kind in enumerate(["Parquet", *route, "Parquet"])]
    pq.write_table(table, lab.lake / places[0][1])
    tasks = [task for n in range(len(route) + 1) for task in step(f"{label} {n}", *places[n : n + 2])]
    lab.define(*tasks)
    for task in tasks:
        [instance] = lab.run(f"f/g/{task['Name']}")
        if instance["Status"] != "Succeeded":
            return instance["Message"]
    return pq.read_table(lab.lake / places[-1][1]).sort_by("id")


def assert_same(result, table):
    assert result.column_names == table.column_names
    for name in table.column_names:
        sent = table[name].combine_chunks()
        back = cast_exact(result[name].combine_chunks(), sent.type, name)
        if pa.types.is_floating(sent.type):
            assert list(map(repr, back.to_pylist())) == list(map(repr, sent.to_pylist())), name
        else:
            assert back.equals(sent), name


def tour():
    """A route in which every place follows every place."""
    left, path, route = {place: list(PLACES) for place in PLACES}, [PLACES[0]], []
    while path:
        path.append(left[path[-1]].pop()) if left[path[-1]] else route.append(path.pop())
    return route


@pytest.fixture
def places(shared_lab, postgres):
    shared_lab.use_postgres("PostgreSQL", postgres())
    return shared_lab


def test_the_usual_types_survive_every_pair(places):
    route, table = tour(), sample(EVERYWHERE, random.Random(1))
    assert len(set(pairwise(route))) == len(PLACES) ** 2
    result = travel(places, "usual", table, route)
    assert not isinstance(result, str), result
    assert_same(result, table)


@pytest.mark.parametrize("name", SOMEWHERE)
def test_an_unusual_value_arrives_exact_or_fails_with_its_column(places, name):
    table, holders = sample({name: SOMEWHERE[name]}, random.Random(name)), []
    for place in PLACES:
        result = travel(places, f"{name}_{place}".lower(), table, [place])
        if isinstance(result, str):
            assert name in result.replace(f"{name}_", ""), (place, result)
        elif place in DATABASES and name in AS_TEXT and result[name].type == pa.string():
            assert set(result[name].to_pylist()) == {None, *AS_TEXT[name]}
        else:
            assert_same(result, table)
            holders.append(place)
    assert "Parquet" in holders
