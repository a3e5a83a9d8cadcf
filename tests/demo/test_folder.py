"""What the demo does, and refuses to do, to the folder that it is given."""

import re
import socket

import httpx
import pytest

from taskmaster.operations.client import LocalClient
from taskmaster.operations.definitions.files import Apply, apply, export
from taskmaster.operations.demo.folder import open_demo
from taskmaster.operations.runs import StartRun
from taskmaster.operations.use_case import Nothing
from tests.demo.running import command, sources, warehouse
from tests.support.deployment import ADMIN, Deployment


def api_port(folder):
    return int(re.search(r"127\.0\.0\.1:(\d+)", (folder / "definitions.yaml").read_text())[1])


def run(demo):
    return {
        instance.status
        for instance in LocalClient(demo.app, ADMIN).run(StartRun(path="sales"), lambda *_: None).instances
    }


def test_a_home_with_other_definitions_is_refused_and_left_alone(tmp_path):
    home = tmp_path / "home"
    with Deployment({"TASKMASTER_HOME": str(home)}, tmp_path) as mine:
        mine.apply({"Flows": [{"Name": "sales"}]})
        before = mine.call(export), set(home.rglob("*"))
        done = command("demo", "--port", "0", "--home", home)
        assert done.returncode == 2
        assert "holds definitions that are not the demo's" in done.stderr
        assert (mine.call(export), set(home.rglob("*"))) == before


@pytest.mark.parametrize("name", ["definitions.yaml", "warehouse.db"])
def test_a_users_file_is_not_written_over(tmp_path, name):
    (tmp_path / name).write_text("mine")
    done = command("demo", "--port", "0", "--home", tmp_path)
    assert done.returncode == 2
    assert f"{name} is not the demo's" in done.stderr
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "mine")]


def test_a_second_demo_in_the_same_folder_is_refused_and_disturbs_nothing(tmp_path):
    with open_demo(tmp_path, ADMIN) as first:
        done = command("demo", "--port", "0", "--home", tmp_path)
        assert done.returncode == 2
        assert "already running" in done.stderr
        assert run(first) == {"Succeeded"}


def test_it_survives_a_moved_folder_and_the_loss_of_its_apis_port(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    with open_demo(old, ADMIN) as demo:
        assert run(demo) == {"Succeeded"}
        apply(demo.app, ADMIN, Apply(text="Schedules: [{Name: Often, Cron: 5 4 * * *}]"))
    old.rename(new)
    with socket.create_server(("127.0.0.1", taken := api_port(new))), open_demo(new, ADMIN) as demo:
        demo.business.trade()
        assert run(demo) == {"Succeeded"}
        stored = export(demo.app, ADMIN, Nothing()).text
    assert api_port(new) != taken
    assert f"127.0.0.1:{api_port(new)}" in stored
    assert "5 4 * * *" in stored
    assert warehouse(new) == sources(new)
    assert not old.exists()


def test_the_api_wants_the_secret_and_answers_in_pages(tmp_path):
    with (
        open_demo(tmp_path, ADMIN) as demo,
        httpx.Client(base_url=f"http://127.0.0.1:{api_port(tmp_path)}", trust_env=False) as api,
    ):
        token = demo.app.backend.secrets.get("demo-weather-token")
        assert api.get("/forecasts").status_code == 401
        page = api.get("/forecasts", headers={"Authorization": f"Bearer {token}"}).json()
    assert (len(page["items"]), page["next"]) == (10, "/forecasts?start=10")
    assert token not in (tmp_path / "definitions.yaml").read_text()


def test_an_address_is_refused_before_anything_is_made(tmp_path):
    done = command("demo", "--port", "0", "--url", "elsewhere", cwd=tmp_path)
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert "Drop --url" in done.stderr
