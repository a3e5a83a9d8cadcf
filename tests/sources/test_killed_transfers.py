"""A worker that is killed or frozen in a Transfer leaves what an undisturbed one leaves."""

from contextlib import closing

import pytest

from taskmaster.scheduling.planning import start_run
from tests.crashes.workers import Workers
from tests.sources.scenes import numbers_in, reader, transfer
from tests.support.lab import Lab
from tests.support.waiting import until


@pytest.fixture
def lab(tmp_path):
    env = {"TASKMASTER_HOME": str(tmp_path / "home"), "TASKMASTER_LEASE_SECONDS": "2"}
    with closing(Lab(env, tmp_path)) as lab:
        yield lab


def start(txn):
    task = txn.state.catalog.task(txn.state.catalog.get("Task", "f/g/transfer").id)
    return start_run(txn, [task], "test")[0].id


def test_each_table_is_delivered_once(lab, shop):
    # One table at a time, so that no other thread is frozen with a lock on the state.
    lab.define(transfer({"TablesAtOnce": 1}), reader())
    faults = [("after deciding", "SIGKILL"), ("after publishing", "SIGKILL"), ("before deciding", "SIGSTOP")]
    with Workers(lab.env, lab.folder) as workers:
        for number, (step, signal) in enumerate(faults, 2):
            lab.shop(f"insert into events (n) values ({number})")
            workers.top_up()
            workers.arm(step, signal)
            id = lab.app.store.transact(start)
            victim = workers.victim()
            until(lambda id=id: lab.app.history.instance(id))
            ended = lab.app.history.instance(id)
            assert (ended.status, ended.attempts > 1) == ("Succeeded", True), ended.message
        workers.thaw(victim)
    lab.go("reader")
    assert numbers_in(lab) == [1, 2, 3, 4]
    assert [name for name in lab.files() if name.startswith("raw/")] == [
        *(f"raw/events/v000001/data.000000000{n}.parquet" for n in (1, 2, 3)),
        *(f"raw/items/v00000{n}/data.parquet" for n in (1, 2, 3)),
    ]
