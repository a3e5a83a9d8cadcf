"""Reads other tasks' output through their load logs: every load once, and in order."""

import heapq
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import takewhile

from taskmaster.connectors.storage import fits
from taskmaster.loads.book import LoadBook
from taskmaster.loads.file_names import numbered
from taskmaster.loads.writers import Writer as Writer
from taskmaster.loads.writers import seen_from
from taskmaster.model.errors import Permanent
from taskmaster.model.loads import Load
from taskmaster.model.placeholders import as_wildcards, is_dated
from taskmaster.model.systems import StorageSystem


@dataclass(frozen=True)
class Delivery:
    writer: Writer
    load: Load
    files: tuple[str, ...]
    """From the reader's root."""


class Upstream:
    def __init__(
        self, book: LoadBook, system: StorageSystem, pattern: str | None, writers: list[Writer]
    ) -> None:
        """`pattern` is the reader's path, as `Names.meaning` gives it."""
        self.writers = writers
        self._book = book
        self._system = system
        self._is_dated = is_dated(pattern or "")

    def refuse_strangers(self, names: Iterable[str]) -> None:
        """A file that no log lists would never be read."""
        known = [as_wildcards(writer.output) for writer in self.writers]
        known += [numbered(pattern, "*") for pattern in known]
        for name in names:
            if not any(fits(pattern, name) for pattern in known):
                raise Permanent(
                    f"DataFileName fits the output of '{self.writers[0].path}', and also {name}, which no "
                    "task writes. Narrow it, and load the other files with a task of their own."
                )

    def unread(self, positions: Mapping[int, int]) -> dict[Writer, list[Load]]:
        return {writer: self._loads(writer, positions.get(writer.id, 0)) for writer in self.writers}

    def current(self, unread: Mapping[Writer, list[Load]]) -> dict[Writer, list[Load]]:
        """Each writer's whole present content: its loads from the last that stands alone."""
        current = {}
        for writer, loads in unread.items():
            if not any(load.stands_alone for load in loads):
                loads = self._loads(writer, 0)
            first = max((n for n, load in enumerate(loads) if load.stands_alone), default=0)
            current[writer] = loads[first:]
        return current

    def deliveries(self, loads: Mapping[Writer, list[Load]]) -> list[Delivery]:
        """In order, and without the loads whose files a later one has replaced."""
        per_writer = []
        for writer, own in loads.items():
            gone = self.replaced(writer, own)
            per_writer.append([self._delivery(writer, load) for load in own if load.sequence not in gone])
        return list(heapq.merge(*per_writer, key=lambda delivery: delivery.load.slot))

    def replaced(self, writer: Writer, loads: list[Load]) -> set[int]:
        """Those of `loads` whose files are, or are about to be, another load's."""
        full = [load for load in loads if load.kind == "Full"]
        if not full:
            return set()
        pending = self._book.pending_of(writer.id)
        later = [*self._book.loads_of(writer.id, full[0].sequence), *pending]
        newest = {load.files: load.sequence for load in later}
        return {load.sequence for load in full if newest.get(load.files, 0) > load.sequence}

    def _loads(self, writer: Writer, after: int) -> list[Load]:
        loads = self._book.loads_of(writer.id, after)
        if self._is_dated:  # A reader that is catching up takes each slot's loads with that slot.
            return list(takewhile(lambda load: load.slot <= self._book.instance.slot, loads))
        return list(loads)

    def _delivery(self, writer: Writer, load: Load) -> Delivery:
        system = self._book.system(load.system_id)
        # Files written to another place are looked for here, under the same name: they may have moved.
        own = system if isinstance(system, StorageSystem) else None
        return Delivery(
            writer, load, tuple((own and seen_from(self._system, own, name)) or name for name in load.files)
        )
