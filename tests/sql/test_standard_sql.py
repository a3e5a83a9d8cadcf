"""The dialect for other ODBC databases, with PostgreSQL standing in for one."""

from datetime import datetime
from decimal import Decimal

import pyodbc
import pytest

from taskmaster.model.errors import Permanent
from tests.sql.site import changes


@pytest.fixture
def other(make_site, monkeypatch):
    monkeypatch.setattr(pyodbc, "SQL_DBMS_NAME", pyodbc.SQL_DRIVER_NAME)
    site = make_site("odbc")
    assert type(site.db).__name__ == "Odbc"
    return site


def test_a_table_is_created_merged_and_read_back(other):
    first, second = (Decimal("1.25"), datetime(2024, 1, 1, 0, 0, 0, 1)), (None, datetime(2025, 1, 1))
    other.load({"k": ["a", "b"], "n": [2**62, 1], "d": [first[0]] * 2, "at": [first[1]] * 2}, key=("k",))
    other.load(
        changes([1, 2, 4], k=["b", "c", "a"], n=[0, 3, 2**62 + 1], at=[None, second[1], first[1]]),
        changes=True,
    )
    assert other.rows("T") == [("a", 2**62 + 1, *first), ("c", 3, *second)]
    at = other.db.describe(other.table())[3]
    assert other.db.highest(other.table(), at, datetime(2024, 6, 1)) == first[1]
    assert len(other.rows(where=other.db.at_least(at, second[1]))) == 1
    assert other.db.now(at) > first[1]


def test_a_failed_load_leaves_no_table(other):
    with pytest.raises(Permanent, match="null"):
        other.load({"id": [1, None]}, key=("id",))
    assert other.tables() == set()


def test_a_script_must_end_its_transaction(other):
    other.run("CREATE TABLE t (v int); BEGIN; INSERT INTO t VALUES (1); COMMIT")
    with pytest.raises(Permanent, match="COMMIT"):
        other.run("BEGIN; COMMIT; START TRANSACTION; INSERT INTO t VALUES (2) -- COMMIT")
    assert other.rows() == [(1,)]
