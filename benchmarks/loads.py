"""Loads, each timed as a whole `taskmaster run` process and then checked against its input."""

import json
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

from benchmarks import peers
from benchmarks.bench import Bench, Site
from benchmarks.data import check_rows, copy_in, create_table, orders, read_parquet, read_table
from benchmarks.figures import Figure, Usage, check
from benchmarks.product import Json
from tests.support.http_server import HttpServer

_DELETE = 1


def to_lake(table: str = "orders", **more: object) -> Json:
    task = {"Name": table, "Type": "SqlToStorage", "SourceSystem": "db", "TargetSystem": "lake"}
    return task | {"TaskMasterJson": {"Source": {"TableName": table}}} | more


def from_lake(file: str, table: str = "orders") -> Json:
    settings = {"Source": {"DataFileName": file}, "Target": {"TableName": table}}
    task = {"Name": table, "Type": "StorageToSql", "SourceSystem": "lake", "TargetSystem": "db"}
    return task | {"TaskMasterJson": settings}


def _take_parquet(folder: Path) -> pa.Table:
    """Leaves the folder without Parquet files, so that the next run's stand alone."""
    files = list(folder.glob("*.parquet"))
    rows = read_parquet(files)
    for file in files:
        file.unlink()
    return rows


def _extract(site: Site, rows: pa.Table) -> Usage:
    usage = site.run()
    found = _take_parquet(site.lake)
    check(found.schema.types == rows.schema.types, f"The types changed:\n{found.schema}")
    check_rows(found, rows)
    return usage


def full(bench: Bench) -> Iterator[Figure]:
    ours, theirs = [], []
    with bench.site(bench.shop) as site:
        site.define(to_lake())
        for _ in range(bench.repeats):
            ours.append(_extract(site, bench.orders))
            if bench.peers:
                theirs.append(peers.dlt(site, "extract", peers.address(site), site.lake))
                check_rows(_take_parquet(site.lake / "peer/orders"), bench.orders)
    yield Figure.of_processes(f"PostgreSQL to Parquet, {len(bench.orders):,} rows", ours, theirs)


def increment(bench: Bench) -> Iterator[Figure]:
    held, count, usages = len(bench.orders), bench.size(100_000), []
    with bench.site(bench.shop) as site:
        site.db.execute("CREATE INDEX by_change ON orders (changed)")
        site.define(to_lake(WaterMark={"Column": "changed", "Type": "DateTime"}))
        _extract(site, bench.orders)
        for turn in range(bench.repeats):
            new = orders(held + turn * count + 1, count, version=turn + 1)
            copy_in(site.db, "orders", new)
            usages.append(_extract(site, new))
        site.db.execute(f"DROP INDEX by_change; DELETE FROM orders WHERE id > {held}")
        site.db.execute("VACUUM orders")
    yield Figure.of_processes(f"Water-marked increment, {count:,} rows after {held:,}", usages)


def cdc(bench: Bench) -> Iterator[Figure]:
    """Each turn deletes one half of the table, updates the other, and inserts as many rows as it deleted."""
    half, usages = bench.size(100_000), []
    with bench.site() as site:
        create_table(site.db, "orders", orders(1, 2 * half))
        site.define(to_lake(Type="SqlCdcToStorage"))
        site.run()
        _take_parquet(site.lake)
        for gone in range(half, (bench.repeats + 1) * half, half):
            site.db.execute("DELETE FROM orders WHERE id <= %s", [gone])
            site.db.execute("UPDATE orders SET quantity = quantity + 1")
            copy_in(site.db, "orders", orders(gone + half + 1, half))
            usages.append(site.run())
            changes = _take_parquet(site.lake)
            is_delete = pc.field("__$operation") == _DELETE
            check_rows(changes.filter(is_delete), pa.table({"id": range(gone - half + 1, gone + 1)}))
            check_rows(changes.filter(~is_delete), read_table(site.db, "orders").sort_by("id"))
    yield Figure.of_processes(f"PostgreSQL CDC to Parquet, {3 * half:,} changes", usages)


def merge(bench: Bench) -> Iterator[Figure]:
    """Half of the file's rows change a row of the table, and half are new."""
    count = bench.size(500_000)
    incoming, held = orders(count // 2 + 1, count, version=1), orders(1, count)
    expected = pa.concat_tables([held[: count // 2], incoming])
    ours, theirs = [], []
    with bench.site() as site:
        file = site.lake / "orders.parquet"
        create_table(site.db, "held", held)
        site.db.execute("CREATE TABLE orders (LIKE held INCLUDING ALL)")
        site.define(from_lake(file.name))
        if bench.peers:  # dlt makes its own tables, so that its timed runs only merge.
            pq.write_table(incoming[:10], file)
            peers.dlt(site, "merge", peers.address(site), file)
        pq.write_table(incoming, file)
        for _ in range(bench.repeats):
            _refill(site, "orders")
            ours.append(site.run())
            check_rows(read_table(site.db, "orders"), expected)
            site.db.execute("TRUNCATE orders")  # Or autovacuum would work on it during the peer's run.
            if bench.peers:
                _refill(site, "peer.orders")
                theirs.append(peers.dlt(site, "merge", peers.address(site), file))
                check_rows(read_table(site.db, "peer.orders"), expected)
                site.db.execute("TRUNCATE peer.orders, peer_staging.orders")
    yield Figure.of_processes(f"Parquet to PostgreSQL, merging {count:,} rows into {count:,}", ours, theirs)


def _refill(site: Site, table: str) -> None:
    site.db.execute(f"TRUNCATE {table}; INSERT INTO {table} SELECT * FROM held")
    site.db.execute(f"VACUUM ANALYZE {table}")


def from_csv(bench: Bench) -> Iterator[Figure]:
    rows, usages = orders(1, bench.size(500_000)), []
    with bench.site() as site:
        csv.write_csv(rows, site.lake / "orders.csv")
        create_table(site.db, "orders", rows[:0])
        site.define(from_lake("orders.csv"))
        for _ in range(bench.repeats):
            usages.append(site.run())
            check_rows(read_table(site.db, "orders"), rows)
            site.db.execute("TRUNCATE orders")
    yield Figure.of_processes(f"CSV to an empty PostgreSQL table with a key, {len(rows):,} rows", usages)


def rest(bench: Bench) -> Iterator[Figure]:
    count, size = bench.size(200), 500
    records = json.loads(json.dumps(orders(1, count * size).to_pylist(), default=str))
    pages: list[bytes] = []
    ours, theirs = [], []
    with bench.site() as site, HttpServer(lambda request: pages[int(request.path[1:])]) as api:
        for number in range(1, count + 1):
            link = f"{api.url}/{number}" if number < count else None
            pages.append(
                json.dumps({"items": records[(number - 1) * size : number * size], "next": link}).encode()
            )
        site.product.apply(
            Systems=[{"Name": "api", "Type": "Rest", "BaseUrl": api.url, "NextPageUrlKey": "next"}]
        )
        source = {"RelativeUrl": "/0", "Pagination": "NextPageUrlKey", "RecordsPath": "items"}
        task = {"Name": "orders", "Type": "RestToStorage", "SourceSystem": "api", "TargetSystem": "lake"}
        site.define(task | {"TaskMasterJson": {"Source": source, "Target": {"DataFileName": "orders.json"}}})
        for _ in range(bench.repeats):
            ours.append(site.run())
            check(_records([site.lake / "orders.json"]) == records, "The records differ from the API's")
            if bench.peers:
                theirs.append(peers.dlt(site, "rest", api.url, site.lake))
                ids = [record["id"] for record in _records(site.lake.glob("peer/orders/*"))]
                check(sorted(ids) == [record["id"] for record in records], "dlt's ids differ from the API's")
            shutil.rmtree(site.lake)
            site.lake.mkdir()
    yield Figure.of_processes(f"REST to JSON Lines, {count} pages of {size}", ours, theirs)


def _records(files: Iterable[Path]) -> list[Json]:
    return [json.loads(line) for file in files for line in file.read_bytes().splitlines()]


def statement(bench: Bench) -> Iterator[Figure]:
    with bench.site() as site:
        site.db.execute("CREATE TABLE calls (at timestamptz)")
        task = {"Name": "call", "Type": "SqlStatement", "TargetSystem": "db"}
        site.define(task | {"TaskMasterJson": {"SQLStatement": "INSERT INTO calls VALUES (now())"}})
        usages = [site.run() for _ in range(bench.repeats)]
        check(site.db.execute("TABLE calls").rowcount == bench.repeats, "Not every run inserted one row")
    yield Figure.of_processes("SqlStatement, inserting one row", usages)


def tiny(bench: Bench) -> Iterator[Figure]:
    rows = orders(1, 10)
    with bench.site() as site:
        create_table(site.db, "orders", rows)
        site.define(to_lake())
        usages = [_extract(site, rows) for _ in range(bench.repeats)]
    yield Figure.of_processes(f"PostgreSQL to Parquet, {len(rows)} rows", usages)
