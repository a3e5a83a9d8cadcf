"""The queue triggers."""

import os
from collections.abc import Callable

import azure.functions as func

from functions.process import serverless_app

# A %TASKMASTER_PREFIX% binding has no default: without the setting, nothing would read the queues.
_PREFIX = os.environ.get("TASKMASTER_PREFIX") or "taskmaster"

blueprint = func.Blueprint()


def _reads(queue: str) -> Callable[[Callable[[func.QueueMessage], None]], object]:
    return blueprint.queue_trigger(
        arg_name="message", queue_name=f"{_PREFIX}-{queue}", connection="AzureWebJobsStorage"
    )


@_reads("wake")
def wake(message: func.QueueMessage) -> None:
    serverless_app().wake()


@_reads("work")
def work(message: func.QueueMessage) -> None:
    serverless_app().worker.handle("work", message.get_body().decode())


@_reads("loads")
def loads(message: func.QueueMessage) -> None:
    serverless_app().worker.handle("loads", message.get_body().decode())


@_reads("work-poison")
def work_poison(message: func.QueueMessage) -> None:
    serverless_app().worker.handle_poison("work", message.get_body().decode())


@_reads("loads-poison")
def loads_poison(message: func.QueueMessage) -> None:
    serverless_app().worker.handle_poison("loads", message.get_body().decode())
