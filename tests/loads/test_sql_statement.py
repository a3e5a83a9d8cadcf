import pytest


def statement(sql, **task):
    settings = {"SQLStatement": sql, **task.pop("settings", {})}
    return {"Name": "sql", "Type": "SqlStatement", "TaskMasterJson": settings, **task}


@pytest.mark.parametrize(
    ("systems", "expected"),
    [
        ({"SourceSystem": "shop"}, [1, 0]),
        ({"TargetSystem": "warehouse"}, [0, 1]),
        ({"SourceSystem": "shop", "TargetSystem": "warehouse"}, [1, 1]),
        ({"SourceSystem": "shop", "TargetSystem": "shop"}, [1, 0]),
    ],
)
def test_it_runs_once_on_each_system_that_is_named(lab, systems, expected):
    for database in (lab.shop, lab.warehouse):
        database("create table seen (year text)")
    lab.define(statement("insert into seen values ('{yyyy}'); select 1; delete from seen where 0", **systems))
    instance = lab.go("sql")
    assert [len(database("select * from seen")) for database in (lab.shop, lab.warehouse)] == expected
    assert f"values ('{lab.app.store.clock().year}')" in lab.log(instance)


@pytest.mark.parametrize("limit", [{"Timeout": "300ms"}, {"settings": {"QueryTimeout": "00:00:01"}}])
def test_a_timeout_stops_the_query_itself(lab, postgres, limit):
    lab.use_postgres("shop", shop := postgres())
    lab.define(statement("select pg_sleep(200)", SourceSystem="shop", **limit))
    failed = lab.go("sql", "Failed")
    assert failed["Attempts"] == 1 and "time" in failed["Message"].lower()
    with shop.connect() as db:
        sleepers = (
            "select 1 from pg_stat_activity where wait_event = 'PgSleep' and datname = current_database()"
        )
        assert db.execute(sleepers).fetchall() == []


def test_a_wrong_password_fails_without_showing_it(lab, postgres):
    lab.use_postgres("shop", postgres())
    lab.secret("pg-password", "not-the-password")
    lab.define(statement("select 1", SourceSystem="shop"))
    failed = lab.go("sql", "Failed")
    assert "password" in failed["Message"] and "not-the-password" not in failed["Message"] + lab.log(failed)
