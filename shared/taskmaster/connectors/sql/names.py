"""Finding a table or column by a name that may be typed in another letter case."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple

from taskmaster.model.errors import Permanent


class TableName(NamedTuple):
    schema: str | None
    name: str

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}" if self.schema else self.name


def find_name(name: str, known: Iterable[str], what: str) -> str | None:
    """The known spelling of `name`. An exact match wins over one in another letter case."""
    matches = [other for other in known if other.lower() == name.lower()]
    if name in matches:
        return name
    if len(matches) > 1:
        choices = " or ".join(map(repr, sorted(matches)))
        raise Permanent(f"The {what} {name!r} could be {choices}. Write it in the exact letter case.")
    return matches[0] if matches else None


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence to end an error with, or nothing if no known name is close."""
    spellings = {other.lower(): other for other in known}
    close = get_close_matches(name.lower(), spellings, n=1)
    return f" Did you mean {spellings[close[0]]!r}?" if close else ""


def require_name(name: str, known: list[str], what: str, place: str) -> str:
    found = find_name(name, known, what)
    if found is None:
        raise Permanent(f"There is no {what} {name!r} in {place}.{suggestion(name, known)}")
    return found
