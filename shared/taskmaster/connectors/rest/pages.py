"""Finds records and next links in JSON pages. Values are sliced out as bytes and never re-encoded."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec import Raw

from taskmaster.model.errors import Permanent

MAX_LINK_DEPTH = 64
_RECORDS_PER_CHUNK = 5000
_EACH = "[]"  # Stands for any position of a list in a path.
_ONE_LEVEL = msgspec.json.Decoder(dict[str, Raw] | list[Raw])

Path = tuple[str, ...]


@dataclass(frozen=True)
class Page:
    number: int
    body: bytes = field(repr=False)
    """Valid JSON in UTF-8."""


def json_lines(pages: Iterable[Page], records_path: str) -> Iterator[tuple[bytes, int]]:
    """Chunks of JSON Lines, each with its number of lines.

    A line is a record under the dotted `records_path` (`$` is the page itself), or a page if it is blank.
    """
    for page in pages:
        body = page.body
        if b"\n" in body or b"\r" in body:  # JSON allows these only between values.
            body = msgspec.json.format(body, indent=-1)
        records = records_of(body, records_path.strip(), page.number)
        for start in range(0, len(records), _RECORDS_PER_CHUNK):
            chunk: list[Any] = records[start : start + _RECORDS_PER_CHUNK]
            yield b"\n".join([*chunk, b""]), len(chunk)


class LinkFinder:
    """Finds each page's next link: the shallowest value of `key` that is not a record's own field."""

    def __init__(self, key: str, records_path: str) -> None:
        self._key = key
        self._records_path = _steps(records_path) if records_path.strip() else None
        self.found_at: Path | None = None

    def link(self, body: bytes) -> str | None:
        found = self._search(body, into_lists=False) or self._search(body, into_lists=True)
        if not found:
            return None
        links = {self._address(value) for _, value in found} - {None}
        if len(links) > 1:
            places = " and ".join(".".join(path) for path, _ in found[:2])
            raise Permanent(f"NextPageUrlKey '{self._key}' matches different links, at {places}")
        self.found_at = found[0][0]
        return links.pop() if links else None

    def _search(self, body: bytes, into_lists: bool) -> list[tuple[Path, Raw]]:
        level: list[tuple[Path, Raw]] = [((), Raw(body))]
        for _ in range(MAX_LINK_DEPTH):
            level = [child for path, value in level for child in self._children(path, value, into_lists)]
            found = [(path, value) for path, value in level if path[-1] == self._key]
            if into_lists:
                found = [(path, value) for path, value in found if self._is_pages_own(path, value)]
            if found or not level:
                return found
        return []

    def _children(self, path: Path, value: Raw, into_lists: bool) -> list[tuple[Path, Raw]]:
        if _is_list(value):
            if not into_lists or ".".join(path) == self._records_path:
                return []
            quoted = msgspec.json.encode(self._key)
            holders = [item for item in _open(value) if quoted in bytes(item) and not _is_list(item)]
            return [((*path, _EACH), holders[0])] if len(holders) == 1 else []  # Records are alike.
        return [((*path, key), child) for key, child in (_open(value) or {}).items()]

    def _is_pages_own(self, path: Path, value: Raw) -> bool:
        """Whether a value in the only item of a list to have the key is the link, or a lone record's."""
        if self.found_at:
            return path == self.found_at
        if not re.match(rb'"(https?:|\\?/|\?)', bytes(value)):
            return False
        if self._records_path is None and not re.search("link|pag|meta", ".".join(path[:-1]), re.IGNORECASE):
            raise Permanent(
                f"'{'.'.join(path)}' may be the next link or a record's own field. "
                "Set RecordsPath to say where the records are."
            )
        return True

    def _address(self, raw: Raw) -> str | None:
        value = msgspec.json.decode(raw)
        if isinstance(value, dict) and value:
            value = value.get("href", value.get("url", value))
        if isinstance(value, str):
            return value.strip() or None
        if value:
            raise Permanent(f"NextPageUrlKey '{self._key}' must name an address, but its value is not text")
        return None


def _steps(records_path: str) -> str:
    return re.sub(r"^\$(\.|$)", "", records_path.strip())


def _is_list(value: Raw) -> bool:
    return re.match(rb"\s*\[", memoryview(value)) is not None


def _open(value: Raw) -> Any:
    """The members of an object or the items of a list, still undecoded. None for anything else."""
    try:
        return _ONE_LEVEL.decode(value)
    except msgspec.ValidationError:
        return None


def _walk(body: bytes, path: str) -> tuple[Raw, str]:
    """The value as far along a dotted path as it leads, and what is left of the path."""
    value, rest = Raw(body), _steps(path)
    while rest:
        members = _members(value)
        # A key may itself hold dots, so the longest one that fits is taken.
        key = max((k for k in members if f"{rest}.".startswith(f"{k}.")), key=len, default=None)
        if key is None:
            break
        value, rest = members[key], rest[len(key) + 1 :]
    return value, rest


def _members(value: Raw) -> dict[str, Raw]:
    opened = _open(value) or {}
    if isinstance(opened, list):
        return {str(n): item for n, item in enumerate(opened)} | {"-1": opened[-1]}
    return dict(opened)


def value_at(body: bytes, path: str) -> Raw | None:
    value, rest = _walk(body, path)
    return None if rest else value


def records_of(body: bytes, records_path: str, page: int) -> list[Raw]:
    if not records_path:
        return [Raw(body)]
    value, rest = _walk(body, records_path)
    if rest:
        keys = ", ".join(name[:60] for name in list(_members(value))[:30]) or "none"
        there = "a list (`$` names a page that is one)" if _is_list(value) else f"these keys: {keys}"
        raise Permanent(f"RecordsPath '{records_path}': page {page} has no '{rest}'. Found {there}")
    opened = _open(value)
    if isinstance(opened, list):
        return opened
    if opened is not None:
        return [value]
    if bytes(value).strip() == b"null":
        return []
    raise Permanent(f"RecordsPath '{records_path}' must name a list, but on page {page} it is a plain value")
