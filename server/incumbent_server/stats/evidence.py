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
    resamples: int = 9999
    """For an interval, which is of one row and so needs no more however many rows there are."""


@dataclass(frozen=True)
class Evidence:
    """What a test says about the mean of a − b."""

    below: float
    """The one-sided p-value for a being lower."""
    above: float
    how: str
    """How the p-value was computed, such as "exact"."""
    limits: Limits | None = None
    least: float = 0.0
    """The smallest one-sided p-value that the design allows."""
    sided: bool = True
    """False if `below` and `above` are halves of a p-value that holds only for both sides together."""

    def p(self, alternative: Alternative) -> float:
        """Return the p-value, which is never 0."""
        tails = {"two-sided": min(self.below, self.above), "better": self.below, "worse": self.above}
        p = tails[alternative] * self.sides(alternative)
        return min(max(p, sys.float_info.min), 1.0)

    def sides(self, alternative: Alternative) -> int:
        """Return how many tails share the error rate."""
        return 2 if alternative == "two-sided" or not self.sided else 1


@dataclass(frozen=True)
class Paired:
    """The costs of two solvers' runs, with one group for each instance."""

    a: Groups
    b: Groups
    family: Ints | None = None
    """The unit of each instance, where instances are not independent."""
    logarithms: bool = False
    """Whether the costs are logarithms, whose rounding error does not shrink as they near 0."""

    def only(self, chosen: Flags | None) -> Paired:
        """Keep the chosen instances. None chooses all."""
        if chosen is None or chosen.all():
            return self
        (instances,) = np.nonzero(chosen)
        family = None if self.family is None else self.family[instances]
        return Paired(self.a.take(instances), self.b.take(instances), family, self.logarithms)

    @property
    def pooled_costs(self) -> Floats:
        """The costs of a's runs, and then those of b's."""
        return np.concatenate([self.a.values, self.b.values])

    @property
    def pooled_instances(self) -> Ints:
        """The instance of each of the pooled costs."""
        return np.concatenate([self.a.group, self.b.group])

    def pooled(self) -> Groups:
        """Return both solvers' costs, sorted within each instance."""
        return Groups.sorted(self.pooled_costs, self.pooled_instances, len(self.a))

    def pooled_ranks(self) -> Floats:
        """Return the rank of each of the pooled costs within its instance. Costs that differ by rounding are tied."""
        costs = self.pooled_costs
        return midranks(costs, self.pooled_instances, rounding(costs) / 2)

    def ranked(self) -> Paired:
        """Replace costs by scaled ranks, whose difference of means is ½ less the share of pairs that a wins."""
        scaled = self.pooled_ranks() / (self.a.sizes + self.b.sizes)[self.pooled_instances]
        of_a, of_b = np.split(scaled, [len(self.a.values)])
        return Paired(self.a.like(of_a), self.b.like(of_b), self.family)

    @cached_property
    def instance_noise(self) -> Floats:
        """How far each instance's difference may be off through rounding alone."""
        a, b = (side.like(np.abs(side.values)).reduce(np.maximum) for side in (self.a, self.b))
        smallest_size = 1.0 if self.logarithms else 0.0
        return rounding(np.maximum(np.maximum(a, b), smallest_size))

    @cached_property
    def instance_differences(self) -> Floats:
        """The mean of a less the mean of b on each instance, or 0 where that is only rounding."""
        differences = self.a.means() - self.b.means()
        return np.where(np.abs(differences) <= self.instance_noise, 0, differences)

    @cached_property
    def noise(self) -> Floats:
        """How far each unit's difference may be off through rounding alone."""
        return self._by_unit(self.instance_noise)

    @cached_property
    def differences(self) -> Floats:
        """The mean difference in each unit, or 0 where that is only rounding."""
        differences = self._by_unit(self.instance_differences)
        return np.where(np.abs(differences) <= self.noise, 0, differences)

    @cached_property
    def estimate(self) -> float:
        return math.fsum(self.differences.tolist()) / len(self.differences)

    @property
    def has_equal_counts(self) -> bool:
        """Whether both solvers have as many runs on each instance."""
        return bool((self.a.sizes == self.b.sizes).all())

    @property
    def is_separated(self) -> bool:
        """Whether every run of one solver is better than every run of the other, on every instance."""
        a_is_below = (self.a.reduce(np.maximum) < self.b.reduce(np.minimum)).all()
        return bool(a_is_below or (self.b.reduce(np.maximum) < self.a.reduce(np.minimum)).all())

    def mean_of(self, side: Groups) -> float:
        """One solver's mean, in which every unit weighs the same."""
        means = self._by_unit(side.means())
        return math.fsum((means / len(means)).tolist())

    def with_penalty(self, penalty: float) -> Paired:
        """Replace each infinite cost by the highest finite one on its instance, plus the penalty."""
        pooled = self.pooled()
        worst = np.nan_to_num(pooled.like(np.where(np.isinf(pooled.values), np.nan, pooled.values)).reduce(np.fmax))
        a, b = (side.like(np.fmin(side.values, worst[side.group] + penalty)) for side in (self.a, self.b))
        return Paired(a, b, self.family, self.logarithms)

    def swapped(self) -> Paired:
        return Paired(self.b, self.a, self.family, self.logarithms)

    def _by_unit(self, values: Floats) -> Floats:
        if self.family is None:
            return values
        return nested_means([np.unique(self.family, return_inverse=True)[1]], values)


def adjust(p: Floats, correction: str) -> Floats:
    """Return p-values that keep the chance of any false alarm among them to α (Holm 1979)."""
    if correction == "none":
        return p
    if correction == "bonferroni":
        return np.minimum(p * len(p), 1)
    order = np.argsort(p, kind="stable")
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)
