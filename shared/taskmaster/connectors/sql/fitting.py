"""Checking in Arrow that a column will hold values exactly, before a server can round or cut them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from taskmaster.connectors.casting import cast_exact, is_bytes, refuse_where
from taskmaster.connectors.sql.database import Stored

_DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}
_WIDENED = {
    pa.int8(): pa.int16(),
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
    pa.float16(): pa.float32(),
    pa.date64(): pa.date32(),
}


def storable(kind: pa.DataType, finest: str = "ns") -> pa.DataType:
    """The nearest of the types that databases have. Any other type is stored as text."""
    if types.is_dictionary(kind):
        return storable(kind.value_type, finest)
    unit = finest if getattr(kind, "unit", "") == "ns" else "us"
    if types.is_timestamp(kind):
        return pa.timestamp(unit, kind.tz and "UTC")
    if types.is_time(kind):
        return pa.time64(unit)
    if types.is_decimal(kind):
        scale = max(kind.scale, 0)
        return decimal_or_text(max(kind.precision - min(kind.scale, 0), scale), scale)
    if types.is_integer(kind) or types.is_floating(kind) or types.is_date(kind) or types.is_boolean(kind):
        return _WIDENED.get(kind, kind)
    return pa.binary() if is_bytes(kind) else pa.string()


def decimal_or_text(precision: int, scale: int) -> pa.DataType:
    if precision > 76:
        return pa.string()
    return (pa.decimal128 if precision <= 38 else pa.decimal256)(precision, scale)


def fit(values: pa.Array, stored: Stored) -> pa.Array:
    column = stored.column
    values = cast_exact(values, column.type, column.name)
    if column.length and column.length > 0:
        lengths = pc.utf8_length(values) if types.is_string(column.type) else pc.binary_length(values)
        refuse(pc.greater(lengths, column.length), values, stored)
    if column.scale is not None and (types.is_timestamp(column.type) or types.is_time(column.type)):
        step = 10 ** max(_DIGITS[column.type.unit] - column.scale, 0)
        refuse(pa.array(counts(values) % step != 0), values, stored)
    return values


def refuse(wrong: pa.Array, values: pa.Array, stored: Stored) -> None:
    refuse_where(wrong, values, stored.column.name, stored.declared)


def counts(times: pa.Array) -> np.ndarray:
    """Times in their own unit, with zero for null."""
    return np.asarray(times.view(pa.int64()).fill_null(0))


def wider(held: pa.DataType, incoming: pa.DataType) -> pa.DataType | None:
    """A type for all values of both, if `held` is too narrow and there is one."""
    incoming = storable(incoming)
    if (held, incoming) in ((pa.float32(), pa.float64()), (pa.date32(), pa.timestamp("us"))):
        return incoming
    if types.is_integer(held) and types.is_integer(incoming):
        return incoming if incoming.bit_width > held.bit_width else None
    old, new = _digits(held), _digits(incoming)
    if not (old and new):
        return None
    whole, scale = map(max, old, new)
    return pa.decimal128(whole + scale, scale) if (whole, scale) != old and whole + scale <= 38 else None


def _digits(kind: pa.DataType) -> tuple[int, int] | None:
    """Before the point and after it."""
    if types.is_integer(kind):
        return len(str(2 ** (kind.bit_width - 1))), 0
    return (kind.precision - kind.scale, kind.scale) if types.is_decimal(kind) else None
