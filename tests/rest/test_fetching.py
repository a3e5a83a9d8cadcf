import base64
import gzip
import html
import json
import logging
import ssl
import subprocess
import threading
import traceback
from urllib.parse import parse_qs, quote, quote_plus

import pytest

from taskmaster.connectors.rest import client, transport
from taskmaster.connectors.rest.client import RestRequest, fetch_pages, json_lines
from taskmaster.connectors.rest.request import Paging
from taskmaster.model.errors import Permanent, Transient
from taskmaster.model.systems import Rest
from tests.support.credentials import FakeCredentials
from tests.support.http_server import HttpServer, Reply, in_turn, paged

SECRET = 'Zq7hunter /+&"é\\<Wv9'
KEY = "$InsertSecret($SecretName(key))$END"
RECORDS = [{"id": n} for n in range(7)]
ONE = {"items": [1]}


@pytest.fixture(autouse=True)
def quick_back_off(monkeypatch):
    monkeypatch.setattr(client, "FIRST_BACK_OFF_SECONDS", 0.001)


def pages(server, url="/v1", *, log=None, cancelled=None, secret=SECRET, headers=None, base="", **request):
    system = Rest(
        name="api", type="Rest", base_url=server.url + base, headers=headers or {}, next_page_url_key="next"
    )
    return fetch_pages(
        system,
        RestRequest(url, **{"paging": Paging("NextPageUrlKey")} | request),
        FakeCredentials({"key": secret}),
        log or (lambda line: None),
        cancelled or threading.Event(),
    )


def fetch(server, url="/v1", path="items", **options):
    chunks = json_lines(pages(server, url, **options), path)
    return [json.loads(line) for chunk, _ in chunks for line in chunk.splitlines()]


def assert_clean(text):
    assert "hunter" not in text
    assert "Wv9" not in text


def test_every_page_arrives_in_order_and_only_one_without_paging():
    with HttpServer(paged(RECORDS, 3)) as server:
        assert fetch(server) == RECORDS
        assert fetch(server, paging=Paging()) == RECORDS[:3]


def test_relative_links_resolve_against_the_redirected_page():
    moved = Reply(status=302, headers={"Location": "/v2/rows"})
    with HttpServer(in_turn(moved, ONE | {"next": "?p=2"}, ONE | {"next": "more"}, ONE)) as server:
        assert fetch(server, "rows?a=1", base="/v1/?b=2", method="POST", body="{}") == [1, 1, 1]
    assert [r.target for r in server.requests] == ["/v1/rows?b=2&a=1", "/v2/rows", "/v2/rows?p=2", "/v2/more"]
    assert {(r.method, r.body) for r in server.requests} == {("POST", b"{}")}


def test_secrets_are_encoded_for_their_place():
    with HttpServer(in_turn(ONE)) as server:
        fetch(server, f"/v1?k={KEY}", method="POST", body=f'{{"k": "{KEY}"}}', headers={"K": f"{KEY}:{KEY}!"})
        form = {"content-type": "application/x-www-form-urlencoded"}
        fetch(server, method="POST", body=f"k={KEY}", headers=form)
    first, second = server.requests
    assert first.query == json.loads(first.body) == {"k": SECRET}
    assert first.headers["K"] == f"{SECRET}:{SECRET}!"
    assert parse_qs(second.body.decode()) == {"k": [SECRET]}


def test_a_line_break_in_a_header_is_refused():
    with HttpServer(in_turn(ONE)) as server, pytest.raises(Permanent, match="line break") as caught:
        fetch(server, headers={"K": KEY}, secret="hunter\r\nX: 1")
    assert_clean(str(caught.value))
    assert not server.requests


ECHOES = [SECRET, quote(SECRET), quote_plus(quote_plus(SECRET)), json.dumps(SECRET), html.escape(SECRET)]


@pytest.mark.parametrize(
    "reply",
    [
        *(Reply(" ".join(ECHOES).encode(), status) for status in (200, 400, 503)),
        Reply(b"x" * 290 + SECRET.encode(), 400),
        Reply(SECRET.encode("latin-1"), 400),
        Reply({"next": f"http://[{SECRET}"}),
        None,
    ],
)
def test_no_secret_reaches_a_log_or_an_error(reply, caplog):
    caplog.set_level(logging.DEBUG)
    log = []
    with HttpServer(in_turn(reply)) as server, pytest.raises((Permanent, Transient)) as caught:
        fetch(server, f"/v1/{KEY}?k={KEY}&who=private", log=log.append)
    assert f"/v1/{KEY}?k={KEY}&who=..." in str(caught.value)
    assert_clean("".join([*log, *traceback.format_exception(caught.value), caplog.text]))
    error = caught.value
    while error := error.__context__:
        assert_clean(repr(error))


def test_a_secret_echoed_in_base64_is_masked():
    echo = base64.b64encode(f"user:{SECRET}".encode())
    with (
        HttpServer(in_turn(Reply(echo, 401))) as server,
        pytest.raises(Permanent, match=r"401.*SecretName") as caught,
    ):
        fetch(server, headers={"K": KEY})
    assert echo[10:20].decode() not in str(caught.value)


@pytest.mark.parametrize("secret", [SECRET, "hunter"])
def test_a_stored_page_does_not_keep_the_secret_in_its_link(secret):
    with HttpServer(paged(RECORDS, 3)) as server:
        stored = fetch(server, f"/v1?k={KEY}", path="", secret=secret)
    assert [request.query["k"] for request in server.requests] == [secret] * 3
    assert stored[0]["next"] == f"{server.url}/v1?k={KEY}&start=3"
    assert [record for page in stored for record in page["items"]] == RECORDS


@pytest.mark.parametrize(
    ("header", "reply", "shown"),
    [
        (KEY, "Invalid token: id, %22id%22", f"Invalid token: {KEY}, %22{KEY}%22"),
        (f"user{KEY}", "No userid", f"No user{KEY}"),
    ],
)
def test_a_short_secret_is_masked_without_garbling_words(header, reply, shown):
    with HttpServer(in_turn(Reply(reply.encode(), 401))) as server, pytest.raises(Permanent) as caught:
        fetch(server, "/videos", headers={"K": header}, secret="id")
    assert shown in str(caught.value)
    assert ("/videos" in str(caught.value)) == (header == KEY)


def test_data_that_happens_to_match_a_short_secret_is_kept():
    with HttpServer(in_turn({"items": ["acme ltd"]})) as server:
        assert fetch(server, headers={"Tenant": KEY}, secret="acme") == ["acme ltd"]


@pytest.mark.parametrize("secret", ["123456789012", "!@#$%^&*()-+", SECRET])
def test_a_distinctive_secret_is_replaced_in_any_string_and_nothing_else_changes(secret):
    others = ['a \\" b\\', 123456789012, '"']
    with HttpServer(in_turn({"items": [*others, f'"{secret}"', *others]})) as server:
        assert fetch(server, headers={"K": KEY}, secret=secret) == [*others, f'"{KEY}"', *others]


def test_https_needs_a_trusted_certificate(tmp_path, monkeypatch):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with HttpServer(in_turn(ONE), tls) as server:
        with pytest.raises(Permanent, match="certificate is not trusted"):
            fetch(server)
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate))
        assert fetch(server) == [1]


def test_a_loop_fails():
    looping = in_turn(ONE | {"next": "/b"}, ONE | {"next": "/v1#again"})
    with HttpServer(looping) as server, pytest.raises(Permanent, match="already fetched"):
        fetch(server)


def test_no_request_leaves_the_origin():
    with HttpServer(in_turn(ONE)) as other, HttpServer(None) as server:
        elsewhere = [other.url, other.url[5:], server.url.replace("http", "https")]
        for link in [*elsewhere, f"{server.url}@{other.url[7:]}"]:
            for reply in (ONE | {"next": link}, Reply(status=307, headers={"Location": link})):
                server.respond = in_turn(reply)
                with pytest.raises(Permanent, match=r"refused.*scheme, host and port"):
                    fetch(server)
        with pytest.raises(Permanent, match="RelativeUrl leads to"):
            fetch(server, other.url)
        server.respond = in_turn(ONE)
        for relative in (f"@{other.url[7:]}", other.url[5:]):
            assert fetch(server, relative) == [1]
    assert not other.requests


def test_netrc_is_not_used(tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login me password mine")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    with HttpServer(in_turn(ONE)) as server:
        fetch(server)
    assert "Authorization" not in server.requests[0].headers


@pytest.mark.parametrize(
    "fault", [*(Reply(status=s) for s in (408, 429, 500)), None, Reply(ONE, cut_at=5), Reply(b'{"items": [1')]
)
def test_a_passing_fault_is_retried_a_bounded_number_of_times(fault):
    with HttpServer(in_turn(ONE | {"next": "/2"}, fault, fault, {"items": [2]})) as server:
        assert fetch(server) == [1, 2]
    with HttpServer(in_turn(fault)) as server, pytest.raises(Transient, match="Gave up"):
        fetch(server)
    assert len(server.requests) == client.MAX_TRIES


@pytest.mark.parametrize(
    "headers",
    [
        {"Retry-After": "120"},
        {"Retry-After": "Fri, 01 Jan 2021 00:02:00 GMT", "Date": "Fri, 01 Jan 2021 00:00:00 GMT"},
    ],
)
def test_retry_after_sets_the_wait_which_can_be_cancelled(headers):
    log, cancelled = [], threading.Event()
    with (
        HttpServer(in_turn(Reply(status=429, headers=headers))) as server,
        pytest.raises(Transient, match="cancelled"),
    ):
        fetch(server, log=lambda line: (log.append(line), cancelled.set()), cancelled=cancelled)
    assert "again in 120.0 s" in log[0]
    assert len(server.requests) == 1


def test_a_very_long_wait_is_left_to_the_tasks_retry():
    busy = Reply(status=503, headers={"Retry-After": 7200})
    with HttpServer(in_turn(busy)) as server, pytest.raises(Transient, match="7,200 s"):
        fetch(server)


def test_a_hanging_request_ends_on_cancel_on_close_and_at_its_deadline(monkeypatch):
    hanging, released = threading.Event(), threading.Event()

    def respond(request):
        if request.path == "/v1":
            return ONE | {"next": "/hang"}
        hanging.set()
        released.wait()
        return None

    with HttpServer(respond) as server:
        with pytest.raises(Transient, match="cancelled"):
            fetch(server, cancelled=hanging)
        hanging.clear()
        unread = pages(server)
        next(unread)
        hanging.wait()  # The next page is fetched while this one is held.
        unread.close()
        assert not {"read-ahead", "rest-watcher"} & {thread.name for thread in threading.enumerate()}
        monkeypatch.setattr(transport, "REPLY_SECONDS", 0)
        with pytest.raises(Transient, match="no complete reply"):
            fetch(server, "/hang")
        released.set()


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply(b"no such city", 404), "404 no such city"),
        (Reply(b"<html>Sign in</html>"), "not JSON: <html>Sign in"),
        (Reply(b""), "empty"),
        (Reply(b'["\xe9"]'), "charset"),
        (Reply(b"[" * 100_000 + b"]" * 100_000), "nested too deeply"),
        (
            Reply(gzip.compress(b" " * (65 << 20), 1), headers={"Content-Encoding": "gzip"}),
            "larger than 64 MB",
        ),
    ],
)
def test_a_lasting_fault_fails_at_once(reply, cause):
    with HttpServer(in_turn(reply)) as server, pytest.raises(Permanent, match=cause):
        fetch(server)
    assert len(server.requests) == 1


def test_endless_paging_stops_at_the_limit(monkeypatch):
    monkeypatch.setattr(client, "MAX_PAGES", 3)
    with HttpServer(paged(RECORDS, 1)) as server, pytest.raises(Permanent, match="more than 3 pages"):
        fetch(server)


@pytest.mark.parametrize(
    ("reply", "records"),
    [
        (Reply('{"items": ["é"]}'.encode("utf-8-sig")), ["é"]),
        (Reply(b'{"items": ["\xe9"]}', headers={"Content-Type": "text/json; charset=ISO-8859-1"}), ["é"]),
        (Reply(status=204), []),
    ],
)
def test_other_valid_replies(reply, records):
    with HttpServer(in_turn(reply)) as server:
        assert fetch(server) == records
