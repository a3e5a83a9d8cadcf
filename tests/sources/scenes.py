"""Tasks around a Transfer, and a way to end an attempt as a kill would."""

from contextlib import contextmanager

import pytest

from tests.support.lab import merge


def transfer(settings=None, **more):
    task = {"Name": "transfer", "Type": "Transfer", "SourceSystem": "shop", "TargetSystem": "lake"}
    settings = {"Target": {"RelativePath": "raw"}, **(settings or {})}
    return {**task, "MaxRepeat": 0, "TaskMasterJson": settings, **more}


def reader(name="reader", table="events", **target):
    source = {"RelativePath": f"raw/{table}/*", "DataFileName": "data.parquet"}
    return merge(name, source, {"TableName": name, **target})


def manager(**settings):
    task = {"Name": "manage", "Type": "StorageManagement", "SourceSystem": "lake", "MaxRepeat": 0}
    return {**task, "TaskMasterJson": settings}


def add_events(lab, *numbers, task="transfer"):
    """One load each."""
    for number in numbers:
        lab.shop(f"insert into events (n) values ({number})")
        lab.go(task)


def numbers_in(lab, table="reader"):
    return [n for (n,) in lab.warehouse(f"select n from {table} order by n")]


@contextmanager
def breaking(owner, name, when=lambda *args: True, after=False):
    """The first such call raises, before or after it has had its effect."""
    real, unused = getattr(owner, name), [True]

    def broken(*args, **kwargs):
        if not (when(*args) and unused and unused.pop()):
            return real(*args, **kwargs)
        if after:
            real(*args, **kwargs)
        raise OSError("broken here")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, broken)
        yield
    assert not unused
