"""Timers, wake messages and dependencies, through function_app.py."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from itertools import pairwise

from tests.azure.scenery import fetch, flow, markers, outcomes, tally
from tests.support.functions_host.calls import apply, executions, instances, run
from tests.support.functions_host.host import FunctionsHost
from tests.support.http_server import HttpServer, Reply, in_turn
from tests.support.waiting import until


def test_a_timer_that_fires_several_times_at_once_gives_one_instance(azure_env, tmp_path):
    definitions, times_run = tally(tmp_path, Schedule="Run Once Only")
    with (
        FunctionsHost(azure_env, speed=60, only=["work"]) as one,
        FunctionsHost(azure_env, speed=60, only=["work"]) as other,
    ):
        other.fire_timer()  # Now both are warm, and can race.
        apply(one, definitions)
        assert instances(other) == []
        together = threading.Barrier(4)

        def fire(host):
            together.wait()
            host.fire_timer()

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(fire, [one, other] * 2))
        until(lambda: instances(one, Status="Succeeded"))
        other.fire_timer()
        assert outcomes(instances(one)) == [("Succeeded", 1)]
    assert times_run() == 1


def test_wake_messages_keep_a_schedule_of_seconds(azure_env):
    with FunctionsHost(azure_env, speed=60) as host:
        apply(host, {"Flows": [flow(markers(1), Schedule="Every Second")]})
        until(lambda: len(instances(host, Status="Succeeded")) >= 4, pause=0.3)
        slots = [instance["Slot"] for instance in instances(host)]
        assert len(slots) == len(set(slots))
        assert len(host.invocations("timer")) <= 1


def test_wake_messages_bring_retries_on_time(azure_env, tmp_path):
    busy = Reply(status=503, headers={"Retry-After": "86400"})
    with HttpServer(in_turn(busy, busy, {"a": 1})) as server, FunctionsHost(azure_env, speed=60) as host:
        apply(host, fetch(server.url, tmp_path, MaxRepeat=2, WaitToRetry="1s"))
        [instance] = run(host, "f")
        attempts = executions(host, instance["Id"])
        assert len(host.invocations("timer")) <= 1
    assert [attempt["Status"] for attempt in attempts] == ["Failed", "Failed", "Succeeded"]
    for failed, retry in pairwise(attempts):
        pause = datetime.fromisoformat(retry["StartedAt"]) - datetime.fromisoformat(failed["EndedAt"])
        assert pause >= timedelta(seconds=1)


def test_a_chain_runs_in_order_without_the_timer_and_under_the_default_prefix(azure_env):
    del azure_env["TASKMASTER_PREFIX"], azure_env["TASKMASTER_BACKEND"]
    tasks = markers(8)
    for before, after in pairwise(tasks):
        after["DependsOn"] = before["Name"]
    with FunctionsHost(azure_env, speed=60, only=["work"]) as host:
        assert host.functions["work"]["queueName"] == "taskmaster-work"
        apply(host, {"Flows": [flow(tasks[::-1])]})
        chain = sorted(run(host, "f"), key=lambda instance: instance["Task"])
    assert outcomes(chain) == [("Succeeded", 1)] * 8
    for before, after in pairwise(chain):
        assert datetime.fromisoformat(before["EndedAt"]) <= datetime.fromisoformat(after["StartedAt"])
