"""How notifications leave: gathered, leased, retried, and safe in every format."""

import json
import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from taskmaster.app import App
from taskmaster.model.instances import Outcome, Status
from taskmaster.model.systems import Webhook
from taskmaster.operations.notifications import list_notifications, list_undelivered, send_test
from taskmaster.scheduling import lifecycle, outboxes
from tests.support.http_server import Reply, in_turn
from tests.support.scheduler import LEASE
from tests.support.waiting import until


def fail(site, message="Broken.", recipients=("ops",)):
    site.define({"name": "a"}, flow={"recipients": recipients})
    site.start("a")
    site.run("a", Status.FAILED, message=message)


def fail_many(site, instances, message_of):
    def change(txn):
        for instance in instances:
            claimed = lifecycle.claim(txn, instance.id, "work", "w", LEASE)
            lifecycle.finish(txn, claimed, Outcome(status=Status.FAILED, message=message_of(instance)))

    site.transact(change)


def fates(site):
    return [(n.recipient, n.status) for n in site.call(list_notifications).items]


def test_an_outage_sends_a_few_digests_grouped_by_cause(site):
    site.define(*({"name": f"t{n}"} for n in range(500)), concurrency=500, flow={"recipients": "ops"})
    with site.app.store.read() as state:
        names = [saved.spec.name for saved in state.catalog.all("Task")]
    instances = site.start(*names)
    for start in range(0, 500, 20):
        fail_many(
            site,
            instances[start : start + 20],
            lambda i: f"No route after {i.id} ms" if i.id % 5 else "Disk full",
        )
        site.wait(seconds=10)
    site.wait(minutes=15)
    causes = [cause for post in site.posts() for cause in post["Causes"]]
    assert site.titles() == ["20 failures", "100 failures", "200 failures", "180 failures"]
    assert [cause["Count"] for cause in causes[:2]] == [16, 4]
    assert "- and 6 more" in site.posts()[0]["Text"]

    site.wait(hours=1)
    fail_many(site, site.start("t1"), lambda _: "Again")
    site.wait(seconds=0)
    assert site.titles()[-1] == "f/g/t1 failed"


@pytest.mark.parametrize("format", ["Teams", "Slack"])
def test_a_digest_of_many_long_causes_stays_small(site, format):
    site.save(Webhook(name="ops", type="Webhook", secret_name="ops", format=format))
    names = [f"{n}{'😀' * 150}" for n in range(60)]
    site.define(*({"name": name} for name in names), concurrency=100, flow={"recipients": "ops"})
    fail_many(site, site.start(*names), lambda i: chr(0x1F600 + i.id % 20) * 2000)
    site.wait(seconds=0)
    [request] = site.server.requests
    assert len(request.body) < 20_000
    assert b"60 failures" in request.body and b"36 failures with other causes" in request.body


def test_competing_processes_send_once(site):
    fail(site)
    site.clock.now += timedelta(seconds=2)

    def work(_):
        with App(site.env, site.clock) as app:
            app.worker.tick(plan=False)
            barrier.wait()
            app.notifier.drain()

    barrier = threading.Barrier(4)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert site.titles() == ["f/g/a failed"]
    assert fates(site) == [("ops", "Sent")]


def test_a_sender_that_died_is_replaced_when_its_lease_ends(site):
    fail(site)
    site.advance(seconds=2)
    [(key, claimed)] = site.transact(outboxes.claim)
    site.wait(seconds=100)
    assert (site.posts(), fates(site)) == ([], [("ops", "Sending")])
    site.wait(seconds=20)
    assert site.transact(lambda txn: outboxes.settle(txn, key, claimed, "late", None)) is None
    assert (site.titles(), fates(site)) == (["f/g/a failed"], [("ops", "Sent")])


def test_retry_after_is_obeyed_and_the_retry_is_the_same_message(site):
    site.server.respond = in_turn(Reply(status=429, headers={"Retry-After": 600}), {})
    fail(site)
    site.wait(seconds=0)
    site.wait(seconds=590)
    assert (len(site.posts()), fates(site)) == (1, [("ops", "Retrying")])
    site.wait(seconds=10)
    first, second = site.posts()
    assert (first, fates(site)) == (second, [("ops", "Sent")])


def test_a_hanging_recipient_holds_up_neither_others_nor_the_scheduler(site):
    release = threading.Event()
    site.server.respond = lambda request: release.wait(20) if request.path == "/ops" else {}
    fail(site, recipients=("ops", "team"))
    site.advance(seconds=2)
    site.app.notifier.start_due()
    until(lambda: fates(site) == [("ops", "Sending"), ("team", "Sent")], 10, 0.01)
    site.start("a")
    site.run("a")
    assert ("ops", "Sending") in fates(site)
    release.set()
    site.app.notifier.wait()


def test_a_dead_recipient_is_given_up_after_a_day_and_stays_in_sight(site):
    site.server.respond = lambda request: Reply(status=503)
    fail(site)
    site.wait(seconds=0)
    site.wait(hours=23)
    assert [n.status for n in site.call(list_undelivered).items] == ["Retrying"]
    site.wait(hours=1)
    site.wait(days=1)
    [lost] = site.call(list_undelivered).items
    assert (lost.status, lost.tries, lost.error) == ("GivenUp", 3, "The webhook answered 503.")
    assert next(site.app.history.audit()).action == "GiveUpNotification"
    site.server.respond = lambda request: {}
    assert site.call(send_test, Recipient="OPS").status == "Sent"
    assert site.call(list_undelivered).items == []


def test_a_redirect_is_not_followed(site):
    site.server.respond = lambda request: Reply(status=307, headers={"Location": "/team"})
    assert "redirects are not followed" in site.call(send_test, Recipient="ops").error
    assert [request.path for request in site.server.requests] == ["/ops"]


@pytest.mark.parametrize(
    "address",
    [
        "{url}/s3cret/echo",
        "{url}/s3cret/drop",
        "s3cret",
        "http://[s3cret",
        "ftp://127.0.0.1/s3cret",
        "https://127.0.0.1:s3cret/",
    ],
)
def test_the_address_is_in_no_log_error_or_row(site, caplog, address):
    caplog.set_level(logging.DEBUG)
    site.server.respond = lambda request: Reply(request.target, 404) if "echo" in request.path else None
    site.app.backend.secrets.set("ops", address.format(url=site.server.url))
    fail(site)
    site.wait(seconds=0)
    [failing] = site.call(list_undelivered).items
    rows = b"".join(row.value for row in site.app.backend.table.scan(" ", "~~~"))
    assert failing.error in caplog.text and failing.error.encode() in rows
    assert "s3cret" not in caplog.text and b"s3cret" not in rows


def test_an_address_goes_unencrypted_only_to_loopback(site, monkeypatch):
    monkeypatch.setattr("taskmaster.connectors.notify.webhook.is_loopback", lambda host: False)
    assert "https://" in site.call(send_test, Recipient="ops").error
    assert site.server.requests == []


MARKUP = "<!channel> & [here](x) **now** {{{DATE(2020-01-01T00:00:00Z)}}"


def test_slack_gets_text_as_text(site):
    site.save(Webhook(name="ops", type="Webhook", secret_name="ops", format="Slack"))
    fail(site, MARKUP)
    site.wait(seconds=0)
    [post] = site.posts()
    assert post["mrkdwn"] is False
    assert "&lt;!channel&gt; &amp; [here](x) **now**" in post["text"]


def test_teams_gets_an_adaptive_card_that_reads_no_markup(site):
    site.save(Webhook(name="ops", type="Webhook", secret_name="ops", format="Teams"))
    fail(site, MARKUP)
    site.wait(seconds=0)
    [post] = site.posts()
    [attachment] = post["attachments"]
    assert (post["type"], attachment["contentType"]) == ("message", "application/vnd.microsoft.card.adaptive")
    runs = [run for block in attachment["content"]["body"] for run in block["inlines"]]
    assert {run["type"] for run in runs} == {"TextRun"}
    assert "{{" not in json.dumps(runs) and MARKUP in runs[1]["text"].replace("\u2060", "")
