"""A logical replication slot, which is read without being consumed and only ever moves forward."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from taskmaster.connectors.cdc.lsn import Mark
from taskmaster.connectors.cdc.pgoutput import Numbers
from taskmaster.connectors.cdc.postgres_table import PostgresTable
from taskmaster.connectors.sql.database import Database
from taskmaster.model.errors import Permanent

PAGE_BYTES = 4 << 20

_STATE = """
SELECT (confirmed_flush_lsn - '0/0')::text, wal_status = 'lost' OR restart_lsn IS NULL,
    COALESCE(database = current_database() AND plugin = 'pgoutput', false)
FROM pg_replication_slots WHERE slot_name = ?
"""
_OWN_SLOT = "FROM pg_replication_slots WHERE slot_name = ? AND database = current_database()"
# The server holds the messages and hands them over in pages, so that the connection is free in between.
# Each message counts as at least its share of a page of decoded values, where nulls take room too.
_DECLARE = """
DECLARE {name} NO SCROLL CURSOR WITH HOLD FOR
SELECT bool_or(bool_or(truncates)) OVER (),
    string_agg(data, '' ORDER BY n), string_agg(int4send(length(data)), '' ORDER BY n)
FROM (
    SELECT n, data, sum(greatest(length(data), {least_bytes})) OVER (ORDER BY n ROWS UNBOUNDED PRECEDING)
            / {page_bytes} AS page,
        get_byte(data, 0) = ascii('T') AND EXISTS (
            SELECT FROM generate_series(7, length(data), 4) AS place
            WHERE substring(data, place, 4) IN ({relations})) AS truncates
    FROM pg_logical_slot_peek_binary_changes(
        '{name}', '{end}', NULL, 'proto_version', '1', 'publication_names', '{name}'
    ) WITH ORDINALITY AS message(lsn, xid, data, n)
) AS messages
GROUP BY page ORDER BY page
"""
_WRITERS = """
SELECT backend_xid::text::bigint, COALESCE(state, '') LIKE 'idle%' FROM pg_stat_activity
WHERE datname = current_database() AND backend_xid IS NOT NULL
UNION ALL
SELECT transaction::text::bigint, true FROM pg_prepared_xacts WHERE database = current_database()
"""


class SlotState(NamedTuple):
    position: int
    is_lost: bool


class Slot:
    def __init__(self, db: Database, name: str) -> None:
        self._db, self.name = db, name

    def state(self) -> SlotState | None:
        for position, is_lost, is_ours in self._db.query(_STATE, [self.name]):
            if not is_ours:
                raise Permanent(
                    f"The replication slot {self.name} belongs to another database or plugin. If nothing "
                    f"uses it, run: SELECT pg_drop_replication_slot('{self.name}')"
                )
            return SlotState(int(position or 0), bool(is_lost))
        return None

    def ensure(self) -> None:
        """Keeps a sound slot, so that an old attempt that wakes up cannot undo a newer one's start."""
        self._db.query(
            f"SELECT pg_drop_replication_slot(slot_name) {_OWN_SLOT} AND wal_status = 'lost'", [self.name]
        )
        if not self.state():
            self._db.query("SELECT 1 FROM pg_create_logical_replication_slot(?, 'pgoutput')", [self.name])

    def drop(self) -> None:
        self._db.query(f"SELECT pg_drop_replication_slot(slot_name) {_OWN_SLOT}", [self.name])

    def advance(self, lsn: int) -> None:
        self._db.query(
            f"SELECT pg_replication_slot_advance(slot_name, ?::pg_lsn)::text {_OWN_SLOT}"
            " AND NOT active AND wal_status <> 'lost' AND confirmed_flush_lsn < ?::pg_lsn",
            [lsn_text(lsn), self.name, lsn_text(lsn)],
        )

    def peek(self, end: int, table: PostgresTable) -> "Backlog":
        """The transactions that committed from the slot's position up to, but not at, `end`."""
        self._close_cursor()
        self._db.execute(
            _DECLARE.format(
                name=self.name,
                end=lsn_text(end),
                relations=", ".join(f"decode('{part.oid:08x}', 'hex')" for part in table.parts),
                least_bytes=4 * len(table.attributes) + 32,
                page_bytes=PAGE_BYTES,
            )
        )
        return Backlog(self._db, self.name)

    def _close_cursor(self) -> None:
        if self._db.query("SELECT 1 FROM pg_cursors WHERE name = ?", [self.name]):
            self._db.query(f"CLOSE {self.name}")


class Backlog:
    def __init__(self, db: Database, cursor: str) -> None:
        self._db, self._cursor = db, cursor
        self._page = self._fetch()
        self.has_truncation = bool(self._page and self._page[0][0])

    def pages(self) -> Iterator[tuple[bytes, Numbers]]:
        """Messages laid end to end, with their lengths."""
        while self._page:
            [(_, data, lengths)] = self._page
            yield data, np.frombuffer(lengths, ">u4").astype(np.int64)
            self._page = self._fetch()
        self.close()

    def close(self) -> None:
        self._db.query(f"CLOSE {self._cursor}")

    def _fetch(self) -> list[tuple[bool, bytes, bytes]]:
        return self._db.query(f"FETCH 1 FROM {self._cursor}")


def lsn_text(lsn: int) -> str:
    return str(Mark("PostgreSQL", lsn))


def end_of_log(db: Database) -> int:
    """A position past every commit so far."""
    # Decoding stops at the last flush. A commit of our own flushes those that did not wait for the disk.
    db.query(
        "SELECT set_config('synchronous_commit', 'local', true),"
        " pg_logical_emit_message(true, 'taskmaster', '')::text"
        " WHERE pg_current_wal_flush_lsn() < pg_current_wal_insert_lsn()"
    )
    return int(db.query("SELECT (pg_current_wal_flush_lsn() - '0/0')::text")[0][0])


def open_writers(db: Database) -> dict[int, bool]:
    """The ids of the transactions that have written and not ended, and whether each is known to be idle."""
    return dict(db.query(_WRITERS))


def wait_for(db: Database, transactions: Collection[int]) -> None:
    """A commit is in the log a little before others can see its rows, or long before with a standby."""
    while not open_writers(db).keys().isdisjoint(transactions):
        db.query("SELECT 1 FROM pg_sleep(0.05)")
