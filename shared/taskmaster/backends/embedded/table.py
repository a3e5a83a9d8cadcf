"""The table, in SQLite. Every commit is synced to disk."""

import os
import sqlite3
from collections.abc import Sequence
from pathlib import Path

from taskmaster.backends.base import ABSENT, ANY, Conflict, Row, Table, Write
from taskmaster.backends.embedded.database import Database, rows_of
from taskmaster.backends.limits import check_key, check_writes

# With a rowid the keys have an index of their own, so large values do not slow a search.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS rows (key TEXT PRIMARY KEY NOT NULL, version TEXT NOT NULL, value BLOB NOT NULL)
"""
_FIRST_CONFLICT = f"""
SELECT column1 FROM (VALUES {{}}) LEFT JOIN rows ON key = column1
WHERE CASE WHEN version IS NULL THEN column2 <> '{ABSENT}' OR column3
           ELSE column2 NOT IN (version, '{ANY}') END
LIMIT 1
"""
_STORE = """
INSERT INTO rows VALUES {} ON CONFLICT (key) DO UPDATE SET version = excluded.version, value = excluded.value
"""


class SqliteTable(Table):
    def __init__(self, path: Path) -> None:
        self._database = Database(path, _SCHEMA, synchronous="FULL")

    def get(self, key: str) -> Row | None:
        check_key(key)
        found = self._database.read("SELECT key, value, version FROM rows WHERE key = ?", key)
        return Row(*found[0]) if found else None

    def scan(self, start: str, stop: str, limit: int | None = None) -> list[Row]:
        found = self._database.read(
            "SELECT key, value, version FROM rows WHERE key >= ? AND key < ? ORDER BY key LIMIT ?",
            start,
            stop,
            -1 if limit is None else limit,
        )
        return list(map(Row._make, found))

    def commit(self, writes: Sequence[Write]) -> list[str]:
        check_writes(writes)
        if not writes:
            return []
        # Random, so that a row that is deleted and made again never has an earlier version.
        version = os.urandom(8).hex()
        conditions: list[object] = []
        stored: list[object] = []
        deleted: list[object] = []
        for key, value, expect in writes:
            if value is None:
                deleted.append(key)
            else:
                stored += key, version, value
            if value is None or expect != ANY:
                conditions += key, expect, int(value is None)

        def change(connection: sqlite3.Connection) -> None:
            if conditions:
                check = _FIRST_CONFLICT.format(rows_of("(?,?,?)", conditions))
                if failed := connection.execute(check, conditions).fetchall():
                    raise Conflict(f"The record {failed[0][0]} was changed by someone else.")
            if deleted:
                connection.execute(f"DELETE FROM rows WHERE key IN ({rows_of('?', deleted)})", deleted)
            if stored:
                connection.execute(_STORE.format(rows_of("(?,?,?)", stored)), stored)

        self._database.write(change)
        return [ABSENT if write.value is None else version for write in writes]

    def close(self) -> None:
        self._database.close()
