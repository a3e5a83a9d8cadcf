"""Queues, in SQLite. Messages are hints, so a power cut may lose the last few."""

import json
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from taskmaster.backends.base import Message, Queues
from taskmaster.backends.embedded.database import Database
from taskmaster.backends.limits import check_receive, check_send

POLL_SECONDS = 0.05

# AUTOINCREMENT never reuses an id, so an old receipt cannot delete a new message.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    queue TEXT NOT NULL,
    visible_at REAL NOT NULL,
    dequeue_count INTEGER NOT NULL DEFAULT 0,
    body TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS messages_due ON messages (queue, visible_at)
"""
_SEND = "INSERT INTO messages (queue, visible_at, body) SELECT ?, ?, value FROM json_each(?)"
_TAKE = """
UPDATE messages SET visible_at = ?1 + ?2, dequeue_count = dequeue_count + 1
WHERE id IN (SELECT id FROM messages WHERE queue = ?3 AND visible_at <= ?1 ORDER BY visible_at LIMIT ?4)
RETURNING id, dequeue_count, body
"""
_DELETE = """
DELETE FROM messages WHERE (id, dequeue_count) IN (
    SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]') FROM json_each(?)
)
"""


class _Bell:
    """Wakes this process's receivers. The count shows a ring that came before the wait began."""

    def __init__(self) -> None:
        self.rings = 0
        self._condition = threading.Condition()

    def ring(self) -> None:
        with self._condition:
            self.rings += 1
            self._condition.notify_all()

    def wait(self, rings_heard: int, seconds: float) -> None:
        with self._condition:
            if self.rings == rings_heard:
                self._condition.wait(seconds)


_bells: WeakValueDictionary[tuple[str, str], _Bell] = WeakValueDictionary()


class SqliteQueues(Queues):
    def __init__(self, path: Path) -> None:
        # NORMAL syncs no commit, yet unlike OFF it cannot leave the file corrupt.
        self._database = Database(path, _SCHEMA, synchronous="NORMAL")
        self._file = str(path.resolve())

    def send(self, queue: str, bodies: Sequence[str], delay: float = 0) -> None:
        check_send(queue, bodies, delay)
        if not bodies:
            return
        self._write(_SEND, queue, time.time() + delay, json.dumps(list(bodies), ensure_ascii=False))
        if bell := _bells.get((self._file, queue)):
            bell.ring()

    def receive(self, queue: str, limit: int, hide_for: float, wait: float = 0) -> list[Message]:
        check_receive(queue, limit, hide_for)
        bell = _bells.get((self._file, queue)) or _bells.setdefault((self._file, queue), _Bell())
        deadline = time.monotonic() + wait
        while True:
            rings = bell.rings
            # A read comes first so that an idle receiver never takes the write lock.
            due_in = self._seconds_until_due(queue)
            if due_in <= 0 and (taken := self._write(_TAKE, time.time(), hide_for, queue, limit)):
                return [Message(body, count, str(number)) for number, count, body in sorted(taken)]
            left = deadline - time.monotonic()
            if left <= 0:
                return []
            bell.wait(rings, min(left, due_in, POLL_SECONDS))

    def delete(self, queue: str, messages: Sequence[Message]) -> None:
        if messages:
            self._write(_DELETE, json.dumps([(int(m.receipt), m.dequeue_count) for m in messages]))

    def close(self) -> None:
        self._database.close()

    def _seconds_until_due(self, queue: str) -> float:
        [(first,)] = self._database.read("SELECT min(visible_at) FROM messages WHERE queue = ?", queue)
        return float("inf") if first is None else first - time.time()

    def _write(self, sql: str, *params: object) -> list[Any]:
        return self._database.write(lambda connection: connection.execute(sql, params).fetchall())
