"""Notifications leave a lone run, a server and the Function app."""

import json
from datetime import UTC, datetime

from tests.support.functions_host.calls import apply, start
from tests.support.functions_host.host import FunctionsHost
from tests.support.http_server import Reply
from tests.support.key_vault import key_vault_server
from tests.support.smtp_server import PASSWORD
from tests.support.waiting import until


def failing(*more_systems, **flow):
    task = {
        "Name": "t",
        "Type": "SqlStatement",
        "SourceSystem": "db",
        "TaskMasterJson": {"SQLStatement": "x"},
    }
    return {
        "Systems": [
            {"Name": "db", "Type": "SQLite", "Path": "/nowhere/missing.db"},
            {"Name": "ops", "Type": "Webhook", "SecretName": "ops"},
            *more_systems,
        ],
        "Flows": [{"Name": "f", "Recipients": "ops", "Groups": [{"Name": "g", "Tasks": [task]}], **flow}],
    }


def titles(server):
    return [json.loads(request.body)["Title"] for request in server.requests]


def test_each_lone_run_sends_before_it_exits(home, server, mailbox):
    home.secret("ops", server.url)
    home.secret("smtp", PASSWORD)
    home.apply(failing(mailbox.system(), Owner="boss@example.com"))
    assert home.cli("run", "f").returncode == 1
    assert (titles(server), len(mailbox.mails)) == (["f/g/t failed"], 1)

    server.respond = lambda request: Reply(status=500)
    assert "not reaching ops" in home.cli("run", "f").stderr
    assert len(mailbox.mails) == 2
    assert "Retrying" in home.cli("notifications").stdout
    tested = home.cli("notifications", "test", "ops")
    assert (tested.returncode, tested.stderr) == (1, "Not sent to ops. The webhook answered 500.\n")


def test_a_server_sends(home, server):
    home.secret("ops", server.url)
    home.apply(failing(Schedule="Run Once Only"))
    with home.serve() as served:
        assert until(lambda: titles(server)) == ["f/g/t failed"]
        remote = {"TASKMASTER_TOKEN": served.token}
        tested = home.cli("--url", served.url, "notifications", "test", "ops", "--json", env=remote)
        assert json.loads(tested.stdout)["Status"] == "Sent"


def test_the_function_app_sends(azure_env, server):
    with key_vault_server({"ops": server.url}) as vault, FunctionsHost(azure_env | vault.env) as host:
        apply(host, failing())
        start(host, "f")

        def sent():
            if datetime.now(UTC).second < 5:  # What falls due after the minute is left to the timer.
                host.fire_timer()
            return titles(server)

        assert until(sent, 30, pause=0.3) == ["f/g/t failed"]
