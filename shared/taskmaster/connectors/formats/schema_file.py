"""Schema files in Go Fast's shape: a JSON array with one object per column."""

import base64
import json
import re
from typing import Any

import pyarrow as pa
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from taskmaster.connectors.columns import Column
from taskmaster.model.errors import Permanent

_TYPES = {
    name: kind
    for kind, names in {
        pa.bool_(): "bit, bool, boolean",
        pa.int16(): "tinyint, smallint, int2",
        pa.int32(): "int, integer, int4",
        pa.int64(): "bigint, int8",
        pa.float32(): "real, float4",
        pa.float64(): "float, float8, double, double precision",
        pa.decimal128(19, 4): "money",
        pa.decimal128(10, 4): "smallmoney",
        pa.date32(): "date",
        pa.time64("us"): "time, time without time zone",
        pa.timestamp("us"): "datetime, datetime2, smalldatetime, timestamp, timestamp without time zone",
        pa.timestamp("us", "UTC"): "datetimeoffset, timestamptz, timestamp with time zone",
        pa.binary(): "binary, varbinary, image, rowversion, bytea, blob, geography, geometry",
        pa.string(): "char, nchar, varchar, nvarchar, text, ntext, sysname, character, character varying, "
        "string, uniqueidentifier, uuid, xml, json, jsonb, sql_variant, hierarchyid",
    }.items()
    for name in names.split(", ")
}
_SQL_TYPE = re.compile(r"([^(]*)(?:\(\s*(\d{1,9}|max)\s*(?:,\s*(\d{1,2})\s*)?\))?([^(]*)")
_SERIALIZED = "ipc:"

# Data Factory's names, by the start of Arrow's.
_FACTORY_TYPES = {
    "bool": "Boolean",
    "int8": "SByte",
    "int16": "Int16",
    "int32": "Int32",
    "int64": "Int64",
    "uint8": "Byte",
    "uint16": "UInt16",
    "uint32": "UInt32",
    "uint64": "UInt64",
    "float": "Single",
    "double": "Double",
    "decimal": "Decimal",
    "date": "DateTime",
    "timestamp": "DateTime",
    "time": "TimeSpan",
    "duration": "TimeSpan",
    "binary": "Byte[]",
    "fixed_size_binary": "Byte[]",
}


class _Entry(BaseModel):
    model_config = ConfigDict(alias_generator=str.upper, validate_by_name=True, defer_build=True)

    ordinal_position: int | None = None
    column_name: str = Field(min_length=1)
    data_type: str = ""
    is_nullable: bool = True
    numeric_precision: int | None = None
    character_maximum_length: int | None = None
    numeric_scale: int | None = None
    is_identity: bool = False
    is_computed: bool = False
    key_column: bool = False
    pkey_column: bool = False
    arrow_type: str = ""
    """Our one addition. DATA_TYPE alone does not say which database's name it is."""


def dump_schema(columns: list[Column]) -> bytes:
    entries = [
        _Entry(
            ordinal_position=position,
            column_name=column.name,
            data_type=column.sql_type,
            is_nullable=column.nullable,
            numeric_precision=column.precision,
            character_maximum_length=column.length,
            numeric_scale=column.scale,
            is_identity=column.is_identity,
            is_computed=column.is_computed,
            key_column=column.in_any_key,
            pkey_column=column.in_primary_key,
            arrow_type=dump_type(column.type),
        )
        for position, column in enumerate(columns, 1)
    ]
    return _dump([entry.model_dump(by_alias=True) for entry in entries])


def dump_parquet_schema(schema: pa.Schema) -> bytes:
    """The content of `<schema name>.parquetschema.json`."""
    return _dump([{"name": field.name, "type": _factory_type(field.type)} for field in schema])


def load_schema(data: bytes, name: str) -> list[Column]:
    try:
        items = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise Permanent(f"The schema file {name} is not valid JSON: {error}") from None
    if not (isinstance(items, list) and items and all(isinstance(item, dict) for item in items)):
        raise Permanent(
            f"The schema file {name} must be a list with an object for each column, "
            'like [{"COLUMN_NAME": "id", "DATA_TYPE": "int"}]'
        )
    found: dict[str, tuple[int, Column]] = {}
    for number, item in enumerate(items, 1):
        try:
            entry = _read_entry(item)
            if entry.column_name in found:
                raise ValueError(f"'{entry.column_name}' is listed twice")
            found[entry.column_name] = (entry.ordinal_position or number, _column(entry))
        except ValueError as error:
            raise Permanent(f"The schema file {name}, entry {number}: {error}") from None
    return [column for _, column in sorted(found.values(), key=lambda pair: pair[0])]


def dump_type(kind: pa.DataType) -> str:
    """Text from which `load_type` gives exactly this type: Arrow's own name, unless it is nested."""
    try:
        if load_type(str(kind)) == kind:
            return str(kind)
    except ValueError:
        pass
    return _SERIALIZED + base64.b64encode(pa.schema([("", kind)]).serialize()).decode()


def load_type(text: str) -> pa.DataType:
    """Raises ValueError if `text` names no type."""
    if match := re.fullmatch(r"decimal(128|256)\((\d{1,2}), ?(-?\d{1,4})\)", text):
        return (pa.decimal128 if match[1] == "128" else pa.decimal256)(int(match[2]), int(match[3]))
    if match := re.fullmatch(r"timestamp\[(\w+), tz=(.+)\]", text):
        return pa.timestamp(match[1], match[2])
    if match := re.fullmatch(r"fixed_size_binary\[(\d{1,9})\]", text):
        return pa.binary(int(match[1]))
    if text.startswith(_SERIALIZED):
        try:
            return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(text[len(_SERIALIZED) :]))).types[0]
        except (OSError, IndexError):
            raise ValueError("ARROW_TYPE is damaged") from None
    return pa.type_for_alias(text)


def _dump(entries: list[dict[str, Any]]) -> bytes:
    return json.dumps(entries, indent=2, ensure_ascii=False).encode() + b"\n"


def _factory_type(kind: pa.DataType) -> str:
    return next((name for start, name in _FACTORY_TYPES.items() if str(kind).startswith(start)), "String")


def _read_entry(item: dict[str, Any]) -> _Entry:
    try:
        return _Entry.model_validate({k.strip().upper(): v for k, v in item.items() if v not in (None, "")})
    except ValidationError as error:
        raise ValueError("; ".join(f"{e['loc'][0]}: {e['msg']}" for e in error.errors())) from None


def _column(entry: _Entry) -> Column:
    if entry.arrow_type:
        kind = load_type(entry.arrow_type)
    else:
        entry = _split_type(entry).model_copy(update={"key_column": entry.key_column or entry.pkey_column})
        kind = _arrow_type(entry)
    return Column(
        entry.column_name,
        kind,
        sql_type=entry.data_type,
        nullable=entry.is_nullable,
        in_primary_key=entry.pkey_column,
        in_any_key=entry.key_column,
        is_identity=entry.is_identity,
        is_computed=entry.is_computed,
        length=entry.character_maximum_length,
        precision=entry.numeric_precision,
        scale=entry.numeric_scale,
    )


def _split_type(entry: _Entry) -> _Entry:
    """Moves the sizes in `decimal(10,2)` or `nvarchar(max)` to their own keys."""
    match = _SQL_TYPE.fullmatch(entry.data_type.lower())
    if not match:
        return entry
    name, size, scale = " ".join(f"{match[1]} {match[4]}".split()), match[2], match[3]
    changes: dict[str, Any] = {"data_type": name}
    if size and size != "max" and name in ("decimal", "numeric"):
        changes |= {"numeric_precision": int(size), "numeric_scale": int(scale or 0)}
    elif size and _TYPES.get(name) in (pa.string(), pa.binary()):
        changes["character_maximum_length"] = -1 if size == "max" else int(size)
    return entry.model_copy(update=changes)


def _arrow_type(entry: _Entry) -> pa.DataType:
    if entry.data_type in ("decimal", "numeric"):
        precision, scale = entry.numeric_precision, entry.numeric_scale
        if scale is None:
            scale = 0 if precision else 10
        precision = precision or 38
        if not 0 <= scale <= precision <= 76:
            raise ValueError(f"'{entry.column_name}' needs a precision up to 76, and a scale no larger")
        return (pa.decimal128 if precision <= 38 else pa.decimal256)(precision, scale)
    # In the files that Go Fast generates, which have every key, this is SQL Server's row version.
    if entry.data_type == "timestamp" and {"is_identity", "is_computed"} <= entry.model_fields_set:
        return pa.binary()
    if entry.data_type not in _TYPES:
        raise ValueError(
            f"the DATA_TYPE of '{entry.column_name}' is '{entry.data_type}'; "
            "use a SQL type such as int, bigint, decimal(18,2), float, bit, date, datetime2 or nvarchar"
        )
    return _TYPES[entry.data_type]
