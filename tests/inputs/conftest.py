from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from taskmaster.model.instances import Status
from taskmaster.scheduling import actions, planning
from tests.support.lab import Lab, definitions


class Studio(Lab):
    """A lab with a clock that the test moves, and a daily schedule at 02:00 UTC."""

    def __init__(self, folder):
        super().__init__({"TASKMASTER_HOME": str(folder / "home")}, folder)
        self.now = datetime(2025, 3, 1, 12, tzinfo=UTC)
        self.app.store.clock = lambda: self.now

    def flow(self, *tasks, name="f", **keys):
        document = definitions([{**system, "Name": key} for key, system in self.systems.items()], list(tasks))
        document["Flows"][0] |= {"Name": name, **keys}
        return self.apply({**document, "Schedules": [{"Name": "Daily", "Cron": "0 2 * * *"}]})

    def advance(self, **delta):
        """Moves the clock, and does all the work that is due."""
        self.now += timedelta(**delta)
        self.app.worker.tick(plan=True)
        while queued := [i for i in self.open() if i.status is Status.QUEUED]:
            for attempt in self.app.worker.claim([(queued[0].queue, queued[0].id)]):
                self.app.worker.run(attempt)

    def open(self):
        with self.app.store.read() as state:
            return sorted(state.instances.values(), key=lambda instance: instance.id)

    def begin(self, name, day, **details):
        """Opens one task's instance for a day of February."""

        def begin(txn):
            task = txn.state.catalog.task(txn.state.catalog.get("Task", f"f/g/{name}").id)
            slot, run_id = datetime(2025, 2, day, 2, tzinfo=UTC), planning.next_instance_id(txn)
            return txn.put(planning.new_instance(txn, task, slot, None, run_id=run_id, **details)).id

        return self.app.store.transact(begin)

    def on(self, name, day, **details):
        return self.ended(self.begin(name, day, **details))

    def rerun(self, instance, force=False):
        self.app.store.transact(lambda txn: actions.rerun(txn, instance, "by test", force))
        return self.ended(instance.id)

    def ended(self, id):
        self.advance()
        return self.app.history.instance(id)


@pytest.fixture
def lab(tmp_path):
    with closing(Studio(tmp_path)) as lab:
        yield lab
