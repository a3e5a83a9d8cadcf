"""`{name}` in paths, addresses and SQL. Braces around any other text are left alone."""

import re
from collections.abc import Mapping
from datetime import datetime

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


def uses_slot(value: object) -> bool:
    """Whether any text inside a JSON value changes with the slot."""
    if isinstance(value, str):
        return any(name in _SLOT_FORMATS and not escaped for escaped, name in _PLACEHOLDER.findall(value))
    if isinstance(value, dict):
        return any(map(uses_slot, value.values()))
    return isinstance(value, list) and any(map(uses_slot, value))
