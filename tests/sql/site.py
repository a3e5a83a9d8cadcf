"""A database under test, with short ways to load and read it."""

from functools import cached_property
from itertools import count

import pyarrow as pa

from taskmaster.connectors.columns import CHANGE_FIELDS, OPERATION, Column, schema_of
from taskmaster.connectors.sql.connect import connect
from taskmaster.connectors.sql.database import TableName
from taskmaster.connectors.sql.target import SqlTarget, TargetPlan
from tests.support.credentials import FakeCredentials


def plan_for(table, rows, **settings):
    columns = [Column(field.name, field.type) for field in rows.schema if not field.name.startswith("__$")]
    return TargetPlan(table, **{"columns": columns, "mode": None, "keyless": "Append", **settings})


def changes(operations, **columns):
    blank = {field.name: pa.nulls(len(operations), field.type) for field in CHANGE_FIELDS}
    return pa.table({**blank, OPERATION: pa.array(operations, pa.int32()), **columns})


class Site:
    def __init__(self, kind, system, password="", schema=None):
        self.kind, self.system, self.password, self.schema = kind, system, password, schema
        self.notices = []
        self._opened = []
        self._fences = count(1)

    def connect(self):
        self._opened.append(connect(self.system, FakeCredentials({"password": self.password}), create=True))
        return self._opened[-1]

    def close(self):
        for db in self._opened:
            db.close()

    @cached_property
    def db(self):
        return self.connect()

    @cached_property
    def _loader(self):
        """Apart from `db`, because a later fence may end this session."""
        return self.connect()

    def table(self, name="t"):
        return TableName(self.schema, name)

    def sql(self, text):
        """`@t` stands for the table t."""
        for name in ("stg", "log", "t"):
            text = text.replace(f"@{name}", self.db.qualified(self.table(name)))
        return text

    def run(self, script):
        return self.db.run_script(self.sql(script))

    def tables(self):
        return {t.name for t in self.db.tables() if t.schema == self.schema} - {"taskmaster_loads"}

    def target(self, name="t", owner="task", db=None):
        return SqlTarget(db or self.connect(), self.table(name), owner, self.notices.append)

    def load(self, rows, name="t", **settings):
        rows = pa.table(rows)
        target = self.target(name, db=self._loader)
        target.fence(next(self._fences))
        staged = target.stage(plan_for(self.table(name), rows, **settings), rows.to_batches(50))
        target.commit("{}")
        return staged

    def read(self, name="t", where=""):
        columns = self.db.describe(self.table(name))
        return pa.Table.from_batches(self.db.read(self.table(name), columns, where), schema_of(columns))

    def select(self, sql):
        columns = self.db.describe(self.sql(sql))
        return pa.Table.from_batches(self.db.read(self.sql(sql), columns), schema_of(columns))

    def rows(self, name="t", where=""):
        return sorted((tuple(row.values()) for row in self.read(name, where).to_pylist()), key=repr)
