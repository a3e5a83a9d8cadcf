"""Cuts rows into ranges of a key. The server orders and compares, so its own collation holds."""

from itertools import pairwise

import pyarrow as pa

from taskmaster.connectors.columns import Column
from taskmaster.connectors.sql.database import Database, TableName, all_of

_PLACE = Column("n", pa.int64(), "bigint")
_LONGEST_BOUND = 1000


def count_rows(db: Database, relation: TableName | str, where: str = "") -> int:
    [batch] = db.read(db.select(f"{db.count_all} AS {db.quote(_PLACE.name)}", relation, where), [_PLACE])
    return int(batch[0][0].as_py())


def key_ranges(db: Database, relation: TableName | str, key: Column, where: str, starts: range) -> list[str]:
    """Predicates of which every row fits exactly one, also a row that is added later or is outside `where`.

    A range begins at each of `starts`, counted from 1 in the key's order. Rows that share a key stay
    together, and those with none go into the first range.
    """
    name = db.quote(key.name)
    bounds = _bounds(db, relation, key, all_of(where, f"{name} IS NOT NULL"), starts) if starts else []
    if not bounds:
        return [""]
    return [
        f"({name} < {bounds[0]} OR {name} IS NULL)",
        *(f"{name} >= {low} AND {name} < {high}" for low, high in pairwise(bounds)),
        f"{name} >= {bounds[-1]}",
    ]


def _bounds(db: Database, relation: TableName | str, key: Column, where: str, starts: range) -> list[str]:
    """One that cannot be written exactly is left out, which only makes a range larger."""
    name, place, value = db.quote(key.name), db.quote(_PLACE.name), db.quote("k")
    placed = db.select(f"ROW_NUMBER() OVER (ORDER BY {name}) AS {place}, {name} AS {value}", relation, where)
    expression, carried = db.key_field(value, key)
    chosen = db.select(
        f"{place}, {expression} AS {value}", placed, f"{place} IN ({', '.join(map(str, starts))})"
    )
    found = {row["n"]: row["k"] for batch in db.read(chosen, [_PLACE, carried]) for row in batch.to_pylist()}
    literals = (db.key_literal(found[n], key) for n in sorted(found))
    return list(dict.fromkeys(text for text in literals if text and len(text) <= _LONGEST_BOUND))
