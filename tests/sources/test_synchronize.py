"""Each database comes with a task that reports how its structure changed."""

import pytest

from taskmaster.model.errors import NotFound, Refused
from taskmaster.operations.definitions.files import export
from taskmaster.operations.definitions.resources import FLOWS, SYSTEMS, TASKS
from taskmaster.operations.structures import get_structure
from tests.support.deployment import Deployment

DB = {"Name": "db", "Type": "SQLite", "Path": "shop.db"}


def own_tasks(lab):
    return [(task.name, task.source_system) for task in lab.call(TASKS.list, Flow="_system").items]


def system_id(lab, name):
    return lab.call(SYSTEMS.list, Name=name).items[0].id


def test_new_dropped_and_changed_tables_and_columns_are_reported(lab):
    def synchronize(sql):
        lab.shop(sql)
        [instance] = lab.run("_system/synchronize/shop")
        return instance["Status"], instance["Message"]

    lab.systems["shop"]["Selection"] = {"ExcludeTables": "tmp"}
    lab.define()
    with pytest.raises(NotFound, match="Run '_system/synchronize/shop'"):
        lab.call(get_structure, Id=system_id(lab, "shop"))
    first = "create table a (x int, y text); create table b (x int); create table tmp (x int)"
    assert synchronize(first) == ("Succeeded", "Tables: 3.")
    assert synchronize("alter table a add z real; drop table tmp; create table c (x int)") == (
        "Succeeded",
        "New column a.z (REAL). Dropped table tmp. New table c.",
    )
    assert synchronize("drop table a; drop table b; create table a (x text not null, z real)") == (
        "Warning",
        "Changed column a.x (INT to TEXT NOT NULL). Dropped column a.y (TEXT). Dropped table b.",
    )
    structure = lab.call(get_structure, Id=system_id(lab, "shop"))
    assert [(t.table_name, len(t.columns)) for t in structure.tables] == [("a", 2), ("c", 1)]
    assert len(structure.changes) == 3
    assert synchronize("select 1") == ("Succeeded", "No change.")


def test_the_task_follows_its_system_and_stays_out_of_sight(lab):
    assert [change.path for change in lab.apply({"Systems": [DB | {"LoadLimit": 1}]}).changes] == ["db"]
    assert own_tasks(lab) == [("db", "db")]
    assert not lab.call(TASKS.list).items and not lab.call(FLOWS.list).items
    assert "_system" not in lab.call(export).text
    assert len(lab.apply({"Systems": [DB | {"Name": "new", "RenamedFrom": "db"}, DB]}).changes) == 2
    assert own_tasks(lab) == [("new", "new"), ("db", "db")]
    lab.apply({"Systems": [DB | {"Type": "FileServer"}]})
    lab.call(SYSTEMS.delete, Id=system_id(lab, "new"))
    assert own_tasks(lab) == []


def test_once_scheduled_or_depended_on_it_is_exported(lab, tmp_path):
    lab.apply({"Systems": [DB, DB | {"Name": "other"}]})
    own = {"Name": "db", "Type": "Synchronize", "SourceSystem": "db", "Schedule": "Every Hour"}
    after = {"Name": "t", "Type": "Marker", "DependsOn": "_system/synchronize/other"}
    flows = [("_system", "synchronize", own), ("f", "g", after)]
    lab.apply({"Flows": [{"Name": f, "Groups": [{"Name": g, "Tasks": [t]}]} for f, g, t in flows]})
    text = lab.call(export).text
    assert "Every Hour" in text and not lab.apply(text).changes
    with Deployment({"TASKMASTER_HOME": str(tmp_path / "second")}, tmp_path) as second:
        second.apply(text)
        assert second.call(export).text == text
    with pytest.raises(Refused, match="needed by"):
        lab.call(SYSTEMS.delete, Id=system_id(lab, "other"))
