"""One HTTP exchange at a time: bounded in size and time, cancellable, and silent about its address."""

import logging
import socket
import ssl
import threading
import time
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import requests
from requests.adapters import HTTPAdapter
from urllib3.exceptions import HTTPError

from taskmaster.model.errors import Permanent

CONNECT_SECONDS = 30
SILENCE_SECONDS = 300
REPLY_SECONDS = 1800
MAX_PAGE_BYTES = 64 << 20
POLL_SECONDS = 0.1
_CHUNK_BYTES = 256 << 10

# urllib3 logs whole addresses, query and all.
_this_thread = threading.local()
for _logger in ("urllib3.connectionpool", "urllib3.connection"):
    logging.getLogger(_logger).addFilter(lambda _: not getattr(_this_thread, "is_sending", False))


class Dropped(Exception):
    """The exchange broke off, and may work if repeated. The message holds no address."""

    def __init__(self, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.headers = headers or {}
        """Of the reply, if there was one."""


@dataclass(frozen=True, repr=False)
class Reply:
    status: int
    headers: Mapping[str, str]
    body: bytes
    """Decompressed. Only its start, unless the status is a success."""

    @property
    def may_pass(self) -> bool:
        """Whether the status tells of trouble that a repeat may not meet."""
        return self.status in (408, 429) or self.status >= 500


class Transport:
    """Follows no redirect. Proxies and CA bundles come from the environment; credentials never do."""

    def __init__(self, origin: str, is_stopped: Callable[[], bool]) -> None:
        self._is_stopped = is_stopped
        self._adapter = _Adapter()
        self._session = _Session()
        self._session.mount("http://", self._adapter)
        self._session.mount("https://", self._adapter)
        self._settings = self._session.merge_environment_settings(origin, {}, True, None, None)
        self._session.trust_env = False  # No .netrc.
        self._deadline = float("inf")
        self._closed = threading.Event()
        self._watcher = threading.Thread(target=self._watch, name="rest-watcher", daemon=True)

    def __enter__(self) -> Self:
        self._watcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._watcher.join()
        self._session.close()

    def send(self, method: str, url: str, headers: Mapping[str, str], body: bytes | None) -> Reply:
        request = self._session.prepare_request(requests.Request(method, url, headers, data=body))
        timeout = (CONNECT_SECONDS, SILENCE_SECONDS)
        self._deadline = time.monotonic() + REPLY_SECONDS
        _this_thread.is_sending = True
        try:
            with self._session.send(request, timeout=timeout, **self._settings) as response:
                return Reply(response.status_code, response.headers, _read(response))
        except (OSError, HTTPError) as error:
            failure = _failure(error, too_slow=time.monotonic() > self._deadline)
        finally:
            _this_thread.is_sending = False
            self._deadline = float("inf")
        raise failure  # Outside the handler: the library's errors quote the address.

    def _watch(self) -> None:
        while not self._closed.wait(POLL_SECONDS):
            if self._is_stopped() or time.monotonic() > self._deadline:
                self._adapter.cut_connections()


class _Session(requests.Session):
    def get_redirect_target(self, resp: requests.Response) -> None:
        return None


class _Adapter(HTTPAdapter):
    """Keeps hold of its sockets, since only shutting one down ends a read that is blocked on it."""

    def __init__(self) -> None:
        super().__init__()
        self._sockets: list[weakref.ref[socket.socket]] = []

    def get_connection_with_tls_context(self, *args: Any, **kwargs: Any) -> Any:
        pool: Any = super().get_connection_with_tls_context(*args, **kwargs)
        sockets = self._sockets
        if "ConnectionCls" not in vars(pool):

            class Connection(pool.ConnectionCls):  # type: ignore[misc]
                def connect(self) -> None:
                    super().connect()
                    sockets[:] = [weakref.ref(self.sock)]

            pool.ConnectionCls = Connection
        return pool

    def cut_connections(self) -> None:
        for reference in list(self._sockets):
            if isinstance(found := reference(), socket.socket):
                with suppress(OSError):
                    socket.socket.shutdown(found, socket.SHUT_RDWR)  # Beneath TLS, which is not thread-safe.


def _read(response: requests.Response) -> bytes:
    chunks = response.iter_content(_CHUNK_BYTES)
    is_page = response.status_code < 300
    body = bytearray()
    for chunk in chunks:
        body += chunk
        if not is_page and len(body) >= _CHUNK_BYTES:
            break
        if len(body) > MAX_PAGE_BYTES:
            raise Permanent(f"the reply is larger than {MAX_PAGE_BYTES >> 20} MB; ask for smaller pages")
    return bytes(body)


def _failure(error: BaseException, too_slow: bool) -> Exception:
    if too_slow:
        return Dropped(f"no complete reply in {REPLY_SECONDS} s")
    while (cause := error.__cause__ or error.__context__) and not isinstance(error, ssl.SSLError):
        error = cause
    if isinstance(error, ssl.SSLCertVerificationError):
        return Permanent(
            f"the server's certificate is not trusted ({error.verify_message}); "
            "for a private authority, set REQUESTS_CA_BUNDLE"
        )
    if isinstance(error, TimeoutError):
        return Dropped("the server did not answer in time")
    return Dropped(f"the connection failed ({getattr(error, 'strerror', None) or type(error).__name__})")
