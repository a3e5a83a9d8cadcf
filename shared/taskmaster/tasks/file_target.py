"""Settings that say where converted files go, and in what format."""

from functools import partial
from posixpath import splitext
from typing import TYPE_CHECKING, Annotated, Literal

from taskmaster.model.base import one_of
from taskmaster.tasks.file_source import BY_EXTENSION, Delimiter
from taskmaster.tasks.settings import Flag, OutputFiles, OutputName
from taskmaster.tasks.table_modes import TableModes

if TYPE_CHECKING:
    from taskmaster.loads.conversion import Encoding

WRITTEN = ("Parquet", "Csv", "Json", "Delta")


class TargetFiles(OutputFiles, TableModes):
    type: Annotated[Literal["Parquet", "Csv", "Json", "Delta"] | None, one_of(*WRITTEN)] = None
    """By default, what the file's extension says. Json is JSON Lines."""
    data_file_name: OutputName
    """An increment gets its number before the extension. For Delta, the table's folder."""
    schema_file_name: OutputName | None = None
    """Also write the columns and the key to this JSON file."""
    delimiter: Delimiter | None = None
    """Csv. A comma, or a tab for `.tsv`."""
    first_row_as_header: Flag = True
    """Csv."""
    formula_cells: Annotated[Literal["Keep", "Escape"] | None, one_of("Keep", "Escape")] = None
    """Csv. What to do with text that a spreadsheet would run as a formula. Unset, it fails the load."""

    @property
    def format(self) -> str | None:
        return self.type or BY_EXTENSION.get(self.extension)

    @property
    def extension(self) -> str:
        return splitext(self.data_file_name or "")[1].casefold()

    def encoding(self) -> "Encoding":
        from taskmaster.loads.conversion import PARQUET, Encoding

        if self.format == "Parquet":
            return PARQUET
        from taskmaster.connectors.formats import text_output

        if self.format == "Json":
            return Encoding(text_output.write_json_lines, text_output.as_read_back)
        delimiter = self.delimiter or ("\t" if self.extension == ".tsv" else ",")
        style = text_output.CsvStyle(delimiter, self.first_row_as_header, self.formula_cells)
        return Encoding(partial(text_output.write_csv, style=style), text_output.as_read_back)
