"""Small sets of definitions, and a source database, for tests of the use cases, API and command line."""

import sqlite3
from contextlib import closing

SHOP = """
Systems:
  - {Name: shop, Type: SQLite, Path: shop.db}
  - {Name: warehouse, Type: SQLite, Path: warehouse.db}
  - {Name: lake, Type: FileServer, Path: lake}
Schedules:
  - {Name: Nightly, Cron: 0 30 2 * * *, TimeZone: Europe/Berlin}
Flows:
  - Name: sales
    Groups:
      - Name: load
        Tasks:
          - Name: extract
            Type: SqlToStorage
            Schedule: Nightly
            SourceSystem: shop
            TargetSystem: lake
            WaterMark: {Column: id, Type: BigInt}
            TaskMasterJson:
              Source: {TableName: orders}
              Target: {RelativePath: orders/, DataFileName: orders.parquet}
          - Name: merge
            Type: StorageToSql
            DependsOn: [extract]
            SourceSystem: lake
            TargetSystem: warehouse
            TaskMasterJson:
              Source: {RelativePath: orders/, DataFileName: orders.parquet}
              Target: {TableName: orders}
"""
DB = {"Name": "db", "Type": "SQLite", "Path": "db.sqlite"}


def fill_shop(folder, ids=(1, 2, 3)):
    (folder / "lake").mkdir(exist_ok=True)
    with closing(sqlite3.connect(folder / "shop.db")) as db, db:
        db.execute("create table if not exists orders (id integer primary key)")
        db.executemany("insert into orders values (?)", [(id,) for id in ids])


def marker(name, **keys):
    return {"Name": name, "Type": "Marker", **keys}


def statement(name, sql, **keys):
    settings = {"SQLStatement": sql}
    return {"Name": name, "Type": "SqlStatement", "TargetSystem": "db", "TaskMasterJson": settings, **keys}


def flow(*tasks, name="f", **sections):
    """One flow with one group, `g`."""
    return {"Flows": [{"Name": name, "Groups": [{"Name": "g", "Tasks": list(tasks)}]}], **sections}
