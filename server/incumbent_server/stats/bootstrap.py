"""Intervals for one sample of independent values."""

import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from incumbent_server.arrays import Floats, Groups, Ints, pieces, product
from incumbent_server.stats.distributions import student_quantile

_ROTATED = 200
_CHUNK = 1 << 20


def draws_at_once(n: int) -> int:
    """How many draws of n values make a block: enough for a quick matrix product, in a few megabytes."""
    return max(1, _CHUNK // n, min(64, 8 * _CHUNK // n))


@lru_cache(maxsize=16)
def _counts(n: int, rows: int, chunk: int) -> Ints:
    rng = np.random.default_rng([1, chunk])
    counts = np.empty((rows, n), np.uint8)  # 256 repeats have a chance of 1e-507.
    for part in (counts[piece] for piece in pieces(rows, n)):
        draws = rng.integers(n, size=part.shape) + n * np.arange(len(part))[:, None]
        part[:] = np.bincount(draws.ravel(), minlength=part.size).reshape(part.shape)
    return counts


def resampled_counts(n: int, resamples: int) -> Iterator[Ints]:
    """For each resample, how often each of n values is in it. They come a block at a time."""
    step = draws_at_once(n)
    return (_counts(n, min(step, resamples - at), at) for at in range(0, resamples, step))


def resample(values: Floats, resamples: int) -> tuple[Floats, Floats]:
    """For each resample: how far its mean is from the sample's, and its squared standard error.

    Any rotation of a resample's counts is another resample, and on shuffled values an uncorrelated one. So in a large
    sample each drawn resample stands for n/4, whose sums are one cross-correlation by Fourier transform.
    """
    n = len(values)
    centred = np.random.default_rng(2).permutation(np.sort(values) - values.mean())
    powers, noise = np.array([centred, centred**2]), 0.0
    if n < _ROTATED:
        sums = [product(counts, powers.T).T for counts in resampled_counts(n, resamples)]
    else:
        turns, noise = min(n // 4, resamples), 1e-14 * math.sqrt(powers[1] @ powers[1]) / n
        size = 1 << (n + turns).bit_length()
        spectra = np.fft.rfft(np.hstack([powers, powers[:, :turns]]), size)[:, None]
        sums = [
            np.fft.irfft(spectra * np.fft.rfft(counts, size).conj())[..., :turns].reshape(2, -1)
            for counts in resampled_counts(n, -(-resamples // turns))
        ]
    means, squares = np.hstack(sums)[:, :resamples] / n
    variances = squares - means**2
    return means, np.where(variances > 1e-12 * squares + noise, variances, 0) / (n - 1)


def studentised(means: Floats, errors: Floats) -> Floats:
    """The sorted |t| of the resamples that have any variance."""
    varied = errors > 0
    return np.sort(np.abs(means[varied]) / np.sqrt(errors[varied]))


def critical_value(statistics: Floats, alpha: float, df: int) -> float:
    """The bootstrap's critical value for |t|, or Student's if that is larger."""
    place = min(math.ceil((1 - alpha) * (len(statistics) + 1) - 1e-9), len(statistics))
    return max(float(statistics[place - 1]) if place else 0, student_quantile(alpha / 2, df))


def mean_radius(values: Floats, alpha: float, resamples: int) -> float:
    """Half the width of the symmetric bootstrap-t interval for the mean (Hall 1988). NaN where there is none."""
    if len(values) < 2 or not np.isfinite(values).all():
        return math.nan
    if not (scale := float(np.ptp(values))):
        return 0.0
    values = (values - values.min()) / scale  # Squares of very large or small values would leave the range of floats.
    statistics = studentised(*resample(values, resamples)) if len(values) > 2 else np.empty(0)
    return (
        scale * critical_value(statistics, alpha, len(values) - 1) * float(values.std(ddof=1)) / math.sqrt(len(values))
    )


def iqm_radius(values: Floats, unit: Ints, alpha: float, resamples: int) -> float:
    """The same for the interquartile mean of runs in units, through each unit's influence on it.

    A trimmed mean varies like the mean of the winsorised values, divided by the share kept (Tukey and McLaughlin 1963).
    """
    ordered, cut = np.sort(values), len(values) // 4
    winsorised = np.clip(values, ordered[cut], ordered[-1 - cut])
    if not np.isfinite(winsorised).all():
        return math.nan
    _, unit = np.unique(unit, return_inverse=True)
    count = int(unit.max()) + 1
    centre = Groups.sorted(winsorised, np.zeros_like(unit), 1).means()[0]
    influence = Groups.sorted(winsorised - centre, unit, count).reduce(np.add) * count / (len(values) - 2 * cut)
    # Trimming spends degrees of freedom: only the units in the middle are free to vary.
    kept = max(count - 2 * (count // 4), 2)
    widening = student_quantile(alpha / 2, kept - 1) / student_quantile(alpha / 2, max(count - 1, 1))
    return mean_radius(influence, alpha, resamples) * widening * math.sqrt((count - 1) * kept / (count * (kept - 1)))


def median_interval(values: Floats, alpha: float) -> tuple[float, float]:
    """The order statistics that hold the median with probability at least 1 − α, whatever the distribution."""
    n = len(values)
    log_shares = np.concatenate([[0], np.cumsum(np.log((n - np.arange(n)) / np.arange(1, n + 1)))]) - n * math.log(2)
    outside = int(np.searchsorted(np.cumsum(np.exp(log_shares)), alpha / 2, side="right"))
    ordered = np.sort(values)
    return (float(ordered[outside - 1]), float(ordered[-outside])) if outside else (math.nan, math.nan)
