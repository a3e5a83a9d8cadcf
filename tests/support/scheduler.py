"""The real store and scheduler on a clock that the test moves, with the test as the worker."""

from datetime import UTC, datetime, timedelta

from taskmaster.app import App
from taskmaster.model.definitions import Flow, Group, Task, kind_of, path_of
from taskmaster.model.instances import Outcome, Status
from taskmaster.model.schedules import Schedule
from taskmaster.model.systems import SQLite
from taskmaster.scheduling import lifecycle, planning
from taskmaster.scheduling.blockers import reasons
from taskmaster.scheduling.timers import tick

START = datetime(2027, 3, 1, 9, 30, tzinfo=UTC)
LEASE = timedelta(seconds=60)


class Clock:
    def __init__(self, now=START):
        self.now = now

    def __call__(self):
        return self.now


class Scheduler:
    def __init__(self, env, clock=None):
        self.clock = clock or Clock()
        self.app = App(env, self.clock)
        self.transact = self.app.store.transact

    def save(self, *specs):
        def save(txn):
            for spec in specs:
                old = txn.state.catalog.find(kind_of(spec), path_of(spec))
                txn.save(spec, "test", old and old.id)

        self.transact(save)

    def define(self, *tasks, concurrency=10, schedules=None, systems=None, groups=None, flow=None):
        """Tasks are dicts of settings, by default in group f/g. The others are settings by name."""
        groups = {"g": {"concurrency": concurrency}} | (groups or {})
        rules = {
            name: {"cron": rule} if isinstance(rule, str) else rule
            for name, rule in (schedules or {}).items()
        }
        self.save(
            *(SQLite(name=name, type="SQLite", path=name, **more) for name, more in (systems or {}).items()),
            *(Schedule(name=name, **rule) for name, rule in rules.items()),
            Flow(name="f", **(flow or {})),
            *(Group(name=name, flow="f", **more) for name, more in groups.items()),
            *(Task(**{"flow": "f", "group": "g", "type": "Marker", **task}) for task in tasks),
        )

    def act(self, action, instance, *more):
        """One of `scheduling.actions`."""
        ended = self.app.history.instance(instance.id)
        self.transact(
            lambda txn: action(txn, txn.state.instances.get(instance.id) or ended, *more, "by test")
        )

    def advance(self, **delta):
        """Moves the clock and fires the timer. Workers that the test plays keep their leases."""
        self.clock.now += timedelta(**delta)
        self.transact(lambda txn: [lifecycle.renew(txn, i, LEASE) for i in self._running(txn.state)])
        self.tick()

    def tick(self):
        self.transact(lambda txn: tick(txn, LEASE, plan=True))

    def start(self, *names):
        def start(txn):
            return planning.start_run(txn, [self.task(txn.state, name) for name in names], "test")

        return self.transact(start)

    def claim(self, name):
        [first, *_] = [i for i in self.open(name) if i.status is Status.QUEUED]
        return self.transact(lambda txn: lifecycle.claim(txn, first.id, first.queue, "test-worker", LEASE))

    def finish(self, claimed, status=Status.SUCCEEDED, **details):
        self.transact(lambda txn: lifecycle.finish(txn, claimed, Outcome(status=status, **details)))

    def run(self, name, status=Status.SUCCEEDED, **details):
        self.finish(claimed := self.claim(name), status, **details)
        return claimed

    def open(self, name=None):
        with self.app.store.read() as state:
            found = sorted(state.instances.values(), key=lambda i: i.id)
        return [i for i in found if name in (None, i.task.rpartition("/")[2])]

    def ended(self, name=None):
        reopened = {i.id for i in self.open()}
        found = [i for i in reversed(list(self.app.history.instances())) if i.id not in reopened]
        return [i for i in found if name in (None, i.task.rpartition("/")[2])]

    def statuses(self, name):
        return [str(i.status) for i in sorted(self.open(name) + self.ended(name), key=lambda i: i.id)]

    def why(self, instance):
        with self.app.store.read() as state:
            return " ".join(b.reason for b in reasons(state, state.instances[instance.id], self.clock()))

    @staticmethod
    def task(state, name):
        [saved] = [saved for saved in state.catalog.all("Task") if saved.spec.name == name]
        return state.catalog.task(saved.id)

    @staticmethod
    def _running(state):
        return [i for i in state.active.values() if i.attempt]
