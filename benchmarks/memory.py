"""Peak memory of each leg from PostgreSQL through CSV and back, at one size and at ten times that."""

from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.figures import Figure, check
from benchmarks.loads import from_lake, to_lake
from benchmarks.product import Json

_SUMMARY = "SELECT count(*), sum(id), sum(quantity), max(changed) FROM {}"


def _convert(source: str, target: str) -> Json:
    settings = {"Source": {"DataFileName": source}, "Target": {"DataFileName": target}}
    task = {"Name": "convert", "Type": "StorageToStorage", "SourceSystem": "lake", "TargetSystem": "lake"}
    return task | {"TaskMasterJson": settings}


_LEGS = {
    "PostgreSQL to Parquet": to_lake("many"),
    "Parquet to CSV": _convert("many.parquet", "many.csv"),
    "CSV to Parquet, finding the types": _convert("many.csv", "back.parquet"),
    "Parquet to a new PostgreSQL table": from_lake("back.parquet", "back"),
}


def memory(bench: Bench) -> Iterator[Figure]:
    """Each leg has a home of its own, so that it finds its file by listing and knows no types."""
    for times in (1, 10):
        with bench.site(bench.shop) as first:
            first.db.execute(f"CREATE VIEW many AS SELECT orders.* FROM orders, generate_series(1, {times})")
            lake = first.lake
            for work, task in _LEGS.items():
                with bench.site(bench.shop) as site:
                    lake.replace(site.lake)
                    site.define(task)
                    usage = site.run()
                    site.lake.replace(lake)
                yield Figure.of_processes(f"{work}, {times * len(bench.orders):,} rows", [usage])
            sent, back = (first.db.execute(_SUMMARY.format(table)).fetchall() for table in ("many", "back"))
            check(sent == back, f"The rows changed on the way: {sent} became {back}")
            first.db.execute("DROP VIEW many; DROP TABLE back")
