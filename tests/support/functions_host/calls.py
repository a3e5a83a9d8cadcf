"""What a user does through a host's API."""

import json

from tests.support.waiting import until


def call(host, method, route, **options):
    response = host.api.request(method, f"/api{route}", **options)
    assert response.is_success, f"{response.status_code} {response.text}"
    return response.json() if response.content else None


def apply(host, definitions):
    """Takes YAML text, or the same as a dict."""
    text = definitions if isinstance(definitions, str) else json.dumps(definitions)
    return call(host, "POST", "/apply", json={"Text": text})


def start(host, path):
    """Returns the run's id, which is also its first instance's."""
    return call(host, "POST", "/runs", json={"Path": path})["RunId"]


def settled(host, run_id, seconds=60):
    """Waits until nothing more can happen in the run, and returns its instances."""
    until(lambda: call(host, "GET", f"/runs/{run_id}/progress")["IsSettled"], seconds, pause=0.2)
    return call(host, "GET", f"/runs/{run_id}")["Instances"]


def run(host, path, seconds=60):
    return settled(host, start(host, path), seconds)


def instances(host, **query):
    return call(host, "GET", "/instances", params=query)["Items"]


def executions(host, instance_id):
    return call(host, "GET", f"/instances/{instance_id}/executions")["Items"]
