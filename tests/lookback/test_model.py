"""Random histories, against a plain account of what each load owes."""

import random
from collections import Counter
from datetime import datetime, timedelta

import pytest

from taskmaster.connectors.sql.sqlite import SQLite
from tests.support.increments import Loader

START = datetime(2024, 3, 1)
LOOK_BACK = 5


@pytest.mark.parametrize("keyed", [True, False])
@pytest.mark.parametrize("mark_type", ["DateTime", "BigInt"])
def test_each_load_delivers_exactly_what_is_new_since_the_last_decided_one(db, tmp_path, keyed, mark_type):
    chance = random.Random(f"{keyed} {mark_type}")
    is_remote = not isinstance(db, SQLite)
    timed = mark_type == "DateTime"
    db.run_script(
        f"CREATE TABLE t (id int {'PRIMARY KEY' * keyed}, v text, at {'timestamp' if timed else 'bigint'})"
    )
    loader = Loader(db, tmp_path, "at", mark_type, timedelta(minutes=LOOK_BACK) if timed else LOOK_BACK)
    clock, decided, uncommitted, total = 0, Counter(), [], 0

    def commit(stamp, number, value):
        at = db.literal(stamp if stamp is None or not timed else START + timedelta(minutes=stamp))
        if keyed or chance.random() < 0.2:
            db.run_script(f"DELETE FROM t WHERE id = {number}")
        db.run_script(f"INSERT INTO t VALUES ({number}, {db.literal(value)}, {at})")

    for _ in range(20 if is_remote else 150):
        for _ in range(chance.randrange(6)):
            stamp = chance.choice([clock] * 8 + [None] + [10**8] * timed)
            due = clock + chance.choice([0, 0, chance.randint(1, LOOK_BACK)])
            uncommitted.append((due, stamp, chance.randrange(6), chance.choice(["a", "", None])))
        for _, *row in [entry for entry in uncommitted if entry[0] <= clock]:
            commit(*row)
        uncommitted = [entry for entry in uncommitted if entry[0] > clock]
        source = Counter(
            (number, value, datetime.fromisoformat(at) if isinstance(at, str) else at)
            for number, value, at in db.query("SELECT * FROM t")
        )
        succeeds = chance.random() < 0.75
        rows = loader.load(decide=succeeds)
        assert Counter(rows) == source - decided
        assert loader.last.new_null_marks == sum(row[2] is None for row in rows)
        if succeeds:
            decided, total = source, total + len(rows)
        clock += chance.choice([0, 1])
    assert total > 10
