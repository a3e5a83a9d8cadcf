"""Azure Storage queues. Bodies travel as plain text, which host.json must match."""

import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import TypeVar

from azure.core.exceptions import HttpResponseError, ResourceNotFoundError
from azure.storage.queue import QueueClient, QueueServiceClient

from taskmaster.backends.azure.calls import error_code, explaining, making_if_missing
from taskmaster.backends.base import Message, Queues
from taskmaster.backends.limits import check_receive, check_send

T = TypeVar("T")

_NEVER_EXPIRES = -1
_FIRST_POLL_SECONDS = 0.1
_LONGEST_POLL_SECONDS = 2


class AzureQueues(Queues):
    """The first send makes a queue. Azure counts in whole seconds, so times are rounded up."""

    def __init__(self, service: QueueServiceClient, prefix: str) -> None:
        self._service = service
        self._prefix = prefix
        self._clients: dict[str, QueueClient] = {}
        self._known_to_exist: set[str] = set()
        self._pool = ThreadPoolExecutor(16, "queue-request")

    def send(self, queue: str, bodies: Sequence[str], delay: float = 0) -> None:
        check_send(queue, bodies, delay)
        client, seconds = self._client(queue), max(math.ceil(delay), 0)

        def send_one(body: str) -> None:
            making_if_missing(
                lambda: client.send_message(body, visibility_timeout=seconds, time_to_live=_NEVER_EXPIRES),
                "QueueNotFound",
                client.create_queue,
            )
            self._known_to_exist.add(queue)

        with self._explaining(queue):
            if bodies and queue not in self._known_to_exist:
                send_one(bodies[0])  # Alone, or every thread would find the queue missing.
                bodies = bodies[1:]
            self._each(send_one, bodies)

    def receive(self, queue: str, limit: int, hide_for: float, wait: float = 0) -> list[Message]:
        check_receive(queue, limit, hide_for)
        deadline, pause = time.monotonic() + wait, _FIRST_POLL_SECONDS
        while True:
            messages = self._take(queue, limit, max(math.ceil(hide_for), 1))
            left = deadline - time.monotonic()
            if messages or left <= 0:
                return messages
            time.sleep(min(pause, left))
            pause = min(pause * 2, _LONGEST_POLL_SECONDS)

    def delete(self, queue: str, messages: Sequence[Message]) -> None:
        def delete_one(message: Message) -> None:
            message_id, _, pop_receipt = message.receipt.partition(" ")
            try:
                self._client(queue).delete_message(message_id, pop_receipt)
            except HttpResponseError as error:
                if error.status_code != 404 and error_code(error) != "PopReceiptMismatch":
                    raise

        with self._explaining(queue):
            self._each(delete_one, messages)

    def close(self) -> None:
        self._pool.shutdown()
        self._service.close()

    def _take(self, queue: str, limit: int, hide_for: int) -> list[Message]:
        pager = self._client(queue).receive_messages(messages_per_page=limit, visibility_timeout=hide_for)
        with self._explaining(queue):
            try:
                return [
                    Message(m.content or "", m.dequeue_count or 1, f"{m.id} {m.pop_receipt}")
                    for m in next(pager.by_page(), ())
                ]
            except ResourceNotFoundError:
                return []

    def _each(self, call: Callable[[T], None], items: Sequence[T]) -> None:
        list(self._pool.map(call, items) if len(items) > 1 else map(call, items))

    def _client(self, queue: str) -> QueueClient:
        if queue not in self._clients:
            self._clients[queue] = self._service.get_queue_client(f"{self._prefix}-{queue}")
        return self._clients[queue]

    def _explaining(self, queue: str) -> AbstractContextManager[None]:
        return explaining(f"the queue {self._prefix}-{queue}", "Storage Queue Data Contributor")
