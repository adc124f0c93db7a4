"""Intervals for one sample of independent values."""

import math
from bisect import bisect_right

import numpy as np

from incumbent_server.arrays import Floats, Groups, Ints, product
from incumbent_server.stats import rotation
from incumbent_server.stats.distributions import student_quantile
from incumbent_server.stats.draws import resampled_counts


def resample(values: Floats, resamples: int) -> tuple[Floats, Floats]:
    """Return, for each resample, how far its mean is from the sample's, and its squared standard error."""
    n = len(values)
    # Sorting first makes the result independent of the order in which the values were recorded.
    centred = np.random.default_rng(2).permutation(np.sort(values) - values.mean())
    powers = np.array([centred, centred**2])
    if n < rotation.FEWEST_VALUES:
        sums = np.hstack([product(counts, powers.T).T for counts in resampled_counts(n, resamples)])
        noise = 0.0
    else:
        sums = rotation.resampled_sums(powers, resamples)
        noise = rotation.rounding_error(powers[1]) / n
    means, mean_squares = sums / n
    variances = mean_squares - means**2
    is_varied = variances > 1e-12 * mean_squares + noise
    return means, np.where(is_varied, variances, 0) / (n - 1)


def studentised(means: Floats, errors: Floats) -> Floats:
    """Return the sorted |t| of the resamples that have any variance. `errors` are squared standard errors."""
    varied = errors > 0
    return np.sort(np.abs(means[varied]) / np.sqrt(errors[varied]))


def critical_value(statistics: Floats, alpha: float, df: int) -> float:
    """Return the critical value among sorted values of |t|, or Student's if that is larger."""
    students = student_quantile(alpha / 2, df)
    place = min(math.ceil((1 - alpha) * (len(statistics) + 1) - 1e-9), len(statistics))
    if not place:
        return students
    return max(float(statistics[place - 1]), students)


def mean_radius(values: Floats, alpha: float, resamples: int) -> float:
    """Return half the width of the symmetric bootstrap-t interval for the mean (Hall 1988), or NaN if there is none.

    It assumes independent values with a finite variance.
    """
    n = len(values)
    if n < 2 or not np.isfinite(values).all():
        return math.nan
    scale = float(np.ptp(values))
    if not scale:
        return 0.0
    scaled = (values - values.min()) / scale  # Squares of very large or small values would leave the range of floats.
    statistics = studentised(*resample(scaled, resamples)) if n > 2 else np.empty(0)
    return scale * critical_value(statistics, alpha, n - 1) * float(scaled.std(ddof=1)) / math.sqrt(n)


def iqm_radius(values: Floats, unit: Ints, alpha: float, resamples: int) -> float:
    """Return half the width of an interval for the interquartile mean of runs that come in independent units.

    A trimmed mean varies like the mean of the winsorised values, divided by the share kept (Tukey and McLaughlin 1963).
    So this is the interval for the mean of each unit's influence on it.
    """
    ordered = np.sort(values)
    trimmed = len(values) // 4
    winsorised = np.clip(values, ordered[trimmed], ordered[-1 - trimmed])
    if not np.isfinite(winsorised).all():
        return math.nan
    _, unit = np.unique(unit, return_inverse=True)
    units = int(unit.max()) + 1
    centre = Groups.sorted(winsorised, np.zeros_like(unit), 1).means()[0]
    deviations = Groups.sorted(winsorised - centre, unit, units).reduce(np.add)
    influence = deviations * units / (len(values) - 2 * trimmed)
    # Trimming spends degrees of freedom: only the units in the middle are free to vary.
    free = max(units - 2 * (units // 4), 2)
    wider_quantile = student_quantile(alpha / 2, free - 1) / student_quantile(alpha / 2, max(units - 1, 1))
    wider_error = math.sqrt((units - 1) * free / (units * (free - 1)))
    return mean_radius(influence, alpha, resamples) * wider_quantile * wider_error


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
