from tests.loads.conftest import lab

__all__ = ["lab"]
