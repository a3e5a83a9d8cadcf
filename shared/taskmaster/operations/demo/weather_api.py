"""The sample's web API: forecasts in pages, on loopback, for those who have its token."""

import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hmac import compare_digest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

_HOST = "127.0.0.1"
_PAGE_SIZE = 10


def address(port: int) -> str:
    return f"http://{_HOST}:{port}"


@contextmanager
def weather_api(forecasts: Path, token: str, preferred_port: int) -> Iterator[int]:
    """Serves the records in the file. Gives the port, which is another if the preferred one is taken."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if compare_digest(self.headers.get("Authorization", "").encode(), f"Bearer {token}".encode()):
                status, reply = _page(forecasts, self.path)
            else:
                status, reply = 401, {"error": "The token is missing or wrong."}
            body = json.dumps(reply).encode()
            with suppress(ConnectionError):
                self.send_response_only(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            pass

    try:
        server = ThreadingHTTPServer((_HOST, preferred_port), Handler)
    except OSError:
        server = ThreadingHTTPServer((_HOST, 0), Handler)
    with server:
        threading.Thread(target=server.serve_forever, args=(0.2,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def _page(forecasts: Path, target: str) -> tuple[int, object]:
    if not (found := re.fullmatch(r"/forecasts(?:\?start=([0-9]{1,9}))?", target)):
        return 404, {"error": "The only address is /forecasts."}
    records, start = json.loads(forecasts.read_bytes()), int(found[1] or 0)
    end = start + _PAGE_SIZE
    return 200, {
        "items": records[start:end],
        "next": f"/forecasts?start={end}" if end < len(records) else None,
    }
