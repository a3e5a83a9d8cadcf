import pytest

from taskmaster.connectors.cdc.feeds import drop_feed
from taskmaster.connectors.sql.connect import connect
from taskmaster.connectors.sql.database import TableName
from tests.support.credentials import FakeCredentials
from tests.support.replica import Replica
from tests.support.services import unique_name


@pytest.fixture
def db(module_database):
    with connect(
        module_database.system(), FakeCredentials({"pg-password": module_database.password})
    ) as opened:
        yield opened
        opened.run_script(
            "DROP SCHEMA public CASCADE; CREATE SCHEMA public;"
            f" ALTER DATABASE {module_database.name} RESET ALL"
        )


@pytest.fixture
def replica(db):
    made = Replica(db, TableName("public", "t"), unique_name())
    yield made
    drop_feed(db, made.owner)


@pytest.fixture
def name(replica):
    """Of the slot and of the publication."""
    return f"taskmaster_{replica.owner}"


@pytest.fixture
def started(db, replica):
    """With a snapshot of two rows loaded."""
    db.run_script("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')")
    assert replica.load() == [(2, 1, "a"), (2, 2, "b")]
    return replica
