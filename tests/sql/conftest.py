"""`site` is an empty database of each kind that can be reached from here."""

import os
import re
from contextlib import ExitStack

import pytest

from taskmaster.model import systems
from tests.sql.site import Site
from tests.support.services import unique_name

SQL_SERVER = os.environ.get("TASKMASTER_TEST_SQLSERVER")
PASSWORD = re.compile(r"(?:^|;)\s*(?:pwd|password)\s*=\s*(?:\{((?:[^}]|\}\})*)\}|([^;]*))", re.IGNORECASE)


def _odbc(connection_string):
    return systems.Odbc(name="db", type="Odbc", connection_string=connection_string, secret_name="password")


def _sql_server(stack):
    found = PASSWORD.search(SQL_SERVER)
    password = (found[2] or found[1].replace("}}", "}")) if found else ""
    site = Site("sqlserver", _odbc(PASSWORD.sub("", SQL_SERVER)), password, unique_name())
    admin = stack.enter_context(site.connect())
    admin.run_script(f"CREATE SCHEMA {site.schema}")

    def drop():
        tables = [admin.qualified(table) for table in admin.tables() if table.schema == site.schema]
        admin.run_script("".join(f"DROP TABLE {table}; " for table in tables) + f"DROP SCHEMA {site.schema}")

    stack.callback(drop)
    return site


@pytest.fixture(scope="session")
def shared_database(postgres_server):
    with postgres_server.database() as database:
        yield database


def _empty(database):
    """Much quicker than a new database for each test."""
    with database.connect() as db:
        db.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )
        own = "SELECT oid::regnamespace::text FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema)'"
        drops = "".join(f"DROP SCHEMA {schema} CASCADE; " for (schema,) in db.execute(own))
        db.execute(f"{drops}CREATE SCHEMA public; ALTER DATABASE {database.name} RESET ALL")


@pytest.fixture
def make_site(request, tmp_path):
    def make(kind):
        if kind == "sqlite":
            site = Site(kind, systems.SQLite(name="db", type="SQLite", path=str(tmp_path / "db.sqlite")))
        elif kind == "sqlserver":
            site = _sql_server(stack)
        else:
            server = request.getfixturevalue("shared_database")
            stack.callback(_empty, server)
            native = server.system(secret_name="password")
            system = native if kind == "postgres" else _odbc(server.odbc_connection_string)
            site = Site(kind, system, server.password, "public")
        stack.callback(site.close)
        return site

    with ExitStack() as stack:
        yield make


@pytest.fixture(params=["sqlite", "postgres", "odbc", *(["sqlserver"] if SQL_SERVER else [])])
def site(request, make_site):
    return make_site(request.param)


@pytest.fixture(params=["postgres", "odbc"])
def pg(request, make_site):
    return make_site(request.param)


@pytest.fixture
def lite(make_site):
    return make_site("sqlite")
