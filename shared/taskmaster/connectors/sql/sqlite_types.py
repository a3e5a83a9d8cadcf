"""SQLite's declared types and loosely typed values as Arrow's."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from taskmaster.connectors.casting import cast_exact, misfit, refuse_where
from taskmaster.connectors.columns import Column
from taskmaster.connectors.sql.fitting import decimal_or_text

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECONDS_FROM, MICROSECONDS_FROM, NANOSECONDS_FROM = 10**11, 10**14, 10**17
"""A count since 1970 is in the unit that puts it between 1973 and 5138, or else in seconds."""
HAS_OFFSET = r":\d\d(\.\d+)? ?(Z|[+-]\d\d(:?\d\d)?)$"

ANY_DECIMAL = "decimal_blob"
"""With BLOB in its type's name a column converts nothing, so it can hold numbers and long digits alike."""

_LIKELY_TIMES = range(315_532_800 * 10**6, 7_258_118_400 * 10**6)
"""From 1980 to 2200, in microseconds."""
_BY_AFFINITY = {"INTEGER": pa.int64(), "REAL": pa.float64(), "BLOB": pa.binary()}
_BY_CLASS = {int: pa.int64(), float: pa.float64(), str: pa.string(), bytes: pa.binary()}


def affinity(declared: str) -> str:
    """What SQLite converts a column's values to where it can: https://sqlite.org/datatype3.html."""
    rules = {
        "INT": "INTEGER",
        "CHAR|CLOB|TEXT": "TEXT",
        "BLOB": "BLOB",
        "^(ANY)?$": "",
        "REAL|FLOA|DOUB": "REAL",
    }
    return next((name for rule, name in rules.items() if re.search(rule, declared.upper())), "NUMERIC")


def column_of(name: str, declared: str) -> Column:
    """The column that the declaration promises. Lengths are left out, because SQLite ignores them."""
    word = declared.partition("(")[0].strip().lower()
    sizes = [int(size) for size in re.findall(r"\d+", declared.partition("(")[2])]
    unit = "ns" if sizes and sizes[0] > 6 else "us"
    if word in ("decimal", "numeric", ANY_DECIMAL) and sizes:
        precision, scale = [*sizes, 0][:2]
        if precision >= max(scale, 1):
            return Column(
                name, decimal_or_text(precision, scale), "decimal", precision=precision, scale=scale
            )
    named = {
        **dict.fromkeys(["bool", "boolean"], pa.bool_()),
        **dict.fromkeys(["datetime", "timestamp", "timestamp without time zone"], pa.timestamp(unit)),
        **dict.fromkeys(["timestamptz", "timestamp with time zone"], pa.timestamp(unit, "UTC")),
        ANY_DECIMAL: pa.string(),
        "date": pa.date32(),
        "time": pa.time64(unit),
    }
    return Column(name, named.get(word, _BY_AFFINITY.get(affinity(declared), pa.string())), word)


def to_arrow(values: Sequence[Any], column: Column) -> pa.Array:
    classes = set(map(type, values)) - {type(None)}
    if types.is_timestamp(column.type) and int in classes:
        values = [_epoch_text(value) if isinstance(value, int) else value for value in values]
        classes = classes - {int} | {str}
    if bytes in classes and not types.is_binary(column.type):
        raise misfit(column.name, next(v for v in values if isinstance(v, bytes)), str(column.type))
    if len(classes) > 1 and bytes in classes:
        raise misfit(column.name, next(v for v in values if not isinstance(v, bytes | None)), "a BLOB column")
    if len(classes) > 1 or (classes == {float} and types.is_string(column.type)):
        values, classes = [None if value is None else str(value) for value in values], {str}
    array = pa.array(values, _BY_CLASS[classes.pop()] if classes else column.type)
    if types.is_timestamp(column.type) and types.is_string(array.type):
        array = one_spelling(array, zoned=column.type.tz is not None)
    return cast_exact(array, column.type, column.name)


def one_spelling(text: pa.Array, zoned: bool) -> pa.Array:
    """To SQLite, a time without an offset is in UTC."""
    if not zoned:
        return text
    text = pc.replace_substring_regex(text, r"^(\d{4}-\d\d-\d\d)$", r"\1 00:00")
    text = pc.replace_substring_regex(text, r" ([Z+-])", r"\1")
    in_utc = pc.binary_join_element_wise(text, "Z", "")
    return pc.if_else(pc.match_substring_regex(text, HAS_OFFSET), text, in_utc)


def _epoch_text(count: int) -> str:
    """Other numbers, such as 20240131120000, are left as they are, and so fit no timestamp."""
    micros = instant(count)
    if micros is None or abs(count) >= NANOSECONDS_FROM or (count and micros not in _LIKELY_TIMES):
        return str(count)
    return (EPOCH + timedelta(microseconds=micros)).replace(tzinfo=None).isoformat()


def from_epoch(counts: pa.Array, column: Column) -> pa.Array:
    """As `instant` reads them. A count that is no likely time is refused."""
    numbers = np.asarray(counts.fill_null(0))
    below = [numbers < limit for limit in (MILLISECONDS_FROM, MICROSECONDS_FROM, NANOSECONDS_FROM)]
    micros = np.select(below, [numbers * 10**6, numbers * 1000, numbers], numbers // 1000)
    is_likely = (numbers > 0) & (micros >= _LIKELY_TIMES.start) & (micros < _LIKELY_TIMES.stop)
    room = "a DateTime water mark, which takes counts since 1970 (BigInt takes any whole number)"
    refuse_where(pa.array(~is_likely & (numbers != 0)), counts, column.name, room)
    return pa.array(micros, pa.timestamp("us"), mask=np.asarray(counts.is_null()))


def instant(value: object) -> int | None:
    """Microseconds since 1970, for a time in any of SQLite's spellings. None for anything else."""
    if isinstance(value, str):
        try:
            moment = datetime.fromisoformat(value)
        except ValueError:
            return None
        return (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH) // timedelta(microseconds=1)
    if not isinstance(value, int | float) or abs(value) >= 2**63:
        return None
    if abs(value) >= NANOSECONDS_FROM:
        return int(value // 1000)
    size = abs(value)
    return round(value * (1 if size >= MICROSECONDS_FROM else 1000 if size >= MILLISECONDS_FROM else 10**6))
