"""The page behind a server's link: recent instances, tasks and routes. It loads nothing else."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from taskmaster.api.wire import PREFIX
from taskmaster.app import App
from taskmaster.model.audit import Caller
from taskmaster.model.definitions import path_of
from taskmaster.operations.definitions.resources import TASKS, TaskQuery
from taskmaster.operations.instances import InstanceQuery, list_instances
from taskmaster.operations.notifications import list_undelivered
from taskmaster.operations.registry import USE_CASES
from taskmaster.operations.use_case import Nothing
from taskmaster.scheduling.blocker import when

_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Taskmaster</title>
<meta name="viewport" content="width=device-width"><meta http-equiv="refresh" content="10">
<style>
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif }
body { max-width: 75rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .3rem 1rem .3rem 0; border-bottom: 1px solid #8884 }
</style><h1>Taskmaster</h1>"""


def front_page(app: App, caller: Caller) -> str:
    recent = list_instances(app, caller, InstanceQuery(page_size=25)).items
    tasks = TASKS.list(app, caller, TaskQuery())
    undelivered = [(n.recipient, n.status, n.error) for n in list_undelivered(app, caller, Nothing()).items]
    return _HEAD + "".join(
        (
            "<h2>Notifications that do not arrive</h2>" if undelivered else "",
            _table(("Recipient", "Status", "Error"), undelivered),
            "<h2>Latest instances</h2>",
            _table(
                ("Id", "Task", "Slot", "Status", "Rows", "Message"),
                [(i.id, i.task, when(i.slot), i.status, i.rows, i.message) for i in recent],
                "Nothing has run yet. Start something with <code>taskmaster run PATH</code>.",
            ),
            f"<h2>Tasks ({len(tasks.items)} of {tasks.total})</h2>",
            _table(
                ("Id", "Task", "Type", "Source", "Target", "Active"),
                [
                    (
                        t.id,
                        path_of(t),
                        t.type,
                        t.source_system,
                        t.target_system,
                        "yes" if t.is_active else "no",
                    )
                    for t in tasks.items
                ],
                "There are none yet. Define some with <code>taskmaster apply FILE</code>.",
            ),
            "<h2>API</h2><p>Send the header <code>Authorization: Bearer TOKEN</code>. ",
            f"<code>{PREFIX}/openapi.json</code> has the details.</p>",
            _table(("Method", "Route", "Does"), [(c.method, PREFIX + c.route, c.summary) for c in USE_CASES]),
        )
    )


def _table(columns: Sequence[str], rows: Sequence[Iterable[Any]], if_empty: str = "") -> str:
    def row(tag: str, cells: Iterable[Any]) -> str:
        return (
            "<tr>" + "".join(f"<{tag}>{escape('' if c is None else str(c))}</{tag}>" for c in cells) + "</tr>"
        )

    if not rows:
        return f"<p>{if_empty}</p>"
    return f"<table>{row('th', columns)}{''.join(row('td', cells) for cells in rows)}</table>"
