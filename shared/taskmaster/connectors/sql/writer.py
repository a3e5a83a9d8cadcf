"""The base dialect for writing: types for new columns, staging and merging, in standard SQL."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from uuid import uuid4

import pyarrow as pa

from taskmaster.connectors.columns import DELETE, OPERATION, Column
from taskmaster.connectors.sql.database import Database, Stored, TableName
from taskmaster.connectors.sql.fitting import fit
from taskmaster.connectors.sql.names import find_name
from taskmaster.model.errors import Permanent, TaskmasterError

ROW_NUMBER = "__$row"
FENCE_WAIT_SECONDS = 30


@dataclass(frozen=True)
class Move:
    """Rows on their way from a staging table, `s`, to the target, `t`. Both names are SQL."""

    source: str
    target: str
    columns: list[Stored]
    key: list[Stored]
    changes: bool


class Writer(ABC):
    stages_in_transaction = False
    """True where staging is an ordinary table, which only a rollback would remove after a crash."""
    has_transactional_ddl = True
    table_options = ""
    primary_key = "PRIMARY KEY ({})"

    def __init__(self, db: Database) -> None:
        self.db = db

    @abstractmethod
    def declare(self, column: Column, keyed: bool = False) -> Stored:
        """A new column that holds all of `column`'s values."""

    @abstractmethod
    def name_fits(self, name: str) -> bool: ...

    def fit(self, values: pa.Array, stored: Stored) -> pa.Array:
        """The values as the link takes them, if the column holds them exactly."""
        return fit(values, stored)

    def staged_as(self, stored: Stored) -> str:
        return stored.declared

    def altered(self, stored: Stored) -> str | None:
        """A predicate for staged values that the column would change, where only the server can tell."""
        return None

    def begin(self) -> None:
        self.db.link.execute("BEGIN")

    def commit(self) -> None:
        self.db.link.execute("COMMIT")

    def rollback(self) -> None:
        self.db.link.execute("ROLLBACK")

    def lock(self, table: TableName) -> None:  # noqa: B027
        """Waits for other loads into a table, which may not exist yet, and bars them until the commit."""

    def bar_readers(self, target: str) -> None:  # noqa: B027
        """Keeps readers from seeing a part of the load, where a transaction alone does not."""

    def end_older_attempts(self, load: str, fence: int) -> None:  # noqa: B027
        """Where the database allows it, ends the sessions that hold a lower fence for this load."""

    @contextmanager
    def bounded_waits(self) -> Iterator[None]:
        """Within this, a wait for a lock fails after FENCE_WAIT_SECONDS."""
        yield

    def run_users_sql(self, sql: str, setting: str) -> None:
        if self.db.syntax.ends_transaction(sql):
            raise Permanent(f"Take COMMIT and ROLLBACK out of {setting}: it runs in the load's transaction.")
        self.db.run_script(sql)

    def place(self, table: TableName) -> TableName:
        """Where the table is, or would be created."""
        if found := self.db.find(table):
            return found
        schema = table.schema and (find_name(table.schema, self.schemas(), "schema") or table.schema)
        return TableName(schema or self.db.default_schema(), table.name)

    def catalog(self, table: TableName) -> list[Stored]:
        return self.db.catalog(table)

    def checked_name(self, name: str) -> str:
        if not name or not self.name_fits(name):
            raise Permanent(f"The name {name!r} is empty, or longer than the database allows. Rename it.")
        return self.db.quote(name)

    def names(self, columns: list[Stored], prefix: str = "") -> str:
        return ", ".join(prefix + self.db.quote(stored.column.name) for stored in columns)

    def definition(self, stored: Stored, declared: str = "", required: bool = False) -> str:
        collation = f" COLLATE {stored.collation}" if stored.collation else ""
        name = self.checked_name(stored.column.name)
        return f"{name} {declared or stored.declared}{collation}{' NOT NULL' if required else ''}"

    def schemas(self) -> list[str]:
        return [name for (name,) in self.db.query("SELECT schema_name FROM information_schema.schemata")]

    def ensure_schema(self, schema: str | None) -> None:
        """Outside a transaction, so that no frozen attempt can hold up other tasks."""
        if schema and schema not in self.schemas():
            try:
                self.db.execute(f"CREATE SCHEMA {self.checked_name(schema)}")
            except TaskmasterError:
                if schema not in self.schemas():
                    raise

    def create_table(self, table: TableName, columns: list[Stored], key: list[Stored]) -> str:
        self.checked_name(table.name)
        parts = [self.definition(stored, required=stored in key) for stored in columns]
        parts += [self.primary_key.format(self.names(key))] if key else []
        return f"CREATE TABLE {self.db.qualified(table)} ({', '.join(parts)}){self.table_options}"

    def add_column(self, table: TableName, stored: Stored) -> str:
        return f"ALTER TABLE {self.db.qualified(table)} ADD {self.definition(stored)}"

    def widened(self, stored: Stored, kind: pa.DataType) -> Stored:
        new = self.declare(Column(stored.column.name, kind))
        return replace(new, column=replace(new.column, nullable=stored.column.nullable))

    def retype(self, table: TableName, stored: Stored) -> None:
        """Gives a column the type that `widened` chose."""
        change = f"ALTER COLUMN {self.names([stored])} SET DATA TYPE {stored.declared}"
        self.db.execute(f"ALTER TABLE {self.db.qualified(table)} {change}")

    def advance_numbering(self, move: Move, notice: Callable[[str], None]) -> None:  # noqa: B027
        """Moves identity columns' counters past the loaded values, where the database does not."""

    def create_staging(self, beside: TableName, columns: list[Stored]) -> str:
        """Makes a table for this attempt alone, and returns its name as SQL."""
        create, name = self._temporary(beside._replace(name=f"taskmaster_{uuid4().hex[:16]}"))
        parts = [self.definition(stored, self.staged_as(stored)) for stored in columns]
        self.db.link.execute(f"{create} {name} ({', '.join(parts)}){self.table_options}")
        return name

    def fill(
        self, beside: TableName, into: str, columns: list[Column], batches: Iterable[list[pa.Array]]
    ) -> None:
        """Sends rows to a staging table."""
        self.db.link.insert(into, columns, batches)

    def _temporary(self, table: TableName) -> tuple[str, str]:
        return "CREATE TEMPORARY TABLE", self.db.quote(table.name)

    def analyse(self, staging: str, key: list[Stored]) -> None:  # noqa: B027
        """Tells the planner about the staged rows, where it does not find out for itself."""

    def keep_last(self, staging: str, key: list[Stored]) -> str:
        """Deletes each row that a later one with the same key follows."""
        number = self.db.quote(ROW_NUMBER)
        present = " AND ".join(f"{self.names([stored])} IS NOT NULL" for stored in key)
        ranked = (
            f"SELECT {number}, ROW_NUMBER() OVER (PARTITION BY {self.names(key)} ORDER BY {number} DESC) "
            f"AS place FROM {staging} WHERE {present}"
        )
        return f"DELETE FROM {staging} WHERE {number} IN (SELECT {number} FROM ({ranked}) r WHERE place > 1)"

    def merge(self, move: Move) -> None:
        if move.changes:
            self.db.execute(self._delete(move))
        # A text key can be equal and yet be spelt differently.
        updated = [
            stored
            for stored in move.columns
            if not (stored.column.is_computed or self._is_fixed(stored))
            and (stored not in move.key or (stored.collation and pa.types.is_string(stored.column.type)))
        ]
        if updated:
            self._upsert(move, ", ".join(f"{self.names([s])} = {self.names([s], 's.')}" for s in updated))
        else:
            self.insert(move, only_new=True)

    def delete_others(self, move: Move) -> int:
        """Deletes the target's rows whose key is not in the source, and returns their number."""
        match = f"SELECT 1 FROM {move.source} s WHERE {self._same_key(move, move.target)}"
        return self.db.execute(f"DELETE FROM {move.target} WHERE NOT EXISTS ({match})")

    def _upsert(self, move: Move, settings: str) -> None:
        self.db.execute(self._update(move, settings))
        self.insert(move, only_new=True)

    def insert(self, move: Move, only_new: bool = False, order: str = "") -> None:
        columns = [stored for stored in move.columns if not stored.column.is_computed]
        source = f"{move.source} s"
        conditions = [f"s.{self.db.quote(OPERATION)} <> {DELETE}"] if move.changes else []
        if only_new:
            source += f" LEFT JOIN {move.target} t ON {self._same_key(move)}"
            conditions.append(f"{self.names(move.key[:1], 't.')} IS NULL")
        where = f" WHERE {' AND '.join(conditions)}" if conditions else ""
        self._insert(move.target, columns, f"SELECT {self.names(columns, 's.')} FROM {source}{where}{order}")

    def _insert(self, target: str, columns: list[Stored], select: str) -> None:
        identity = " OVERRIDING SYSTEM VALUE" if any(map(self._is_fixed, columns)) else ""
        self.db.execute(f"INSERT INTO {target} ({self.names(columns)}){identity} {select}")

    def _is_fixed(self, stored: Stored) -> bool:
        """Whether the server numbers the column, and refuses to update it."""
        return stored.column.is_identity

    def _same_key(self, move: Move, target: str = "t") -> str:
        return " AND ".join(f"{self.names([k], f'{target}.')} = {self.names([k], 's.')}" for k in move.key)

    def _is_delete(self) -> str:
        return f"s.{self.db.quote(OPERATION)} = {DELETE}"

    def _delete(self, move: Move) -> str:
        match = f"{self._is_delete()} AND {self._same_key(move, move.target)}"
        return f"DELETE FROM {move.target} WHERE EXISTS (SELECT 1 FROM {move.source} s WHERE {match})"

    def _update(self, move: Move, settings: str) -> str:
        return f"UPDATE {move.target} AS t SET {settings} FROM {move.source} s WHERE {self._same_key(move)}"
