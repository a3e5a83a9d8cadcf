"""Opens and drops change feeds, for the databases that have them."""

from collections.abc import Callable

from taskmaster.connectors.cdc.feed import Feed
from taskmaster.connectors.cdc.postgres import PostgresFeed, drop_postgres_feed
from taskmaster.connectors.cdc.sqlserver import SqlServerFeed
from taskmaster.connectors.sql.database import Database, TableName
from taskmaster.connectors.sql.postgres import PostgreSQL, PostgreSQLOverOdbc
from taskmaster.connectors.sql.sqlserver import SqlServer
from taskmaster.connectors.sql.synapse import Synapse
from taskmaster.model.errors import Permanent


def open_feed(
    db: Database, table: TableName, owner: str, saved: str | None, notice: Callable[[str], None]
) -> Feed:
    """The changes after the mark `saved`, or a snapshot if it is blank.

    `owner` is the task's id, of up to 52 of `a-z 0-9 _`. It names what is made at the source.
    """
    saved = saved and saved.strip()
    if isinstance(db, SqlServer) and not isinstance(db, Synapse):
        return SqlServerFeed(db, table, saved, notice)
    if _decodes_its_log(db):
        return PostgresFeed(db, table, owner, saved, notice)
    raise Permanent(
        "CDC needs a source system of the type PostgreSQL, SQL Server or Azure SQL. "
        "Load other sources in full or by water mark."
    )


def drop_feed(db: Database, owner: str) -> None:
    """Removes what was made at the source for a task. Safe to repeat."""
    if _decodes_its_log(db):
        drop_postgres_feed(db, owner)


def _decodes_its_log(db: Database) -> bool:
    return isinstance(db, PostgreSQL) and not isinstance(db, PostgreSQLOverOdbc)
