import os
from datetime import UTC, datetime

import pytest
from azure.storage.blob import ContainerClient

from taskmaster.model.errors import Invalid
from taskmaster.operations.runs import get_progress, start_run
from tests.support.definitions import marker
from tests.support.lab import as_yaml, extract, merge

DAILY_FILE = {"RelativePath": "in", "DataFileName": "{bizdate}.csv"}


def gate(**wait):
    return marker("gate", WaitForFile={"System": "lake", "Pattern": "in/*.csv", **wait})


def drop(lab, name, content="n\n1\n", age=0):
    lab.drop(name, content)
    os.utime(lab.lake / name, (lab.now.timestamp() - age,) * 2)


def start(lab):
    id = lab.call(start_run, Path="f").run_id
    lab.advance()
    return id


def told(lab, id):
    [delayed] = lab.call(get_progress, Id=id).delayed
    return delayed.message


def test_a_late_file_lets_later_slots_go_on(lab):
    task = merge(source=DAILY_FILE, target={"Mode": "Append"}, WaitForFile={"GiveUpAfter": "3d"})
    lab.flow(task, Schedule="Daily")
    lab.advance(days=1)
    drop(lab, "in/2025-03-02.csv", "n\n2\n")
    lab.advance(days=1)
    assert [(i.slot.day, i.status, i.attempts) for i in lab.open()] == [(2, "Waiting", 0)]
    drop(lab, "in/2025-03-01.csv", age=9999)
    lab.advance(minutes=1)
    assert lab.warehouse("select n from orders") == [(2,)]
    lab.advance(seconds=30)
    assert lab.warehouse("select n from orders") == [(2,), (1,)]
    assert [(i.status, i.attempts) for i in lab.app.history.instances()] == [("Succeeded", 1)] * 2


def test_a_growing_file_is_read_once_it_has_stopped(lab):
    lab.flow(merge(source={"DataFileName": "a.csv", "TriggerUsingAzureStorageCache": "true"}))
    drop(lab, "orders/a.csv")
    id = start(lab)
    for rows in (2, 3):
        assert "orders/a.csv to stop changing" in told(lab, id)
        drop(lab, "orders/a.csv", "n\n" + "1\n" * rows)
        lab.advance(seconds=30)
    lab.advance(seconds=30)
    assert lab.ended(id).rows == 3


@pytest.mark.parametrize(("choice", "status"), [("Fail", "Failed"), ("Skip", "Skipped")])
def test_giving_up_says_what_was_awaited_and_is_not_retried(lab, choice, status):
    lab.flow(gate(GiveUpAfter="2h", OnGiveUp=choice), MaxRepeat=3)
    id = start(lab)
    lab.advance(minutes=119)
    assert "in/*.csv to arrive" in told(lab, id)
    lab.advance(minutes=1)
    ended = lab.ended(id)
    assert (ended.status, ended.message) == (
        status,
        "Waited 2h for the file in/*.csv in 'lake'. It did not arrive.",
    )


def test_a_blob_is_awaited_through_storage_errors(lab, azurite):
    system = azurite.container()
    lab.systems["lake"], lab.now = as_yaml(system), datetime.now(UTC)
    lab.flow(gate())
    id = start(lab)
    assert "the last look failed" in told(lab, id)
    lab.secret("storage-key", azurite.account_key)
    lab.advance(minutes=1)
    assert "failed" not in told(lab, id)
    with ContainerClient.from_connection_string(azurite.connection_string, system.container) as container:
        container.upload_blob("in/a.csv", b"1")
        lab.advance(minutes=1)
        container.upload_blob("in/a.csv", b"2", overwrite=True)
    lab.advance(seconds=30)
    assert "to stop changing" in told(lab, id)
    lab.advance(seconds=30)
    assert lab.ended(id).status == "Succeeded"


def test_a_run_tells_of_a_wait_for_its_window(lab):
    lab.flow(marker("a", NotBefore="22:00"))
    assert "from 22:00" in told(lab, start(lab))


@pytest.mark.parametrize(
    ("task", "key"),
    [
        (extract(WaitForFile={"Pattern": "a"}), "System"),
        (marker("a", WaitForFile={"System": "lake"}), "Pattern"),
    ],
)
def test_a_wait_needs_storage_and_a_pattern(lab, task, key):
    with pytest.raises(Invalid, match=f"WaitForFile.{key}: name the"):
        lab.flow(task)
