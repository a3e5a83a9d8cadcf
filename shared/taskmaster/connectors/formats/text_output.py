"""Writes rows as CSV or JSON Lines, in forms that read back exactly."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import BinaryIO, Literal

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from taskmaster.connectors.casting import cast_exact, is_bytes, is_number, is_text, refuse_where
from taskmaster.connectors.columns import Column
from taskmaster.connectors.formats.csv_records import MAX_ROW_BYTES
from taskmaster.connectors.formats.json_records import MAX_RECORD_BYTES
from taskmaster.connectors.formats.text_table import PADDING
from taskmaster.connectors.overlap import hand_off
from taskmaster.model.errors import Permanent

_SLICE_BYTES = 2 << 20
# After + - or @, only a function call or a link to another program can do harm.
_FORMULA = r"(?s)^\s*(=.|[-+@].*(\pL[\w.]*\s*\(|\|.*!))"


def as_read_back(column: Column) -> Column:
    """A nested value is written as JSON, and is text from then on."""
    is_plain = not (types.is_nested(column.type) or types.is_null(column.type))
    return column if is_plain else replace(column, type=pa.string(), sql_type="")


@dataclass(frozen=True)
class CsvStyle:
    delimiter: str = ","
    first_row_as_header: bool = True
    formula_cells: Literal["Keep", "Escape"] | None = None


def write_csv(
    stream: BinaryIO, columns: list[Column], batches: Iterable[pa.RecordBatch], style: CsvStyle
) -> int:
    """Text is always quoted, so an empty value is null and `""` is empty text. Returns the number of rows."""
    names = [column.name for column in columns]
    if style.first_row_as_header:
        if len({" ".join(name.splitlines()).strip().casefold() for name in names} - {""}) < len(names):
            raise Permanent("A CSV header needs a name of its own for each column, letter case aside.")
        header = _csv_cells(pa.array(names), "the header", style).to_pylist()
        stream.write(f"{style.delimiter.join(header)}\n".encode())
    return _write(stream, batches, partial(_csv_lines, style=style), MAX_ROW_BYTES)


def write_json_lines(stream: BinaryIO, columns: list[Column], batches: Iterable[pa.RecordBatch]) -> int:
    """Returns the number of rows."""
    return _write(stream, batches, partial(_json_lines, columns=columns), MAX_RECORD_BYTES)


def _write(
    stream: BinaryIO,
    batches: Iterable[pa.RecordBatch],
    to_lines: Callable[[pa.RecordBatch], pa.Array],
    most_bytes: int,
) -> int:
    def consume(parts: Iterator[pa.RecordBatch]) -> int:
        rows = 0
        for part in parts:
            lines = to_lines(part)
            lengths = pc.binary_length(lines)
            if pc.max(lengths).as_py() > most_bytes:
                raise Permanent(f"A row takes more than {most_bytes >> 20} MB as text. Write Parquet.")
            stream.write(memoryview(lines.buffers()[2][: pc.sum(lengths).as_py()]).cast("B"))
            rows += len(part)
        return rows

    return hand_off(_slices(batches), consume)


def _slices(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        names = sum(map(len, batch.schema.names))  # JSON repeats them in every row.
        step = max(1, _SLICE_BYTES // (batch.nbytes // max(len(batch), 1) + names + 1))
        yield from (batch.slice(start, step) for start in range(0, len(batch), step))


def _csv_lines(batch: pa.RecordBatch, style: CsvStyle) -> pa.Array:
    names = batch.schema.names
    _refuse_lookalikes(batch, style)
    cells = [_csv_cells(values, name, style) for name, values in zip(names, batch.columns, strict=True)]
    cells[-1] = _join(cells[-1].fill_null(""), "\n")
    return pc.binary_join_element_wise(*cells, style.delimiter, null_handling="replace")


def _csv_cells(values: pa.Array, name: str, style: CsvStyle) -> pa.Array:
    text = _text(values, name)
    if is_text(values.type):
        text = text if style.formula_cells == "Keep" else _without_formulas(text, name, style)
    elif not types.is_nested(values.type) and style.delimiter in ",;\t|":
        return text
    return _join('"', pc.replace_substring(text, '"', '""'), '"')


def _without_formulas(text: pa.Array, name: str, style: CsvStyle) -> pa.Array:
    is_formula = pc.match_substring_regex(text, _FORMULA)
    if not is_formula.true_count:
        return text
    if style.formula_cells == "Escape":
        return pc.if_else(is_formula, _join("'", text), text)
    raise Permanent(
        f"Column {name!r}: a spreadsheet would run {text.filter(is_formula)[0].as_py()[:100]!r} as a "
        "formula. Set FormulaCells to Keep if only programs read the file, or to Escape to put ' before it."
    )


def _refuse_lookalikes(batch: pa.RecordBatch, style: CsvStyle) -> None:
    """Readers skip a row with no values, and one that repeats the header."""
    names = batch.schema.names

    def holds(values: pa.Array, cell: str) -> pa.Array:
        if not is_text(values.type):
            return values.is_null() if not cell else pc.equal(_text(values, ""), cell).fill_null(False)
        same = pc.equal(pc.utf8_trim(values, PADDING), cell.strip())
        if len(names) == 1:
            same = pc.and_(same, pc.not_equal(values, ""))
        return same.fill_null(not cell)

    def has_row(cells: list[str]) -> bool:
        masks = map(holds, batch.columns, cells)
        return bool((first := next(masks)).true_count and reduce(pc.and_, masks, first).true_count)

    if has_row([""] * len(names)):
        raise Permanent("A row has no values, and would be a blank line in CSV. Write Parquet or JSON.")
    if style.first_row_as_header and len(names) > 1 and has_row(names):
        raise Permanent(
            "A row holds the columns' names, and would be a header in CSV. Write Parquet or JSON."
        )


def _json_lines(batch: pa.RecordBatch, columns: list[Column]) -> pa.Array:
    parts: list[pa.Array | str] = []
    for column, values in zip(columns, batch.columns, strict=True):
        key = msgspec.json.encode(column.name).decode()
        parts += [f"{',' if parts else '{'}{key}:", _json_values(values, column).fill_null("null")]
    return _join(*parts, "}\n")


def _json_values(values: pa.Array, column: Column) -> pa.Array:
    kind, text = values.type, _text(values, column.name)
    if column.is_json:  # JSON allows line ends only between values.
        return pc.replace_substring_regex(text, r"[\r\n]\s*", "")
    if types.is_floating(kind):
        return pc.if_else(pc.is_finite(values), text, _join('"', text, '"'))
    if is_number(kind) or types.is_boolean(kind) or types.is_nested(kind):
        return text
    if types.is_timestamp(kind):
        text = pc.replace_substring(text, " ", "T")
    elif is_text(kind) and (is_odd := pc.match_substring_regex(text, r'["\\\x00-\x1f]')).true_count:
        escaped = [msgspec.json.encode(value)[1:-1] for value in text.filter(is_odd).to_pylist()]
        text = pc.replace_with_mask(text, is_odd.fill_null(False), pa.array(escaped, pa.string()))
    return _join('"', text, '"')


def _text(values: pa.Array, name: str) -> pa.Array:
    kind = values.type
    if is_bytes(kind):
        return pa.array([None if v is None else f"0x{v.hex()}" for v in values.to_pylist()], pa.string())
    if types.is_timestamp(kind) and kind.tz:
        return _join(_text(values.view(pa.timestamp(kind.unit)), name), "Z")
    text = cast_exact(values, pa.string(), name)
    if types.is_floating(kind) and pc.is_finite(values).false_count:
        return pc.replace_substring(pc.replace_substring_regex(text, "-?nan", "NaN"), "inf", "Infinity")
    if types.is_timestamp(kind) or types.is_date(kind):
        is_odd = pc.or_(pc.not_equal(pc.find_substring(text, "-"), 4), pc.starts_with(text, "0000"))
        refuse_where(is_odd, text, name, "a text file, whose years run from 1 to 9999")
    return text


def _join(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")
