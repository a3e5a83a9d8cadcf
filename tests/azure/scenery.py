"""Definitions and data that the scenarios share."""

import sqlite3
from contextlib import closing

from azure.storage.queue import QueueClient

_FILES = {"Type": "Parquet", "RelativePath": "orders/", "DataFileName": "orders.parquet"}
EXTRACT_AND_MERGE = [
    {
        "Name": "extract",
        "Type": "SqlToStorage",
        "SourceSystem": "shop",
        "TargetSystem": "lake",
        "WaterMark": {"Column": "version", "Type": "BigInt"},
        "TaskMasterJson": {"Source": {"TableName": "orders"}, "Target": _FILES},
    },
    {
        "Name": "merge",
        "Type": "StorageToSql",
        "DependsOn": "extract",
        "SourceSystem": "lake",
        "TargetSystem": "warehouse",
        "TaskMasterJson": {"Source": _FILES, "Target": {"TableName": "orders"}},
    },
]


def flow(tasks, name="f", **group):
    return {"Name": name, "Groups": [{"Name": "g", "Tasks": tasks, **group}]}


def markers(count):
    return [{"Name": f"t{number}", "Type": "Marker"} for number in range(count)]


def outcomes(instances):
    return [(instance["Status"], instance["Attempts"]) for instance in instances]


def sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def queue(env, name):
    real_name = f"{env['TASKMASTER_PREFIX']}-{name}"
    return QueueClient.from_connection_string(env["AzureWebJobsStorage"], real_name)


def tally(folder, **task):
    """Definitions of the task f/g/t, which adds a row each time that it runs, and a count of the rows."""
    path = folder / "tally.db"
    sql(path, "CREATE TABLE runs (n)")
    task |= {"Name": "t", "Type": "SqlStatement", "TargetSystem": "db"}
    definitions = {
        "Systems": [{"Name": "db", "Type": "SQLite", "Path": str(path)}],
        "Flows": [flow([task | {"TaskMasterJson": {"SQLStatement": "INSERT INTO runs VALUES (1)"}}])],
    }
    return definitions, lambda: len(sql(path, "SELECT n FROM runs"))


def fetch(url, folder, *others, **group):
    """Definitions of the load f/g/fetch, which writes what `url` serves to out.json."""
    task = {
        "Name": "fetch",
        "Type": "RestToStorage",
        "SourceSystem": "api",
        "TargetSystem": "lake",
        "TaskMasterJson": {"Source": {"RelativeUrl": "/"}, "Target": {"DataFileName": "out.json"}},
    }
    return {
        "Systems": [
            {"Name": "api", "Type": "Rest", "BaseUrl": url},
            {"Name": "lake", "Type": "FileServer", "Path": str(folder)},
        ],
        "Flows": [flow([task, *others], **group)],
    }
