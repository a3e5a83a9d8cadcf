"""The host's side of a queue trigger: polling, batches, renewal, retries and poison."""

import json
import logging
import math
import os
import time
from base64 import b64decode
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import suppress

from azure.core.exceptions import AzureError, ResourceExistsError
from azure.storage.queue import QueueServiceClient

from tests.support.functions_host.worker import InvocationFailed, Proto

_SHORTEST_POLL_SECONDS = 0.1
_HIDDEN_SECONDS = 600

logger = logging.getLogger("Host")
_own_requests = logging.Logger("Host.Requests", logging.WARNING)  # Kept apart from the app's.


class QueueListener:
    def __init__(self, worker, function, trigger, host_json, speed):
        self._worker = worker
        self._function = function
        self._trigger = trigger
        self._host_json = host_json
        self._service = QueueServiceClient.from_connection_string(
            os.environ[trigger["connection"]], logger=_own_requests
        )
        self._queue = self._service.get_queue_client(trigger["queueName"])
        self._longest_poll = max(
            host_json.max_polling_interval.total_seconds() / speed, _SHORTEST_POLL_SECONDS
        )
        self._hidden = math.ceil(_HIDDEN_SECONDS / speed)
        self._after_failure = math.ceil(host_json.visibility_timeout.total_seconds() / speed)
        # For each message, one thread that invokes and one that keeps it hidden.
        self._threads = ThreadPoolExecutor(2 * (host_json.batch_size + host_json.new_batch_threshold))

    def run(self):
        at_work, pause = set(), _SHORTEST_POLL_SECONDS
        while True:
            if batch := self._receive():
                at_work |= {self._threads.submit(self._process, message) for message in batch}
                while len(at_work) > self._host_json.new_batch_threshold:
                    at_work = wait(at_work, return_when=FIRST_COMPLETED).not_done
                pause = _SHORTEST_POLL_SECONDS
            else:
                time.sleep(pause)
                pause = min(2 * pause, self._longest_poll)

    def _receive(self):
        pages = self._queue.receive_messages(
            messages_per_page=self._host_json.batch_size, visibility_timeout=self._hidden
        ).by_page()
        with suppress(AzureError):  # A trigger does not create its queue.
            return list(next(pages, ()))
        return []

    def _process(self, message):
        try:
            self._settle(message)
        except AzureError as error:
            logger.warning("A message on %s was not settled: %s", self._queue.queue_name, error)
        except Exception:
            logger.exception("The stand-in host has a fault")
            os._exit(1)

    def _settle(self, message):
        # A poison queue has none of its own, so its messages come back for ever.
        is_poison = self._queue.queue_name.endswith("-poison")
        limit = math.inf if is_poison else self._host_json.max_dequeue_count
        body = self._decode(message.content or "")
        if body is None or message.dequeue_count > limit:
            if not is_poison:
                self._poison(message)
        elif self._invoke(message, body):
            self._queue.delete_message(message)
        elif message.dequeue_count == limit:
            self._poison(message)
        else:
            self._hide(message, self._after_failure)

    def _decode(self, content):
        with suppress(ValueError):
            return b64decode(content, validate=True).decode() if self._host_json.is_base64 else content
        return None

    def _invoke(self, message, body):
        metadata = {
            "Id": Proto(string=message.id),
            "DequeueCount": Proto(json=json.dumps(message.dequeue_count)),
        }
        call = self._threads.submit(
            self._worker.invoke, self._function, self._trigger, Proto(string=body), metadata
        )
        while wait([call], self._hidden / 2).not_done:
            with suppress(AzureError):
                self._hide(message, self._hidden)
        with suppress(InvocationFailed):
            call.result()
            return True
        return False

    def _hide(self, message, seconds):
        updated = self._queue.update_message(message.id, message.pop_receipt, visibility_timeout=seconds)
        message.pop_receipt = updated.pop_receipt

    def _poison(self, message):
        poison = self._service.get_queue_client(f"{self._queue.queue_name}-poison")
        logger.warning("Moving a message to %s", poison.queue_name)
        with suppress(ResourceExistsError):
            poison.create_queue()
        poison.send_message(message.content or "")
        self._queue.delete_message(message)
