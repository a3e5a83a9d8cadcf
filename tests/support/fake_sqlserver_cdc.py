"""A pyodbc connection to an imagined SQL Server with one table, dbo.t, under change data capture.

It follows Microsoft's documentation, awkward parts included. Every statement must pass ScriptDom, and
one that it does not know fails the test. Rows come in no useful order unless the statement asks for one.
"""

import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import pyodbc

from taskmaster.connectors.sql.odbc_link import OdbcLink
from taskmaster.connectors.sql.sqlserver import SqlServer
from tests.support.tsql import assert_parses

_NAME = r"\[((?:[^\]]|\]\])+)\]"
_READ = re.compile(
    rf"SELECT (?P<fields>.+?) FROM \(SELECT \* FROM \[cdc\]\.(?P<source>{_NAME})"
    r"(?:\((?P<first>0x\w{20}), (?P<last>0x\w{20}), N'all'\))?\) q"
    r" WHERE \[__\$start_lsn\] BETWEEN (?P<low>0x\w{20}) AND (?P<high>0x\w{20})"
    r" AND \[__\$operation\] IN \((?P<operations>.+)\) ORDER BY (?P<order>.+)"
)


def _lsn(number):
    return None if number is None else number.to_bytes(10)


def _names(text):
    return [name.replace("]]", "]") for name in re.findall(_NAME, text)]


@dataclass
class FakeColumn:
    id: int
    type: str = "int"
    is_key: bool = False
    is_computed: bool = False


@dataclass
class Instance:
    columns: dict
    """Ids by name, as they were when it was enabled."""
    oldest: int | None
    created: datetime
    rows: list = field(default_factory=list)


class FakeSqlServer:
    def __init__(self):
        self.columns = {"id": FakeColumn(1, is_key=True), "v": FakeColumn(2, "nvarchar")}
        self.rows = {}
        self.instances = {}
        self.log_end = 0x0001F0AF00001B1800F0
        self.captured = None
        self.minutes_since_capture = 0
        self.is_enabled = self.may_read_change_tables = self.has_command_id = self.has_min_lsn = True
        self.before_read = lambda: None
        self._uncaptured = []

    def database(self):
        return SqlServer(OdbcLink("db", lambda: _Connection(self), ""))

    def enable(self, name):
        self.log_end += 1
        columns = {name: column.id for name, column in self.columns.items()}
        created = datetime(2024, 1, 1) + timedelta(seconds=self.log_end % 10**6)
        self.instances[name] = Instance(columns, self.log_end, created)

    def commit(self, *changes):
        """Each change is a key and the row that replaces it: None to delete, a new key to move.

        Later statements get lower sequence values, as can happen, so only the command id orders them.
        """
        self.log_end += 1
        for command, (key, new) in enumerate(changes, 1):
            old = self.rows.pop(key, None)
            if new:
                self.rows[new["id"]] = new
            in_place = old and new and new["id"] == key
            for operation, row in zip((3, 4) if in_place else (1, 2), (old, new), strict=True):
                if row:
                    entry = {
                        "__$start_lsn": _lsn(self.log_end),
                        "__$seqval": _lsn(
                            1000 - command if self.has_command_id and self.may_read_change_tables else command
                        ),
                        "__$update_mask": b"\x03",
                        "__$operation": operation,
                        "__$command_id": command,
                    }
                    self._uncaptured += [(i, entry | self._image(i, row)) for i in self.instances.values()]

    def capture(self):
        for instance, row in self._uncaptured:
            instance.rows.insert(0, row)
        self._uncaptured, self.captured = [], self.log_end

    def clean_up(self, below):
        for instance in self.instances.values():
            instance.oldest = max(instance.oldest, below)
            instance.rows = [row for row in instance.rows if row["__$start_lsn"] >= _lsn(below)]

    def _image(self, instance, row):
        kept = {(name, column.id) for name, column in self.columns.items() if not column.is_computed}
        return {name: row.get(name) if (name, n) in kept else None for name, n in instance.columns.items()}

    def answer(self, sql, params):
        assert_parses(sql)
        if sql.startswith("SET "):
            return None
        if found := _READ.fullmatch(sql):
            return self._changes(found)
        if found := re.fullmatch(r"SELECT (.+) FROM \[dbo\]\.\[t\]", sql):
            self.before_read()
            return [tuple(row.get(name) for name in _names(found[1])) for row in self.rows.values()]
        answers = {
            "SELECT SCHEMA_NAME()": lambda: [("dbo",)],
            "FROM sys.objects": lambda *_: [("dbo", "t")],
            "FROM sys.columns c": self._catalog,
            "AND is_computed = 0": lambda _: [
                (n, c.id) for n, c in self.columns.items() if not c.is_computed
            ],
            "is_cdc_enabled": lambda: [(self.is_enabled,)],
            "sp_cdc_help_change_data_capture": self._help,
            "sp_cdc_get_captured_columns": self._captured_columns,
            "fn_cdc_get_min_lsn": self._min_lsn,
            "fn_cdc_get_max_lsn": lambda: [
                (_lsn(self.captured), self.captured and self.minutes_since_capture)
            ],
            "HAS_PERMS_BY_NAME": self._change_table,
        }
        [answer] = [answer for phrase, answer in answers.items() if phrase in sql]
        return answer(*params)

    def _catalog(self, table):
        assert table == "[dbo].[t]"
        return [
            (name, c.type, 100, 0, 0, None, not c.is_key, False, c.is_computed, 2 if c.is_key else None, 0)
            for name, c in self.columns.items()
        ]

    def _help(self, schema, table):
        assert (schema, table) == ("dbo", "t")
        if not self.is_enabled:
            raise pyodbc.ProgrammingError(
                "42000", "The database is not enabled for Change Data Capture. (22901)"
            )
        return [
            (schema, table, name, 7, 8, _lsn(i.oldest), None, True, None, None, "pk", None, i.created, "", "")
            for name, i in sorted(self.instances.items())
        ]

    def _captured_columns(self, instance):
        return [("dbo", "t", instance, name, n) for name, n in self.instances[instance].columns.items()]

    def _min_lsn(self, instance):
        return [
            (_lsn(self.instances[instance].oldest if self.has_min_lsn and instance in self.instances else 0),)
        ]

    def _change_table(self, table, _):
        visible = self.may_read_change_tables and _names(table)[1].removesuffix("_CT") in self.instances
        return [(int(visible), 4 if visible and self.has_command_id else None)]

    def _changes(self, found):
        self.before_read()
        [source] = _names(found["source"])
        if found["first"]:
            instance = self.instances[source.removeprefix("fn_cdc_get_all_changes_")]
            first, last = int(found["first"], 16), int(found["last"], 16)
            if not instance.oldest <= first <= last <= self.captured:
                raise pyodbc.ProgrammingError(
                    "42000", "An insufficient number of arguments were supplied (313)"
                )
            rows = [row for row in instance.rows if _lsn(first) <= row["__$start_lsn"] <= _lsn(last)]
            rows = [row for row in rows if row["__$operation"] != 3]
        elif self.may_read_change_tables:
            rows = self.instances[source.removesuffix("_CT")].rows
        else:
            raise pyodbc.ProgrammingError("42000", "The SELECT permission was denied (229)")
        order = _names(found["order"])
        if "__$command_id" in order and (found["first"] or not self.has_command_id):
            raise pyodbc.ProgrammingError("42S22", "Invalid column name '__$command_id'. (207)")
        low, high = _lsn(int(found["low"], 16)), _lsn(int(found["high"], 16))
        return [
            tuple(row[name] for name in _names(found["fields"]))
            for row in sorted(rows, key=lambda row: [row[name] for name in order])
            if low <= row["__$start_lsn"] <= high and str(row["__$operation"]) in found["operations"]
        ]


@dataclass
class _Connection:
    server: FakeSqlServer

    def cursor(self):
        return _Cursor(self.server)

    def close(self):
        pass


class _Cursor(_Connection):
    rowcount = -1

    def execute(self, sql, *params):
        self._rows = self.server.answer(sql, params)
        self.description = None if self._rows is None else [("column",)]

    def fetchmany(self, size):
        rows, self._rows = self._rows[:size], self._rows[size:]
        return rows

    def fetchall(self):
        return self.fetchmany(len(self._rows))

    def nextset(self):
        return False
