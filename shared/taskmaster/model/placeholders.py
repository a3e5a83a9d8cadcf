"""`{name}` in paths, addresses and SQL. Braces around any other text are left alone."""

import re
from collections.abc import Container, Mapping
from datetime import datetime
from typing import Annotated, Literal, get_args

from pydantic import Field

from taskmaster.model.base import Value, one_of

Edge = Literal[
    "StartOfWeek",
    "EndOfWeek",
    "StartOfMonth",
    "EndOfMonth",
    "StartOfQuarter",
    "EndOfQuarter",
    "StartOfYear",
    "EndOfYear",
]
VariableName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,63}$")]


class Variable(Value):
    """A date: `{bizdate}` moved by Months, then to the edge of a period, then by Days."""

    months: int = Field(0, ge=-1200, le=1200)
    at: Annotated[Edge | None, one_of(*get_args(Edge))] = None
    days: int = Field(0, ge=-36500, le=36500)
    format: str = Field("yyyy-MM-dd", pattern=r"^(yyyy|yy|MM?|dd?|[-/._ ]){1,12}$")


_SLOT_FORMATS = {
    "yyyy": "{0.year:04}",
    "MM": "{0.month:02}",
    "dd": "{0.day:02}",
    "hh": "{0.hour:02}",
    "mm": "{0.minute:02}",
    "M": "{0.month}",
    "d": "{0.day}",
    "h": "{0.hour}",
    "m": "{0.minute}",
}
_PLACEHOLDER = re.compile(r"(\\?)\{(\w+)\}")


def slot_values(slot: datetime) -> dict[str, str]:
    return {name: form.format(slot) for name, form in _SLOT_FORMATS.items()}


def fill(text: str, values: Mapping[str, str]) -> str:
    """Fills in one pass, so that a value is never read as a placeholder. `\\{d}` stays `{d}`."""

    def replace(found: re.Match[str]) -> str:
        escaped, name = found.groups()
        if name not in values:
            return found[0]
        return found[0][1:] if escaped else values[name]

    return _PLACEHOLDER.sub(replace, text)


def as_wildcards(path: str) -> str:
    """A pattern that the path fits for every slot."""
    return re.sub(r"\*+", "*", fill(path, dict.fromkeys(_SLOT_FORMATS, "*")))


def uses_slot(value: object, variables: Container[str] = ()) -> bool:
    """Whether any text inside a JSON value changes with the slot."""
    if isinstance(value, str):
        names = (name for escaped, name in _PLACEHOLDER.findall(value) if not escaped)
        return any(name in _SLOT_FORMATS or name == "bizdate" or name in variables for name in names)
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return any(uses_slot(item, variables) for item in items)
