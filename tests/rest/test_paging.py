import json
import threading
from base64 import b64decode
from urllib.parse import parse_qsl

import pytest

from taskmaster.connectors.rest import client, oauth, pacing
from taskmaster.connectors.rest.client import RestRequest, fetch_pages, json_lines
from taskmaster.connectors.rest.request import Paging
from taskmaster.model.errors import Permanent, Transient
from taskmaster.model.systems import Rest
from tests.support.credentials import FakeCredentials
from tests.support.http_server import HttpServer, Reply, in_turn

RECORDS = [{"id": n} for n in range(7)]
SECRET = "Zq7hunter/+&Wv9xyz"


def fetch(server, paging=None, url="/v1?limit=100", system=None, log=None, **request):
    system = Rest.model_validate({"Name": "api", "Type": "Rest", "BaseUrl": server.url, **(system or {})})
    asked = RestRequest(url, paging=paging or Paging(), records_path="items", **request)
    log = [] if log is None else log
    pages = fetch_pages(system, asked, FakeCredentials({"client": SECRET}), log.append, threading.Event())
    return [json.loads(line) for chunk, _ in json_lines(pages, "items") for line in chunk.splitlines()]


def capped(start, **more):
    """Gives three records, whatever size is asked for."""
    return {"items": RECORDS[start : start + 3], **more}


def test_link_headers_are_followed():
    def respond(request):
        start = int(request.query.get("at", 0))
        following = f', </v1?at={start + 3}&f=a,b>; title="on"; rel="next last"' if start < 6 else ""
        return Reply(capped(start), headers={"Link": f'</v1>; rel="first"{following}'})

    with HttpServer(respond) as server:
        assert fetch(server, Paging("LinkHeader")) == RECORDS


@pytest.mark.parametrize("first", [0, 1])
def test_offsets_and_numbers_go_on_past_short_pages(first):
    with HttpServer(lambda r: capped(int(r.query["offset"]) - first)) as server:
        assert fetch(server, Paging("Offset", first=first), "/v1?offset=50&limit=100") == RECORDS
    assert server.requests[-1].target == f"/v1?limit=100&offset={7 + first}"
    with HttpServer(lambda r: capped((int(r.query["p"]) - first) * 3)) as server:
        assert fetch(server, Paging("PageNumber", "p", first)) == RECORDS


@pytest.mark.parametrize("end", [{"total_path": "all"}, {"has_more_path": "more"}])
def test_an_api_that_repeats_its_last_page_must_say_where_it_ends(end):
    def respond(request):
        start = min(int(request.query["page"]) * 3, 6)
        return capped(start, all=7, more=start < 6)

    with HttpServer(respond) as server:
        assert fetch(server, Paging("PageNumber", **end)) == RECORDS
        with pytest.raises(Permanent, match=r"Page 4 .* repeats an earlier page"):
            fetch(server, Paging("PageNumber"))


def test_an_empty_page_before_the_total_is_no_end():
    with HttpServer(in_turn(capped(0, all=7), capped(9, all=7))) as server, pytest.raises(Transient):
        fetch(server, Paging("Offset", total_path="all"))


@pytest.mark.parametrize("last", [{"next": None}, {"next": ""}, {}, {"next": 2**70}])
def test_cursors_pass_empty_pages_and_keep_the_body_exact(last):
    pages = capped(0, next="a+/="), capped(9, next=0), capped(3, next=2**70), capped(9, **last)
    body = '{"n": 0.10000000000000000001, "vars": {"size": 9}}'
    paging = Paging("Cursor", "vars.after", cursor_path="next")
    with HttpServer(in_turn(*pages)) as server:
        assert fetch(server, paging, method="POST", body=body, parameters_in_body=True) == RECORDS[:6]
    assert [json.loads(r.body)["vars"].get("after") for r in server.requests] == [None, "a+/=", 0, 2**70]
    assert all(b"0.10000000000000000001" in r.body and b'"size"' in r.body for r in server.requests)


def test_the_last_records_id_is_a_cursor_in_a_form():
    form = {"Headers": {"Content-Type": "application/x-www-form-urlencoded"}}
    paging = Paging("Cursor", "after", cursor_path="items.-1.id")
    with HttpServer(lambda r: capped(int(dict(parse_qsl(r.body)).get(b"after", -1)) + 1)) as server:
        assert fetch(server, paging, system=form, method="POST", parameters_in_body=True) == RECORDS


def test_cursors_that_loop_fail():
    pages = in_turn(capped(9, next="a"), capped(9, next="b"), capped(9, next="a"), capped(9, next="b"))
    with HttpServer(pages) as server, pytest.raises(Permanent, match="loop back"):
        fetch(server, Paging("Cursor", cursor_path="next"))


def signed_in(login, **more):
    return {"OAuth": {"TokenUrl": f"{login.url}/token", "ClientId": "me", "SecretName": "client", **more}}


def tokens(life=3600):
    return in_turn(*({"access_token": f"token-number-{n}", "expires_in": life} for n in range(9)))


def test_a_token_is_kept_until_it_is_refused_and_never_shown():
    def respond(request):
        header, start = request.headers["Authorization"], int(request.query["offset"])
        if start == 6 and header.endswith("0"):
            return Reply(status=401)
        return {"items": [record | {"by": header} for record in capped(start)["items"]]}

    log = []
    with HttpServer(tokens()) as login, HttpServer(respond) as server:
        records = fetch(server, Paging("Offset"), system=signed_in(login, Scope="read"), log=log)
    assert [record["id"] for record in records] == list(range(7))
    assert [r.headers["Authorization"][-1] for r in server.requests] == list("00011")
    assert login.requests[0].body == b"grant_type=client_credentials&scope=read"
    assert b64decode(login.requests[0].headers["Authorization"][6:]) == b"me:Zq7hunter%2F%2B%26Wv9xyz"
    assert "token-number" not in f"{records}{log}"


def test_an_expired_token_is_replaced(monkeypatch):
    monkeypatch.setattr(oauth, "_EARLY_SECONDS", 0)
    with HttpServer(tokens("0")) as login, HttpServer(lambda r: capped(int(r.query["offset"]))) as server:
        fetch(server, Paging("Offset"), system=signed_in(login, SendIn="Body"))
    assert [r.headers["Authorization"][-1] for r in server.requests] == list("0123")
    assert dict(parse_qsl(login.requests[0].body.decode()))["client_secret"] == SECRET


def test_failures_of_signing_in_are_explained_without_the_secret(monkeypatch):
    monkeypatch.setattr(client, "FIRST_BACK_OFF_SECONDS", 0.001)
    with HttpServer(in_turn(Reply(status=401))) as server:
        for reply, message in [
            (Reply({"error": f"bad {SECRET}"}, 400), "TokenUrl answered 400"),
            (Reply(status=307, headers={"Location": server.url}), "TokenUrl answered 307"),
            ({"token": SECRET}, "not JSON with an access_token"),
            ({"access_token": "t"}, "answered 401"),
        ]:
            login = HttpServer(in_turn(Reply(status=503), reply))
            with login, pytest.raises(Permanent, match=message) as error:
                fetch(server, system=signed_in(login))
            assert "hunter" not in str(error.value)
        with pytest.raises(Permanent, match="goes only to TokenUrl"):
            fetch(server, url="/?k=$InsertSecret($SecretName(client))$END", system=signed_in(login))
    assert len(server.requests) == 2


def test_a_secret_is_not_sent_in_the_clear():
    with pytest.raises(ValueError, match="unencrypted"):
        Rest.model_validate(
            {"Name": "a", "Type": "Rest", "BaseUrl": "https://a.example"}
            | {"OAuth": {"TokenUrl": "http://a.example", "ClientId": "me", "SecretName": "client"}}
        )


def test_tasks_share_a_rate_limit(monkeypatch):
    class Clock:
        now = 0.0

        def monotonic(self):
            return self.now

        def sleep(self, seconds):
            self.now += max(seconds, 0.001)

    clock, times = Clock(), []
    for module in (client, pacing):
        monkeypatch.setattr(module, "time", clock)
    with HttpServer(lambda r: times.append(round(clock.now)) or capped(int(r.query["offset"]) * 9)) as server:
        for _ in range(2):
            fetch(server, Paging("Offset"), system={"RateLimit": {"Requests": 6, "Per": "1m"}})
    assert times == [0, 10, 20, 30]
