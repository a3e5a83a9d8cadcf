"""Chooses the files that a load to SQL reads, and how their rows are applied."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from posixpath import dirname, join
from typing import BinaryIO

import pyarrow as pa

from taskmaster.backends.base import Blobs
from taskmaster.connectors.columns import Column, is_time_as_text
from taskmaster.connectors.formats.schema_file import load_schema
from taskmaster.connectors.sql.target import SqlTarget, TargetPlan
from taskmaster.loads.file_rows import DeclaredRows, File, KnownTypes, Rows
from taskmaster.loads.listing import listed
from taskmaster.loads.to_sql import Receipt, Shipment, replaces_all
from taskmaster.loads.upstream import Delivery, Upstream
from taskmaster.loads.writers import Writer
from taskmaster.model.errors import Permanent, Transient
from taskmaster.model.instances import Outcome, Status

_MAX_SCHEMA_BYTES = 4 << 20
_FILES_LOGGED = 20

ReadFiles = Callable[[Sequence[File], KnownTypes], Rows]
"""Opens files of one format."""


@dataclass(frozen=True)
class _Existing:
    """The target's columns."""

    columns: list[Column]
    may_widen: bool


@dataclass(frozen=True)
class FileSource:
    blobs: Blobs
    pattern: str
    schema_file: str | None
    numbered_files: bool | None
    """Whether `a.parquet` means `a.*.parquet`. None: only if there is no `a.parquet`."""
    read: ReadFiles
    upstream: Upstream
    resets: int
    log: Callable[[str], None]

    def ship(self, plan: TargetPlan, target: SqlTarget, receipt: Receipt | None) -> Shipment | Outcome:
        """`plan` has the task's settings; what depends on the files is filled in here."""
        plan = replace(plan, widen=plan.create and plan.generate_merge and target.is_own())
        existing = _Existing(target.columns() or [], plan.widen)
        if self.upstream.writers:
            return self._from_logs(plan, existing, receipt)
        names = self._listed()
        if not names and not _has_wildcards(self.pattern):
            raise Transient(f"There is no file {self.pattern} in the source system.")
        if not names:
            return Outcome(status=Status.WARNING, rows=0, message=f"No file fits {self.pattern}.")
        rows = self._open(names, self.schema_file, existing)
        plan = _with_rows(replace(plan, keyless="Replace"), rows)
        batches = self._logged(names, rows.batches())
        if not existing.columns and not self.schema_file and _has_only_names(plan):
            first = list(islice(batches, 1))
            if not first:
                self.log("The files have no rows to take types from, so no table is created yet.")
            plan, batches = plan if first else replace(plan, columns=[]), chain(first, batches)
        return Shipment(plan, batches, {})

    def _listed(self) -> list[str]:
        return [file.name for file in listed(self.blobs, self.pattern, self.numbered_files, self.schema_file)]

    def _from_logs(
        self, plan: TargetPlan, existing: _Existing, receipt: Receipt | None
    ) -> Shipment | Outcome:
        if _has_wildcards(self.pattern):
            self.upstream.refuse_strangers(self._listed())
        was_reset = receipt is not None and receipt.resets != self.resets
        last = receipt if receipt and not was_reset else Receipt()
        positions, found = last.positions, self.upstream.unread(last.positions, last.passed_over)
        unread = found.loads
        if not (deliveries := self.upstream.deliveries(unread)):
            writers = " or ".join(f"'{writer.path}'" for writer in unread)
            return Outcome(rows=0, message=f"No new load from {writers}.")

        has_full = any(delivery.load.kind == "Full" for delivery in deliveries)
        # What others put in the table goes only if this task's own rows there are now obsolete.
        starts_over = was_reset or any(
            load.starts_over and writer.id in positions for writer, loads in unread.items() for load in loads
        )
        plan = replace(plan, keyless="Replace" if has_full else "Append", starts_over=starts_over)
        newest = _with_rows(plan, self._open_loads(deliveries[-1:], existing))
        if (has_full or starts_over) and replaces_all(newest, existing.columns):
            deliveries = self.upstream.deliveries(self.upstream.current(unread))
        elif replaces_all(replace(newest, starts_over=True), existing.columns):
            deliveries = _since_last_start(deliveries)

        rows = self._open_loads(deliveries, existing)
        plan = _with_rows(plan, rows)
        batches = self._logged([name for delivery in deliveries for name in delivery.files], rows.batches())
        return Shipment(
            plan, self._unless_replaced(plan, deliveries, batches), found.positions, found.passed_over
        )

    def _unless_replaced(
        self, plan: TargetPlan, deliveries: list[Delivery], batches: Iterator[pa.RecordBatch]
    ) -> Iterator[pa.RecordBatch]:
        """A file replaced as it was read is read again with its own load. Only Append minds."""
        yield from batches
        for delivery in deliveries if plan.mode == "Append" else ():
            if self.upstream.replaced(delivery.writer, [delivery.load]):
                raise Transient(
                    f"'{delivery.writer.path}' replaced {delivery.files[0]} while it was being read."
                )

    def _open_loads(self, deliveries: list[Delivery], existing: _Existing) -> DeclaredRows:
        names = [name for delivery in deliveries for name in delivery.files]
        # The writer's own schema file adds nothing to its data files, and may be newer than they are.
        is_writers = self.schema_file and any(
            _base(delivery.load.schema_file or "") == _base(self.schema_file) for delivery in deliveries
        )
        schema_file = self.schema_file
        if schema_file and (is_writers or not self.blobs.stat(schema_file)):
            beside = join(dirname(names[-1]), _base(schema_file))
            schema_file = beside if not is_writers and self.blobs.stat(beside) else None
        return self._open(names, schema_file, existing)

    def _open(self, names: list[str], schema_file: str | None, existing: _Existing) -> DeclaredRows:
        declared = self._read_schema(schema_file, names) if schema_file else []
        named = {column.name.lower() for column in declared}
        # Such a time column takes both timestamps and text, so the file's values choose.
        held = {
            column.name: pa.null() if is_time_as_text(column) else column.type
            for column in existing.columns
            if column.name.lower() not in named
        }
        known = KnownTypes({column.name: column.type for column in declared}, held, existing.may_widen)
        files = [(name, partial(self._stream, name)) for name in names]
        return DeclaredRows(self.read(files, known), declared)

    def _read_schema(self, name: str, data_files: list[str]) -> list[Column]:
        if _has_wildcards(dirname(name)):
            name = join(dirname(data_files[-1]), _base(name))
        if not self.blobs.stat(name):
            raise Permanent(f"There is no schema file {name}. Put it there, or leave SchemaFileName out.")
        with self.blobs.open(name) as stream:
            return load_schema(stream.read(_MAX_SCHEMA_BYTES), name)

    def _stream(self, name: str) -> BinaryIO:
        try:
            return self.blobs.open(name)
        except FileNotFoundError:
            advice = " Put it back, or reset the water mark of the task that wrote it, and then this task's."
            raise Permanent(f"The file {name} is gone.{advice if self.upstream.writers else ''}") from None

    def _logged(self, names: list[str], batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        more = f" and {len(names) - _FILES_LOGGED:,} more" if len(names) > _FILES_LOGGED else ""
        self.log(f"Reading {', '.join(names[:_FILES_LOGGED])}{more}.")
        return batches


def _with_rows(plan: TargetPlan, rows: DeclaredRows) -> TargetPlan:
    return replace(plan, columns=rows.columns, changes=rows.has_changes)


def _has_only_names(plan: TargetPlan) -> bool:
    """As a header alone gives. Users' own SQL may need the table all the same."""
    is_plain = plan.create and plan.generate_merge and not (plan.pre_copy_sql or plan.post_copy_sql)
    return is_plain and all(column.type == pa.string() and not column.sql_type for column in plan.columns)


def _since_last_start(deliveries: list[Delivery]) -> list[Delivery]:
    starts: dict[Writer, int] = {d.writer: d.load.sequence for d in deliveries if d.load.starts_over}
    return [d for d in deliveries if d.load.sequence >= starts.get(d.writer, 0)]


def _has_wildcards(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern


def _base(name: str) -> str:
    return name.rpartition("/")[2]
