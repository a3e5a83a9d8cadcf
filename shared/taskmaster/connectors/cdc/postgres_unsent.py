"""Supplies the values that PostgreSQL leaves out of its log: unchanged large ones and generated ones."""

import json
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from taskmaster.connectors.cdc.pgoutput import Changes, Mask
from taskmaster.connectors.cdc.postgres_slot import PAGE_BYTES, wait_for
from taskmaster.connectors.cdc.postgres_table import Attribute, PostgresTable
from taskmaster.connectors.sql.database import Database


class UnsentValues:
    def __init__(self, db: Database, table: PostgresTable) -> None:
        self._db, self._table = db, table
        self._stored = [a for a in table.attributes if not a.generated]
        self._key = [a for a in table.attributes if a.in_key]

    def complete(self, changes: Changes) -> Iterator[Changes]:
        for part in self._looked_up(changes):
            for attribute in self._table.attributes:
                if attribute.generated and part.unsent[attribute.name].any():
                    part = self._computed(part, attribute)
            if len(part):
                yield part

    def _looked_up(self, changes: Changes) -> Iterator[Changes]:
        """Takes values from the row as it is now.

        If a value has changed since, a later change carries the same value. If the row is gone, a
        later change deletes it, and this one is left out.
        """
        wanted = [a for a in self._stored if changes.unsent[a.name].any()]
        if not wanted:
            yield changes
            return
        lacking = np.logical_or.reduce([changes.unsent[a.name] for a in wanted])
        wait_for(self._db, set(changes.xid[lacking].tolist()))
        texts = [_as_text(f"t.{self._db.quote(a.name)}") for a in wanted]
        size = " + ".join(f"COALESCE(octet_length({text})::bigint, 0)" for text in texts)
        sizes = np.zeros(len(changes), np.int64)
        for row, found in self._select_by_key(changes, lacking, [size]):
            sizes[row] = found
        cuts = np.flatnonzero(np.diff(sizes.cumsum() // PAGE_BYTES)) + 1
        for rows in np.split(np.arange(len(changes)), cuts):
            part = changes.take(rows)
            found_rows = self._select_by_key(part, lacking[rows], texts)
            is_whole = ~lacking[rows]
            is_whole[[row[0] for row in found_rows]] = True
            yield _filled(part, wanted, found_rows).take(np.flatnonzero(is_whole))

    def _select_by_key(self, changes: Changes, rows: Mask, selected: list[str]) -> list[tuple[int, ...]]:
        given = self._as_relation(changes, rows, self._key)
        same_key = " AND ".join(
            f"t.{name} = k.{name}" for name in (self._db.quote(a.name) for a in self._key)
        )
        source = f"{given} AS k JOIN {self._table.name} AS t ON {same_key}"
        return self._db.query(f"SELECT k.ctid, {', '.join(selected)} FROM {source}")

    def _computed(self, changes: Changes, generated: Attribute) -> Changes:
        expression = generated.expression or ""
        inputs = [a for a in self._stored if a.name.replace('"', '""') in expression]
        given = self._as_relation(changes, changes.unsent[generated.name], inputs)
        value = _as_text(f"({expression})::{generated.type}")
        return _filled(changes, [generated], self._db.query(f"SELECT ctid, {value} FROM {given} AS k"))

    def _as_relation(self, changes: Changes, rows: Mask, attributes: list[Attribute]) -> str:
        """The rows' values under their own names. The row's number is `ctid`, a name no column can have."""
        numbers = np.flatnonzero(rows)
        columns = [changes.values[a.name].take(numbers).to_pylist() for a in attributes]
        records = list(zip(numbers.tolist(), *columns, strict=True))
        document = self._db.literal(json.dumps(records, ensure_ascii=False))
        fields = ["(r ->> 0)::int AS ctid"]
        fields += [f"(r ->> {n})::{a.type} AS {self._db.quote(a.name)}" for n, a in enumerate(attributes, 1)]
        return f"(SELECT {', '.join(fields)} FROM jsonb_array_elements({document}::jsonb) AS r)"


def _as_text(value: str) -> str:
    """As the log would have it. A cast to text would trim char(n) and spell out booleans."""
    return f"CASE WHEN num_nulls({value}) = 0 THEN concat({value}) END"


def _filled(changes: Changes, attributes: list[Attribute], rows: list[tuple[int, ...]]) -> Changes:
    """Each of `rows` is a row's number, then its values."""
    place = np.full(len(changes), -1)
    place[[row[0] for row in rows]] = np.arange(len(rows))
    values = dict(changes.values)
    for n, attribute in enumerate(attributes, 1):
        found = pa.array([row[n] for row in rows], pa.string()).take(pa.array(place, mask=place < 0))
        values[attribute.name] = pc.if_else(changes.unsent[attribute.name], found, values[attribute.name])
    return replace(changes, values=values)
