"""What only the Azure back end has to get right: requests, settings, and replies that Azurite never gives."""

import gzip
import io
import json
import logging
import re
import threading
from contextlib import closing
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from azure.storage.blob import ContentSettings
from requests.adapters import HTTPAdapter
from urllib3 import HTTPResponse

from taskmaster.backends.azure import blob_streams
from taskmaster.backends.azure import blobs as blobs_module
from taskmaster.backends.azure.backend import open_azure
from taskmaster.backends.azure.blob_streams import BlockWriter
from taskmaster.backends.base import ABSENT, Write
from taskmaster.model.errors import Invalid, Permanent, Transient
from tests.support.backends import names, put, read

STAGED = ".taskmaster/staging/task/1/0"


@pytest.fixture
def azure(azure_env):
    with closing(open_azure(azure_env)) as backend:
        yield backend


@pytest.fixture
def container(azurite, azure_env, azure):
    put(azure.blobs, "first")
    azure.blobs.delete("first")
    return azurite.container_client(azure_env["TASKMASTER_PREFIX"])


@pytest.fixture
def wire(monkeypatch):
    """Keeps each request. `before` may answer in Azurite's place, and `after` may change its reply."""
    tap = SimpleNamespace(requests=[], before=lambda request: None, after=lambda request, response: None)
    real = HTTPAdapter.send

    def send(adapter, request, **options):
        tap.requests.append(request)
        if answer := tap.before(request):
            status, headers, body = answer
            headers = {"Content-Type": "application/json", **headers}
            raw = HTTPResponse(io.BytesIO(json.dumps(body).encode()), headers, status, preload_content=False)
            return adapter.build_response(request, raw)
        response = real(adapter, request, **options)
        tap.after(request, response)
        return response

    monkeypatch.setattr(HTTPAdapter, "send", send)
    return tap


def cost(wire, call, *args):
    before = len(wire.requests)
    call(*args)
    return len(wire.requests) - before


def test_things_are_made_only_after_a_not_found_reply(wire, azure):
    assert wire.requests == []
    for call, *args in [
        (azure.table.commit, [Write("a", b"1")]),
        (azure.queues.send, "work", ["a"]),
        (put, azure.blobs, "a"),
    ]:
        assert [cost(wire, call, *args), cost(wire, call, *args)] == [3, 1]
    assert not any("$batch" in request.url for request in wire.requests)
    assert cost(wire, azure.queues.send, "other", ["a"] * 20) == 22
    assert cost(wire, azure.queues.receive, "work", 32, 60) == 1
    assert cost(wire, azure.table.commit, [Write(key, b"") for key in "abc"]) == 1
    assert cost(wire, azure.table.scan, "a", "z", 2) == 1
    assert cost(wire, azure.blobs.publish, "a", "b", ABSENT) == 3


def test_messages_are_plain_text_and_never_expire(azure, azure_env, azurite):
    from azure.storage.queue import QueueClient

    azure.queues.send("work", ['{"a": 1}'])
    name = azure_env["TASKMASTER_PREFIX"] + "-work"
    [message] = QueueClient.from_connection_string(azurite.connection_string, name).peek_messages()
    assert (message.content, message.expires_on.year) == ('{"a": 1}', 9999)


def test_a_scan_goes_on_after_an_empty_page(wire, azure):
    azure.table.commit([Write("a", b"1"), Write("b", b"2")])
    token = {}
    wire.after = lambda _, reply: token.update(
        {k: v for k, v in reply.headers.items() if "continuation" in k}
    )
    azure.table.scan("a", "z", 1)
    pages = [(200, token, {"value": []})]
    wire.before = lambda _: pages and pages.pop()
    assert [row.key for row in azure.table.scan("a", "z", 1)] == ["b"]


def test_directory_blobs_are_not_files(azure, container):
    container.upload_blob("a", b"", metadata={"hdi_isfolder": "true"})
    for name in "a/b", "a.b", "c/":
        container.upload_blob(name, b"")
    assert names(azure.blobs) == ["a.b", "a/b"]
    assert azure.blobs.stat("a") is None


def test_stored_bytes_are_read_whatever_their_content_encoding(azure, container):
    data = gzip.compress(b"text" * 1000)
    container.upload_blob("a.gz", data, content_settings=ContentSettings(content_encoding="gzip"))
    assert read(azure.blobs, "a.gz") == data


def test_an_archived_file_is_explained(azure, container):
    container.upload_blob("a", b"1").set_standard_blob_tier("Archive")
    with pytest.raises(Permanent, match="Rehydrate"):
        read(azure.blobs, "a")


def test_reads_take_few_requests_and_a_footer_takes_few_bytes(wire, azure):
    put(azure.blobs, "a", (b"x" * 999 + b"\n") * 20_000)
    with azure.blobs.open("a") as stream:
        assert cost(wire, list, stream) <= 5
    with azure.blobs.open("a") as stream:
        wire.requests.clear()
        for back in 8, 100_000:
            stream.seek(-back, io.SEEK_END)
            stream.read(back)
    [request] = wire.requests
    first, last = map(int, re.findall(r"\d+", request.headers["x-ms-range"]))
    assert last - first < 300_000


def test_uploads_overlap_the_producer_but_hold_it_back(monkeypatch):
    monkeypatch.setattr(blob_streams, "BLOCK_BYTES", 4)
    release, finished = threading.Event(), []
    writer = BlockWriter(lambda _, data: release.wait() and finished.append(data))
    writer.write(b"aaaabbbbcccc")
    assert finished == []
    threading.Timer(0.05, release.set).start()
    writer.write(b"dddde")
    assert b"aaaa" in finished
    writer.finish()
    writer.stop()
    assert sorted(finished) == [b"aaaa", b"bbbb", b"cccc", b"dddd", b"e"]


def test_a_failed_block_fails_the_file(wire, azure, container, monkeypatch):
    monkeypatch.setattr(blob_streams, "BLOCK_BYTES", 4)
    wire.before = lambda request: request.body == b"bbbb" and (400, {"x-ms-error-code": "Bad"}, {})
    with pytest.raises(Permanent, match="400"):
        put(azure.blobs, "a", b"aaaabbbbcc")
    assert names(azure.blobs) == []


@pytest.mark.parametrize("replacing", [False, True])
@pytest.mark.parametrize("step", range(3))
def test_a_worker_frozen_before_any_request_of_publish_does_no_harm(wire, azure, step, replacing):
    blobs = azure.blobs
    put(blobs, STAGED, b"mine")
    if replacing:
        put(blobs, "out", b"old")
    expect = blobs.stat("out").version if replacing else ABSENT
    freeze_at = len(wire.requests) + step + 1

    def others_move_on(_):
        if len(wire.requests) == freeze_at:
            blobs.publish(STAGED, "out", expect)
            assert (names(blobs), read(blobs, "out")) == (["out"], b"mine")
            put(blobs, STAGED + "next", b"later")
            blobs.publish(STAGED + "next", "out", blobs.stat("out").version)

    wire.before = others_move_on
    blobs.publish(STAGED, "out", expect)
    assert (names(blobs), read(blobs, "out")) == (["out"], b"later")


@pytest.mark.parametrize(("outcome", "copies"), [("success", 1), ("failed", 2)])
def test_the_staged_file_stays_until_a_copy_has_succeeded(wire, azure, monkeypatch, outcome, copies):
    monkeypatch.setattr(blobs_module, "COPY_POLL_SECONDS", 0)
    put(azure.blobs, STAGED, b"mine")
    statuses = ["pending", "pending", "pending", outcome]

    def slow_copy(request, response):
        assert not (request.method == "DELETE" and statuses)
        if "x-ms-copy-status" in response.headers and statuses:
            response.headers["x-ms-copy-status"] = statuses.pop(0)

    wire.after = slow_copy
    azure.blobs.publish(STAGED, "out", ABSENT)
    assert sum("x-ms-copy-source" in request.headers for request in wire.requests) == copies
    assert (names(azure.blobs), read(azure.blobs, "out")) == (["out"], b"mine")


def test_a_file_still_being_copied_is_not_read_as_empty(wire, azure):
    put(azure.blobs, "a", b"")
    wire.after = lambda _, response: response.headers.update({"x-ms-copy-status": "pending"})
    with pytest.raises(Transient, match="pending"):
        azure.blobs.open("a")


def test_each_service_signs_in_with_the_managed_identity(wire, key_vault, caplog):
    caplog.set_level(logging.INFO)
    env = {"AzureWebJobsStorage__clientId": "the-client", **key_vault.env}
    for service in "table", "queue", "blob":
        env[f"AzureWebJobsStorage__{service}ServiceUri"] = f"{key_vault.url}/{service}"
    wire.before = lambda request: request.url.startswith("https") and (403, {}, {})
    with closing(open_azure(env)) as backend:
        for service, call in [
            ("table", lambda: backend.table.get("a")),
            ("queue", lambda: backend.queues.send("work", ["a"])),
            ("blob", lambda: backend.blobs.stat("a")),
        ]:
            with pytest.raises(Permanent, match=f"Storage {service.title()} Data Contributor"):
                call()
            assert urlsplit(wire.requests[-1].url).path.startswith(f"/{service}/taskmaster")
            assert wire.requests[-1].headers["Authorization"] == f"Bearer {key_vault.token}"
    assert {request["client_id"] for request in key_vault.token_requests} == {"the-client"}
    assert key_vault.token not in caplog.text


@pytest.mark.parametrize(
    ("env", "advice"),
    [
        ({}, "accountName"),
        ({"AzureWebJobsStorage__accountName": "a.example/"}, "accountName"),
        ({"AzureWebJobsStorage": "hunter2"}, "not a storage account's connection string"),
        ({"TASKMASTER_PREFIX": "my-app"}, "TASKMASTER_PREFIX"),
        ({"AzureWebJobsStorage__accountName": "acme", "TASKMASTER_KEY_VAULT_URL": "ops"}, "KEY_VAULT_URL"),
    ],
)
def test_bad_settings_are_named(env, advice):
    with pytest.raises(Invalid, match=advice):
        open_azure(env)
