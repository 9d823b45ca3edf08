"""Figures with their uncertainty, and the Markdown that shows them."""

import math
import operator
import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass


@dataclass
class Figure:
    """One value a round. Arithmetic pairs the values of the same round, which cancels drift."""

    by_round: dict[int, float]

    @property
    def center(self) -> float:
        return statistics.median(self.by_round.values())

    @property
    def interval(self) -> tuple[float, float]:
        """Holds the true median with 95% confidence; under nine values it is their range."""
        values = sorted(self.by_round.values())
        count, outside = len(values), 0
        while sum(math.comb(count, k) for k in range(outside + 2)) / 2**count <= 0.025:
            outside += 1
        return values[outside], values[-1 - outside]

    def _paired(self, other: "Figure", combine: Callable[[float, float], float]) -> "Figure":
        shared = self.by_round.keys() & other.by_round.keys()
        return Figure({n: combine(self.by_round[n], other.by_round[n]) for n in shared})

    def __add__(self, other: "Figure") -> "Figure":
        return self._paired(other, operator.add)

    def __sub__(self, other: "Figure") -> "Figure":
        return self._paired(other, operator.sub)

    def __truediv__(self, other: "Figure") -> "Figure":
        return self._paired(other, lambda a, b: a / b if b else math.inf)

    def scaled(self, factor: float) -> "Figure":
        return type(self)({n: value * factor for n, value in self.by_round.items()})

    def __format__(self, spec: str) -> str:
        low, high = self.interval
        spread = f" ({low:{spec}} to {high:{spec}})" if len(self.by_round) > 1 else ""
        return f"{self.center:{spec}}{spread}"


class TrimmedMean(Figure):
    """Without the lowest and the highest fifth. It needs fewer values than a median does."""

    def _winsorized(self) -> tuple[list[float], int]:
        values = sorted(self.by_round.values())
        cut = len(values) // 5
        return [min(max(value, values[cut]), values[-1 - cut]) for value in values], cut

    @property
    def center(self) -> float:
        values, cut = self._winsorized()
        return statistics.fmean(values[cut:][: len(values) - 2 * cut])

    @property
    def interval(self) -> tuple[float, float]:
        """Tukey and McLaughlin's, for 95% confidence, with Student's t approximated."""
        values, cut = self._winsorized()
        kept = len(values) - 2 * cut
        if kept < 2:
            return self.center, self.center
        error = statistics.stdev(values) * math.sqrt(len(values)) / kept
        margin = (1.96 + 2.7 / (kept - 1)) * error
        return self.center - margin, self.center + margin


def single(value: float) -> Figure:
    return Figure({0: value})


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (header, *rows)]
    lines.insert(1, "|---" * len(header) + "|")
    return "\n".join(lines)


@dataclass
class Goal:
    name: str
    measured: Figure
    limit: float
    spec: str = ",.0f"
    at_least: bool = False

    def row(self) -> list[str]:
        meets = operator.ge if self.at_least else operator.le
        verdict = "met" if meets(self.measured.center, self.limit) else "**missed**"
        if len({meets(end, self.limit) for end in self.measured.interval}) > 1:
            verdict += ", within the noise"
        bound = f"{'at least' if self.at_least else 'at most'} {self.limit:{self.spec}}"
        return [self.name, bound, f"{self.measured:{self.spec}}", verdict]


@dataclass
class Section:
    title: str
    body: str
    goals: list[Goal]
    failures: list[str]  # a tool did not record, so the figures do not count
