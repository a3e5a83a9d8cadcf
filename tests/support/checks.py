"""Verifies, repairs and undoes in this process, as the commands do."""

from taskmaster.operations import checking
from taskmaster.operations.client import LocalClient
from taskmaster.operations.validation import parse
from tests.support.deployment import ADMIN


def check(lab, action, name="extract", expect="Succeeded", **fields):
    use_case = getattr(checking, action)
    request = parse(use_case.request, {"Path": f"f/g/{name}", **fields})
    started = LocalClient(lab.app, ADMIN).see_through(use_case, request, lambda *_: None)
    [checked] = [lab.call(checking.get_check, Id=id) for id in started.awaited.instance_ids]
    assert expect in (None, checked.status), checked.message
    return checked


def differences(lab, name="extract"):
    """The lines of a verification that fails."""
    return [" ".join(line.split()) for line in check(lab, "verify", name, "Failed").report.lines()]


def refusal(lab, action, name="extract", **fields):
    return check(lab, action, name, "Failed", **fields).message
