"""A real load, through function_app.py, with the API and the loads on different instances."""

from tests.azure.scenery import EXTRACT_AND_MERGE, flow, outcomes, sql
from tests.support.functions_host.calls import apply, call, run
from tests.support.functions_host.host import FunctionsHost


def test_rows_go_from_sqlite_to_a_container_and_back_with_a_key_from_the_vault(
    azure_env, azurite, key_vault, tmp_path
):
    shop, warehouse, lake = tmp_path / "shop.db", tmp_path / "warehouse.db", azurite.container()
    sql(shop, "CREATE TABLE orders (id INTEGER PRIMARY KEY, item TEXT, price REAL, version INTEGER)")
    sql(shop, "INSERT INTO orders VALUES (1, 'tea', 1.5, 1), (2, 'Käse', NULL, 2), (3, '007', 0.1, 3)")
    systems = [
        {"Name": "shop", "Type": "SQLite", "Path": str(shop)},
        {"Name": "warehouse", "Type": "SQLite", "Path": str(warehouse)},
        lake.model_dump(mode="json", exclude_defaults=True),
    ]
    with (
        FunctionsHost(azure_env, only=[]) as front,
        FunctionsHost(azure_env, speed=60, only=["loads"]) as host,
    ):
        call(front, "PUT", f"/secrets/{lake.secret_name}", json={"Value": azurite.account_key})
        apply(front, {"Systems": systems, "Flows": [flow(EXTRACT_AND_MERGE)]})
        first = run(front, "f")
        sql(shop, "REPLACE INTO orders VALUES (2, 'Käse', 7.25, 4), (4, NULL, 2, 5)")
        second = run(front, "f")
        log = front.log + host.log
    assert outcomes(first + second) == [("Succeeded", 1)] * 4
    assert [instance["Rows"] for instance in first + second] == [3, 3, 2, 2]
    everything = "SELECT id, item, price, version FROM orders ORDER BY id"
    assert sql(warehouse, everything) == sql(shop, everything)
    with azurite.container_client(lake.container) as container:
        assert (
            sum(name.endswith(".parquet") for name in container.list_blob_names(name_starts_with="orders/"))
            == 2
        )
    assert lake.secret_name in key_vault.reads
    assert "attempt.ended task='f/g/merge'" in log
    assert azurite.account_key not in log and "Request URL" not in log
