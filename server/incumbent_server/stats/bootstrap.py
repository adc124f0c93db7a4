"""Intervals for one sample of independent values."""

import math
from bisect import bisect_right

import numpy as np

from incumbent_server.arrays import Floats, Groups, Ints, product
from incumbent_server.stats import rotation
from incumbent_server.stats.distributions import student_quantile
from incumbent_server.stats.draws import resampled_weights
from incumbent_server.stats.evidence import Limits

_WIDEST = 3
"""No side of an interval is over so many times Student's. Values that are nearly all tied would make it boundless."""
_ALLOWANCE = 1.03
"""Resamples lack the values that a sample has missed. On real solvers' times, that costs half a point of coverage."""


def resample(values: Floats, resamples: int) -> tuple[Floats, Floats]:
    """Return, for each resample, how far its mean is from the sample's, and its squared standard error."""
    n = len(values)
    # Sorting first makes the result independent of the order in which the values were recorded.
    centred = np.random.default_rng(2).permutation(np.sort(values) - values.mean())
    powers = np.array([np.ones(n), centred, centred**2])
    if n < rotation.FEWEST_VALUES:
        sums = np.hstack([product(weights, powers.T).T for weights in resampled_weights(n, resamples)])
    else:
        sums = rotation.resampled_sums(powers, resamples)
    means, mean_squares = sums[1:] / sums[0]
    return means, np.maximum(mean_squares - means**2, 0) / (n - 1)


def studentised(means: Floats, errors: Floats) -> Floats:
    """Return the t of the resamples that have any variance. `errors` are squared standard errors."""
    varied = errors > 0
    return means[varied] / np.sqrt(errors[varied])


def critical_value(statistics: Floats, share: float, students: float) -> float:
    """Return what this share of the sorted statistics exceeds, but at least Student's value and at most thrice that."""
    place = min(math.ceil((1 - share) * (len(statistics) + 1) - 1e-9), len(statistics))
    if not place:
        return students
    return min(max(float(statistics[place - 1]), students), _WIDEST * students)


def mean_limits(values: Floats, resamples: int) -> Limits:
    """The hull of Student's interval for the mean and the equal-tailed bootstrap-t, which follows the values' skew.

    It assumes two or more independent values with a finite variance.
    """
    n, scale = len(values), float(np.ptp(values))
    if not scale:
        return lambda tail: (float(values[0]), float(values[0]))
    mean = math.fsum((values / n).tolist())
    scaled = np.sort(values - mean) / scale  # Squares of very large or small values would leave the range of floats.
    error = scale * float(scaled.std(ddof=1)) / math.sqrt(n)
    # The same resamples serve values and their negatives, so that swapping two solvers mirrors the interval exactly.
    skew = 1 if float(np.sum(scaled**3)) >= 0 else -1
    statistics = np.sort(skew * studentised(*resample(skew * scaled, resamples))) if n > 2 else np.empty(0)
    ascending = _ALLOWANCE * statistics
    mirrored = -ascending[::-1]

    def limits(tail: float) -> tuple[float, float]:
        students = student_quantile(tail, n - 1)
        below = critical_value(ascending, tail, students)
        above = critical_value(mirrored, tail, students)
        return mean - below * error, mean + above * error

    return limits


def mean_reach(values: Floats, alpha: float, resamples: int) -> tuple[float, float]:
    """Return how far the interval reaches below the mean and above it, or NaN if there is no interval."""
    if len(values) < 2 or not np.isfinite(values).all():
        return math.nan, math.nan
    centred = values - (values.mean() if np.ptp(values) else values[0])
    low, high = mean_limits(centred, resamples)(alpha / 2)
    return -low, high


def iqm_reach(values: Floats, unit: Ints, alpha: float, resamples: int) -> tuple[float, float]:
    """The same for the interquartile mean of runs that come in independent units.

    A trimmed mean varies like the mean of the winsorised values, divided by the share kept (Tukey and McLaughlin 1963).
    So this is the interval for the mean of each unit's influence on it.
    """
    ordered = np.sort(values)
    trimmed = len(values) // 4
    winsorised = np.clip(values, ordered[trimmed], ordered[-1 - trimmed])
    if not np.isfinite(winsorised).all():
        return math.nan, math.nan
    _, unit = np.unique(unit, return_inverse=True)
    units = int(unit.max()) + 1
    centre = Groups.sorted(winsorised, np.zeros_like(unit), 1).means()[0]
    deviations = Groups.sorted(winsorised - centre, unit, units).reduce(np.add)
    influence = deviations * units / (len(values) - 2 * trimmed)
    # Trimming spends degrees of freedom: only the units in the middle are free to vary.
    free = max(units - 2 * (units // 4), 2)
    wider_quantile = student_quantile(alpha / 2, free - 1) / student_quantile(alpha / 2, max(units - 1, 1))
    wider_error = math.sqrt((units - 1) * free / (units * (free - 1)))
    below, above = mean_reach(influence, alpha, resamples)
    return below * wider_quantile * wider_error, above * wider_quantile * wider_error


def median_interval(values: Floats, alpha: float) -> tuple[float, float]:
    """Return the order statistics that hold the median with probability at least 1 − α, whatever the distribution.

    The number of values below the median is binomial. Both ends are NaN if there are too few values.
    """
    from scipy.special import bdtr

    n = len(values)
    rank = bisect_right(range(n), alpha / 2, key=lambda below: bdtr(below, n, 0.5))
    if not rank:
        return math.nan, math.nan
    ordered = np.sort(values)
    return float(ordered[rank - 1]), float(ordered[-rank])
