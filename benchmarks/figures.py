"""Measurements, and the table that shows them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median


class WrongResultError(Exception):
    """The work was not done as asked, so its time means nothing."""


def check(holds: object, otherwise: str) -> None:
    if not holds:
        raise WrongResultError(otherwise)


@dataclass(frozen=True)
class Usage:
    """Of one whole process."""

    seconds: float
    cpu_seconds: float
    peak_mb: float


@dataclass(frozen=True)
class Figure:
    work: str
    values: Sequence[float]
    unit: str
    usages: Sequence[Usage] = ()
    ratio: str = ""

    @classmethod
    def of_processes(cls, work: str, usages: Sequence[Usage], dlt: Sequence[Usage] = ()) -> "Figure":
        ours, ratio = [usage.seconds for usage in usages], ""
        if dlt:
            theirs, peak = median(usage.seconds for usage in dlt), max(usage.peak_mb for usage in dlt)
            ratio = f"{theirs / median(ours):.2f} times dlt's speed ({_number(theirs)} s, {peak:,.0f} MB)"
        return cls(work, ours, "s", usages, ratio)

    def cells(self) -> list[str]:
        return [
            self.work,
            f"{_number(median(self.values))} {self.unit}",
            f"{_number(min(self.values))} to {_number(max(self.values))}" if len(self.values) > 1 else "",
            f"{_number(median(usage.cpu_seconds for usage in self.usages))} s" if self.usages else "",
            f"{max(usage.peak_mb for usage in self.usages):,.0f} MB" if self.usages else "",
            self.ratio,
        ]


def table(figures: Iterable[Figure]) -> str:
    head = ["Work", "Median", "Range", "CPU", "Peak memory", "Ratio"]
    rows = [head, ["---"] * len(head), *(figure.cells() for figure in figures)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in rows)


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
