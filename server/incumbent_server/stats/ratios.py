"""Ratios of two solvers' averages that are not a mean of logarithms: of shifted geometric means, and of means.

Each run is replaced by its first-order effect on the logarithm of its solver's average (the delta method). The mean of
a − b is then the logarithm of the ratio, and has about its variance.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from incumbent_server.arrays import Groups
from incumbent_server.stats.evidence import Paired


class Linearised(NamedTuple):
    estimate: float
    """The logarithm of the ratio, as a cost. It is infinite if one average is 0."""
    paired: Paired | None
    """None if the estimate is infinite."""
    slope: float
    """About how many times further the estimate moves than the mean of a − b that it was made from."""


def of_shifted_geometric_means(logs: Paired, shift: float, growth: int) -> Linearised | None:
    """`logs` are `growth` times log(x + shift), with no x below 0. None if both averages are 0."""
    sides, slopes, averages = [], [], []
    for side in (logs.a, logs.b):
        mean = logs.mean_of(side)
        average = shift * math.expm1(growth * mean - math.log(shift))
        averages.append(average if average > 1e-14 * shift else 0.0)
        if averages[-1]:
            slopes.append(1 + shift / average)
            sides.append(side.like(growth * math.log(average) + slopes[-1] * (side.values - mean)))
    if not sides:
        return None
    if len(sides) == 1:
        return Linearised(math.copysign(math.inf, growth * (averages[0] - averages[1])), None, math.inf)
    paired = replace(logs, a=sides[0], b=sides[1])
    return Linearised(paired.estimate if logs.estimate else 0.0, paired, float(np.mean(slopes)))


def of_means(costs: Paired) -> Linearised | None:
    """None unless both means have one sign."""
    means = [costs.mean_of(side) for side in (costs.a, costs.b)]
    if not means[0] * means[1] > 0:
        return None

    def linear(side: Groups, mean: float) -> Groups:
        return side.like(math.copysign(1, mean) * (math.log(abs(mean)) + (side.values - mean) / mean))

    paired = replace(costs, a=linear(costs.a, means[0]), b=linear(costs.b, means[1]), logarithms=True)
    return Linearised(paired.estimate, paired, 2 / abs(sum(means)))
