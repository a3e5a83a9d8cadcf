"""Shows how a run goes: notes on standard error and, on a terminal, a bar."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from taskmaster.cli.output import counted, harmless, warn
from taskmaster.operations.client import Watcher
from taskmaster.operations.paths import some
from taskmaster.operations.runs import Progress, Started

Shower = Callable[[int | None, Progress], None]
"""Told how many instances there are in all, if that is known."""


def left_out_note(paths: list[str]) -> str:
    return f"Left out {counted(len(paths), 'task')}, inactive or outside their dates: {some(paths, most=3)}."


@contextmanager
def watching(draw: bool) -> Iterator[Watcher]:
    is_first = True

    def watch(started: Started, progress: Progress) -> None:
        nonlocal is_first
        if is_first and started.left_out:
            warn(left_out_note(started.left_out))
        if is_first and started.is_repeat:
            warn(f"This key has already started run {started.run_id}.")
        is_first = False
        show(len(started.instance_ids), progress)

    with showing(draw) as show:
        yield watch


@contextmanager
def showing(draw: bool) -> Iterator[Shower]:
    logging.getLogger().addHandler(logging.NullHandler())  # The result says how each attempt ended.
    told: set[object] = set()

    def once(key: object, text: str) -> None:
        if key not in told:
            told.add(key)
            warn(text)

    def note(total: int | None, progress: Progress) -> None:
        for instance in progress.delayed:
            once((instance.id, instance.attempts, instance.message), f"{instance.task}: {instance.message}")

    if draw and sys.stderr.isatty():
        with _bar(note) as watch:
            yield watch
    else:
        yield note


@contextmanager
def _bar(note: Shower) -> Iterator[Shower]:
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

        def watch(total: int | None, progress: Progress) -> None:
            note(total, progress)
            names = [path.rpartition("/")[2] for path in progress.running]
            text = harmless(", ".join(names)) or "waiting"
            bar.update(line, total=total, completed=total - progress.open if total else 0, description=text)

        yield watch
