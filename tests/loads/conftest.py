from contextlib import closing

import pytest

from tests.support.lab import Lab


@pytest.fixture
def lab(tmp_path):
    with closing(Lab({"TASKMASTER_HOME": str(tmp_path / "home")}, tmp_path)) as lab:
        yield lab


@pytest.fixture
def orders(lab):
    lab.shop("""
        create table orders (id integer primary key, item text, changed datetime);
        insert into orders values (1, 'pen', '2026-01-01 10:00:00'), (2, 'ink', '2026-01-01 10:00:00');
    """)


@pytest.fixture
def keyless(lab):
    lab.shop("""
        create table orders (item text, changed datetime);
        insert into orders values ('pen', '2026-01-01 10:00:00'), ('pen', '2026-01-01 10:00:00');
    """)
