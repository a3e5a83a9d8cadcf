"""StorageToStorage with Type Binary."""

from pathlib import Path

import pytest

from taskmaster.backends.embedded.blobs import FolderBlobs
from taskmaster.model.errors import Invalid, Transient
from tests.support.lab import as_yaml, convert, merge

FILES = {"in/a.bin": b"\0\xff", "in/b.txt": b"", "in/x/y/a.bin": b"deep"}


def copy(source=None, target=None, **more):
    source = {"Type": "Binary", "RelativePath": "in", **(source or {})}
    return convert("", "", "copy", source, {"RelativePath": "out", **(target or {})}, **more)


def move(source=None, target=None, **more):
    return copy({"DeleteAfterCompletion": "true", **(source or {})}, target, **more)


def contents(lab):
    return {name: (lab.lake / name).read_bytes() for name in lab.files()}


def under(folder):
    return {name.replace("in/", folder, 1): data for name, data in FILES.items()}


def before_call(monkeypatch, method, number, action):
    real, calls = getattr(FolderBlobs, method), []

    def wrapper(self, name, *args):
        calls.extend([name] * name.startswith(("in/", ".taskmaster/staging")))
        if len(calls) == number and calls[-1] is name:
            action()
        return real(self, name, *args)

    monkeypatch.setattr(FolderBlobs, method, wrapper)


@pytest.fixture(autouse=True)
def files(lab):
    for name, data in FILES.items():
        lab.drop(name, data)


@pytest.mark.parametrize(
    ("source", "target", "copies"),
    [
        ({}, {}, ["a.bin", "b.txt", "x/y/a.bin"]),
        ({"DataFileName": "*.bin"}, {"Type": "Binary", "DataFileName": "*.bin"}, ["a.bin", "x/y/a.bin"]),
        ({"DataFileName": "*.bin", "Recursively": "false"}, {"DataFileName": "unused"}, ["a.bin"]),
        ({"DataFileName": "a.bin", "MaxConcurrentConnections": 0}, {"DataFileName": "c.zip"}, ["c.zip"]),
        ({"RelativePath": "in/*/y", "MaxConcurrentConnections": 100}, {}, ["x/y/a.bin"]),
    ],
)
def test_the_files_that_fit_are_copied_with_their_folders(lab, source, target, copies):
    lab.define(copy(source, target))
    assert lab.go("copy")["Rows"] == len(copies)
    assert contents(lab) == FILES | {f"out/{n}": FILES.get(f"in/{n}", FILES["in/a.bin"]) for n in copies}


@pytest.mark.parametrize("method", ["create", "publish", "delete"])
def test_a_retry_finishes_a_move_and_loses_no_newcomer(lab, monkeypatch, method):
    def interrupt():
        lab.drop("in/new", b"new")
        raise Transient("lost")

    lab.define(move({"MaxConcurrentConnections": 1}, MaxRepeat=1, WaitToRetry="0s"))
    before_call(monkeypatch, method, 2, interrupt)
    assert lab.go("copy")["Attempts"] == 2
    assert contents(lab) == under("out/") | {"out/new" if method == "create" else "in/new": b"new"}


def test_a_file_that_changed_after_its_copy_stays(lab, monkeypatch):
    lab.define(move({"MaxConcurrentConnections": 1}))
    before_call(monkeypatch, "delete", 1, lambda: lab.drop("in/a.bin", b"newer"))
    assert "in/a.bin" in lab.go("copy", "Warning")["Message"]
    assert contents(lab) == under("out/") | {"in/a.bin": b"newer"}


def test_a_file_that_arrives_at_the_moment_of_deletion_stays(lab, monkeypatch):
    def arrive_first(path, to, replace=Path.replace):
        if path == lab.lake / "in/a.bin":
            lab.drop("in/a.bin", b"newer")
        return replace(path, to)

    lab.define(move())
    monkeypatch.setattr(Path, "replace", arrive_first)
    lab.go("copy", "Warning")
    assert contents(lab) == under("out/") | {"in/a.bin": b"newer"}


def test_a_file_whose_copy_is_lost_stays(lab, monkeypatch):
    lab.drop("out/a.bin", b"ol")
    lab.define(move({"MaxConcurrentConnections": 1}))
    before_call(monkeypatch, "publish", 1, lambda: next(lab.lake.glob(".taskmaster/staging/*/*/0")).unlink())
    lab.go("copy", "Warning")
    assert contents(lab)["in/a.bin"] == FILES["in/a.bin"]


def test_a_file_that_changes_during_its_copy_fails_the_attempt(lab, monkeypatch):
    lab.define(move({"MaxConcurrentConnections": 1}))
    before_call(monkeypatch, "create", 1, lambda: lab.drop("in/a.bin", b"longer"))
    assert "in/a.bin changed" in lab.go("copy", "Failed")["Message"]
    assert contents(lab) == FILES | {"in/a.bin": b"longer"}


def test_a_target_inside_the_source_is_not_moved_again(lab):
    lab.drop("in/1999/old", b"old")
    lab.define(move(target={"RelativePath": "in/{yyyy}"}))
    assert lab.go("copy")["Rows"] == 3
    moved = contents(lab)
    assert "No file fits" in lab.go("copy", "Warning")["Message"]
    assert contents(lab) == moved and len(moved) == 4


@pytest.mark.parametrize("folder", ["in", "", "link", "taken"])
def test_an_overlap_destroys_nothing(lab, folder):
    lab.drop("in/in/a.bin", b"inner")
    lab.drop("taken/x", b"a file where a folder is needed")
    (lab.lake / "link").symlink_to(lab.lake / "in")
    before = contents(lab)
    lab.define(move(target={"RelativePath": folder}))
    lab.go("copy", "Warning" if folder == "link" else "Failed")
    assert contents(lab) == before


def test_many_files_leave_the_state_small(lab, monkeypatch):
    for number in range(40):
        lab.drop(f"in/many/{number}", str(number))
    sizes = []

    def measure():
        with lab.app.store.read() as state:
            sizes.extend(len(i.model_dump_json()) for i in state.open_of(task))

    lab.define(move({"MaxConcurrentConnections": 1}))
    task = lab.id_of("f/g/copy")
    before_call(monkeypatch, "publish", 1, measure)
    assert lab.go("copy")["Rows"] == 43 and sizes[0] < 2000


def test_files_move_to_a_container_and_back(lab, azurite):
    lab.drop("in/large", large := bytes(range(256)) * 40_000)
    cloud = azurite.container()
    lab.secret(cloud.secret_name, azurite.account_key)
    lab.systems["cloud"] = as_yaml(cloud)
    back = move({"RelativePath": "out"}, {"RelativePath": "back"}, Name="back", SourceSystem="cloud")
    lab.define(move(TargetSystem="cloud"), back)
    lab.go_through("copy", "back")
    assert contents(lab) == under("back/") | {"back/large": large}
    with azurite.container_client(cloud.container) as container:
        assert list(container.list_blob_names()) == []


@pytest.mark.parametrize(
    "task",
    [
        merge(source={"Type": "Binary"}),
        copy(target={"Type": "Csv"}),
        convert("a.csv", ""),
        copy(Expect={"NoRowsFrom": "SELECT 1"}),
    ],
)
def test_binary_and_rows_do_not_mix(lab, task):
    with pytest.raises(Invalid, match=r"Binary|name the file"):
        lab.define(task)
