"""Opens a SQL system with its dialect. Only that dialect's driver is imported."""

from taskmaster.connectors.credentials import Credentials
from taskmaster.connectors.sql.database import Database
from taskmaster.model import systems


def connect(system: systems.SqlSystem, credentials: Credentials, *, create: bool = False) -> Database:
    """With `create`, a missing SQLite file is made."""
    if isinstance(system, systems.SQLite):
        from taskmaster.connectors.sql.sqlite import SQLite
        from taskmaster.connectors.sql.sqlite_link import SQLiteLink

        return SQLite(SQLiteLink(system, create))
    password = credentials.secret(system.secret_name, system.key_vault) if system.secret_name else ""
    if isinstance(system, systems.PostgreSQL):
        from taskmaster.connectors.sql.postgres import PostgreSQL
        from taskmaster.connectors.sql.postgres_link import PostgresLink

        return PostgreSQL(PostgresLink(system, password))
    from taskmaster.connectors.sql import odbc_connect

    if isinstance(system, systems.SqlServer):
        return odbc_connect.sql_server(system, password, credentials)
    return odbc_connect.by_product(system, password)
