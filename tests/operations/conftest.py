import pytest

from tests.operations.operating import Desk
from tests.support.deployment import Deployment


@pytest.fixture
def home(tmp_path):
    with Deployment({"TASKMASTER_HOME": str(tmp_path / "home")}, tmp_path) as deployment:
        yield deployment


@pytest.fixture
def desk(tmp_path):
    opened = Desk({"TASKMASTER_HOME": str(tmp_path / "home")})
    yield opened
    opened.app.close()
