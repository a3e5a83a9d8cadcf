import io
import threading
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from taskmaster.connectors.columns import schema_of
from taskmaster.connectors.formats import parquet
from taskmaster.connectors.formats.parquet import parquet_columns, read_parquet, write_parquet
from taskmaster.model.errors import Permanent

ROWS = pa.record_batch(
    {
        "id": [1, -(2**63), None],
        "money": pa.array([Decimal("9" * 34 + ".0001"), Decimal(0), None], pa.decimal128(38, 4)),
        "text": ["山田", "", None],
        "day": [date(1, 1, 1), date(9999, 12, 31), None],
        "at": [datetime(9999, 12, 31, 23, 59, 59, 999999, UTC), None, None],
        "clock": [time(23, 59, 59, 1), None, None],
        "raw": [b"\0\xff", b"", None],
    }
)


class Pipe:
    """Can only be written to."""

    def __init__(self, room=2**40):
        self.data = bytearray()
        self.room = room

    def write(self, data):
        if len(self.data) + len(data) > self.room:
            raise OSError(28, "No space left")
        self.data += data


def saved(table, **options):
    stream = io.BytesIO()
    pq.write_table(table, stream, **options)
    return stream


def read(stream):
    return pa.Table.from_batches(read_parquet(stream, "a.parquet"), schema_of(parquet_columns(stream)))


@pytest.mark.parametrize("copies", [0, 1, 3])
def test_values_come_back_exact_through_a_stream_that_cannot_seek(copies):
    pipe = Pipe()
    assert write_parquet(pipe, ROWS.schema, [ROWS] * copies) == 3 * copies
    assert read(io.BytesIO(pipe.data)) == pa.Table.from_batches([ROWS] * copies, ROWS.schema)


def test_row_groups_and_batches_are_bounded_in_bytes():
    wide = pa.record_batch({"text": ["x" * 20_000] * 4000})
    stream = io.BytesIO()
    write_parquet(stream, wide.schema, [wide])
    footer = pq.read_metadata(stream)
    most = max(footer.row_group(n).num_rows for n in range(footer.num_row_groups))
    assert most * 20_000 <= parquet.ROW_GROUP_BYTES + parquet.BATCH_BYTES
    sizes = [batch.nbytes for batch in read_parquet(stream, "a")]
    assert parquet.BATCH_BYTES / 2 < max(sizes) <= parquet.BATCH_BYTES
    assert sum(sizes) >= 80_000_000


def test_a_failed_source_leaves_no_readable_file_and_no_thread(monkeypatch):
    monkeypatch.setattr(parquet, "ROW_GROUP_BYTES", 1)

    def source():
        yield ROWS
        raise KeyError("source")

    stream, before = io.BytesIO(), set(threading.enumerate())
    with pytest.raises(KeyError, match="source"):
        write_parquet(stream, ROWS.schema, source())
    assert set(threading.enumerate()) <= before
    with pytest.raises(Permanent):
        read(stream)


@pytest.mark.parametrize("endless", [False, True])
def test_a_failed_stream_stops_the_source(endless):
    batch = pa.record_batch({"n": range(500_000)})
    with pytest.raises(OSError, match="No space"):
        write_parquet(Pipe(10), batch.schema, iter(lambda: batch, None) if endless else [batch[:5]])


@pytest.mark.parametrize(
    "values",
    [
        pa.array([datetime(1, 1, 1), None, datetime(9999, 12, 31, 23, 59, 59, 999999)]),
        pa.array([1_700_000_000_123_456_700, None, -100], pa.timestamp("ns")),
        pa.array([[{"a": 1, "at": datetime(9999, 1, 1)}], None]),
    ],
)
def test_int96_times_keep_their_range_and_digits(values):
    stream = saved(pa.table({"at": values}), use_deprecated_int96_timestamps=True, store_schema=False)
    assert read(stream)["at"].chunk(0).equals(values)


def test_int96_times_that_no_type_holds_are_refused():
    table = pa.table({"fine": pa.array([100], pa.timestamp("ns")), "far": [datetime(9999, 1, 1)]})
    with pytest.raises(Permanent, match=r"'fine'.*'far'"):
        read(saved(table, use_deprecated_int96_timestamps=True, store_schema=False))


def test_other_layouts_become_plain_types():
    table = pa.table(
        {
            "a": pa.array(["x"]).dictionary_encode(),
            "b": pa.array(["x"], pa.large_string()),
            "c": pa.array([b"x"], pa.binary_view()),
            "d": pa.array([["x"]], pa.large_list(pa.large_string())),
            "e": pa.array(["{}"], pa.json_()),
        }
    )
    got = read(saved(table))
    assert got.schema.types == [pa.string(), pa.string(), pa.binary(), pa.list_(pa.string()), pa.string()]
    assert got.to_pylist() == table.to_pylist()


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b"id\n1\n" * 9, lambda b: b[:-9], lambda b: b[:4] + b"\xff" * 40 + b[44:]],
)
def test_a_broken_file_is_named(damage):
    data = damage(saved(pa.table(ROWS)).getvalue())
    with pytest.raises(Permanent, match=r"a\.parquet is damaged"):
        list(read_parquet(io.BytesIO(data), "a.parquet"))


def test_a_failing_stream_is_not_blamed_on_the_file():
    class Dropped(io.BytesIO):
        def read(self, size=-1):
            raise ConnectionResetError

    with pytest.raises(ConnectionResetError):
        read(Dropped(b"x" * 100))
