"""Shows how a run goes: notes on standard error and, on a terminal, a bar."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from taskmaster.cli.output import counted, harmless, warn
from taskmaster.operations.client import Watcher
from taskmaster.operations.paths import some
from taskmaster.operations.runs import Progress, Started


@contextmanager
def watching(draw: bool) -> Iterator[Watcher]:
    logging.getLogger().addHandler(logging.NullHandler())  # The result says how each attempt ended.
    told: set[object] = set()

    def once(key: object, text: str) -> None:
        if key not in told:
            told.add(key)
            warn(text)

    def note(started: Started, progress: Progress) -> None:
        if left_out := started.left_out:
            once("left out", f"Left out {counted(len(left_out), 'inactive task')}: {some(left_out, most=3)}.")
        for instance in progress.delayed:
            once((instance.id, instance.attempts, instance.status), f"{instance.task}: {instance.message}")

    if draw and sys.stderr.isatty():
        with _bar(note) as watch:
            yield watch
    else:
        yield note


@contextmanager
def _bar(note: Watcher) -> Iterator[Watcher]:
    from rich import progress as bars
    from rich.console import Console
    from rich.table import Column

    doing = bars.TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1))
    columns = (
        bars.SpinnerColumn(),
        bars.BarColumn(20),
        bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
        doing,
    )
    with bars.Progress(*columns, console=Console(stderr=True), transient=True, expand=True) as bar:
        line = bar.add_task("", total=None)

        def watch(started: Started, progress: Progress) -> None:
            note(started, progress)
            total, names = len(started.instance_ids), [path.rpartition("/")[2] for path in progress.running]
            text = harmless(", ".join(names)) or "waiting"
            bar.update(line, total=total, completed=total - progress.open, description=text)

        yield watch
