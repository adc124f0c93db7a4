"""How precise a design is, after Birattari (2004), IRIDIA technical report 2004-001."""

import math
from typing import NamedTuple

import numpy as np

from incumbent_proto.designs import fewest_pairs
from incumbent_server.arrays import Groups
from incumbent_server.stats.distributions import normal_quantile, student_quantile

POWER = 0.8


class Variances(NamedTuple):
    """The parts of the variance of one run. Each is NaN where the data cannot tell."""

    within: float
    """Between the runs on one instance."""
    across: float
    """Between instances. This is the unbiased estimate, which can be negative."""
    total: float


def variances(runs: Groups) -> Variances:
    """The one-way random-effects analysis of variance, for any numbers of runs on each instance."""
    k, n = len(runs), len(runs.values)
    sizes = runs.sizes
    within = float(np.nansum(runs.variances() * (sizes - 1))) / (n - k) if n > k else math.nan
    if k < 2:
        return Variances(within, math.nan, math.nan)
    between = float(sizes @ (runs.means() - runs.values.mean()) ** 2) / (k - 1)
    across = (between - within) * (k - 1) / (n - float(sizes @ sizes) / n)
    total = within + max(across, 0) if n > k else between
    return Variances(within, across, total)


def design_variance(parts: Variances, instances: int, runs: int, *, pooled: bool = False) -> float:
    """Return the variance of the mean of instance means, when `runs` in all are spread evenly over `instances`.

    With `pooled`, it is that of the mean of all runs.
    """
    if instances == runs:
        return parts.total / runs
    each, with_one_more = divmod(runs, instances)
    others = instances - with_one_more
    across = max(parts.across, 0)
    if pooled:
        squared_sizes = with_one_more * (each + 1) ** 2 + others * each**2
        return parts.within / runs + squared_sizes / runs**2 * across
    inverse_sizes = with_one_more / (each + 1) + others / each
    return inverse_sizes * parts.within / instances**2 + across / instances


def size_for_precision(deviation: float, radius: float, alpha: float) -> int:
    """Return how many values make Student's interval reach no further than `radius` from the mean."""
    n = max(2, math.floor(min(normal_quantile(alpha / 2) * deviation / radius, 1e8) ** 2))
    while n < 10_000 and student_quantile(alpha / 2, n - 1) * deviation / math.sqrt(n) > radius:
        n += 1
    return n


def size_for_power(deviation: float, difference: float, tail: float) -> int:
    """Return how many pairs detect `difference` with 80% power, with Guenther's (1981) allowance for the t-test."""
    z = normal_quantile(tail)
    size = min(abs((z + normal_quantile(1 - POWER)) * deviation / difference), 1e8) ** 2 + z * z / 2
    return max(math.ceil(size), fewest_pairs(tail))
