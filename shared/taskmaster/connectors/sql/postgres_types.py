"""PostgreSQL's types as Arrow's, and its text form of their values."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from taskmaster.connectors.casting import cast_exact
from taskmaster.connectors.columns import Column
from taskmaster.connectors.sql.fitting import decimal_or_text
from taskmaster.model.errors import Permanent

TWINS = {
    "boolean": pa.bool_(),
    "smallint": pa.int16(),
    "integer": pa.int32(),
    "bigint": pa.int64(),
    "real": pa.float32(),
    "double precision": pa.float64(),
    "bytea": pa.binary(),
    "date": pa.date32(),
    "time without time zone": pa.time64("us"),
    "timestamp without time zone": pa.timestamp("us"),
    "timestamp with time zone": pa.timestamp("us", "UTC"),
}
TEXTS = ("text", "character varying", "character")
_HEADER = 4
"""Lengths and precisions are stored in a type modifier with this added."""
_DAY = 86_400_000_000
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896


def column_of(name: str, sql_type: str, modifier: int, money_scale: int) -> Column:
    """`modifier` is `pg_attribute.atttypmod`. A type without an Arrow twin travels as its text."""
    if sql_type == "money":
        return Column(name, pa.decimal128(19, money_scale), sql_type, precision=19, scale=money_scale)
    if sql_type == "numeric" and modifier >= 0:
        precision, scale = (modifier - _HEADER) >> 16, (((modifier - _HEADER) & 0x7FF) ^ 1024) - 1024
        precision, scale = max(precision - min(scale, 0), scale), max(scale, 0)
        return Column(name, decimal_or_text(precision, scale), sql_type, precision=precision, scale=scale)
    if sql_type in TEXTS:
        return Column(name, pa.string(), sql_type, length=modifier - _HEADER if modifier >= 0 else -1)
    if sql_type in ("name", '"char"'):
        return Column(name, pa.string(), sql_type, length=63 if sql_type == "name" else 1)
    kind = TWINS.get(sql_type, pa.string())
    return Column(name, kind, sql_type, scale=modifier if types.is_temporal(kind) and modifier >= 0 else None)


def from_text(values: pa.Array, column: Column) -> pa.Array:
    """Text output (DateStyle ISO, TimeZone UTC, bytea as hex) as what `Database.read` gives."""
    if values.null_count == len(values):
        return pa.nulls(len(values), column.type)
    values = values.cast(pa.string())
    if types.is_binary(column.type):
        return _from_hex(pc.utf8_slice_codeunits(values, len(r"\x")))
    if column.sql_type == "money":
        # Symbols and separators follow the locale, but the digits are always the smallest units.
        sign = pc.if_else(pc.match_substring_regex(values, r"[-(]"), "-", "")
        units = pc.binary_join_element_wise(sign, pc.replace_substring_regex(values, r"\D", ""), "")
        return units.cast(pa.decimal128(19, 0)).view(column.type)
    if types.is_floating(column.type):
        return values.cast(column.type)
    if column.sql_type == "numeric" and types.is_decimal(column.type):
        try:
            return values.cast(column.type)  # The column's type has already bounded the digits.
        except pa.ArrowInvalid:
            pass
    return within_range(cast_exact(values, column.type, column.name), column)


def within_range(values: pa.Array, column: Column) -> pa.Array:
    """Refuses infinity, years outside 1 to 9999 and 24:00, which other systems would misread."""
    if types.is_date32(values.type):
        counts, low, high = values.view(pa.int32()), _FIRST_DAY, _LAST_DAY
    elif types.is_timestamp(values.type):
        counts, low, high = values.view(pa.int64()), _FIRST_DAY * _DAY, (_LAST_DAY + 1) * _DAY - 1
    elif types.is_time64(values.type):
        counts, low, high = values.view(pa.int64()), 0, _DAY - 1
    else:
        return values
    found = pc.min_max(counts).as_py()
    if found["min"] is not None and not low <= found["min"] <= found["max"] <= high:
        raise out_of_range(column)
    return values


def out_of_range(column: Column) -> Permanent:
    value = "24:00:00" if types.is_time(column.type) else "infinity or a year outside 1 to 9999"
    return Permanent(
        f"Column {column.name!r} holds {value}, which does not fit {column.type}. "
        "Cast the column to text in the query, or turn such values into NULL there."
    )


def to_text(values: pa.Array) -> pa.Array:
    """Text that PostgreSQL reads back as the same values."""
    if types.is_timestamp(values.type) and values.type.tz:
        # Far quicker than letting Arrow look up the zone for each value.
        return pc.binary_join_element_wise(to_text(values.view(pa.timestamp(values.type.unit))), "Z", "")
    if not types.is_binary(values.type):
        return values.cast(pa.string())
    offsets, data = _parts(values)
    digits = _assemble(pa.string(), values, offsets * 2, data.hex().encode())
    return pc.binary_join_element_wise(r"\x", digits, "")


def _from_hex(digits: pa.Array) -> pa.Array:
    offsets, data = _parts(digits)
    return _assemble(pa.binary(), digits, offsets // 2, bytes.fromhex(data.decode()))


def _parts(values: pa.Array) -> tuple[np.ndarray, bytes]:
    _, offsets, data = values.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(values) + 1, values.offset * 4)
    return bounds - bounds[0], data[bounds[0] : bounds[-1]].to_pybytes() if data else b""


def _assemble(kind: pa.DataType, like: pa.Array, offsets: np.ndarray, data: bytes) -> pa.Array:
    buffers = [like.is_valid().buffers()[1], pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(kind, len(like), buffers)
