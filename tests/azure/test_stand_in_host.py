"""The stand-in obeys host.json and refuses what the real host does. Other tests rest on that."""

import json
from base64 import b64encode

import pytest
from azure.storage.queue import QueueClient

from tests.support.functions_host import rules
from tests.support.functions_host.host import FunctionsHost, HostFailed
from tests.support.services import unique_name
from tests.support.waiting import until

APP = """
import json, sys, threading
import azure.functions as func

app = func.FunctionApp()
seen, gate = [], threading.Event()

@app.queue_trigger(arg_name="message", queue_name="%QUEUE%", connection="AzureWebJobsStorage")
def take(message: func.QueueMessage):
    body = message.get_body().decode()
    seen.append([body, message.dequeue_count])
    if body == "fail":
        raise ValueError("as asked")
    if body == "wait":
        gate.wait()

@app.route(route="seen", auth_level="anonymous")
def look(req: func.HttpRequest):
    if req.method == "POST":
        gate.set()
    reply = {"seen": seen, "headers": dict(req.headers), "modules": list(sys.modules)}
    return func.HttpResponse(json.dumps(reply))
"""


def write_host_json(folder, **queues):
    document = {"version": "2.0", "extensionBundle": {}, "extensions": {"queues": queues}}
    (folder / "host.json").write_text(json.dumps(document))


@pytest.fixture
def queue(azurite):
    with QueueClient.from_connection_string(azurite.connection_string, unique_name()) as client:
        client.create_queue()
        yield client


@pytest.fixture
def start(tmp_path, azurite, queue):
    def start(queues, **options):
        (tmp_path / "function_app.py").write_text(APP)
        write_host_json(tmp_path, **queues)
        env = {"AzureWebJobsStorage": azurite.connection_string, "QUEUE": queue.queue_name}
        return FunctionsHost(env, app_folder=tmp_path, speed=60, **options)

    return start


def seen(host):
    return host.api.get("/api/seen").json()["seen"]


def test_undecodable_and_failing_messages_go_to_the_poison_queue(start, queue, azurite):
    failing = b64encode(b"fail").decode()
    poison = QueueClient.from_connection_string(azurite.connection_string, f"{queue.queue_name}-poison")
    queue.send_message("{plain text}")
    queue.send_message(failing)
    with start({"maxDequeueCount": 3, "visibilityTimeout": "00:00:00"}) as host, poison:
        until(lambda: queue.get_queue_properties().approximate_message_count == 0)
        assert seen(host) == [["fail", 1], ["fail", 2], ["fail", 3]]
        assert sorted(message.content for message in poison.peek_messages(5)) == [failing, "{plain text}"]
        assert all("as asked" in error for error in host.invocations("take"))


def test_a_failed_message_waits_for_the_visibility_timeout(start, queue):
    queue.send_message("fail")
    queues = {"messageEncoding": "none", "batchSize": 1, "visibilityTimeout": "10:00:00"}
    with start(queues) as host:
        until(lambda: seen(host))
        queue.send_message("next")
        until(lambda: ["next", 1] in seen(host))
        assert seen(host) == [["fail", 1], ["next", 1]]
        assert queue.peek_messages() == []


def test_takes_no_more_than_a_batch_above_the_threshold(start, queue):
    for _ in range(9):
        queue.send_message("wait")
    with start({"messageEncoding": "none", "batchSize": 2, "newBatchThreshold": 2}) as host:
        until(lambda: len(seen(host)) >= 4)
        assert len(queue.peek_messages(32)) >= 5
        host.api.post("/api/seen")
        until(lambda: queue.get_queue_properties().approximate_message_count == 0)


def test_signs_callers_in_and_drops_their_own_principal(start):
    with start({}, preload="tests.support.credentials") as host:
        own = {"X-MS-CLIENT-PRINCIPAL": "mine", "X-MS-CLIENT-PRINCIPAL-NAME": "me"}
        reply = host.api.get("/api/seen", headers=own).json()
        assert reply["headers"]["x-ms-client-principal-name"] == "admin@example.com"
        assert "tests.support.credentials" in reply["modules"]
        assert "x-ms-client-principal" not in host.client().get("/api/seen", headers=own).json()["headers"]
        assert host.client("wrong").get("/api/seen").status_code == 401
        assert host.api.get("/seen").status_code == 404


def test_an_app_that_cannot_be_indexed_does_not_start(start, tmp_path):
    host = start({})
    (tmp_path / "function_app.py").write_text("import no_such_module")
    with pytest.raises(HostFailed, match="no_such_module"), host:
        pass


QUEUE = {"type": "queueTrigger", "name": "message", "queueName": "work", "connection": "PATH"}
TIMER = {"type": "timerTrigger", "name": "tick"}
HTTP = {"type": "httpTrigger", "name": "req"}


@pytest.mark.parametrize(
    ("function", "binding", "problem"),
    [
        ("_work", QUEUE, "function name"),
        ("host", QUEUE, "function name"),
        ("work", QUEUE | {"name": "the_message"}, "binding name"),
        ("work", QUEUE | {"queueName": "work--poison"}, "queue name"),
        ("work", QUEUE | {"queueName": "%NOT_SET%-work"}, "does not resolve"),
        ("work", QUEUE | {"connection": "NOT_SET"}, "is not set"),
        ("timer", TIMER | {"schedule": "0 60 * * * *"}, "NCRONTAB"),
        ("timer", TIMER | {"schedule": "0 0 0 L * *"}, "NCRONTAB"),
        ("api", HTTP | {"route": "/{*route}"}, "route template"),
        ("api", HTTP | {"route": "{*route}/more"}, "route template"),
        ("api", HTTP | {"route": "administration"}, "conflicts"),
    ],
)
def test_refuses_bad_bindings(tmp_path, function, binding, problem):
    write_host_json(tmp_path)
    with pytest.raises(rules.Refused, match=problem):
        rules.trigger_of(function, [binding], rules.read_host_json(tmp_path))
