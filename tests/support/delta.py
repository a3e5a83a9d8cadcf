"""Tasks that write Delta tables, and what the library itself reads from them."""

import io

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable

from tests.support.lab import convert


def to_delta(reads="in.parquet", name="delta", source=None, target=None, settings=None, **more):
    task = convert(reads, "table", name, source, {"Type": "Delta", **(target or {})}, **more)
    task["TaskMasterJson"] |= settings or {}
    return task


def drop_parquet(lab, columns, name="in.parquet"):
    pq.write_table(pa.table(columns), content := io.BytesIO())
    lab.drop(name, content.getvalue())


def table_of(lab):
    return DeltaTable((lab.lake / "table").as_uri())


def rows_of(lab, *names):
    table = pa.table(table_of(lab).scan(list(names) or None))
    return sorted((tuple(row.values()) for row in table.to_pylist()), key=repr)
