"""SQL Server's types as Arrow's."""

import pyarrow as pa
import pyarrow.compute as pc

from taskmaster.connectors.casting import cast_exact
from taskmaster.connectors.columns import SCALED_TIMES, Column

_FIXED = {
    "bit": pa.bool_(),
    "tinyint": pa.int16(),
    "smallint": pa.int16(),
    "int": pa.int32(),
    "bigint": pa.int64(),
    "real": pa.float32(),
    "float": pa.float64(),
    "date": pa.date32(),
    "datetime": pa.timestamp("us"),
    "smalldatetime": pa.timestamp("us"),
    "image": pa.binary(),
    "timestamp": pa.binary(),
    "geography": pa.binary(),
    "geometry": pa.binary(),
}
_SIZED = ("char", "varchar", "nchar", "nvarchar", "binary", "varbinary")

# pyodbc cannot fetch these types, or drops their seventh digit, so the server converts them.
CONVERSIONS = {
    "datetime2": "CONVERT(varchar(27), {}, 121)",
    "datetimeoffset": "CONVERT(varchar(27), CONVERT(datetime2(7), SWITCHOFFSET({}, '+00:00')), 121) + 'Z'",
    "time": "CONVERT(varchar(16), {}, 121)",
    "uniqueidentifier": "LOWER(CONVERT(char(36), {}))",
    "xml": "CONVERT(nvarchar(max), {})",
    "hierarchyid": "CONVERT(nvarchar(4000), {})",
    "geography": "CONVERT(varbinary(max), {})",
    "geometry": "CONVERT(varbinary(max), {})",
    "sql_variant": (
        "CASE WHEN SQL_VARIANT_PROPERTY({0}, 'BaseType') IN ('float', 'real') "
        "THEN CONVERT(nvarchar(max), CONVERT(float, {0}), 3) "
        "WHEN SQL_VARIANT_PROPERTY({0}, 'BaseType') IN ('money', 'smallmoney') "
        "THEN CONVERT(nvarchar(max), CONVERT(money, {0}), 2) "
        "WHEN SQL_VARIANT_PROPERTY({0}, 'BaseType') IN ('binary', 'varbinary') "
        "THEN CONVERT(nvarchar(max), CONVERT(varbinary(8000), {0}), 1) "
        "ELSE CONVERT(nvarchar(max), {0}, 121) END"
    ),
}


def column_of(name: str, sql_type: str, max_length: int, precision: int, scale: int) -> Column:
    """The arguments are as in `sys.columns`, where a length counts bytes."""
    if sql_type in ("decimal", "numeric", "money", "smallmoney"):
        return Column(name, pa.decimal128(precision, scale), sql_type, precision=precision, scale=scale)
    if sql_type in _SIZED:
        length = max_length // 2 if sql_type.startswith("n") and max_length > 0 else max_length
        return Column(name, pa.binary() if "binary" in sql_type else pa.string(), sql_type, length=length)
    if sql_type in SCALED_TIMES:
        return Column(name, pa.string() if scale > 6 else time_type(sql_type, "us"), sql_type, scale=scale)
    return Column(name, _FIXED.get(sql_type, pa.string()), sql_type)


def time_type(sql_type: str, unit: str) -> pa.DataType:
    if sql_type == "time":
        return pa.time64(unit)
    return pa.timestamp(unit, "UTC" if sql_type == "datetimeoffset" else None)


def split_seventh_digit(text: pa.Array, column: Column) -> tuple[pa.Array, pa.Array]:
    """ISO 8601 times to the microsecond, and the digit after that."""
    digits = pc.struct_field(pc.extract_regex(text, r"\.\d{6}(?P<digit>\d)"), "digit").fill_null("0")
    rest = pc.replace_substring_regex(text, r"(\.\d{6})\d0*($|[Z+-])", r"\1\2")
    return cast_exact(rest, time_type(column.sql_type, "us"), column.name), digits


def declaration(column: Column) -> str:
    if column.sql_type in _SIZED:
        return f"{column.sql_type}({'max' if column.length == -1 else column.length})"
    if column.sql_type in ("decimal", "numeric"):
        return f"{column.sql_type}({column.precision}, {column.scale})"
    return f"{column.sql_type}({column.scale})" if column.sql_type in SCALED_TIMES else column.sql_type
