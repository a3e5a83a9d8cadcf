"""A SQL Server table's changes, from the change tables that its capture job fills."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import pyarrow as pa

from taskmaster.connectors.cdc.feed import Feed
from taskmaster.connectors.cdc.lsn import Mark, fingerprint, read_mark
from taskmaster.connectors.columns import (
    CHANGE_FIELDS,
    DELETE,
    INSERT,
    OPERATION,
    SEQVAL,
    START_LSN,
    UPDATE,
    Column,
)
from taskmaster.connectors.sql.database import Database, TableName
from taskmaster.model.errors import Permanent, Transient

STALE_MINUTES = 30

_COMMAND_ID = "__$command_id"
_IS_ENABLED = "SELECT is_cdc_enabled FROM sys.databases WHERE name = DB_NAME()"
_INSTANCES = "EXEC sys.sp_cdc_help_change_data_capture @source_schema = ?, @source_name = ?"
_CAPTURED = "EXEC sys.sp_cdc_get_captured_columns @capture_instance = ?"
_LIVE = "SELECT name, column_id FROM sys.columns WHERE object_id = OBJECT_ID(?) AND is_computed = 0"
_NEWEST = (
    "SELECT sys.fn_cdc_get_max_lsn(), "
    "DATEDIFF(minute, sys.fn_cdc_map_lsn_to_time(sys.fn_cdc_get_max_lsn()), GETDATE())"
)
_HAS_COMMAND_ID = f"SELECT HAS_PERMS_BY_NAME(?, 'OBJECT', 'SELECT'), COL_LENGTH(?, '{_COMMAND_ID}')"


class _Instance(NamedTuple):
    name: str
    oldest: int
    """The lowest LSN from which its changes are complete."""


class SqlServerFeed(Feed):
    """A mark L stands for the transactions with an LSN up to and including L."""

    def __init__(self, db: Database, table: TableName, saved: str | None, notice: Callable[[str], None]):
        super().__init__(db, table, notice)
        live = self._describe()
        then = read_mark(saved, "SQL Server") if saved else None
        instances = self._instances(then)
        self._end = self._newest()
        self.is_snapshot = then is None
        if then:
            self._start = then.lsn + 1
            self._instance = self._resumable(instances, then)
            self._end = self._end or then.lsn
        else:
            self._instance = self._ready(instances)
        self.columns = self._captured(live)
        shape = fingerprint([self._name, [(column.name, column.in_primary_key) for column in self.columns]])
        if then and then.origin not in ("", shape):
            self._start_over("The captured columns or the key have changed")
        self.mark = str(Mark("SQL Server", self._end, shape))

    def _instances(self, then: Mark | None) -> list[_Instance]:
        """Those that have started, newest first."""
        [(is_enabled,)] = self._db.query(_IS_ENABLED)
        rows = self._db.query(_INSTANCES, list(self._table)) if is_enabled else []
        if not rows:
            enable = self._enabling() if is_enabled else f"EXEC sys.sp_cdc_enable_db; {self._enabling()}"
            cause = (
                "it has no capture instance that this user may read. Grant SELECT on the table and "
                f"membership of its gating role, or run: {enable}"
            )
            raise (
                self._gap(cause) if then else Permanent(f"The changes of {self._name} are not kept: {cause}")
            )
        # The procedure's third column is the name, its sixth the start LSN and its thirteenth the date.
        started = sorted((row for row in rows if row[5]), key=lambda row: row[12], reverse=True)
        if not started:
            raise self._not_ready()
        return [_Instance(row[2], self._oldest(row[2])) for row in started]

    def _oldest(self, instance: str) -> int:
        [(lsn,)] = self._db.query("SELECT sys.fn_cdc_get_min_lsn(?)", [instance])
        if not any(lsn or b""):
            raise Permanent(
                f"The capture instance {instance} of {self._name} is gone, or this user may not read it. "
                "Grant SELECT on its columns and membership of its gating role."
            )
        return int.from_bytes(lsn)

    def _newest(self) -> int:
        """How far capture has got, or zero before its first scan."""
        [(lsn, minutes)] = self._db.query(_NEWEST)
        if lsn is None or (minutes or 0) > STALE_MINUTES:
            since = "yet" if lsn is None else f"for {minutes} minutes"
            self._notice(f"Nothing has been captured {since}. Check that the capture job is running.")
        return int.from_bytes(lsn or b"")

    def _ready(self, instances: list[_Instance]) -> _Instance:
        for instance in instances:
            if instance.oldest <= self._end:
                return instance
        raise self._not_ready()

    def _resumable(self, instances: list[_Instance], then: Mark) -> _Instance:
        if 0 < self._end < then.lsn:
            raise self._gap(
                f"the mark {_text(then.lsn)} is past the newest change, {_text(self._end)}, "
                "so this is a restored or different database"
            )
        for instance in instances:
            if instance.oldest <= self._start:
                return instance
        raise self._cleaned_up(min(instance.oldest for instance in instances))

    def _captured(self, live: list[Column]) -> list[Column]:
        # A column that was dropped and added again has its old name and a new id, and is captured as NULL.
        captured = {(row[3], row[4]) for row in self._db.query(_CAPTURED, [self._instance.name])}
        names = {name for name, number in self._db.query(_LIVE, [self._name]) if (name, number) in captured}
        if missing := [column for column in live if column.name not in names]:
            listed = ", ".join(column.name for column in missing)
            problem = f"The capture instance {self._instance.name} has no values for {listed}"
            fix = (
                "SQL Server never captures computed columns; for others, make a second capture instance "
                "with sys.sp_cdc_enable_table."
            )
            if any(column.in_primary_key for column in missing):
                raise Permanent(f"{problem}, so it lacks part of the key of {self._name}. {fix}")
            self._notice(f"{problem}, which this load leaves out. {fix}")
        return [column for column in live if column.name in names]

    def _changes(self) -> Iterator[list[pa.Array]]:
        if self._start > self._end:
            return
        columns = [Column(field.name, field.type) for field in CHANGE_FIELDS] + self.columns
        source, order = self._source()
        lsn, operation = self._db.quote(START_LSN), self._db.quote(OPERATION)
        clauses = (
            f"{lsn} BETWEEN {_text(self._start)} AND {_text(self._end)}"
            f" AND {operation} IN ({DELETE}, {INSERT}, {UPDATE})"
            f" ORDER BY {', '.join(map(self._db.quote, order))}"
        )
        try:
            for batch in self._db.read(f"SELECT * FROM {source}", columns, clauses):
                yield batch.columns
        except Permanent:
            self._check_range()  # The function reports a range that it has lost as a wrong argument count.
            raise
        self._check_range()

    def _source(self) -> tuple[str, list[str]]:
        """The change table if it can be read, because only it has the true order within a transaction."""
        table = self._db.qualified(TableName("cdc", f"{self._instance.name}_CT"))
        if all(self._db.query(_HAS_COMMAND_ID, [table, table])[0]):
            return table, [START_LSN, _COMMAND_ID, SEQVAL, OPERATION]
        function = self._db.qualified(TableName("cdc", f"fn_cdc_get_all_changes_{self._instance.name}"))
        return f"{function}({_text(self._start)}, {_text(self._end)}, N'all')", [START_LSN, SEQVAL, OPERATION]

    def _check_range(self) -> None:
        """Clean-up raises the oldest LSN before it deletes, so this sees one that overlapped the read."""
        oldest = self._oldest(self._instance.name)
        if oldest > self._start:
            raise self._cleaned_up(oldest)

    def _cleaned_up(self, oldest: int) -> Permanent:
        return self._gap(
            f"those between {_text(self._start - 1)} and {_text(oldest)} have been cleaned up, "
            "or capture was off then"
        )

    def _not_ready(self) -> Transient:
        return Transient(
            f"Capture has not reached {self._name} yet. If this lasts, check that the capture job is running."
        )

    def _enabling(self) -> str:
        schema, name = map(self._db.literal, self._table)
        table = f"@source_schema = {schema}, @source_name = {name}"
        return f"EXEC sys.sp_cdc_enable_table {table}, @role_name = NULL"


def _text(lsn: int) -> str:
    """As T-SQL takes it, too."""
    return str(Mark("SQL Server", lsn))
