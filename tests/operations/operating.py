"""Calls use cases on a scheduler whose clock the test moves."""

from taskmaster.operations.validation import parse
from tests.support.deployment import ADMIN
from tests.support.scheduler import Scheduler


class Desk(Scheduler):
    def call(self, use_case, caller=ADMIN, **fields):
        return use_case(self.app, caller, parse(use_case.request, fields))

    def audit(self, action):
        return [(entry.target, entry.detail) for entry in self.app.history.audit() if entry.action == action]


def hourly(name, *upstream, **more):
    return {"name": name, "schedule": "Every Hour", "catch_up": "All", "depends_on": upstream, **more}
