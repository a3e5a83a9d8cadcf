"""DuckDB's filters as a source's predicates. One may let more rows through, never fewer.

DuckDB applies its own filter again. An empty predicate lets every row through.
"""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any

from pyarrow import types

from taskmaster.connectors.columns import Column, is_time_as_text
from taskmaster.connectors.cross.plans import Node
from taskmaster.connectors.sql.database import Database, all_of
from taskmaster.connectors.sql.scripts import POSTGRES, SQLITE, TSQL

_MOST_CHOICES = 500
_BOUNDS = {
    "COMPARE_EQUAL": (True, True),
    "COMPARE_GREATERTHAN": (True, False),
    "COMPARE_GREATERTHANOREQUALTO": (True, False),
    "COMPARE_LESSTHAN": (False, True),
    "COMPARE_LESSTHANOREQUALTO": (False, True),
}
"""Whether the constant is a lower bound, and whether it is an upper one."""
_NANOSECONDS = {
    "DATE": 86_400 * 10**9,
    "TIMESTAMP": 1000,
    "TIMESTAMP WITH TIME ZONE": 1000,
    "TIMESTAMP_NS": 1,
    "TIMESTAMPTZ_NS": 1,
}
_TEXTS = {POSTGRES: ("text", "character varying"), TSQL: ("char", "varchar", "nchar", "nvarchar")}


def any_of(predicates: Iterable[str]) -> str:
    choices = list(dict.fromkeys(predicates))
    if not (all(choices) and 0 < len(choices) <= _MOST_CHOICES):
        return ""
    return choices[0] if len(choices) == 1 else f"({' OR '.join(choices)})"


def predicate(db: Database, column: Column, node: Node) -> str:
    match node["filter_type"].removeprefix("LEGACY_"):
        case "CONJUNCTION_AND":
            return all_of(*(predicate(db, column, child) for child in node["child_filters"]))
        case "CONJUNCTION_OR":
            return any_of(predicate(db, column, child) for child in node["child_filters"])
        case "OPTIONAL_FILTER" if node.get("child_filter"):
            return predicate(db, column, node["child_filter"])
        case "IN_FILTER":
            return any_of(_compared(db, column, value, True, True) for value in node["values"])
        case "CONSTANT_COMPARISON" if node["comparison_type"] in _BOUNDS:
            return _compared(db, column, node["constant"], *_BOUNDS[node["comparison_type"]])
        case "IS_NULL" if db.syntax in (POSTGRES, SQLITE, TSQL):
            return f"{db.quote(column.name)} IS NULL"
    return ""


def _compared(db: Database, column: Column, constant: Node, is_lower: bool, is_upper: bool) -> str:
    value, kind = constant.get("value"), column.type
    if isinstance(value, str):
        return _same_text(db, column, value) if is_lower and is_upper else ""
    if type(value) is not int:
        return ""
    if types.is_integer(kind):
        return _between(db, column, value if is_lower else None, value if is_upper else None)
    if db.syntax not in (POSTGRES, SQLITE, TSQL):
        return ""
    if types.is_decimal128(kind) and column.sql_type in ("numeric", "decimal") and db.syntax != SQLITE:
        unit = 10**kind.scale
        return _between(
            db, column, value // unit if is_lower else None, -(-value // unit) if is_upper else None
        )
    unit = _NANOSECONDS.get(constant["type"]["id"], 0)
    if unit and (types.is_temporal(kind) or is_time_as_text(column)):
        return _in_time(db, column, value * unit // 1000, is_lower, is_upper)
    return ""


def _between(db: Database, column: Column, low: Any, high: Any) -> str:
    bounds = [("=", low)] if low == high else [(">=", low), ("<=", high)]
    name = db.quote(column.name)
    return all_of(*(f"{name} {sign} {db.literal(bound)}" for sign, bound in bounds if bound is not None))


def _in_time(db: Database, column: Column, microseconds: int, is_lower: bool, is_upper: bool) -> str:
    try:
        moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=microseconds)
        beyond = moment + timedelta(seconds=1)  # More than `at_least` reaches below its bound.
    except OverflowError:
        return ""
    return all_of(
        db.at_least(column, moment) if is_lower else "",
        f"NOT ({db.at_least(column, beyond)})" if is_upper else "",
    )


def _same_text(db: Database, column: Column, text: str) -> str:
    """Identical texts are equal under any collation. Order and inequality depend on it, and are not sent."""
    name = db.quote(column.name)
    if not (types.is_string(column.type) and text.isprintable()):
        return ""
    if db.syntax == SQLITE:  # A number in the column is read as text, but would not equal it there.
        return f"({name} = {db.literal(text)} OR typeof({name}) <> 'text')"
    return f"{name} = {db.literal(text)}" if column.sql_type in _TEXTS.get(db.syntax, ()) else ""
