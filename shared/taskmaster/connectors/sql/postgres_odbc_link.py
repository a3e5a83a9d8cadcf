"""PostgreSQL over pyodbc, with extracts in sessions of their own."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial

import pyarrow as pa
import pyodbc

from taskmaster.connectors.columns import Column
from taskmaster.connectors.sql.odbc_link import OdbcLink
from taskmaster.connectors.sql.postgres import SESSION

_SETTINGS = "LFConversion=0;KeepaliveTime=30;KeepaliveInterval=10"
# Without this the driver holds a whole result in memory. With it, a script's SELECT may run only in part.
_STREAMING = "UseDeclareFetch=1;Fetch=500"


class PostgresOdbcLink(OdbcLink):
    def __init__(self, system: str, dial: Callable[[str], pyodbc.Connection], password: str) -> None:
        """`dial` connects with further settings."""
        super().__init__(system, partial(dial, f"{_SETTINGS};UseDeclareFetch=0"), password)
        self._new_extract = partial(OdbcLink, system, partial(dial, f"{_SETTINGS};{_STREAMING}"), password)
        self._extracts: set[OdbcLink] = set()
        self.binds_arrays = True

    def cancel(self) -> None:
        for extract in list(self._extracts):
            extract.cancel()
        super().cancel()

    def fetch(self, sql: str, columns: list[Column]) -> Iterator[list[pa.Array]]:
        with closing(self._new_extract()) as extract:
            self._extracts.add(extract)
            try:
                extract.open()
                extract.execute(SESSION)
                yield from extract.fetch(sql, columns)
            finally:
                self._extracts.discard(extract)
