"""What a data task expects of each load."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PlainSerializer

from taskmaster.model.base import Value


def _percent(value: Any) -> Any:
    if not (isinstance(value, str) and value.strip().endswith("%")):
        raise ValueError("write a percentage, like 20%")
    return value.strip()[:-1].strip()


Percent = Annotated[
    float,
    Field(ge=0, le=100),
    BeforeValidator(_percent, json_schema_input_type=str),
    PlainSerializer(lambda value: f"{value:.15g}%", str),
]


class Expect(Value):
    """Checked before a load takes effect. A run that finds nothing new makes no load."""

    min_rows: int = Field(0, ge=0)
    """The fewest rows that a load may have."""
    max_drop: Percent | None = None
    """How much smaller a full load may be than the last one, like `20%`."""
    no_rows_from: str = Field("", max_length=20_000)
    """A SELECT that finds what is wrong. It runs on a SQL target as that would be, and for any other
    target in DuckDB, where the load's rows are the table `incoming`."""
