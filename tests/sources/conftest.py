from tests.loads.conftest import lab  # noqa: F401
