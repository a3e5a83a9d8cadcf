"""Random failures, clock jumps, outages of the recipient and dying senders lose and repeat no alert."""

import json
import random
from collections import Counter

import pytest

from taskmaster.model.instances import Status
from taskmaster.scheduling import outboxes
from tests.support.http_server import Reply


@pytest.mark.parametrize("seed", range(3))
def test_every_failure_and_missed_deadline_arrives_once(site, seed):
    chance, arrived = random.Random(seed), []

    def respond(request):
        if is_flaky and chance.random() < 0.4:
            return Reply(status=503)
        arrived.append(json.loads(request.body))
        return {}

    is_flaky, site.server.respond = True, respond
    flow = {"recipients": "ops", "schedule": "often", "catch_up": "All"}
    tasks = [{"name": name, "deadline": "7m", "max_repeat": n % 2} for n, name in enumerate("abc")]
    site.define(*tasks, flow=flow, schedules={"often": "*/20 * * * *"})
    for _ in range(60):
        if queued := [i for i in site.open() if i.status is Status.QUEUED]:
            site.run(chance.choice(queued).task[-1], chance.choice([Status.FAILED, Status.SUCCEEDED]))
        site.advance(seconds=chance.choice([1, 30, 200, 500]))
        if chance.random() < 0.2:
            site.transact(outboxes.claim)  # By a process that then dies.
        site.app.notifier.drain()
    is_flaky = False
    site.define(*tasks, flow=flow | {"is_active": False}, schedules={"often": "*/20 * * * *"})
    for _ in range(4):
        site.advance(minutes=20)
        site.app.notifier.drain()

    counts = Counter()
    for post in arrived:
        counts.update({cause["Kind"]: cause["Count"] for cause in post["Causes"]})
    instances = site.open() + site.ended()
    met = [i for i in instances if i.status is Status.SUCCEEDED and i.ended_at <= i.deadline]
    failed = [i for i in instances if i.status is Status.FAILED]
    assert met and failed
    assert counts == {"Failed": len(failed), "DeadlineMissed": len(instances) - len(met)}
    assert len({post["Id"] for post in arrived}) == len(arrived)
    with site.app.store.read() as state:
        assert not (state.watches or state.outboxes)
