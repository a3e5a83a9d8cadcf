"""One CSV file as blocks of text columns."""

import codecs
import re
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain, islice, pairwise
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as pcsv

from taskmaster.connectors.formats.csv_layout import NUMBER_OR_DATE, Layout, find_layout
from taskmaster.connectors.formats.csv_options import CsvOptions
from taskmaster.connectors.formats.csv_records import LINE_END, MAX_ROW_BYTES, Records, Splitter, count_lines
from taskmaster.model.errors import Permanent

BLOCK_BYTES = 4 << 20
PADDING = " \t\xa0\ufeff"
_TOP_BYTES = 256 << 10
_MOST_CELLS = 4_000_000  # Short rows are padded, so their bytes alone do not bound them.
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?|summe:?|gesamt:?", re.IGNORECASE)
_SEP_LINE = re.compile(rb'"?sep=([\t -~])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)


@dataclass(frozen=True)
class Block:
    file: "CsvText"
    columns: dict[str, pa.Array]
    records: Records
    kept: pa.Array | None
    """Each row's position among the records, if any were left out."""
    has_short_rows: bool
    blank_rows: int
    repeated_headers: int

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def place(self, row: int, column: str) -> str:
        position = row if self.kept is None else self.kept[row].as_py()
        line, _ = next(islice(self.records.rows(self.file.layout.delimiter), position, None))
        return f"{self.file.name}, line {line}, column '{column}'"


class CsvText:
    def __init__(
        self, name: str, opener: Callable[[], BinaryIO], options: CsvOptions, declared: Sequence[str]
    ) -> None:
        self.name = name
        self._opener = opener
        self._options = options
        self._skipped_lines = options.skip_line_count
        self.layout = self._read_layout(declared)

    def blocks(self) -> Iterator[Block]:
        for records, following in pairwise(chain(self._records(), [None])):
            if records is not None:
                block = self._block(records)
                yield block if following else self._without_total(block)

    def _without_total(self, block: Block) -> Block:
        if self._options.total_row == "Keep" or not len(block):
            return block
        cells = {
            name: cell for name, text in block.columns.items() if (cell := (text[-1].as_py() or "").strip())
        }
        label, *others = cells.values() or [""]
        if not (_TOTAL.fullmatch(label) and others and all(map(NUMBER_OR_DATE.fullmatch, others))):
            return block
        if self._options.total_row == "Skip":
            return replace(block, columns={name: text[:-1] for name, text in block.columns.items()})
        raise Permanent(
            f"{block.place(len(block) - 1, next(iter(cells)))}: the last row, {label!r}, looks like a total "
            "of the others. Set TotalRow to Skip or Keep"
        )

    def _records(self) -> Iterator[Records]:
        """The rows below the header."""
        if not self.layout.names:
            return
        splitter = Splitter(
            self.name, self.layout.delimiter, self._options.backslash_escapes, self.layout.is_spaced
        )
        header = self.layout.header_text.encode()
        above = self._skipped_lines + count_lines(self.layout.title.encode())
        list(splitter.split([header], above + 1))  # Checks the header's quotes.
        above += len(header.splitlines())
        most_lines = _MOST_CELLS // len(self.layout.names)
        with closing(self._chunks(BLOCK_BYTES)) as chunks:
            pieces = (piece for chunk in _skip_lines(chunks, above) for piece in _halve(chunk, most_lines))
            yield from splitter.split(pieces, above + 1)

    def _block(self, records: Records) -> Block:
        try:
            arrays, has_short_rows = self._parse(records, pad=False), False
        except pa.ArrowInvalid:
            try:
                arrays, has_short_rows = self._parse(records, pad=True), True
            except pa.ArrowInvalid as error:
                raise self._explain(records, error) from None
        names, header = self.layout.names, self.layout.header
        for spare in arrays[len(names) :]:
            if (row := pc.index(pc.not_equal(spare, ""), True).as_py()) >= 0:
                raise self._too_long(*next(islice(records.rows(self.layout.delimiter), row, None)))
        arrays = arrays[: len(names)]
        blank = _rows_that_are(arrays, [""] * len(names))
        if blank is not None and len(names) == 1:  # There, "" is how programs write a row without a value.
            blank = pc.and_(blank, pc.not_equal(arrays[0], "").fill_null(True))
        repeated = _rows_that_are(arrays, header) if len(header) > 1 else None
        kept = None
        if dropped := [rows for rows in (blank, repeated) if rows is not None]:
            kept = pc.indices_nonzero(pc.invert(reduce(pc.or_, dropped)))
            arrays = [array.take(kept) for array in arrays]
        if nulls := self._options.null_values:
            arrays = [pc.if_else(pc.is_in(array, pa.array(nulls)), None, array) for array in arrays]
        blanks, repeats = (0 if rows is None else rows.true_count for rows in (blank, repeated))
        return Block(
            self, dict(zip(names, arrays, strict=True)), records, kept, has_short_rows, blanks, repeats
        )

    def _chunks(self, size: int) -> Generator[bytes, None, None]:
        """The file as UTF-8. If it already is, the parser checks that."""
        with self._opener() as stream:
            chunks: Iterator[bytes] = iter(partial(stream.read, size), b"")
            if not self._options.is_utf8:
                chunks = (text.encode() for text in codecs.iterdecode(chunks, self._options.encoding))
            try:
                yield next(chunks, b"").removeprefix(codecs.BOM_UTF8)
                yield from chunks
            except UnicodeError:
                raise self._options.undecodable(self.name) from None

    def _read_layout(self, declared: Sequence[str]) -> Layout:
        options = self._options
        with closing(self._chunks(_TOP_BYTES)) as chunks:
            first = next(chunks)
            if stated := _SEP_LINE.match(first):
                self._skipped_lines = max(1, self._skipped_lines)
                options = replace(options, delimiter=stated[1].decode())
            data = b""
            for chunk in _skip_lines(chain([first], chunks), self._skipped_lines):
                data += chunk
                if len(data) > _TOP_BYTES:
                    break
        is_whole = len(data) <= _TOP_BYTES
        try:
            top = codecs.getincrementaldecoder("utf-8")().decode(data, is_whole)
        except UnicodeError:
            raise options.undecodable(self.name) from None
        if "\0" in top[:8]:  # As in UTF-16, and in files that are not text at all.
            raise options.undecodable(self.name)
        return find_layout(self.name, top, is_whole, options, declared)

    def _parse(self, records: Records, pad: bool) -> list[pa.Array]:
        names = [str(n) for n in range(len(self.layout.names) + self.layout.spare)]
        table = pcsv.read_csv(
            pa.BufferReader(records.data),
            pcsv.ReadOptions(use_threads=False, block_size=4 * MAX_ROW_BYTES, column_names=names),
            pcsv.ParseOptions(delimiter=self.layout.delimiter, newlines_in_values=True, pad_short_rows=pad),
            pcsv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
        return [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table]

    def _explain(self, records: Records, error: Exception) -> Permanent:
        if "invalid UTF8" in str(error):
            return self._options.undecodable(self.name)
        for line, fields in records.rows(self.layout.delimiter):
            if fields > len(self.layout.names) + self.layout.spare:
                return self._too_long(line, fields)
        return Permanent(f"{self.name} cannot be read from line {records.line} on: {error}")

    def _too_long(self, line: int, fields: int) -> Permanent:
        return Permanent(
            f"{self.name}, line {line}: {fields} values for {len(self.layout.names)} columns. Put quotes "
            f"around a value that holds {self.layout.delimiter!r}, or check Delimiter and SkipLineCount"
        )


def _skip_lines(chunks: Iterator[bytes], count: int) -> Iterator[bytes]:
    was_return = False
    for chunk in chunks:
        start = int(was_return and chunk.startswith(b"\n"))
        while count and (end := LINE_END.search(chunk, start)):
            start, count = end.end(), count - 1
        was_return = start == len(chunk) and chunk.endswith(b"\r")
        if not count:
            yield chunk[start:]


def _halve(chunk: bytes, most_lines: int) -> list[bytes]:
    if count_lines(chunk) <= most_lines:
        return [chunk]
    return _halve(chunk[: len(chunk) // 2], most_lines) + _halve(chunk[len(chunk) // 2 :], most_lines)


def _rows_that_are(arrays: list[pa.Array], cells: list[str]) -> pa.Array | None:
    """A mask of the rows that hold just these cells, padding aside, or None if there are none."""
    mask = None
    for array, cell in zip(arrays, cells, strict=True):
        same = pc.equal(pc.utf8_trim(array, PADDING), cell.strip()).fill_null(not cell.strip())
        mask = same if mask is None else pc.and_(mask, same)
        if not mask.true_count:
            return None
    return mask
