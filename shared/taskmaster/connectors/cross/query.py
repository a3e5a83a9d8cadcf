"""Runs one SELECT in DuckDB, which is sent only the rows and columns that it needs."""

from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from functools import partial

import pyarrow as pa

from taskmaster.connectors.casting import cast_exact
from taskmaster.connectors.columns import Column, schema_of
from taskmaster.connectors.cross import plans, values
from taskmaster.connectors.cross.pushdown import any_of, predicate
from taskmaster.connectors.duck import Duck, quote
from taskmaster.connectors.sql.database import Database, TableName, all_of
from taskmaster.model.errors import Permanent

Connect = Callable[[], AbstractContextManager[Database]]

_ONE = Column("one", pa.int64())
_RESULT = quote("taskmaster result")


@dataclass
class SourceTable:
    system: str
    name: TableName
    columns: list[Column]
    inner: str
    """Its name in DuckDB."""
    needed: list[Column] = field(default_factory=list)
    where: str = ""
    scans: int = 0

    @property
    def stand_in(self) -> pa.Schema:
        return pa.schema([(column.name, values.inner_type(column)) for column in self.columns])


class CrossQuery:
    """Making one checks the query and fills `tables`. The connections are closed with `stack`."""

    def __init__(self, duck: Duck, sql: str, systems: Mapping[str, Connect], stack: ExitStack) -> None:
        self._duck, self._sql, self._systems = duck, sql, systems
        found = plans.mentions(duck, sql, systems)
        self._databases = {name: stack.enter_context(systems[name]()) for name in {m.system for m in found}}
        self.tables: list[SourceTable] = []
        self._name_tables(found)
        duck.query("BEGIN")  # So that now() is the same in the filters that are sent and in the query.
        self.names = [name for name, _ in self._described()]
        for name in self.names:
            if [other.lower() for other in self.names].count(name.lower()) > 1:
                raise Permanent(f"The query has two columns {name!r}. Give each its own name, with AS.")
        scans = plans.scans(duck, sql)
        for table in self.tables:
            unknown = [plans.Scan(list(range(len(table.columns))), [])] * 2
            self._narrow(table, unknown if scans is None else scans.get(table.inner) or unknown)

    def run(self) -> tuple[list[Column], Iterator[pa.RecordBatch]]:
        for table in self.tables:
            self._supply(table)
        described = self._described()
        self._duck.query(f"CREATE TEMP VIEW {_RESULT} AS {self._sql}")
        fields = ", ".join(values.outer_field(*column) for column in described)
        reader = self._duck.read(f"SELECT {fields} FROM {_RESULT}")
        columns = [
            values.outer_column(f, kind) for f, (_, kind) in zip(reader.schema, described, strict=True)
        ]
        schema = schema_of(columns)
        arrays = (list(map(values.outer_values, batch.columns, columns)) for batch in reader)
        return columns, (pa.record_batch(each, schema=schema) for each in arrays)

    def _described(self) -> list[tuple[str, str]]:
        return [(name, kind) for name, kind, *_ in self._duck.query(f"DESCRIBE {self._sql}")]

    def _name_tables(self, mentions: list[plans.Mention]) -> None:
        """Gives each system a catalog, and each of its tables a view there."""
        views: dict[str, SourceTable] = {}
        for system in self._databases:
            self._duck.query(f"ATTACH ':memory:' AS {quote(system)}")
        for mention in dict.fromkeys(mentions):
            table = self._table(mention)
            schema = f"{quote(mention.system)}.{quote(mention.table.schema or 'main')}"
            view = f"{schema}.{quote(mention.table.name)}"
            if (other := views.setdefault(view.lower(), table)) is not table:
                raise Permanent(f"A query cannot tell {other.name} from {table.name} in '{table.system}'.")
            self._duck.query(f"CREATE SCHEMA IF NOT EXISTS {schema}")
            self._duck.query(f"CREATE OR REPLACE VIEW {view} AS FROM temp.{quote(table.inner)}")

    def _table(self, mention: plans.Mention) -> SourceTable:
        db = self._databases[mention.system]
        try:
            name = db.resolve(mention.table)
        except Permanent as error:
            raise Permanent(f"In '{mention.system}': {error}") from None
        for table in self.tables:
            if (table.system, table.name) == (mention.system, name):
                return table
        table = SourceTable(mention.system, name, db.describe(name), f"{mention.system} {len(self.tables)}")
        self._duck.stream(empty := f"empty {table.inner}", table.stand_in, [])
        self._duck.query(f"CREATE TEMP TABLE {quote(table.inner)} AS FROM {quote(empty)}")
        self.tables.append(table)
        return table

    def _narrow(self, table: SourceTable, scans: list[plans.Scan]) -> None:
        db, used = self._databases[table.system], {index for scan in scans for index in scan.columns}
        table.needed = [column for index, column in enumerate(table.columns) if index in used]
        table.scans = len(scans)
        table.where = any_of(
            all_of(*(predicate(db, table.columns[index], node) for index, node in scan.filters))
            for scan in scans
        )

    def _supply(self, table: SourceTable) -> None:
        """Puts the table's rows in the place of its stand-in. Columns that are not needed are null."""
        db, duck, rows = self._databases[table.system], self._duck, f"rows {table.inner}"
        schema = pa.schema([(c.name, self._inner_type(table, c)) for c in table.needed or [_ONE]])
        if table.scans > 1:  # Read once, so that all uses see the same rows.
            duck.keep(rows, schema, self._batches(table, schema))
        else:
            # With their sizes DuckDB holds the smaller side of a join, and streams the larger.
            count = db.select(db.count_all, table.name, table.where)
            size = int(db.query(count)[0][0]) if len(self.tables) > 1 else None
            duck.scan(rows, schema, partial(self._batches, table, schema), size)
        fields = [
            quote(name) if name in schema.names else f"CAST(NULL AS {kind}) AS {quote(name)}"
            for name, kind, *_ in duck.query(f"DESCRIBE temp.{quote(table.inner)}")
        ]
        duck.query(f"DROP TABLE temp.{quote(table.inner)}")
        duck.query(f"CREATE TEMP VIEW {quote(table.inner)} AS SELECT {', '.join(fields)} FROM {quote(rows)}")

    def _inner_type(self, table: SourceTable, column: Column) -> pa.DataType:
        if not values.is_unsized(column):
            return values.inner_type(column)
        batches = self._databases[table.system].read(table.name, [column], table.where)
        return values.sized(column, (batch.column(0) for batch in batches))

    def _batches(self, table: SourceTable, schema: pa.Schema) -> Generator[pa.RecordBatch, None, None]:
        """On a connection of its own, since DuckDB reads several tables at once."""
        with self._systems[table.system]() as db:
            if table.needed:
                batches = db.read(table.name, table.needed, table.where)
            else:
                batches = db.read(db.select(f"1 AS {db.quote(_ONE.name)}", table.name, table.where), [_ONE])
            for batch in batches:
                yield pa.record_batch(
                    [cast_exact(batch[f.name], f.type, f.name) for f in schema], schema=schema
                )
