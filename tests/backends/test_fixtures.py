"""The shared fixtures give what other tests count on."""

from contextlib import closing
from dataclasses import replace

import psycopg
import pyodbc
import pytest

from tests.support.network_guard import outside_host


def test_postgres_checks_passwords(postgres):
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        replace(postgres(), password="wrong").connect()


def test_postgres_is_reachable_through_odbc(postgres):
    db = postgres()
    with closing(pyodbc.connect(db.odbc_connection_string, pwd=db.password)) as connection:
        assert connection.execute("SELECT current_database()").fetchval() == db.name


def test_a_database_is_dropped_with_its_slots_while_in_use(postgres_server):
    with postgres_server.database() as db:
        connection = db.connect()
        connection.execute("SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", [db.name])
    connection.close()
    with postgres_server.admin.connect() as admin:
        assert not admin.execute("SELECT FROM pg_replication_slots WHERE slot_name = %s", [db.name]).rowcount
        assert not admin.execute("SELECT FROM pg_database WHERE datname = %s", [db.name]).rowcount


def test_azurite_gives_fresh_containers(azurite):
    first, second = azurite.container(), azurite.container()
    azurite.container_client(first.container).upload_blob("a", b"1")
    assert list(azurite.container_client(first.container).list_blob_names()) == ["a"]
    assert list(azurite.container_client(second.container).list_blob_names()) == []


@pytest.mark.parametrize("host", ["127.0.0.1", "127.8.0.1", "::1", "::ffff:127.0.0.1", "localhost", None])
def test_the_guard_allows_loopback(host):
    assert outside_host("socket.connect", (None, (host, 80))) is None
    assert outside_host("socket.getaddrinfo", (host, 80, 0, 0, 0)) is None


@pytest.mark.parametrize("host", ["192.0.2.1", "2001:db8::1", "example.invalid", "127.0.0.1.invalid"])
def test_the_guard_names_any_other_host(host):
    assert outside_host("socket.connect", (None, (host, 80))) == host
    assert outside_host("socket.getaddrinfo", (host, 80, 0, 0, 0)) == host
