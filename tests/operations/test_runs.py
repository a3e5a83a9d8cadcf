from datetime import timedelta

import pytest

from taskmaster.model.errors import NotFound, Refused
from taskmaster.operations import instances
from taskmaster.operations.definitions.resources import TASKS
from taskmaster.operations.instances import get_log, list_executions, list_instances, list_loads
from taskmaster.operations.runs import get_progress, get_run, start_run
from tests.support.definitions import DB, SHOP, fill_shop, flow, marker, statement
from tests.support.deployment import Deployment

FAILING = flow(marker("a"), statement("b", "select * from nope"), marker("c", DependsOn="b"), Systems=[DB])


def listed(home, **query):
    ids, cursor = [], None
    while True:
        page = home.call(list_instances, Cursor=cursor, **query)
        ids += [instance.id for instance in page.items]
        if (cursor := page.next) is None:
            return ids


def test_a_run_ends_with_its_blocked_dependants_saying_why(backend_env, tmp_path):
    with Deployment(backend_env, tmp_path) as home:
        home.apply(FAILING)
        a, b, c = home.run("F/")
        assert [i["Status"] for i in (a, b, c)] == ["Succeeded", "Failed", "Waiting"]
        assert "'f/g/b' (instance 2) ended as Failed" in c["Message"]
        assert [e.status for e in home.call(list_executions, Id=b["Id"]).items] == ["Failed"]
        assert "select * from nope" in [line.text for line in home.call(get_log, Id=2, Attempt=1).items]
        assert listed(home, PageSize=2) == [3, 2, 1]


def test_inactive_tasks_are_left_out(home):
    home.apply(flow(marker("a", IsActive=False), marker("b", DependsOn="a")))
    assert [(i["Task"], i["Status"]) for i in home.run("f")] == [("f/g/b", "Succeeded")]
    with pytest.raises(Refused, match="task 'a' is inactive"):
        home.run("f/g/a")
    with pytest.raises(NotFound, match="Did you mean 'f/g/b'"):
        home.run("b")


def test_a_run_is_read_apart_from_its_neighbours(home):
    home.apply(flow(*(marker(f"t{n}") for n in range(6))))
    for path in ("f", "f/g/t0", "f"):
        home.run(path)
    started = home.call(start_run, Path="f")
    assert [len(home.call(get_run, Id=id).instances) for id in (1, 7, 8, 14)] == [6, 1, 6, 6]
    assert not home.call(get_run, Id=started.run_id).is_settled
    for use_case in (get_run, get_progress):
        with pytest.raises(NotFound):
            home.call(use_case, Id=2)


@pytest.mark.parametrize("scanned", [2, 3000])
def test_instances_are_filtered_and_paged_across_open_and_ended(home, monkeypatch, scanned):
    monkeypatch.setattr(instances, "MAX_SCANNED", scanned)
    home.apply(FAILING)
    home.apply({"Flows": [{"Name": "f", "Groups": [{"Name": "h", "Tasks": [marker("d")]}]}]})
    home.run("f")
    home.run("f")
    assert listed(home, PageSize=3) == [8, 7, 6, 5, 4, 3, 2, 1]
    assert listed(home, Path="f/h", PageSize=1) == [8, 4]
    assert listed(home, Path="f/g/c") == [7, 3]
    assert listed(home, Status="failed") == listed(home, Status="Failed", Path="f") == [6, 2]
    assert listed(home, Status="Waiting") == [7]
    assert len(home.call(list_instances).items) == min(scanned, 8)


def test_history_and_revisions_outlive_their_task(home):
    home.apply(flow(marker("a")))
    home.run("f")
    home.call(TASKS.delete, Id=(id := home.id_of("f/g/a")))
    assert listed(home, Path="f/g/a") == [1]
    assert [r.action for r in home.call(TASKS.revisions, Id=id).items] == ["Deleted", "Created"]
    with pytest.raises(NotFound):
        listed(home, Path="f/g/never")


def test_the_load_log_lists_each_delivery(home):
    home.apply(SHOP)
    for ids in ((1, 2), (3,)):
        fill_shop(home.folder, ids)
        home.run("sales/load/extract")
    first = home.call(list_loads, Id=(id := home.id_of("sales/load/extract")), PageSize=1)
    second = home.call(list_loads, Id=id, Cursor=first.next)
    assert [(load.rows, load.mark_to) for load in first.items + second.items] == [(2, "2"), (1, "3")]
    assert second.next is None


def test_start_keys_have_a_limit_and_lapse_without_a_scheduler(desk, monkeypatch):
    monkeypatch.setattr("taskmaster.operations.runs.MAX_START_KEYS", 1)
    desk.define({"name": "a"})
    desk.call(start_run, Path="f", IdempotencyKey="first")
    assert desk.call(start_run, Path="f", IdempotencyKey="first").is_repeat
    with pytest.raises(Refused, match="without a key"):
        desk.call(start_run, Path="f", IdempotencyKey="second")
    desk.clock.now += timedelta(days=8)
    assert desk.call(start_run, Path="f", IdempotencyKey="second").run_id == 2
