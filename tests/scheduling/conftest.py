import pytest

from tests.support.scheduler import Scheduler


@pytest.fixture
def env(tmp_path):
    return {"TASKMASTER_HOME": str(tmp_path / "home")}


@pytest.fixture
def scheduler(env):
    scheduler = Scheduler(env)
    yield scheduler
    scheduler.app.close()
