"""The ways in which an API says what to ask for next, and when to stop."""

import json
from typing import Any

import msgspec
from msgspec import Raw
from requests.utils import parse_header_links

from taskmaster.connectors.rest.pages import LinkFinder, records_of, value_at
from taskmaster.connectors.rest.request import Call, Paging, Prepared, RestRequest
from taskmaster.connectors.rest.transport import Reply
from taskmaster.model.errors import Permanent, Transient
from taskmaster.model.systems import Rest

_PARAMETERS = {"Cursor": "cursor", "Offset": "offset", "PageNumber": "page"}


class Pager:
    """This one stops after the first page."""

    link: str | None = None
    """The last page's next link, as it was written."""
    note = ""
    """Why the first page is the only one, if that may be a slip in the settings."""

    def __init__(self, request: Prepared) -> None:
        self._request = request

    def first(self) -> Call:
        return self._request.first

    def after(self, number: int, url: str, reply: Reply) -> Call | None:
        """`url` is where the page was found. The reply's body is JSON, or empty."""
        return None


class _Links(Pager):
    def __init__(self, request: Prepared, finder: LinkFinder | None) -> None:
        """Without a finder, the links are in the Link header."""
        super().__init__(request)
        self._finder = finder

    def after(self, number: int, url: str, reply: Reply) -> Call | None:
        if self._finder:
            self.link = self._finder.link(reply.body) if reply.body else None
            lack = "" if self._finder.found_at else "NextPageUrlKey outside its records"
        else:
            links = parse_header_links(reply.headers.get("Link", ""))
            self.link = next((link["url"] for link in links if _is_next(link)), None)
            lack = "" if links or number > 1 else "Link header"
        self.note = lack and f"The first page has no {lack}, so it is the only one"
        if not self.link:
            return None
        return Call(self._request.follow("its next link", url, self.link), self._request.first.body)


def _is_next(link: dict[str, str]) -> bool:
    return any(key.lower() == "rel" and "next" in value.lower().split() for key, value in link.items())


class _ByParameter(Pager):
    def __init__(self, request: Prepared, paging: Paging, records_path: str) -> None:
        super().__init__(request)
        self._paging, self._records_path = paging, records_path
        self._received = 0
        self._seen: set[int] = set()
        self._cursor: Raw | None = None

    def first(self) -> Call:
        return self._request.first if self._paging.style == "Cursor" else self._call(self._paging.first)

    def after(self, number: int, url: str, reply: Reply) -> Call | None:
        paging, body = self._paging, reply.body
        if not body:
            return None
        records = records_of(body, self._records_path, number) if self._records_path else None
        if records:
            self._count(records)
        has_more = self._has_more(body, number)
        if has_more is False:
            return None
        if paging.style == "Cursor":
            return self._by_cursor(body, number, is_empty=records == [], has_more=has_more)
        # A short page proves nothing, since a server may cap the size that it is asked for.
        if not records and has_more:
            raise Transient(f"Page {number} is empty, although the API says that there are more records")
        step = self._received if paging.style == "Offset" else number
        return self._call(paging.first + step) if records else None

    def _count(self, records: list[Raw]) -> None:
        self._received += len(records)
        if (digest := hash(b"\n".join(records))) in self._seen:
            raise Permanent(
                f"it repeats an earlier page. Check that the API takes '{self._parameter}' there, or if it "
                "repeats its last page for ever, set HasMorePath or TotalPath"
            )
        self._seen.add(digest)

    def _has_more(self, body: bytes, number: int) -> bool | None:
        """None if the settings do not say where the API tells."""
        paging = self._paging
        if paging.has_more_path:
            raw = value_at(body, paging.has_more_path)
            if raw is None and number == 1:
                raise Permanent(f"there is no HasMorePath '{paging.has_more_path}'")
            return _decoded(raw) not in (None, False, "", "false")
        if paging.total_path:
            total = str(_decoded(value_at(body, paging.total_path)))
            if not total.isdecimal():
                raise Permanent(f"there is no number of records at TotalPath '{paging.total_path}'")
            return self._received < int(total)
        return None

    def _by_cursor(self, body: bytes, number: int, is_empty: bool, has_more: bool | None) -> Call | None:
        path = self._paging.cursor_path
        last, self._cursor = self._cursor, value_at(body, path)
        if self._cursor is None or _decoded(self._cursor) in (None, ""):
            if has_more:
                raise Permanent(f"the API has more records, but there is no cursor at CursorPath '{path}'")
            if self._cursor is None and number == 1:
                self.note = f"The first page has no CursorPath '{path}', so it is the only one"
            return None
        return None if is_empty and self._cursor == last and not has_more else self._call(self._cursor)

    @property
    def _parameter(self) -> str:
        return self._paging.parameter or _PARAMETERS[self._paging.style]

    def _call(self, value: int | Raw) -> Call:
        return self._request.with_parameter(self._request.first, self._parameter, msgspec.json.encode(value))


def _decoded(raw: Raw | None) -> Any:
    return None if raw is None else json.loads(bytes(raw))


def pager_for(system: Rest, request: RestRequest, prepared: Prepared) -> Pager:
    paging = request.paging
    if paging.style == "Disabled":
        return Pager(prepared)
    if paging.style == "LinkHeader":
        return _Links(prepared, None)
    if paging.style != "NextPageUrlKey":
        return _ByParameter(prepared, paging, request.records_path.strip())
    if not system.next_page_url_key:
        raise Permanent(f"Pagination is on, but the system '{system.name}' has no NextPageUrlKey")
    return _Links(prepared, LinkFinder(system.next_page_url_key, request.records_path))
