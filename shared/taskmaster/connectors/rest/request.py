"""What to send: a task's request with its system's address, headers and secrets filled in."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from urllib.parse import quote, urldefrag, urljoin, urlsplit

import requests
from requests.structures import CaseInsensitiveDict

from taskmaster.connectors.rest.masking import Masker
from taskmaster.model.errors import Permanent
from taskmaster.model.secret_refs import expand
from taskmaster.model.systems import Rest

_url_escape = partial(quote, safe="")


@dataclass(frozen=True)
class RestRequest:
    relative_url: str
    method: str = "GET"
    body: str = ""
    """Ignored for GET."""
    paged: bool = False
    records_path: str = ""
    """Where the records are, so that none of their fields is taken for the next link."""


class Prepared:
    """Holds secrets. Every address that it gives out is on the system's own scheme, host and port."""

    def __init__(self, system: Rest, request: RestRequest, masker: Masker) -> None:
        self._masker = masker
        self.method = request.method.upper()
        if self.method not in ("GET", "POST"):
            raise Permanent(f"RequestMethod is '{request.method}'; use GET or POST")
        self.headers = CaseInsensitiveDict({"Accept": "application/json, */*;q=0.5"})
        self.headers.update({name: self._header(name, value) for name, value in system.headers.items()})
        self.body = self._body(request.body) if self.method == "POST" else None
        base = self._expand("BaseUrl", system.base_url, _url_escape)
        relative = self._expand("RelativeUrl", request.relative_url.strip(), _url_escape)
        self.origin = _origin(_normalise("BaseUrl", base, ""))
        is_whole = re.match(r"https?://", relative, re.IGNORECASE)
        self.url = self.follow("RelativeUrl", base, relative if is_whole else _append(base, relative))

    def follow(self, what: str, current: str, link: str) -> str:
        url = _normalise(what, current, link)
        if _origin(url) != self.origin:
            raise Permanent(
                f"{what} leads to {self._masker.url(url)} and was refused: requests, and the credentials "
                f"in them, go only to the scheme, host and port of BaseUrl ({self._masker.url(self.origin)})"
            )
        if "@" in urlsplit(url).netloc:
            raise Permanent(f"{what} was refused because it holds a user name")
        return url

    def _expand(self, setting: str, text: str, encode: Callable[[str], str]) -> str:
        self._masker.watch(text)
        try:
            return expand(text, self._masker.resolve, encode)
        except ValueError as error:
            raise Permanent(f"{setting}: {error}") from None

    def _header(self, name: str, template: str) -> str:
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
            raise Permanent(f"Headers: {name!r} is not a valid name for a header")
        value = self._expand(f"Header {name}", template, str).strip(" \t")
        if not re.fullmatch(r"[\t\x20-\x7e\xa1-\xff]*", value):
            raise Permanent(
                f"Header {name}, or a secret in it, holds a line break or another character "
                "that a header cannot carry"
            )
        return value

    def _body(self, template: str) -> bytes:
        if not template:
            return b""
        is_form = (
            "x-www-form-urlencoded" in self.headers.setdefault("Content-Type", "application/json").lower()
        )
        escape = _url_escape if is_form else lambda value: json.dumps(value)[1:-1]
        return self._expand("RequestBody", template, escape).encode()


def _append(base: str, relative: str) -> str:
    (root, _, base_query), (path, _, query) = base.partition("?"), relative.partition("?")
    address = f"{root.rstrip('/')}/{path.lstrip('/')}" if path else root
    query = "&".join(filter(None, [base_query, query]))
    return f"{address}?{query}" if query else address


def _normalise(what: str, current: str, link: str) -> str:
    """The address exactly as it would be sent, so that what is checked is what is used."""
    try:
        prepared = requests.PreparedRequest()
        prepared.prepare_url(urldefrag(urljoin(current, link)).url, None)
        url = prepared.url or ""
        _origin(url)
    except ValueError:
        url = ""  # The error quotes the address, so it is not kept.
    if not url:
        raise Permanent(f"{what} is not a valid address")
    return url


def _origin(url: str) -> str:
    parts = urlsplit(url)
    host = f"[{parts.hostname}]" if ":" in (parts.hostname or "") else parts.hostname
    port = parts.port if parts.port is not None else 443 if parts.scheme == "https" else 80
    return f"{parts.scheme}://{host}:{port}"
