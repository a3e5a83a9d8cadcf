import pytest

from tests.support.deployment import Deployment


@pytest.fixture
def home(tmp_path):
    with Deployment({"TASKMASTER_HOME": str(tmp_path / "home")}, tmp_path) as deployment:
        yield deployment
