"""Values on their way into DuckDB and out of it: with their meaning and all their digits, or not at all."""

import re
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from taskmaster.connectors.casting import cast_exact, misfit, refuse_where
from taskmaster.connectors.columns import Column, is_time_as_text
from taskmaster.connectors.duck import quote
from taskmaster.connectors.sql.postgres_types import within_range
from taskmaster.connectors.sql.sqlite_types import ANY_DECIMAL
from taskmaster.connectors.sql.sqlserver_types import time_type
from taskmaster.model.errors import Permanent

_MOST_DIGITS = 38
_FEWEST_DIGITS = 19  # DuckDB keeps arithmetic on narrower decimals within 18 digits.
_ROOM = f"a query's DECIMAL, which has {_MOST_DIGITS} digits"
_HUGE = r"U?HUGEINT|BIGNUM"
_AS_TEXT = r"INTERVAL|TIME WITH TIME ZONE|BIT|VARIANT"
"""Arrow would drop the offset, or have no type that a table or a file can take."""


def is_unsized(column: Column) -> bool:
    """A number that travels as text, where 10 would sort before 9, or that is wider than DuckDB's."""
    is_text = types.is_string(column.type) and column.sql_type in ("numeric", "decimal", ANY_DECIMAL)
    return bool(is_text or types.is_decimal256(column.type))


def inner_type(column: Column) -> pa.DataType:
    """For an unsized number, one that stands in until its values have been seen."""
    if is_unsized(column):
        return pa.decimal128(_FEWEST_DIGITS, 2)
    return time_type(column.sql_type, "ns") if is_time_as_text(column) else column.type


def sized(column: Column, arrays: Iterable[pa.Array]) -> pa.DataType:
    """A decimal that holds all of the values."""
    whole = scale = 0
    for values in arrays:
        text = cast_exact(values, pa.string(), column.name).drop_null()
        if pc.match_substring(text, "e", ignore_case=True).true_count:  # How SQLite writes small floats.
            text = cast_exact(cast_exact(text, pa.decimal256(76, 38), column.name), pa.string(), column.name)
        parts = pc.extract_regex(text, r"^-?0*(?P<whole>\d*)(?:\.(?P<part>\d*?)0*)?$")
        refuse_where(parts.is_null(), text, column.name, _ROOM)
        wholes, scales = (pc.binary_length(pc.struct_field(parts, name)) for name in ("whole", "part"))
        whole, scale = max(whole, pc.max(wholes).as_py() or 0), max(scale, pc.max(scales).as_py() or 0)
        if whole + scale > _MOST_DIGITS:
            raise misfit(
                column.name, text[pc.index(digits := pc.add(wholes, scales), pc.max(digits)).as_py()], _ROOM
            )
    return pa.decimal128(max(whole + scale, _FEWEST_DIGITS), scale)


def outer_field(name: str, duck_type: str) -> str:
    """A result's column, in a form that Arrow carries without loss."""
    if re.fullmatch(rf'{_HUGE}|{_AS_TEXT}|"NULL"|ENUM\(.*\)', duck_type, re.DOTALL):
        return f"CAST({quote(name)} AS VARCHAR) AS {quote(name)}"
    if re.search(rf"\b({_HUGE}|{_AS_TEXT})\b", re.sub(r"\"[^\"]*\"|'[^']*'", "", duck_type)):
        raise Permanent(f"Column {name!r} is a {duck_type}, which cannot be written exactly. CAST its parts.")
    return quote(name)


def outer_column(field: pa.Field, duck_type: str) -> Column:
    if re.fullmatch(_HUGE, duck_type):
        return Column(field.name, pa.decimal128(_MOST_DIGITS, 0))
    is_zoned = types.is_timestamp(field.type) and field.type.tz
    return Column(field.name, pa.timestamp(field.type.unit, "UTC") if is_zoned else field.type)


def outer_values(values: pa.Array, column: Column) -> pa.Array:
    values = cast_exact(values, column.type, column.name)
    if getattr(column.type, "unit", "us") == "us":
        return within_range(values, column)
    if types.is_timestamp(column.type):
        counts = values.view(pa.int64())
        refuse_where(
            pc.equal(pc.abs(counts), 2**63 - 1), pa.repeat("infinity", len(counts)), column.name, "a time"
        )
    return values
