"""What goes on beside the server: the business trades, and ended attempts are reported."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from taskmaster.app import App
from taskmaster.model.audit import Caller
from taskmaster.operations.demo.business import Business
from taskmaster.operations.instances import InstanceView, OfInstance, get_instance
from taskmaster.store.transaction import Transaction

logger = logging.getLogger("taskmaster")


@contextmanager
def trading(business: Business, seconds: float, on_time_up: Callable[[], None]) -> Iterator[None]:
    """Changes the sources once a second, for so many seconds."""
    stopped = threading.Event()

    def trade() -> None:
        ends_at = time.monotonic() + seconds
        while not stopped.wait(1):
            if time.monotonic() >= ends_at:
                on_time_up()
                return
            try:
                business.trade()
            except Exception as error:  # The user may be editing the sources.
                logger.error("demo.sources_not_changed %s", error)

    with _beside(trade, stopped.set):
        yield


class Endings:
    """Collects the attempts that end in this process, from now on."""

    def __init__(self, app: App, caller: Caller) -> None:
        self._app = app
        self._caller = caller
        self._ids: queue.SimpleQueue[int | None] = queue.SimpleQueue()
        app.store.listeners.append(self._committed)

    def _committed(self, txn: Transaction) -> None:
        for section, id, old, new in txn.changes:
            if section == "instances" and old and old.attempt and not (new and new.attempt):
                self._ids.put(id)

    @contextmanager
    def reported(self, show: Callable[[InstanceView], None]) -> Iterator[None]:
        """`show` runs on a thread of its own, so that a slow terminal holds up no task."""

        def report() -> None:
            while id := self._ids.get():
                with suppress(BrokenPipeError):  # The loads go on when nobody reads.
                    show(get_instance(self._app, self._caller, OfInstance(id=id)))

        with _beside(report, lambda: self._ids.put(None)):
            yield


@contextmanager
def _beside(work: Callable[[], None], stop: Callable[[], None]) -> Iterator[None]:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop()
        thread.join()
