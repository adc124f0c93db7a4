"""What two solvers' runs look like to a test, and what a test returns."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from incumbent_server.arrays import Flags, Floats, Groups, Ints
from incumbent_server.stats.describe import midranks, nested_means, rounding

Alternative = Literal["two-sided", "better", "worse"]
Limits = Callable[[float], tuple[float, float]]
"""From the probability of each tail to the ends of an interval."""


def unbounded(tail: float) -> tuple[float, float]:
    return -math.inf, math.inf


class Effort(NamedTuple):
    draws: int
    """How many random permutations or resamples to use."""
    values: float = math.inf
    """How many values they may touch in all. Past that, a test uses its approximation."""


@dataclass(frozen=True)
class Evidence:
    """About the mean of a − b."""

    below: float
    """The one-sided p-value for a being lower."""
    above: float
    how: str
    limits: Limits | None = None
    least: float = 0.0
    """The smallest one-sided p-value that the design allows."""
    sided: bool = True
    """False if `below` and `above` are halves of a p-value that holds only for both sides together."""

    def p(self, alternative: Alternative) -> float:
        tail = {"two-sided": min(self.below, self.above), "better": self.below, "worse": self.above}[alternative]
        return min(max(tail * self.sides(alternative), sys.float_info.min), 1.0)

    def sides(self, alternative: Alternative) -> int:
        return 2 if alternative == "two-sided" or not self.sided else 1

    def agreeing(self, limits: Limits) -> Limits:
        """`limits`, with an end moved to no effect where it would disagree with the p-value."""

        def moved(tail: float) -> tuple[float, float]:
            low, high = limits(tail)
            low = max(low, 0) if self.above <= tail else min(low, 0)
            high = min(high, 0) if self.below <= tail else max(high, 0)
            return low, high

        return moved


@dataclass(frozen=True)
class Paired:
    """The costs of two solvers' runs, with one group for each instance."""

    a: Groups
    b: Groups
    family: Ints | None = None
    """The unit of each instance, where instances are not independent."""
    logarithms: bool = False

    def only(self, chosen: Flags) -> "Paired":
        (instances,) = np.nonzero(chosen)
        family = None if self.family is None else self.family[instances]
        return Paired(self.a.take(instances), self.b.take(instances), family, self.logarithms)

    def ranked(self) -> "Paired":
        """Scaled ranks within each instance. Their difference of means is ½ less the share of pairs that a wins."""
        group = np.concatenate([self.a.group, self.b.group])
        costs = np.concatenate([self.a.values, self.b.values])
        ranks = midranks(costs, group, rounding(costs) / 2) / (self.a.sizes + self.b.sizes)[group]
        return Paired(self.a.like(ranks[: len(self.a.values)]), self.b.like(ranks[len(self.a.values) :]), self.family)

    @cached_property
    def instance_noise(self) -> Floats:
        """How far each instance's difference may be off through rounding alone."""
        a, b = (side.like(np.abs(side.values)).reduce(np.maximum) for side in (self.a, self.b))
        return rounding(np.maximum(np.maximum(a, b), self.logarithms))

    @cached_property
    def instance_differences(self) -> Floats:
        differences = self.a.means() - self.b.means()
        return np.where(np.abs(differences) <= self.instance_noise, 0, differences)

    @cached_property
    def noise(self) -> Floats:
        return self._by_unit(self.instance_noise)

    @cached_property
    def differences(self) -> Floats:
        """One for each unit."""
        differences = self._by_unit(self.instance_differences)
        return np.where(np.abs(differences) <= self.noise, 0, differences)

    @cached_property
    def estimate(self) -> float:
        return math.fsum(self.differences.tolist()) / len(self.differences)

    def _by_unit(self, values: Floats) -> Floats:
        if self.family is None:
            return values
        return nested_means([np.unique(self.family, return_inverse=True)[1]], values)


def adjust(p: Floats, correction: str) -> Floats:
    """P-values that keep the chance of any false alarm among them to α (Holm 1979)."""
    if correction == "none":
        return p
    if correction == "bonferroni":
        return np.minimum(p * len(p), 1)
    order = np.argsort(p, kind="stable")
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)
