"""The scheduler's settings, as files give them."""

import pytest

from taskmaster.model.errors import Invalid, Refused
from taskmaster.operations.definitions.files import export
from taskmaster.operations.definitions.resources import CALENDARS, FLOWS, GROUPS
from taskmaster.operations.instances import list_instances
from tests.support.definitions import DB, flow, marker, statement

EVERYTHING = """
Systems:
  - {Name: db, Type: SQLite, Path: db.sqlite, LoadLimit: 100, Runtimes: [default, basement], Paused: no}
  - {Name: inbox, Type: FileServer, Path: inbox}
  - {Name: chat, Type: Webhook, SecretName: chat-address, Format: teams}
Calendars:
  - {Name: office, WorkingDays: [mon, TUE], Holidays: [01-01, 2027-03-26]}
Schedules:
  - {Name: third, Every: monthly, Day: 3, Calendar: Office, At: 7:00}
  - {Name: weekly, Every: week, Weekdays: sun, At: [06:00, 22:30]}
Flows:
  - Name: f
    Schedule: weekly
    Recipients: [ops@example.com, CHAT]
    Tags: 2027
    Groups:
      - Name: g
        MultidayMode: fully processed
        Tasks:
          - {Name: 1.10, Type: Marker, NotBefore: 22:00, NotAfter: 02:00, StartDate: 2027-01-01}
          - Name: b
            Type: Marker
            DependsOn: 1.10
            Deadline: 06:00
            WaitForFile: {System: INBOX, Pattern: a.csv}
      - Name: h
        DependsOn: {group: G, type: TasksMatchedByTagAndSchedule}
        Tasks:
          - Name: c
            Type: Marker
            Schedule: third
            Deadline: 90m
            DependsOn: [{task: g/B, match: period}, {Task: f/g/1.10, Type: Exclusive}]
"""


def test_every_key_survives_an_export(home):
    home.apply(EVERYTHING)
    text = home.call(export).text
    assert home.apply(text).changes == home.apply(EVERYTHING).changes == []
    assert "Paused" not in text and "Match: Period" in text


def test_renames_reach_calendars_recipients_awaited_systems_and_groups(home):
    home.apply(EVERYTHING)
    home.apply(
        """
        Systems:
          - {Name: post, RenamedFrom: inbox, Type: FileServer, Path: inbox}
          - {Name: room, RenamedFrom: chat, Type: Webhook, SecretName: chat-address}
        Calendars: [{Name: bank, RenamedFrom: office}]
        Flows: [{Name: other, Groups: [{Name: first, RenamedFrom: f/g}]}]
        """
    )
    text = home.call(export).text
    assert all(new in text for new in ("System: post", "- room", "Calendar: bank", "Group: other/first"))
    assert home.id_of("f/h/c") and "Task: other/first/b" in text


def test_what_is_named_cannot_be_deleted(home):
    home.apply(EVERYTHING)
    with pytest.raises(Refused, match="schedule 'third'"):
        home.call(CALENDARS.delete, Id=home.call(CALENDARS.list).items[0].id)
    with pytest.raises(Refused, match="group 'f/h'"):
        home.call(GROUPS.delete, Id=home.id_of("f/g"))


def on_db(system=None, **keys):
    return flow(statement("a", "select 1", **keys), Systems=[DB | (system or {})])


@pytest.mark.parametrize(
    ("definitions", "field", "message"),
    [
        (on_db({"LoadLimit": 30}, Weight=40), "Weight", "LoadLimit of system 'db' is 30"),
        (on_db({"Runtimes": "basement"}, Runtime="attic"), "Runtime", "use basement"),
        (on_db(Recipients="db"), "Recipients[0]", "not a system of type Webhook"),
        (on_db(Recipients="a@b.example, c@d.example"), "Recipients[0]", "one e-mail address"),
        (on_db(WaitForFile={"System": "db", "Pattern": "a"}), "WaitForFile.System", "files"),
        (on_db(StartDate="01/02/2027"), "StartDate", "year, month and day"),
        (flow(marker("a"), marker("b", DependsOn="a", ExecutionMode="Schedule")), "ExecutionMode", "clock"),
        (flow(marker("a", DependsOn={"Task": "a", "Type": "Exclusive"})), "DependsOn[0]", "itself"),
    ],
)
def test_a_task_that_could_never_start_is_refused(home, definitions, field, message):
    with pytest.raises(Invalid) as caught:
        home.apply(definitions)
    problem = caught.value.problems[0]
    assert problem.field.endswith(field) and message in problem.message and problem.line
    assert home.call(FLOWS.list).items == []


def test_a_limit_cannot_be_lowered_below_a_tasks_weight(home):
    home.apply(on_db(Weight=40))
    with pytest.raises(Invalid, match=r"Systems\[0\]: this no longer fits the task 'f/g/a'"):
        home.apply({"Systems": [DB | {"LoadLimit": 30}]}, DryRun=True)


def test_a_cycle_through_a_groups_dependency_is_refused_with_its_path(home):
    first = {"Name": "g", "Tasks": [marker("a", DependsOn="h/b")]}
    home.apply({"Flows": [{"Name": "f", "Groups": [first, {"Name": "h", "Tasks": [marker("b")]}]}]})
    with pytest.raises(Invalid, match=r"f/g/a -> f/h/b.*group 'h'|f/h/b -> f/g/a.*group 'h'"):
        home.apply({"Flows": [{"Name": "f", "Groups": [{"Name": "h", "DependsOn": "g"}]}]})


def test_a_pause_outlives_a_file_that_does_not_mention_it(home):
    home.apply(on_db({"Paused": "disk swap"}))
    assert home.apply(on_db()).changes == []
    assert "paused (disk swap)" in home.run("f")[0]["Message"]
    home.apply(on_db({"Paused": False}))
    assert home.run("f")[0]["Status"] == "Succeeded"


def test_insert_into_current_schedule_gives_the_latest_slot_once_and_is_not_stored(home):
    for dry_run in (True, False, False):
        home.apply(flow(marker("a", Schedule="Quarterly", InsertIntoCurrentSchedule="true")), DryRun=dry_run)
        home.app.worker.tick(plan=True)
        assert len(home.call(list_instances).items) == (not dry_run)
    assert "Insert" not in home.call(export).text
