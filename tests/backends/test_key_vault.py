"""Secrets through the real Key Vault SDK, against a server on loopback."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from taskmaster.backends.azure.secrets import KeyVaultSecrets, vault_url
from taskmaster.model.errors import Permanent
from tests.support.credentials import StubIdentity
from tests.support.services import ROOT


def test_both_back_ends_keep_secrets_alike(backend):
    with pytest.raises(Permanent, match="taskmaster secret set shop-password"):
        backend.secrets.get("shop-password")
    for value in "old", " pä\r\nss\n":
        backend.secrets.set("Shop-Password", value)
        assert backend.secrets.get("SHOP-password", vault="ops") == value
    with pytest.raises(Permanent, match="letters, digits or hyphens"):
        backend.secrets.get("../keys/a")


def test_a_secret_is_fetched_once_until_the_cache_lapses(key_vault):
    key_vault.secrets["a"] = "1"
    cached = KeyVaultSecrets(key_vault.url, StubIdentity())
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(cached.get, "aAaA")) == {"1"}
    assert key_vault.reads == ["a"]
    lapsing = KeyVaultSecrets(key_vault.url, StubIdentity(), cache_seconds=0)
    lapsing.get("a")
    key_vault.secrets["a"] = "2"
    assert lapsing.get("a") == "2"


def test_a_refusal_names_the_role(key_vault):
    key_vault.forbidden.add("a")
    with pytest.raises(Permanent, match="Key Vault Secrets User"):
        KeyVaultSecrets(key_vault.url, StubIdentity()).get("a")


def test_a_vault_that_is_not_on_loopback_must_own_the_resource_it_asks_for(key_vault, monkeypatch):
    monkeypatch.setattr("taskmaster.backends.azure.secrets._LOOPBACK", ())
    identity = StubIdentity()
    with pytest.raises(ValueError, match="challenge resource"):
        KeyVaultSecrets(key_vault.url, identity).get("a")
    assert identity.scopes == []


def test_a_named_vault_is_in_the_default_ones_cloud():
    assert vault_url("Ops", None) == "https://ops.vault.azure.net"
    assert vault_url("ops", "https://app.vault.azure.cn") == "https://ops.vault.azure.cn"
    with pytest.raises(Permanent, match="TASKMASTER_KEY_VAULT_URL"):
        vault_url(None, None)


@pytest.mark.parametrize("vault", ["a.invalid/", "a.invalid#", "https://ops", "a@b", "ops\n", "x" * 25])
def test_a_vault_is_only_ever_a_name(vault):
    with pytest.raises(Permanent, match="name alone"):
        vault_url(vault, None)


def test_another_process_needs_only_the_environment(azure_env, key_vault):
    key_vault.secrets["a"] = "from the vault"
    code = """
import os, sys
from tests.support.network_guard import NetworkGuard
sys.addaudithook(NetworkGuard())
from taskmaster.backends.azure.backend import open_azure
print(open_azure(os.environ).secrets.get("a"))
"""
    output = subprocess.check_output([sys.executable, "-c", code], env=azure_env, cwd=ROOT, text=True)
    assert output == "from the vault\n"
    assert [request["resource"] for request in key_vault.token_requests] == ["https://vault.azure.net"]
