"""E-mail, through a real SMTP server."""

import pytest
from pydantic import ValidationError

from taskmaster.model.errors import Invalid
from taskmaster.model.instances import Status
from taskmaster.model.systems import Smtp
from taskmaster.operations.notifications import list_notifications, send_test
from tests.support.smtp_server import PASSWORD, Mailbox, smtp_server


def connect(site, box, password=PASSWORD, **more):
    site.app.backend.secrets.set("smtp", password)
    site.save(Smtp.model_validate(box.system(**more)))


def fail(site, recipients, name="a", message="Broken."):
    site.define({"name": name}, flow={"recipients": recipients})
    site.start(name)
    site.run(name, Status.FAILED, message=message)
    site.wait(seconds=0)


def test_each_address_gets_its_own_mail_and_a_refused_one_holds_up_none(site, mailbox):
    connect(site, mailbox)
    mailbox.refusals = {"a@example.com": "550 No such user", "b@example.com": "451 Later"}
    fail(site, [f"{name}@example.com" for name in "abcdefg"])
    assert sorted(to for to, _ in mailbox.mails) == [[f"{name}@example.com"] for name in "cdefg"]
    unsent = {n.recipient: (n.status, n.error[-9:]) for n in site.call(list_notifications).items if n.error}
    assert unsent == {"a@example.com": ("GivenUp", "such user"), "b@example.com": ("Retrying", "451 Later")}
    mailbox.refusals = {}
    site.wait(seconds=5)
    assert [to for to, _ in mailbox.mails[5:]] == [["b@example.com"]]


def test_names_and_messages_stay_text(site, mailbox):
    connect(site, mailbox)
    name, message = "Größe =?utf-8?q?x=0D=0ABcc:_b@example.com?=", "one\n.\nSubject: two ✓"
    fail(site, "a@example.com", name, message)
    [(to, mail)] = mailbox.mails
    assert (to, mail["Bcc"]) == (["a@example.com"], None)
    assert mail["Subject"].replace("\u2060", "") == f"[Taskmaster] f/g/{name} failed"
    assert message in mail.get_content().replace("\r\n", "\n")


@pytest.mark.parametrize("security", ["Tls", "None"])
def test_the_other_kinds_of_connection(site, tmp_path, monkeypatch, security):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "smtp.pem"))
    with smtp_server(tmp_path / "smtp.pem", security) as box:
        connect(site, box, Security=security)
        assert site.call(send_test, Recipient="a@example.com").status == "Sent"
    assert box.passwords == [PASSWORD.encode()]


@pytest.mark.parametrize(("security", "words"), [("StartTls", "not trusted"), ("None", "STARTTLS")])
def test_no_password_goes_to_a_server_that_is_untrusted_or_unencrypted(site, tmp_path, security, words):
    with smtp_server(tmp_path / "smtp.pem", security) as box:
        connect(site, box)
        assert words in site.call(send_test, Recipient="a@example.com").error
    assert box.passwords == []


def test_a_password_without_encryption_is_refused_in_the_definition():
    with pytest.raises(ValidationError, match="unencrypted"):
        Smtp.model_validate(Mailbox(25).system(Server="mail.example.com", Security="None"))


def test_a_wrong_password_is_not_shown_and_the_mail_waits_for_the_right_one(site, mailbox):
    connect(site, mailbox, "wrong-horse")
    fail(site, "a@example.com")
    [waiting] = site.call(list_notifications).items
    assert "refused to sign in (535)" in waiting.error and "horse" not in waiting.error
    connect(site, mailbox)
    site.wait(seconds=5)
    assert len(mailbox.mails) == 1


def test_saving_says_when_there_is_no_mail_server_or_more_than_one(home):
    applied = home.apply({"Flows": [{"Name": "f", "Recipients": "a@example.com"}]})
    assert "type Smtp" in str(applied.notices)
    assert "type Smtp" in home.call(send_test, Recipient="a@example.com").error
    first, second = Mailbox(25).system(), Mailbox(25).system(Name="other")
    with pytest.raises(Invalid, match="only one Smtp system"):
        home.apply({"Systems": [first, second]})
    assert not home.apply({"Systems": [first, second | {"IsActive": False}]}).notices


@pytest.mark.parametrize("recipient", ["nobody", "a@example.com\r\nBcc: b@example.com", "a@x, b@x"])
def test_a_test_needs_one_real_recipient(home, recipient):
    with pytest.raises(Invalid, match="Recipient"):
        home.call(send_test, Recipient=recipient)
