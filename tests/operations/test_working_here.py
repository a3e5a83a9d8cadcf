"""A command that does its own work ends, and keeps what is done, whatever befalls it."""

import signal
import threading

import pytest

from taskmaster.model.errors import Transient
from taskmaster.model.instances import Outcome, Status
from taskmaster.operations.client import LocalClient
from taskmaster.operations.interventions import Rerun, rerun
from taskmaster.tasks.marker import Marker
from taskmaster.worker import worker
from tests.operations.operating import hourly
from tests.support.definitions import flow, marker
from tests.support.deployment import ADMIN


def before_next_commit(home, monkeypatch, fault):
    table = home.app.store.table

    def commit(writes):
        monkeypatch.delattr(table, "commit")
        fault()
        return table.commit(writes)

    monkeypatch.setitem(vars(table), "commit", commit)


def test_a_rerun_does_not_wait_for_a_slot_that_is_not_open(desk):
    desk.define(
        hourly("a"),
        {"name": "late", "schedule": "evening"},
        hourly("b", "a", {"task": "late", "match": "SameDate"}),
        hourly("c", "b"),
        schedules={"evening": "0 23 * * *"},
    )
    desk.advance(hours=1)
    failed = desk.run("a", Status.FAILED)
    LocalClient(desk.app, ADMIN).see_through(rerun, Rerun(ids=[failed.id]), lambda *_: None)
    assert [desk.statuses(name) for name in "abc"] == [["Succeeded"], ["Waiting"], ["Waiting"]]
    assert "is not open yet" in desk.why(desk.open("b")[0])


def test_a_panic_in_a_library_fails_the_attempt(home, monkeypatch):
    class Panic(BaseException):
        pass

    def panic(*_):
        raise Panic("index out of bounds")

    monkeypatch.setattr(Marker, "run", panic)
    home.apply(flow(marker("a")))
    assert [(i["Status"], i["Message"]) for i in home.run("f")] == [("Failed", "Panic: index out of bounds")]


def test_an_outcome_outlasts_an_outage_of_the_store(home, monkeypatch):
    def outage():
        raise Transient("Could not reach the table.")

    def run(*_):
        before_next_commit(home, monkeypatch, outage)
        return Outcome(rows=7)

    monkeypatch.setattr(Marker, "run", run)
    home.apply(flow(marker("a")))
    assert [(i["Status"], i["Attempts"], i["Rows"]) for i in home.run("f")] == [("Succeeded", 1, 7)]


def test_ctrl_c_lets_a_commit_end(home, monkeypatch):
    def ctrl_c():
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        threading.Event().wait(0.1)

    home.apply(flow(marker("a")))
    before_next_commit(home, monkeypatch, ctrl_c)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            home.run("f")
    finally:
        signal.signal(signal.SIGINT, usual)
    with home.app.store.read() as state:
        assert [instance.status for instance in state.instances.values()] == ["Queued"]


def test_an_attempt_that_ignores_its_timeout_does_not_hold_the_run(home, monkeypatch):
    let_go = threading.Event()
    monkeypatch.setattr(Marker, "run", lambda *_: let_go.wait() and Outcome())
    monkeypatch.setattr(worker, "_STOP_SECONDS", 0)
    with type(home)({**home.env, "TASKMASTER_LEASE_SECONDS": "1"}, home.folder) as quick:
        quick.apply(flow(marker("a", Timeout="1s")))
        try:
            [instance] = quick.run("f")
        finally:
            let_go.set()
            quick.app.worker.stop(grace=10)
    assert instance["Status"] == "Failed" and "Timed out" in instance["Message"]
