"""Talks to Microsoft's Python worker library as the host does, with plain objects in place of gRPC's."""

import asyncio
import json
import logging
import threading
import uuid
from collections import defaultdict
from types import SimpleNamespace

import azure_functions_runtime as runtime

logger = logging.getLogger("Host")


class Proto(SimpleNamespace):
    """Any message of the host's protocol. Where it has a choice of fields, give only one."""

    def WhichOneof(self, _):
        return next(iter(vars(self)), None)


class _Protos:
    class StatusResult(Proto):
        Failure, Success = range(2)

    class BindingInfo(Proto):
        undefined, out, inout = range(3)

    def __getattr__(self, _):
        return Proto


class InvocationFailed(Exception):
    pass


class Worker:
    """Indexes the app in `folder`. The library allows that once in a process."""

    def __init__(self, folder):
        self.errors = defaultdict(list)
        """By function, one entry for each invocation: None, or why it failed."""
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        runtime.start_threadpool_executor()
        self._call("worker_init_request", capabilities={}, function_app_directory=str(folder))
        indexed = self._call("functions_metadata_request").function_metadata_results
        self._ids = {function.name: function.function_id for function in indexed}
        self.bindings = {function.name: list(map(json.loads, function.raw_bindings)) for function in indexed}

    def invoke(self, function, trigger, data, metadata=None):
        """Returns the function's value, or raises InvocationFailed."""
        try:
            response = self._call(
                "invocation_request",
                invocation_id=str(uuid.uuid4()),
                function_id=self._ids[function],
                input_data=[_Parameter(name=trigger["name"], data=data)],
                trigger_metadata=metadata or {},
                trace_context=Proto(trace_parent="", trace_state="", attributes={}),
                retry_context=Proto(retry_count=0, max_retry_count=0, exception=None),
            )
        except InvocationFailed as error:
            logger.error("Function '%s' failed: %s", function, error)
            self.errors[function].append(str(error))
            raise
        self.errors[function].append(None)
        return response.return_value

    def _call(self, call, **fields):
        request = Proto(request=Proto(**{call: Proto(**fields)}), properties={"protos": _Protos()})
        response = asyncio.run_coroutine_threadsafe(getattr(runtime, call)(request), self._loop).result()
        if response.result.status != _Protos.StatusResult.Success:
            raise InvocationFailed(response.result.exception.stack_trace)
        return response


class _Parameter(Proto):
    def WhichOneof(self, _):
        return "data"
