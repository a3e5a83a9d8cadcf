"""Delivers notifications, each on a thread of its own and outside the store's lock."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from datetime import datetime, timedelta
from functools import partial

from taskmaster.backends.base import Backend
from taskmaster.connectors.notify.errors import Busy, Rejected
from taskmaster.model.alerts import Notification
from taskmaster.model.errors import Permanent, TaskmasterError
from taskmaster.model.systems import Smtp, Webhook
from taskmaster.scheduling import alerts, outboxes
from taskmaster.store.catalog import Catalog
from taskmaster.store.store import Store
from taskmaster.store.transaction import Transaction
from taskmaster.tasks.connections import SystemCredentials
from taskmaster.tasks.log import Log

_DRAIN_SECONDS = 10  # With the slowest send, an invocation still ends before the next minute's timer.
_ERROR_LENGTH = 500

logger = logging.getLogger("taskmaster")


class Notifier:
    def __init__(self, store: Store, backend: Backend) -> None:
        self._store = store
        self._backend = backend
        self._sending: set[Future[None]] = set()

    def start_due(self) -> set[Future[None]]:
        """Raises the alerts whose time has come, and starts to send what is due."""
        with self._store.read(fresh=False) as state:
            if alerts.next_due(state) > self._store.clock():
                return set()

        def claim(txn: Transaction) -> list[tuple[str, Notification]]:
            alerts.look_at_watches(txn)
            return outboxes.claim(txn)

        return {self._aside(partial(self._deliver, *claimed)) for claimed in self._store.transact(claim)}

    def drain(self) -> None:
        """Sends what is due, and waits for it. After some seconds it starts no more."""
        stop_at, sending = time.monotonic() + _DRAIN_SECONDS, self.start_due()
        while sending:
            sending = wait(sending, return_when=FIRST_COMPLETED).not_done
            if time.monotonic() < stop_at:
                sending |= self.start_due()

    def finish(self, since: datetime) -> None:
        """Before a short-lived process exits: tries once to send every alert that was raised since."""
        with self._store.read(fresh=False) as state:
            if not (state.outboxes or state.watches):
                return

        def hurry(txn: Transaction) -> None:
            alerts.look_at_watches(txn)
            outboxes.hurry(txn, since)

        self._store.transact(hurry)
        self.drain()

    def wait(self) -> None:
        wait(self._sending.copy())

    def _aside(self, work: Callable[[], None]) -> Future[None]:
        done: Future[None] = Future()

        def run() -> None:
            try:
                work()
            except Exception:  # Its lease runs out, and it is sent again.
                logger.exception("notification.not_recorded")
            finally:
                self._sending.discard(done)
                done.set_result(None)

        self._sending.add(done)
        threading.Thread(target=run, name="notification", daemon=True).start()
        return done

    def _deliver(self, key: str, claimed: Notification) -> None:
        error, retry_after = self.send(key, claimed)
        if now := self._store.transact(lambda txn: outboxes.settle(txn, key, claimed, error, retry_after)):
            level = {"Sent": logging.INFO, "Retrying": logging.WARNING}.get(now.status, logging.ERROR)
            logger.log(
                level, "notification.tried recipient=%r status=%s %s", now.recipient, now.status, error
            )

    def send(self, key: str, notification: Notification) -> tuple[str, timedelta | None]:
        """One try. Gives what went wrong, if anything, and the least wait for a retry, if one may help."""
        log = Log(self._store.clock)
        try:
            with self._store.read(fresh=False) as state:
                system = _carrier(state.catalog, key)
                uid = f"{notification.id}.{state.counters.get('deployment', 0):x}"
            credentials = SystemCredentials(system, self._backend, log)
            if isinstance(system, Smtp):
                from taskmaster.connectors.notify import mail

                mail.send(system, credentials, notification, uid)
            else:
                from taskmaster.connectors.notify import webhook

                webhook.send(system, credentials, notification, uid)
        except TaskmasterError as error:
            pause = error.retry_after if isinstance(error, Busy) else timedelta(0)
            return log.clean(str(error), _ERROR_LENGTH), None if isinstance(error, Rejected) else pause
        except Exception as error:  # A library's words may hold a part of the secret.
            return f"Sending failed with {type(error).__name__}.", timedelta(0)
        return "", None


def _carrier(catalog: Catalog, key: str) -> Smtp | Webhook:
    if "@" in key and not catalog.mailers:
        raise Permanent("There is no active system of type Smtp to send e-mail. Define one.")
    saved = catalog.by_id.get(min(catalog.mailers) if "@" in key else int(key))
    if saved is None or not isinstance(system := saved.spec, Smtp | Webhook) or not system.is_active:
        raise Rejected("Its Webhook system has been deleted or made inactive.")
    if system.paused:
        raise Permanent(f"System '{system.name}' is paused.")
    return system
