"""An API's pages, as JSON Lines."""

from collections.abc import Iterable
from typing import BinaryIO

from taskmaster.connectors.rest.client import Page, json_lines
from taskmaster.loads.book import LoadBook
from taskmaster.loads.extract import Extract


class RestExtract(Extract):
    def __init__(self, book: LoadBook, pages: Iterable[Page], records_path: str) -> None:
        super().__init__(book)
        self._pages, self._records_path = pages, records_path

    def write(self, stream: BinaryIO) -> int:
        rows = 0
        for chunk, count in json_lines(self._pages, self._records_path):
            stream.write(chunk)
            rows += count
        return rows
