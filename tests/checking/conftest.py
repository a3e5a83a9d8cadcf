import pytest

from tests.loads.conftest import keyless, lab  # noqa: F401


@pytest.fixture
def orders(lab):  # noqa: F811
    """Rows 1 to 3 lie below the look-back, and row 4 inside it."""
    lab.shop("""
        create table orders (id integer primary key, item text, changed datetime);
        insert into orders values (1, 'pen', '2026-01-01'), (2, 'ink', '2026-01-01'),
            (3, 'cap', '2026-01-01'), (4, 'pad', '2026-02-01 10:00:00');
    """)
