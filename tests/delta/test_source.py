"""Delta as a source, in folders and containers."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pyarrow as pa
import pytest
from azure.storage.blob import generate_container_sas
from deltalake import write_deltalake

from taskmaster.connectors.delta.folder import DeltaFolder
from taskmaster.model.systems import AzureStorage
from tests.support.delta import table_of, to_delta
from tests.support.lab import as_yaml, convert, extract, merge

FROM_DELTA = {"Type": "Delta", "RelativePath": "", "DataFileName": "table"}


def test_the_current_rows_of_a_partitioned_table_are_read(lab):
    write_deltalake(lab.lake / "table", pa.table({"id": [1, 2], "p": ["a b", "c/d"]}), partition_by=["p"])
    table_of(lab).delete("id = 1")
    lab.define(merge(source=FROM_DELTA), convert("table", "out.csv", source=FROM_DELTA))
    lab.go_through("merge", "convert")
    assert lab.warehouse("select id, p from orders") == [(2, "c/d")]
    assert (lab.lake / "out.csv").read_text().replace('"', "").split() == ["id,p", "2,c/d"]


def test_a_log_cannot_lead_out_of_its_folder(lab):
    write_deltalake(lab.lake / "table", pa.table({"id": [1]}))
    [log] = (lab.lake / "table/_delta_log").glob("*.json")
    log.write_text(log.read_text().replace('"path":"', '"path":"../other/'))
    lab.define(merge(source=FROM_DELTA))
    assert "outside its own folder" in lab.go("merge", "Failed")["Message"]


@pytest.mark.parametrize("place", ["key", "signature", "folder"])
def test_a_table_is_written_and_read_with_its_key(lab, orders, azurite, place):
    if place != "folder":
        system, secret = azurite.container(), azurite.account_key
        if place == "signature":
            account, expiry = system.server.rpartition("/")[2], datetime.now(UTC) + timedelta(hours=1)
            secret = generate_container_sas(
                account, system.container, secret, permission="racwdl", expiry=expiry
            )
        lab.secret("storage-key", secret)
        lab.systems["lake"] = as_yaml(system)
    folder = {"RelativePath": "é a#b"}
    lab.define(extract(), to_delta("orders/orders.parquet", target=folder), merge(source=FROM_DELTA | folder))
    lab.go_through("extract", "delta")
    lab.shop("update orders set item = 'nib' where id = 2")
    lab.go_through("extract", "delta", "merge")
    assert lab.warehouse("select id, item from orders order by 1") == [(1, "pen"), (2, "nib")]
    assert lab.warehouse("select name from pragma_table_info('orders') where pk") == [("id",)]


def test_the_library_is_handed_the_identitys_token_and_need_not_look_for_one():
    system = AzureStorage(name="lake", type="ADLS", server="https://acme.dfs.core.windows.net", container="c")
    identity = SimpleNamespace(get_token=lambda scope: SimpleNamespace(token=f"for {scope}"))
    _, options = DeltaFolder(system, SimpleNamespace(identity=lambda: identity), None, "t").address()
    assert options == {
        "account_name": "acme",
        "endpoint": "https://acme.blob.core.windows.net",
        "allow_http": "false",
        "bearer_token": "for https://storage.azure.com/.default",
    }
