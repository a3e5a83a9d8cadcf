"""Wake messages, on a clock that stands still."""

from datetime import UTC, datetime

from taskmaster.app import App
from taskmaster.model.definitions import Flow, Group, Task
from taskmaster.worker.messages import WAKE_QUEUE, Alarm


def test_an_early_message_is_replaced_but_spare_ones_do_not_multiply(tmp_path):
    def define(txn):
        txn.save(Flow(name="f", schedule="Every Second"), "me")
        txn.save(Group(name="g", flow="f"), "me")
        txn.save(Task(name="t", flow="f", group="g", type="Marker"), "me")

    with App({"TASKMASTER_HOME": str(tmp_path)}, lambda: datetime(2027, 1, 1, tzinfo=UTC)) as app:
        app.store.transact(define)
        queues, sent = app.backend.queues, []
        queues.send = lambda queue, bodies, delay: sent.append((queue, delay))
        alarm = Alarm(app.store, queues)
        alarm.set()
        for _ in range(10):
            alarm.rang()
            alarm.set()
    assert sent == [(WAKE_QUEUE, 1)] * 2
