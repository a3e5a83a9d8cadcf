"""Tables of unusual shapes, taken from PostgreSQL to Parquet and from there into new tables."""

from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.figures import Figure, check
from benchmarks.loads import from_lake, to_lake

_MIXED = (
    "(id * {0})::int",
    "(id * {0} / 7.0)::numeric(18, 2)",
    "'v' || id % {0}",
    "date '2020-01-01' + id % {0}",
)


def wide(bench: Bench) -> Iterator[Figure]:
    fields = ", ".join(f"{_MIXED[n % len(_MIXED)].format(n)} AS c{n}" for n in range(1, 300))
    rows = bench.size(30_000)
    return _there_and_back(bench, f"{rows:,} rows of 300 columns", fields, rows)


def long_text(bench: Bench) -> Iterator[Figure]:
    rows = bench.size(500)
    return _there_and_back(bench, f"{rows:,} texts of 1 MB", "repeat(md5(id::text), 32768) AS text", rows)


def many_tables(bench: Bench) -> Iterator[Figure]:
    tables = bench.size(200)
    return _there_and_back(bench, f"{tables} tables of 10 rows", "md5(id::text) AS text", 10, tables)


def _there_and_back(bench: Bench, shape: str, fields: str, rows: int, tables: int = 1) -> Iterator[Figure]:
    names, back = [f"t{number}" for number in range(tables)], []
    with bench.site() as site:
        for name in names:
            site.db.execute(f"CREATE TABLE {name} AS SELECT id, {fields} FROM generate_series(1, {rows}) id")
            site.db.execute(f"ALTER TABLE {name} ADD PRIMARY KEY (id)")
        site.define(*map(to_lake, names))
        there = [site.run() for _ in range(bench.repeats)]
        with bench.site(site.database) as other:
            site.lake.replace(other.lake)
            other.define(*(from_lake(f"{name}.parquet", f"{name}_copy") for name in names))
            for _ in range(bench.repeats):
                back.append(other.run())
                for name in names:
                    both = f"{name} a FULL JOIN {name}_copy b USING (id)"
                    differing = site.db.execute(f"SELECT FROM {both} WHERE a IS DISTINCT FROM b").rowcount
                    check(not differing, f"{differing:,} rows of {name} differ in its copy")
                    site.db.execute(f"DROP TABLE {name}_copy")
    yield Figure.of_processes(f"PostgreSQL to Parquet, {shape}", there)
    yield Figure.of_processes(f"Parquet to PostgreSQL, {shape}", back)
