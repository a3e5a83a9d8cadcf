"""Fixtures for every area. Each server starts on first use, once in each pytest process."""

import sys
from contextlib import ExitStack, closing

import pytest

from tests.support import services
from tests.support.backends import open_backend
from tests.support.network_guard import NetworkGuard


@pytest.fixture(scope="session")
def network_guard():
    guard = NetworkGuard()
    sys.addaudithook(guard)
    return guard


@pytest.fixture(autouse=True)
def loopback_only(network_guard):
    yield
    refused, network_guard.refused = network_guard.refused, []
    assert not refused, f"The test tried to reach {refused}"


@pytest.fixture(scope="session")
def postgres_server():
    with services.postgres_server() as server:
        yield server


@pytest.fixture
def postgres(postgres_server):
    """Call it for a fresh database."""
    with ExitStack() as stack:
        yield lambda: stack.enter_context(postgres_server.database())


@pytest.fixture(scope="session")
def azurite():
    with services.azurite_server() as server:
        yield server


@pytest.fixture(params=["embedded"])
def backend_env(request, tmp_path):
    """The environment of a fresh deployment."""
    return {"TASKMASTER_HOME": str(tmp_path / "home")}


@pytest.fixture
def backend(backend_env):
    with closing(open_backend(backend_env)) as opened:
        yield opened
