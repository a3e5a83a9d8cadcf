import json

import pyarrow as pa
import pytest

from taskmaster.connectors.columns import Column
from taskmaster.connectors.formats.schema_file import dump_parquet_schema, dump_schema, load_schema
from taskmaster.model.errors import Permanent


def load(*entries):
    return load_schema(json.dumps(entries).encode("utf-8-sig"), "s.json")


def test_our_own_files_come_back_exact():
    columns = [
        Column("id", pa.int32(), "int", False, True, True, True, False, None, 10, 0),
        Column("at", pa.timestamp("us"), "timestamp"),
        Column("version", pa.binary(), "timestamp", length=8),
        Column("größe ", pa.decimal256(60, 3), "NUMERIC", precision=60, scale=3),
        Column("zoned", pa.timestamp("ns", "Europe/Berlin"), in_primary_key=True),
        Column("tags", pa.list_(pa.struct([("a b", pa.date32())]))),
        *(Column(str(t), t) for t in (pa.date32(), pa.time64("us"), pa.binary(16), pa.null(), pa.float32())),
    ]
    assert load_schema(dump_schema(columns), "s.json") == columns


def test_go_fasts_shape_is_written_and_read():
    entry = {
        "ORDINAL_POSITION": 1,
        "COLUMN_NAME": "Fee",
        "DATA_TYPE": "decimal",
        "IS_NULLABLE": False,
        "NUMERIC_PRECISION": 10,
        "CHARACTER_MAXIMUM_LENGTH": None,
        "NUMERIC_SCALE": 2,
        "IS_IDENTITY": False,
        "IS_COMPUTED": False,
        "KEY_COLUMN": True,
        "PKEY_COLUMN": True,
    }
    assert json.loads(dump_schema(load(entry))) == [entry | {"ARROW_TYPE": "decimal128(10, 2)"}]
    assert load(entry | {"DATA_TYPE": "timestamp"})[0].type == pa.binary()


def test_hand_written_files_are_read():
    assert load(
        {"column_name": "b", "data_type": "NVARCHAR(max)", "ordinal_position": "2", "is_nullable": "NO"},
        {"COLUMN_NAME": "a", "DATA_TYPE": "Decimal(9, 2)", "ORDINAL_POSITION": 1, "PKEY_COLUMN": 1},
        {"COLUMN_NAME": "c", "DATA_TYPE": "timestamp", "NUMERIC_SCALE": ""},
    ) == [
        Column("a", pa.decimal128(9, 2), "decimal", True, True, True, precision=9, scale=2),
        Column("b", pa.string(), "nvarchar", nullable=False, length=-1),
        Column("c", pa.timestamp("us"), "timestamp"),
    ]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"[{", "not valid JSON"),
        (b"{}", "must be a list"),
        (b'[{"name": "a"}]', "entry 1: COLUMN_NAME"),
        (b'[{"COLUMN_NAME": "a", "DATA_TYPE": "intt"}]', "'a' is 'intt'"),
        (b'[{"COLUMN_NAME": "a", "DATA_TYPE": "decimal(2,5)"}]', "precision"),
        (b'[{"COLUMN_NAME": "a", "ARROW_TYPE": "ipc:AAAA"}]', "entry 1"),
        (json.dumps([{"COLUMN_NAME": "a", "DATA_TYPE": "int"}] * 2).encode(), "listed twice"),
    ],
)
def test_a_bad_file_names_the_cause(data, cause):
    with pytest.raises(Permanent, match=rf"s\.json.*{cause}"):
        load_schema(data, "s.json")


def test_the_parquet_schema_uses_data_factorys_names():
    schema = pa.schema({"a": pa.string(), "b": pa.timestamp("us"), "c": pa.time64("us"), "d": pa.int64()})
    assert json.loads(dump_parquet_schema(schema)) == [
        {"name": name, "type": kind}
        for name, kind in zip("abcd", ["String", "DateTime", "TimeSpan", "Int64"], strict=True)
    ]
