import pytest

from taskmaster.model.errors import Invalid, NotFound, Refused, Stale
from taskmaster.operations.definitions.resources import TASKS
from taskmaster.operations.definitions.selections import copy_tasks
from taskmaster.operations.instances import list_executions
from taskmaster.operations.marks import get_mark, list_mark_revisions, list_marks, reset_mark, set_mark
from taskmaster.operations.runs import run_task
from tests.support.definitions import SHOP, fill_shop, flow, marker

EXTRACT = "sales/load/extract"


@pytest.fixture
def extract(home):
    fill_shop(home.folder)
    home.apply(SHOP)
    return home.id_of(EXTRACT)


def test_a_load_goes_on_from_a_mark_set_by_hand(home, extract):
    assert home.call(set_mark, Id=extract, Value=" +02 ").value == "2"
    home.apply(SHOP.replace("Schedule: Nightly", "MaxRepeat: 0"))
    assert home.run(EXTRACT)[0]["Rows"] == 1
    moves = home.call(list_mark_revisions, Id=extract).items
    assert [(r.by, r.value["Value"]) for r in moves] == [("instance 1", "3"), ("tester", "2")]
    with pytest.raises(Stale):
        home.call(set_mark, Id=extract, Value="1", IfMatch='"1"')


@pytest.mark.parametrize(
    ("type", "given", "kept", "wrong"),
    [
        ("BigInt", "-7", "-7", ["1.5", "1_000", str(2**63), ""]),
        ("DateTime", "2025-03-01 14:30Z", "2025-03-01T14:30:00+00:00", ["01/02/2025", "5"]),
    ],
)
def test_values_are_checked_for_the_type(home, extract, type, given, kept, wrong):
    home.apply(SHOP.replace("BigInt", type))
    assert home.call(set_mark, Id=extract, Value=given).value == kept
    for value in wrong:
        with pytest.raises(Invalid, match=r"^Value: "):
            home.call(set_mark, Id=extract, Value=value)


def test_only_tasks_with_a_mark_are_listed(home, extract):
    assert [mark.task for mark in home.call(list_marks).items] == [EXTRACT]
    with pytest.raises(NotFound, match="has no water mark"):
        home.call(get_mark, Id=home.id_of("sales/load/merge"))
    home.apply(SHOP.replace("Source: {TableName", "Source: {IncrementalType: Full, TableName"))
    assert home.call(list_marks).total == 0


def test_a_reset_names_its_readers_and_then_starts_over(home, extract):
    home.run("sales")
    home.apply(SHOP.replace("DependsOn: [extract]", ""))
    foreseen = home.call(reset_mark, Id=extract, DryRun=True)
    assert "'sales/load/merge' will get every row again" in foreseen.consequences[1]
    assert home.call(get_mark, Id=extract).value == "3"
    home.call(reset_mark, Id=extract)
    assert home.call(get_mark, Id=extract).value is None
    assert home.run(EXTRACT)[0]["Rows"] == 3


def test_any_load_can_be_reset_and_nothing_else(home, extract):
    home.run("sales")
    assert home.run("sales/load/merge")[0]["Rows"] == 0
    home.call(reset_mark, Id=home.id_of("sales/load/merge"))
    assert home.run("sales/load/merge")[0]["Rows"] == 3
    home.apply(flow(marker("a")))
    with pytest.raises(Refused, match="nothing to reset"):
        home.call(reset_mark, Id=home.id_of("f/g/a"))


def test_a_copy_has_no_mark_value(home, extract):
    home.run(EXTRACT)
    [copy] = home.call(copy_tasks, Ids=[extract]).items
    assert home.call(get_mark, Id=copy.id).value is None


def test_a_running_load_keeps_its_mark_and_its_task(home, extract):
    home.call(TASKS.delete, Id=home.id_of("sales/load/merge"))
    run_id = home.call(run_task, Id=extract).run_id
    [attempt] = home.app.worker.claim([("loads", run_id)])
    assert [e.status for e in home.call(list_executions, Id=run_id).items] == ["Running"]
    for use_case, fields in ((set_mark, {"Value": "1"}), (reset_mark, {}), (TASKS.delete, {})):
        with pytest.raises(Refused, match="is loading"):
            home.call(use_case, Id=extract, **fields)
    home.app.worker.run(attempt)
    home.call(TASKS.delete, Id=extract)
