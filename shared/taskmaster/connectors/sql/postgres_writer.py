"""PostgreSQL's SQL for writing."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from taskmaster.connectors.casting import cast_exact
from taskmaster.connectors.columns import Column
from taskmaster.connectors.sql.database import Stored, TableName
from taskmaster.connectors.sql.fitting import refuse, storable
from taskmaster.connectors.sql.postgres_types import TEXTS, TWINS, to_text, within_range
from taskmaster.connectors.sql.writer import FENCE_WAIT_SECONDS, Move, Writer

_NAMES = {kind: name for name, kind in TWINS.items()}
_NOT_KEPT = (*TWINS, *TEXTS, "money", "name", '"char"')
_TAKES_MERGE = """
SELECT 1 FROM pg_class WHERE oid = ?::text::regclass AND relkind IN ('r', 'p') AND NOT relhasrules
    AND current_setting('server_version_num')::int >= 150000"""
_SEQUENCE = """
SELECT seqrelid::regclass::text, seqincrement, seqmin, seqmax,
    (has_sequence_privilege(seqrelid, 'SELECT') AND has_sequence_privilege(seqrelid, 'UPDATE'))::int
FROM pg_attribute a, pg_sequence WHERE attrelid = ?::text::regclass AND attname = ?::text AND (
    seqrelid = pg_get_serial_sequence(attrelid::regclass::text, attname)::regclass OR seqrelid IN (
        SELECT refobjid FROM pg_attrdef d JOIN pg_depend ON classid = d.tableoid AND objid = d.oid
        WHERE adrelid = attrelid AND adnum = attnum AND refclassid = 'pg_class'::regclass))"""
_END_OLDER = """
SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE datname = current_database() AND pg_has_role(usesysid, 'USAGE')
    AND starts_with(application_name, ?::text) AND application_name COLLATE "C" < ?::text"""


class PostgresWriter(Writer):
    def declare(self, column: Column, keyed: bool = False) -> Stored:
        kind = storable(column.type, "us")
        if types.is_decimal(kind):
            declared = f"numeric({kind.precision}, {kind.scale})"
        elif types.is_duration(column.type):
            declared = "interval"
        else:
            declared = _NAMES.get(kind) or self._kept_type(column.sql_type)
        return Stored(Column(column.name, kind, declared), declared)

    def _kept_type(self, sql_type: str) -> str:
        """The type that some text came from, if this database has it."""
        if not sql_type or sql_type in _NOT_KEPT:
            return "text"
        sql = "SELECT format_type(oid, -1) FROM pg_type WHERE format_type(oid, NULL) = ? AND typtype <> 'p'"
        return str(next((name for (name,) in self.db.query(sql, [sql_type])), "text"))

    def name_fits(self, name: str) -> bool:
        return len(name.encode()) <= 63

    def fit(self, values: pa.Array, stored: Stored) -> pa.Array:
        if types.is_duration(values.type) and stored.column.sql_type == "interval":
            count = cast_exact(values, pa.duration("us"), stored.column.name).view(pa.int64())
            return pc.binary_join_element_wise(count.cast(pa.string()), "microseconds", " ")
        values = within_range(super().fit(values, stored), stored.column)
        if types.is_string(values.type) and b"\0" in (values.buffers()[2] or pa.py_buffer(b"")).to_pybytes():
            refuse(pc.match_substring(values, "\0"), values, stored)
        return values

    def staged_as(self, stored: Stored) -> str:
        if stored.column.sql_type == "money":
            return "numeric"  # Money's own text depends on the locale.
        return re.sub(r"\(.*\)", "", stored.declared) if self.altered(stored) else stored.declared

    def altered(self, stored: Stored) -> str | None:
        # These travel as text, and round to the size that they were declared with.
        if types.is_string(stored.column.type) and re.match(r"(numeric|time|interval).*\(", stored.declared):
            return f"{self.names([stored])}::{stored.declared} <> {self.names([stored])}"
        return None

    def begin(self) -> None:
        self.db.link.execute("BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL work_mem = '64MB'")

    def lock(self, table: TableName) -> None:
        self.db.query("SELECT pg_advisory_xact_lock(hashtextextended(?, 0))", [f"taskmaster {table}".lower()])

    def end_older_attempts(self, load: str, fence: int) -> None:
        prefix = f"taskmaster {load} "
        name = f"{prefix}{fence:019d}"
        self.db.link.execute(f"SET application_name = {self.db.literal(name)}")
        self.db.query(_END_OLDER, [prefix, name])

    @contextmanager
    def bounded_waits(self) -> Iterator[None]:
        self.db.link.execute(f"SET lock_timeout = '{FENCE_WAIT_SECONDS}s'")
        try:
            yield
        finally:
            self.db.link.execute("RESET lock_timeout")

    def schemas(self) -> list[str]:
        return [name for (name,) in self.db.query("SELECT nspname::text FROM pg_namespace")]

    def analyse(self, staging: str, key: list[Stored]) -> None:
        # A tenth of the usual sample plans a join on the key just as well.
        sample = ", ".join(f"ALTER {self.names([stored])} SET STATISTICS 10" for stored in key)
        self.db.link.execute(f"ALTER TABLE {staging} {sample}; ANALYZE {staging} ({self.names(key)})")

    def advance_numbering(self, move: Move, notice: Callable[[str], None]) -> None:
        for stored in move.columns:
            if not (stored.column.is_identity and types.is_integer(stored.column.type)):
                continue
            name = self.names([stored])
            for sequence, step, low, high, may in self.db.query(_SEQUENCE, [move.target, stored.column.name]):
                if not may:
                    notice(f"Grant SELECT and UPDATE on {sequence}, so that it can pass the loaded values.")
                    continue
                last, beyond = ("max", ">=") if step > 0 else ("min", "<=")
                self.db.execute(
                    f"SELECT setval({self.db.literal(sequence)}, {last}({name})) FROM {move.source} s "
                    f"WHERE {name} BETWEEN {low} AND {high} "
                    f"HAVING {last}({name}) {beyond} (SELECT last_value FROM {sequence})"
                )

    def _upsert(self, move: Move, settings: str) -> None:
        if not self.db.query(_TAKES_MERGE, [move.target]):
            super()._upsert(move, settings)
            return
        # One join, where an update and an insert need two.
        columns = [stored for stored in move.columns if not stored.column.is_computed]
        self.db.execute(
            f"MERGE INTO {move.target} t USING {move.source} s ON {self._same_key(move)} "
            f"WHEN MATCHED THEN UPDATE SET {settings} "
            f"WHEN NOT MATCHED{f' AND NOT {self._is_delete()}' if move.changes else ''} "
            f"THEN INSERT ({self.names(columns)}) OVERRIDING SYSTEM VALUE "
            f"VALUES ({self.names(columns, 's.')})"
        )


class PostgresTextWriter(PostgresWriter):
    def fit(self, values: pa.Array, stored: Stored) -> pa.Array:
        return to_text(super().fit(values, stored))
