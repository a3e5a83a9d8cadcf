import random

import pytest

from taskmaster.model.errors import Invalid
from taskmaster.operations.definitions.files import export
from taskmaster.operations.definitions.resources import FLOWS, GROUPS, TASKS
from taskmaster.operations.instances import list_instances
from taskmaster.operations.marks import get_mark
from tests.support.definitions import SHOP, fill_shop, flow, marker


def depends_on(home, path):
    return home.call(TASKS.get, Id=home.id_of(path)).model_dump()["DependsOn"]


def test_a_renamed_task_keeps_its_id_mark_and_history(home):
    fill_shop(home.folder)
    home.apply(SHOP)
    home.run("sales")
    id = home.id_of("sales/load/extract")
    renamed = SHOP.replace("Name: extract", "Name: pull\n            RenamedFrom: extract")
    assert [c.action for c in home.apply(renamed).changes] == ["Rename", "Change"]
    again = home.apply(renamed)
    assert (again.changes, again.notices) == ([], [])
    assert home.id_of("sales/load/pull") == id
    assert home.call(get_mark, Id=id).value == "3"
    assert len(home.call(list_instances, Path="sales/load/pull").items) == 1
    assert depends_on(home, "sales/load/merge") == ("pull",)


def test_renames_of_every_kind_reach_what_the_file_does_not_mention(home):
    home.apply(SHOP)
    home.apply(flow(marker("after", DependsOn="sales/load/merge")))
    id = home.id_of("sales/load/extract")
    renames = """
        Systems: [{Name: store, RenamedFrom: shop, Type: SQLite, Path: shop.db}]
        Schedules: [{Name: Late, RenamedFrom: nightly, Cron: 0 0 * * *}]
        Flows: [{Name: orders, RenamedFrom: sales, Groups: [{Name: daily, RenamedFrom: load}]}]
    """
    home.apply(renames)
    task = home.call(TASKS.get, Id=id)
    assert (task.flow, task.group, task.source_system, task.schedule) == ("orders", "daily", "store", "Late")
    assert depends_on(home, "f/g/after") == ("orders/daily/merge",)
    assert home.apply(renames).changes == []


def test_a_task_moves_by_its_former_path(home):
    home.apply(flow(marker("a"), marker("b", DependsOn="a")))
    id = home.id_of("f/g/a")
    home.apply(flow(marker("a", RenamedFrom="f/g/a"), name="other"))
    assert home.id_of("other/g/a") == id
    assert depends_on(home, "f/g/b") == ("other/g/a",)


def test_a_freed_name_can_be_used_in_the_same_file(home):
    home.apply(flow(marker("a"), marker("b")))
    ids = [home.id_of("f/g/a"), home.id_of("f/g/b")]
    shifted = flow(marker("a"), marker("b", RenamedFrom="a"), marker("c", RenamedFrom="b"))
    home.apply(shifted)
    assert [home.id_of("f/g/b"), home.id_of("f/g/c")] == ids
    assert home.id_of("f/g/a") not in ids
    assert home.apply(shifted).changes == []


def test_a_rename_that_does_not_happen_is_pointed_out(home):
    home.apply(flow(marker("a"), marker("b")))
    both, neither = home.apply(flow(marker("b", RenamedFrom="a"), marker("c", RenamedFrom="x"))).notices
    assert "nothing is renamed" in both and "no 'f/g/x' to rename" in neither
    with pytest.raises(Invalid, match="swapped"):
        home.apply(flow(marker("a", RenamedFrom="b"), marker("b", RenamedFrom="a")))


@pytest.mark.parametrize("seed", range(4))
def test_dependencies_survive_any_renames_and_moves(home, seed):
    rng, paths = random.Random(seed), []
    for n in range(10):
        task = marker(
            f"t{n}", Flow=rng.choice("ab"), Group=rng.choice("xy"), DependsOn=rng.sample(paths, min(n, 2))
        )
        home.call(TASKS.create, Definition=task)
        paths.append(f"{task['Flow']}/{task['Group']}/t{n}")

    def graph():
        with home.app.store.read() as state:
            return {saved.id: state.catalog.graph.upstream(saved.id) for saved in state.catalog.all("Task")}

    before = graph()
    for n in range(25):
        resource = rng.choice([FLOWS, GROUPS, TASKS])
        body = rng.choice(home.call(resource.list).items).model_dump(mode="json")
        body["Name"] = rng.choice([f"n{n}", body["Name"].swapcase()])
        if resource is GROUPS:
            body |= {"Name": f"n{n}", "Flow": rng.choice(home.call(FLOWS.list).items).name}
        home.call(resource.update, Id=body["Id"], Definition=body)
        assert graph() == before
        assert home.apply(home.call(export).text).changes == []
