"""Opening users' storage, and wildcards."""

import base64
import fnmatch
import logging
import random
import traceback
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from azure.storage.blob import generate_container_sas

from taskmaster.backends.base import ABSENT
from taskmaster.connectors.storage import match, open_storage
from taskmaster.model.errors import Permanent
from taskmaster.model.systems import AzureStorage, FileServer
from tests.support.backends import names, put, read
from tests.support.credentials import FakeCredentials

FILES = ["a.csv", "a[1].csv", "a1.csv", "in/2024/b.csv", "in/2025/b.csv", "in/c.csv", "in/d.txt"]


def with_secret(system, secret):
    return open_storage(system, FakeCredentials({"storage-key": secret}))


def sas(azurite, system, permission):
    expiry = datetime.now(UTC) + timedelta(hours=1)
    return generate_container_sas(
        azurite.account_name, system.container, azurite.account_key, permission=permission, expiry=expiry
    )


@pytest.mark.parametrize("kind", ["key", "sas", "?sas"])
def test_a_key_or_a_sas_token_signs_in(azurite, kind, caplog):
    caplog.set_level(logging.INFO)
    system = azurite.container()
    secret = azurite.account_key if kind == "key" else kind[:-3] + sas(azurite, system, "racwdl")
    blobs = with_secret(system, secret + "\n")
    put(blobs, ".taskmaster/staged", b"1")
    blobs.publish(".taskmaster/staged", "out", ABSENT)
    assert (names(blobs), read(blobs, "out")) == (["out"], b"1")
    assert secret[-30:] not in caplog.text


def test_a_copy_made_with_a_sas_token_has_its_properties_set_exactly_once(azurite, monkeypatch):
    system = azurite.container()
    blobs = with_secret(system, sas(azurite, system, "racwdl"))
    put(blobs, "staged")
    with monkeypatch.context() as crash:
        crash.setattr(blobs, "delete", lambda _: None)
        blobs.publish("staged", "out", ABSENT)
    version = blobs.stat("out").version
    blobs.publish("staged", "out", ABSENT)
    copy = azurite.container_client(system.container).get_blob_client("out").get_blob_properties()
    assert copy.content_settings.cache_control == "no-cache"
    assert [(info.name, info.version) for info in blobs.find("")] == [("out", version)]


@pytest.mark.parametrize("fault", ["container", "key", "sas"])
def test_a_missing_container_or_a_refused_sign_in_is_explained(azurite, fault):
    system = azurite.container()
    system, secret, advice = {
        "container": (system.but(container="missing"), azurite.account_key, "cannot find the container"),
        "key": (system, base64.b64encode(bytes(64)).decode(), "refused access"),
        "sas": (system, sas(azurite, system, "a"), "refused access"),
    }[fault]
    blobs = with_secret(system, secret)
    for call in names, read, put, match:
        with pytest.raises(Permanent, match=advice) as raised:
            call(blobs, "a")
        assert secret[-30:] not in "".join(traceback.format_exception(raised.value))


def test_a_connection_string_in_place_of_a_key_is_explained(azurite):
    with pytest.raises(Permanent, match="neither an account key nor a SAS token"):
        with_secret(azurite.container(), azurite.connection_string)


def test_a_dfs_address_becomes_the_blob_one(monkeypatch):
    made = []
    client = SimpleNamespace(container_name="lake", primary_hostname="")
    monkeypatch.setattr("azure.storage.blob.ContainerClient", lambda *args, **_: made.append(args) or client)
    system = AzureStorage(name="a", type="ADLS", server="https://acme.dfs.core.invalid/", container="lake")
    credentials = FakeCredentials()
    open_storage(system, credentials)
    with_secret(system.but(secret_name="storage-key"), "a2V5")
    assert made == [
        ("https://acme.blob.core.invalid/", "lake", credentials.identity()),
        ("https://acme.blob.core.invalid/", "lake", {"account_name": "acme", "account_key": "a2V5"}),
    ]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("a.csv", ["a.csv"]),
        ("a", []),
        ("*.csv", ["a.csv", "a1.csv", "a[1].csv"]),
        ("a?.csv", ["a1.csv"]),
        ("a[1]*", ["a[1].csv"]),
        ("in?c.csv", []),
        ("in/*/b.csv", ["in/2024/b.csv", "in/2025/b.csv"]),
        ("in/**/*.csv", ["in/2024/b.csv", "in/2025/b.csv", "in/c.csv"]),
        ("in/**5/b.csv", ["in/2025/b.csv"]),
        ("**", sorted(FILES)),
        (".taskmaster/*", []),
        (".taskmaster/e.csv", []),
    ],
)
def test_wildcards(tmp_path, pattern, expected):
    blobs = open_storage(FileServer(name="lake", type="FileServer", path=str(tmp_path)), FakeCredentials())
    for name in [*FILES, ".taskmaster/e.csv", "in/.taskmaster/e.csv"]:
        put(blobs, name)
    assert [info.name for info in match(blobs, pattern)] == expected


def listing(files, asked):
    return SimpleNamespace(
        find=lambda prefix, deep: asked.append((prefix, deep)) or [SimpleNamespace(name=f) for f in files]
    )


def test_only_the_fixed_prefix_is_listed():
    asked = []
    match(listing([], asked), "in/20?4/*.csv")
    for pattern in ("*.csv", "in/a?.csv", "in/a**"):
        match(listing([], asked), pattern)
    assert asked == [("in/20", True), ("", False), ("in/a", False), ("in/a", True)]


def test_stars_agree_with_fnmatch_and_many_of_them_still_finish():
    rng = random.Random(1)
    files = ["".join(rng.choices("ab.", k=rng.randint(1, 7))) for _ in range(200)] + ["a" * 250]
    patterns = ["".join(rng.choices("ab?*", k=6)).replace("*", "*b", 4) + "*" for _ in range(200)]
    for pattern in [*patterns, "*a" * 40 + "*b"]:
        assert [info.name for info in match(listing(files, []), pattern)] == fnmatch.filter(files, pattern)
