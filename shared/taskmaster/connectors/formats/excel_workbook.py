"""Loads one worksheet with calamine, after checking what it would not notice or could not hold."""

import io
import re
import zipfile
from collections.abc import Iterator
from functools import partial
from posixpath import join, normpath
from typing import BinaryIO, NamedTuple
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from taskmaster.connectors.formats.archives import unpacking
from taskmaster.model.errors import Permanent

MAX_FILE_BYTES = 100 << 20
MAX_XML_BYTES = 600 << 20
MAX_CELLS = 5_000_000
_MAX_PART_BYTES = 100 << 20  # Of any part but a sheet, such as the shared texts.
_SCAN_BYTES = 1 << 20
_OLD_FORMAT = b"\xd0\xcf\x11\xe0"
_FILLED_COLUMN = re.compile(rb' r="([A-Z]+)\d+"[^>/]*>')
_LAST_FILLED_ROW = re.compile(rb'(?s).* r="[A-Z]+(\d+)"[^>/]*>')
_FORMULA = rb'(?s)<(?:\w+:)?c (?![^>]*t="str")([^>]*)>\s*<(?:\w+:)?f\b[^>]*?(?:/>|>[^<]*</[\w:]+>)\s*'
_NO_RESULT = rb"</|<(?:\w+:)?v\s*(?:/>|></)"
_ADVICE = "Save the sheet as CSV, or split it."


class Sheet(NamedTuple):
    name: str
    cells: CalamineSheet


def load_sheet(name: str, stream: BinaryIO, sheet_name: str | None) -> Sheet:
    data = stream.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise Permanent(f"{name} is over {MAX_FILE_BYTES >> 20} MB. {_ADVICE}")
    try:
        with unpacking(name):
            package = None if data.startswith(_OLD_FORMAT) else _Package(name, data)
            book = CalamineWorkbook.from_filelike(io.BytesIO(data))
            found = []
            for each in _candidates(name, book, sheet_name):
                if package:
                    package.check_sheet(each)
                if (cells := book.get_sheet_by_name(each, load_merged_cells=False)).height or sheet_name:
                    found.append(Sheet(each, cells))
                if len(found) > 1:
                    raise Permanent(f"{name} has several sheets. Set SheetName to one of: {_listed(book)}")
            return found[0] if found else Sheet(each, cells)
    except (CalamineError, ElementTree.ParseError, KeyError) as error:
        raise Permanent(f"{name} is not an .xlsx or .xls workbook, or has a password: {error}") from None


def _candidates(name: str, book: CalamineWorkbook, wanted: str | None) -> list[str]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is None:
        found = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    else:
        found = [sheet.name for sheet in sheets if sheet.name == wanted] or [
            sheet.name for sheet in sheets if sheet.name.strip().casefold() == wanted.strip().casefold()
        ]
    if not found:
        raise Permanent(
            f"{name} has no sheet {wanted or 'in view'!r}. Set SheetName to one of: {_listed(book)}"
        )
    return found


def _listed(book: CalamineWorkbook) -> str:
    return ", ".join(book.sheet_names[:30])


class _Package:
    """The zip file that an .xlsx workbook is."""

    def __init__(self, name: str, data: bytes) -> None:
        self._name, self._zip = name, zipfile.ZipFile(io.BytesIO(data))
        for part in self._zip.infolist():
            limit = MAX_XML_BYTES if "sheets/" in part.filename else _MAX_PART_BYTES
            if part.file_size > limit:
                raise Permanent(f"{name}: {part.filename} unpacks to over {limit >> 20} MB. {_ADVICE}")
        workbook, links = (
            ElementTree.fromstring(self._zip.read(part))
            for part in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
        )
        targets = {link.get("Id"): normpath(join("xl", link.attrib["Target"])).lstrip("/") for link in links}
        self._parts = {
            sheet.attrib["name"]: targets.get(value, "")
            for sheet in workbook.iterfind(".//{*}sheet")
            for key, value in sheet.items()
            if key.endswith("}id")
        }
        # Libraries that cannot calculate store 0 as each result, and ask Excel to work them out.
        is_stale = any(c.get("fullCalcOnLoad") in ("1", "true") for c in workbook.iterfind("{*}calcPr"))
        self._uncalculated = re.compile(_FORMULA + b"(?:%b)" % (_NO_RESULT + b"|<v>0</v>" * is_stale))

    def check_sheet(self, sheet: str) -> None:
        """calamine takes memory for every cell up to the last, and reads a missing result as empty."""
        place, width, height = f"{self._name}, sheet '{sheet}'", 0, 0
        for xml in self._rows(self._parts[sheet]):
            if columns := set(_FILLED_COLUMN.findall(xml)):
                last = _LAST_FILLED_ROW.match(xml)
                width, height = (
                    max(width, *map(_column_number, columns)),
                    max(height, int(last[1]) if last else 0),
                )
            if width * height > MAX_CELLS:
                raise Permanent(f"{place} spans more than {MAX_CELLS:,} cells. {_ADVICE}")
            if any(mark in xml for mark in (b"<f", b":f")) and (formula := self._uncalculated.search(xml)):
                cell = re.search(r'\br="(\w+)"', formula[1].decode())
                raise Permanent(
                    f"{place}{f', cell {cell[1]}' if cell else ''}: the formula's result was never "
                    "calculated. Open the workbook in a spreadsheet program, and save it."
                )

    def _rows(self, part: str) -> Iterator[bytes]:
        """The sheet's XML, cut between rows."""
        rest = b""
        with self._zip.open(part) as stream:
            for chunk in iter(partial(stream.read, _SCAN_BYTES), b""):
                whole, mark, tail = chunk.rpartition(b"row>")
                if mark:
                    yield rest + whole
                rest = tail if mark else rest + tail
                if len(rest) > _MAX_PART_BYTES // 4:
                    raise Permanent(f"{self._name} has a row of over {_MAX_PART_BYTES >> 22} MB.")


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))
