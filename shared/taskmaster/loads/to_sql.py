"""A load to a database. The target's own commit is the decision, and holds a receipt for it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field

import pyarrow as pa

from taskmaster.connectors.columns import Column
from taskmaster.connectors.sql.database import Database, Stored, TableName
from taskmaster.connectors.sql.plan import choose_key, choose_mode
from taskmaster.connectors.sql.target import SqlTarget, TargetPlan
from taskmaster.loads.book import LoadBook, outcome_of
from taskmaster.loads.extract import until_cancelled
from taskmaster.model.definitions import Saved
from taskmaster.model.errors import Permanent, TaskmasterError
from taskmaster.model.instances import Outcome
from taskmaster.model.loads import PendingLoad, Position
from taskmaster.model.systems import AnySystem


class Receipt(Position, extra="ignore"):
    """Kept in the target, so that it changes with the rows, and goes back with them in a restore."""

    format: int = 1
    fence: int = 0


@dataclass(frozen=True)
class Shipment:
    plan: TargetPlan
    batches: Iterator[pa.RecordBatch]
    positions: dict[int, int]
    passed_over: dict[int, list[int]] = field(default_factory=dict)


def replaces_all(plan: TargetPlan, existing: list[Column]) -> bool:
    if not (plan.generate_merge and plan.columns):
        return False
    return choose_mode(plan, choose_key(plan, [Stored(column, "") for column in existing])) == "Replace"


class SqlLoad:
    def __init__(
        self,
        book: LoadBook,
        connect: Callable[[AnySystem], AbstractContextManager[Database]],
        notice: Callable[[str], None],
    ) -> None:
        self._book = book
        self._connect = connect
        self._notice = notice

    def run(
        self,
        system: Saved[AnySystem],
        table: TableName,
        plan: Callable[[Database], TargetPlan],
        read: Callable[[TargetPlan, SqlTarget, Receipt | None], Shipment | Outcome],
    ) -> Outcome:
        """`read` is given the last load's receipt, and returns an outcome if there is nothing to load."""
        instance = self._book.instance
        if instance.pending and self._took_effect(instance.pending, system.spec):
            self._notice(f"An earlier attempt committed load {instance.pending.load.sequence}.")
            return outcome_of(instance.pending.load)
        if instance.exhausted:
            raise Permanent(instance.message)
        pending = None
        try:
            with self._connect(system.spec) as db:
                target = SqlTarget(db, table, self._book.owner, self._notice)
                shipment = read(plan(db), target, self._fence(target))
                if isinstance(shipment, Outcome):
                    return shipment
                if skipped := self._yield_to_later_slot(system.id, target, shipment.plan):
                    return skipped
                rows = target.stage(shipment.plan, until_cancelled(self._book, shipment.batches))
                pending = self._announce(system.id, table, shipment, rows)
                receipt = Receipt(
                    fence=pending.fence,
                    resets=self._book.state().resets,
                    positions=shipment.positions,
                    passed_over=shipment.passed_over,
                )
                target.commit(receipt.model_dump_json())
        except Exception:
            # A commit can fail after it has landed. If the target cannot say, the next attempt asks.
            with suppress(TaskmasterError):
                if pending and self._took_effect(pending, system.spec):
                    return outcome_of(pending.load)
            raise
        return outcome_of(pending.load)

    def _yield_to_later_slot(self, system_id: int, target: SqlTarget, plan: TargetPlan) -> Outcome | None:
        table = plan.table
        skipped = self._book.yield_to_later_slot(
            system_id, f"the table {table}", lambda load: load.table == table
        )
        if not (skipped and (existing := target.columns())):
            return None
        empties = plan.allow_empty and not plan.columns and plan.mode in (None, "Replace")
        return skipped if empties or replaces_all(plan, existing) else None

    def _announce(self, system_id: int, table: TableName, shipment: Shipment, rows: int) -> PendingLoad:
        """No commit comes without this, so an attempt that has lost its lease before now makes none."""
        self._book.check_cancelled()
        load = self._book.new_load(
            self._book.state().sequence + 1,
            system_id,
            kind="Changes" if shipment.plan.changes else "Increment" if shipment.positions else "Full",
            rows=rows,
            table=tuple(table),
        )
        self._book.decide(pending := PendingLoad(load=load, fence=self._book.fence))
        return pending

    def _took_effect(self, pending: PendingLoad, fallback: AnySystem) -> bool:
        """Shuts out the attempt that announced the load, and sees whether it had committed."""
        assert pending.load.table
        with self._connect(self._book.system(pending.load.system_id) or fallback) as db:
            receipt = self._fence(
                SqlTarget(db, TableName(*pending.load.table), self._book.owner, self._notice)
            )
        if receipt and receipt.fence == pending.fence:
            return True
        self._book.decide(None)
        return False

    def _fence(self, target: SqlTarget) -> Receipt | None:
        text = target.fence(self._book.fence)
        return Receipt.model_validate_json(text) if text else None
