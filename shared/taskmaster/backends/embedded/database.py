"""One SQLite file, shared by threads and processes."""

import sqlite3
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, TypeVar

from taskmaster.model.errors import Transient

T = TypeVar("T")

_BUSY_SECONDS = 60


class Database:
    def __init__(self, path: Path, schema: str, synchronous: Literal["FULL", "NORMAL"]) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path = path
        self._setup = f"PRAGMA journal_mode = WAL; PRAGMA synchronous = {synchronous}; {schema}"
        # The connection used last is used next, because its page cache is still valid.
        self._idle: list[sqlite3.Connection] = []
        # Threads queue here; in SQLite's own lock they would sleep and poll.
        self._writing = threading.Lock()

    def read(self, sql: str, *params: object) -> list[Any]:
        return self._use(lambda connection: connection.execute(sql, params).fetchall())

    def write(self, change: Callable[[sqlite3.Connection], T]) -> T:
        """Runs `change` in one transaction."""

        def transaction(connection: sqlite3.Connection) -> T:
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                return change(connection)

        with self._writing:
            return self._use(transaction)

    def close(self) -> None:
        idle, self._idle = self._idle, []
        for connection in idle:
            connection.close()

    def _use(self, work: Callable[[sqlite3.Connection], T]) -> T:
        try:
            connection = self._take()
            try:
                return work(connection)
            finally:
                self._idle.append(connection)
        except sqlite3.OperationalError as error:
            raise Transient(f"Cannot use {self._path}: {error}.") from error

    def _take(self) -> sqlite3.Connection:
        try:
            return self._idle.pop()
        except IndexError:
            return self._connect()

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self._path, _BUSY_SECONDS, isolation_level=None, check_same_thread=False, cached_statements=320
        )
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                connection.executescript(self._setup)
                return connection
            except sqlite3.OperationalError as error:
                # While another process turns a new file to WAL, SQLite reports busy without waiting.
                if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                    connection.close()
                    raise
                time.sleep(0.005)


def rows_of(row: str, values: list[Any]) -> str:
    """Repeats `row` once for each set of parameters in `values`.

    Python gives up the GIL around every statement, so one long statement beats many short ones
    by far when other threads are busy.
    """
    return ",".join([row] * (len(values) // row.count("?")))
