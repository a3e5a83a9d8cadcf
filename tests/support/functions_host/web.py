"""The host's web server: HTTP triggers, and /admin/functions/NAME to fire a timer or list invocations."""

import json
import re
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.support.functions_host import timers
from tests.support.functions_host.sign_in import signed_in
from tests.support.functions_host.worker import InvocationFailed, Proto

_ADMIN = "/admin/functions/"


class WebServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, worker, triggers, secret):
        """Without a `secret` there is no authentication, and every header reaches the app."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self._worker = worker
        self._triggers = triggers
        self._secret = secret

    def answer(self, method, target, headers, body):
        """Returns the status, headers and body."""
        url = urlsplit(target)
        if url.path.startswith(_ADMIN):
            return self._administer(method, url.path.removeprefix(_ADMIN))
        if self._secret and (headers := signed_in(self._secret, headers)) is None:
            return 401, {}, b""
        for function, trigger in self._triggers.items():
            if found := _match(trigger, method, url.path):
                request = Proto(
                    method=method,
                    url=self.url + target,
                    headers=headers,
                    body=Proto(bytes=body),
                    params=found.groupdict(""),
                    query=dict(parse_qsl(url.query)),
                )
                return self._invoke(function, trigger, request)
        return 404, {}, b""

    def _invoke(self, function, trigger, request):
        if trigger.get("authLevel", "function").lower() != "anonymous":  # No function key is ever issued.
            return 401, {}, b""
        try:
            response = self._worker.invoke(function, trigger, Proto(http=request)).http
        except InvocationFailed:
            return 500, {}, b""
        return int(response.status_code), response.headers, response.body.bytes

    def _administer(self, method, function):
        trigger = self._triggers[function]
        if method == "GET":
            return 200, {}, json.dumps(self._worker.errors[function]).encode()
        try:
            timers.fire(self._worker, function, trigger)
        except InvocationFailed as error:
            return 500, {}, str(error).encode()
        return 202, {}, b""


def _match(trigger, method, path):
    if trigger["type"] != "httpTrigger" or method not in (trigger.get("methods") or [method]):
        return None
    return re.fullmatch("".join(map(_pattern, trigger["route"].split("/"))) + "/?", path, re.IGNORECASE)


def _pattern(segment):
    if segment.startswith("{*"):
        return f"(?:/(?P<{segment[2:-1]}>.*))?"
    return f"/(?P<{segment[1:-1]}>[^/]+)" if segment.startswith("{") else f"/{re.escape(segment)}"


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        status, headers, body = self.server.answer(self.command, self.path, headers, body)
        self.send_response_only(status)
        for name, value in headers.items():
            if name.lower() != "content-length":
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_HEAD = do_OPTIONS = do_GET
