"""Measurements, their targets, and the table that shows them."""

import dataclasses
import statistics
from collections.abc import Callable, Iterable, Iterator

RATE = "/s"
# Of each unit, how many make a second or a byte.
UNITS = {"µs": 1e6, "ms": 1e3, "ms/s": 1e3, "B": 1, "MB": 1e-6, RATE: 1}
HEADING = ("| Work | ddbfs | Baseline | Its figure | Result | Target | Met |\n"
           "|---|--:|---|--:|--:|---|---|")


def digits(value: float) -> str:
    """Three significant digits."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:g}"


def quantity(value: float, unit: str) -> str:
    return digits(value * UNITS[unit]) + (unit if unit == RATE else f" {unit}")


def figure(values: list[float], unit: str) -> str:
    """The median, and half the range as a share of it."""
    median = statistics.median(values)
    spread = f" ±{(max(values) - min(values)) / 2 / median:.0%}" if values[1:] and median else ""
    return quantity(median, unit) + spread


@dataclasses.dataclass
class Baseline:
    name: str
    values: list[float]


@dataclasses.dataclass
class Row:
    """Without a baseline, `at_most` bounds the median of `values`. With one, it bounds the ratio
    of the costs, or else `at_least` bounds the ratio of the speeds."""

    work: str
    values: list[float]  # one for each round: seconds, bytes or a rate
    unit: str
    baseline: Baseline | None = None
    at_most: float = 0
    at_least: float = 0

    @property
    def result(self) -> float:
        ours = statistics.median(self.values)
        if not self.baseline:
            return ours
        ratio = ours / statistics.median(self.baseline.values)
        return 1 / ratio if self.at_least and self.unit != RATE else ratio

    @property
    def met(self) -> bool:
        return self.result >= self.at_least if self.at_least else self.result <= self.at_most

    def markdown(self) -> str:
        if not self.baseline:
            middle = ["", "", "", f"at most {quantity(self.at_most, self.unit)}"]
        else:
            sense = "fast" if self.at_least else "much" if self.unit.endswith("B") else "long"
            bound = "at least" if self.at_least else "at most"
            middle = [self.baseline.name, figure(self.baseline.values, self.unit),
                      f"{digits(self.result)} × as {sense}",
                      f"{bound} {digits(self.at_least or self.at_most)}"]
        cells = [self.work, figure(self.values, self.unit), *middle,
                 "yes" if self.met else "**no**"]
        return f"| {' | '.join(cells)} |"


Rows = Iterator[Row]


def in_turn(rounds: int, *sides: Callable[[], Iterable[float]]) -> list[list[float]]:
    """Each round runs every side once, so that a change in the machine's pace reaches them all.
    A side gives one or more figures; the result has a list for each, in their order."""
    taken = [[value for side in sides for value in side()] for _ in range(rounds)]
    return [list(values) for values in zip(*taken)]
