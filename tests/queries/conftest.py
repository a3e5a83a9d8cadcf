from tests.loads.conftest import keyless, lab, orders  # noqa: F401
