"""The zip holds all that the app needs, and nothing else."""

import os
import shutil
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path
from zipfile import ZipFile

from scripts.package import ROOT, build
from tests.azure.scenery import EXTRACT_AND_MERGE, flow, outcomes, sql
from tests.support.functions_host.calls import apply, run
from tests.support.functions_host.host import FunctionsHost

UV = Path(sys.executable).with_name("uv")


def test_the_same_files_give_the_same_zip_whatever_lies_around_them(tmp_path):
    first, second, checkout = tmp_path / "first.zip", tmp_path / "second.zip", tmp_path / "checkout"
    for folder in "functions", "shared":
        shutil.copytree(ROOT / folder, checkout / folder)
    for name in "function_app.py", "host.json", "requirements.txt":
        shutil.copy(ROOT / name, checkout)
    build(first, checkout)
    for name in "local.settings.json", "tests/test_x.py", "functions/__pycache__/x.pyc", "functions/.env":
        (checkout / name).parent.mkdir(exist_ok=True)
        (checkout / name).write_text("not to be deployed")
    os.utime(checkout / "host.json", (10**9, 10**9))
    (checkout / "host.json").chmod(0o600)
    build(second, checkout)

    assert first.read_bytes() == second.read_bytes()
    with ZipFile(first) as archive:
        names = archive.namelist()
    tops = {name.split("/")[0] for name in names}
    assert tops == {"function_app.py", "functions", "host.json", "requirements.txt", "taskmaster"}
    assert "taskmaster/py.typed" in names


def clean_python(folder, requirements):
    """Has the requirements and Microsoft's worker, which on Azure comes with the host."""
    python = folder / "bin/python"
    subprocess.run([UV, "venv", "--quiet", "--python", sys.executable, folder], check=True)
    subprocess.run([UV, "pip", "install", "--quiet", "--python", python, "-r", requirements], check=True)
    worker = distribution("azure-functions-runtime").locate_file("azure_functions_runtime")
    shutil.copytree(worker, next(folder.glob("lib/*/site-packages")) / worker.name)
    return python


def test_the_app_runs_from_the_zip_in_a_clean_environment(azure_env, tmp_path):
    archive, site = tmp_path / "dist/taskmaster.zip", tmp_path / "wwwroot"
    subprocess.run([sys.executable, ROOT / "scripts/package.py", archive], check=True)
    shutil.unpack_archive(archive, site)
    python = clean_python(tmp_path / "venv", site / "requirements.txt")
    assert subprocess.run([python, "-I", "-c", "import taskmaster"], capture_output=True).returncode == 1
    with (site / "taskmaster/__init__.py").open("a") as module:
        module.write("print('taskmaster is', __file__)\n")

    shop, warehouse = tmp_path / "shop.db", tmp_path / "warehouse.db"
    sql(shop, "CREATE TABLE orders (id INTEGER PRIMARY KEY, version INTEGER)")
    sql(shop, "INSERT INTO orders VALUES (1, 10), (2, 20)")
    (tmp_path / "lake").mkdir()
    systems = [
        {"Name": "shop", "Type": "SQLite", "Path": str(shop)},
        {"Name": "lake", "Type": "FileServer", "Path": str(tmp_path / "lake")},
        {"Name": "warehouse", "Type": "SQLite", "Path": str(warehouse)},
    ]
    with FunctionsHost(azure_env, app_folder=site, python=python, speed=60) as host:
        assert set(host.functions) == {"api", "timer", "wake", "work", "loads", "work_poison", "loads_poison"}
        host.fire_timer()
        apply(host, {"Systems": systems, "Flows": [flow(EXTRACT_AND_MERGE)]})
        assert outcomes(run(host, "f")) == [("Succeeded", 1)] * 2
        assert f"taskmaster is {site / 'taskmaster/__init__.py'}" in host.log
    assert sql(warehouse, "SELECT id, version FROM orders ORDER BY id") == [(1, 10), (2, 20)]
