import pytest

from taskmaster.connectors.sql.connect import connect
from taskmaster.model.systems import SQLite
from tests.support.credentials import FakeCredentials
from tests.support.increments import Loader


@pytest.fixture
def sqlite(tmp_path):
    system = SQLite(name="db", type="SQLite", path=str(tmp_path / "source.db"))
    with connect(system, FakeCredentials(), create=True) as db:
        db.query("PRAGMA synchronous = OFF")
        yield db


@pytest.fixture
def pg(module_database):
    with connect(module_database.system(), FakeCredentials({"pg-password": module_database.password})) as db:
        yield db
        db.run_script(f"DROP TABLE IF EXISTS t; ALTER DATABASE {module_database.name} RESET ALL")


@pytest.fixture(params=["sqlite", "pg"])
def db(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def loader(db, tmp_path):
    return Loader(db, tmp_path)
