import pytest

from tests.loads.conftest import lab  # noqa: F401


@pytest.fixture
def shop(lab):  # noqa: F811
    """`events` has an incremental rule and no key, so a doubled row would show. `items` has no rule."""
    lab.shop("""
        create table events (n integer, secret text); insert into events values (1, 's');
        create table items (id integer primary key, name text); insert into items values (1, 'pen');
    """)
    lab.systems["shop"]["Selection"] = {"IncrementalRules": {"Column": "n", "Type": "BigInt"}}
