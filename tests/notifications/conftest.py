import json

import pytest

from taskmaster.model.systems import Webhook
from taskmaster.operations.validation import parse
from tests.support.deployment import ADMIN, Deployment
from tests.support.http_server import HttpServer
from tests.support.scheduler import Scheduler
from tests.support.smtp_server import smtp_server


class Site(Scheduler):
    """A scheduler on a moved clock, with the webhooks `ops` and `team`."""

    def __init__(self, env, server):
        super().__init__(env)
        self.env, self.server = env, server
        for name in "ops", "team":
            self.app.backend.secrets.set(name, f"{server.url}/{name}?sig=s3cret")
            self.save(Webhook(name=name, type="Webhook", secret_name=name))

    def wait(self, **delta):
        """Lets time pass, and then what was raised leave."""
        self.advance(**delta)
        self.app.lookout.look()
        self.app.notifier.drain()
        self.advance(seconds=2)
        self.app.notifier.drain()

    def posts(self, name="ops"):
        return [json.loads(r.body) for r in self.server.requests if r.path == f"/{name}"]

    def titles(self, name="ops"):
        return [post["Title"] for post in self.posts(name)]

    def call(self, use_case, **fields):
        return use_case(self.app, ADMIN, parse(use_case.request, fields))


@pytest.fixture
def server():
    with HttpServer(lambda request: {}) as server:
        yield server


@pytest.fixture
def site(tmp_path, server):
    site = Site({"TASKMASTER_HOME": str(tmp_path / "home")}, server)
    yield site
    site.app.close()


@pytest.fixture
def home(tmp_path):
    with Deployment({"TASKMASTER_HOME": str(tmp_path / "home")}, tmp_path) as deployment:
        yield deployment


@pytest.fixture
def mailbox(tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "smtp.pem"))
    with smtp_server(tmp_path / "smtp.pem") as box:
        yield box
