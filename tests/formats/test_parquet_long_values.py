import io

import pyarrow as pa

from taskmaster.connectors.formats.parquet import BATCH_BYTES, read_parquet, write_parquet


def test_even_the_first_batch_of_long_values_is_bounded_in_bytes():
    rows = pa.record_batch({"text": ["x" * 1_000_000] * 30})
    stream = io.BytesIO()
    write_parquet(stream, rows.schema, [rows])
    batches = list(read_parquet(stream, "a"))
    assert sum(map(len, batches)) == 30
    assert max(batch.nbytes for batch in batches) <= BATCH_BYTES
