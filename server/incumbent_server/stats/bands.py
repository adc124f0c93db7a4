"""Bands and tests that hold at all cuts at once. Matrices have a row for each unit and a column for each cut."""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from incumbent_server.arrays import Floats, Groups, pieces, piecewise, product
from incumbent_server.stats import bootstrap
from incumbent_server.stats.distributions import normal_quantile, normal_tail, student_quantile
from incumbent_server.stats.draws import BLOCK_VALUES, all_flips, block_sizes, random_flips, resampled_weights

_FEWEST_INFORMATIVE = 5
"""A cut gets a band only if this many units tell something about its variance."""
_NEARLY_ALL = 0.1


def mean_reach(values: Floats, alpha: float, resamples: int) -> Floats:
    """Return how far the equal-tailed max-T bootstrap band reaches below the mean, and in a second row above it.

    It is NaN at a cut where a value is infinite or fewer than 5 differ from the middle one, since most resamples of
    such a cut have almost no variance and would make the whole band infinite.
    """
    n, cuts = values.shape
    reach = np.full((2, cuts), np.nan)
    middle = np.concatenate([np.sort(values[:, piece].T)[:, n // 2] for piece in pieces(cuts, n, least=8)])
    usable = np.isfinite(values).all(axis=0) & ((values != middle).sum(axis=0) >= _FEWEST_INFORMATIVE)
    if not usable.any():
        return reach
    with np.errstate(invalid="ignore"):
        centre = values.mean(axis=0)[usable]
        scale = np.ptp(values, axis=0)[usable]

    def with_squares(rows: Floats) -> Floats:
        centred = (rows[:, usable] - centre) / scale
        return np.hstack([centred, centred**2])

    powers = piecewise(with_squares, values, columns=2 * len(scale))
    students = student_quantile(alpha / 2, n - 1)
    critical = [bootstrap.critical_value(side, alpha / 2, students) for side in _extreme_resampled_t(powers, resamples)]
    variances = powers[:, len(scale) :].sum(axis=0) / (n - 1)
    reach[:, usable] = np.outer(critical, scale * np.sqrt(variances / n))
    return reach


def _extreme_resampled_t(powers: Floats, resamples: int) -> Floats:
    """Return each resample's largest t over the cuts, and in a second row its largest −t. Both rows are sorted.

    `powers` has centred values and then their squares.
    """
    extremes = []
    for weights in resampled_weights(len(powers), resamples):
        means, mean_squares = np.hsplit(product(weights, powers) / weights.sum(axis=1, keepdims=True), 2)
        deviations = np.sqrt(np.maximum(mean_squares - means**2, 0))
        ratios = np.divide(means, deviations, out=np.zeros_like(means), where=deviations > 0)
        extremes.append([ratios.max(axis=1), -ratios.min(axis=1)])
    statistics: Floats = math.sqrt(len(powers) - 1) * np.sort(np.hstack(extremes))
    return statistics


def share_band(shares: Floats, alpha: float, resamples: int) -> tuple[Floats, Floats]:
    """Return the Clopper–Pearson interval at each cut, at the level that holds for all cuts together.

    A unit that has a share, and not just a hit or a miss, counts as several trials (Korn and Graubard 1998).
    """
    from scipy.special import betaincinv

    means = np.clip(shares.mean(axis=0), 0, 1)
    tail = _joint_tail(shares, alpha, resamples)
    trials = _effective_trials(shares, means, tail)
    hits = trials * means
    low = np.where(means > 0, betaincinv(hits, trials - hits + 1, tail), 0)
    high = np.where(means < 1, 1 - betaincinv(trials - hits, hits + 1, tail), 1)
    return low, high


def _effective_trials(shares: Floats, means: Floats, tail: float) -> Floats:
    """At each cut, how many hits or misses would vary as the shares do. It is at least the number of units.

    Units that agree at one cut may do so by luck, so no cut gets more trials than the whole curve would.
    """
    n = len(shares)
    variances, of_one_trial = shares.var(axis=0), means * (1 - means)
    if n < _FEWEST_INFORMATIVE or not variances.any():
        return np.full(len(means), float(n))
    at_each_cut = np.divide(variances, of_one_trial, out=np.zeros_like(means), where=of_one_trial > 0)
    relative_variances = np.maximum(at_each_cut, variances.sum() / of_one_trial.sum())
    # Units that all reach every target show no variance, although the next may stall. So near 1 each counts once.
    relative_variances = np.maximum(relative_variances, 1 - (1 - means) / _NEARLY_ALL)
    for_few_units = (normal_quantile(tail) / student_quantile(tail, n - 1)) ** 2
    trials: Floats = np.clip((n - 1) * for_few_units / relative_variances, n, 1e9)
    return trials


def ratio_radii(numerators: Floats, denominators: Floats, alpha: float, resamples: int) -> Floats:
    """Return half the width of Student's band for the logarithm of a ratio of sums, with the jackknife's error.

    It is NaN where fewer than 5 units add to the denominator. A bootstrap-t would be all but infinite on running times.
    """
    n, cuts = numerators.shape
    radii = np.full(cuts, np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        above, below = numerators.sum(axis=0), denominators.sum(axis=0)
        left_out = piecewise(lambda x, y: np.log((above - x) / (below - y)), numerators, denominators)
    adding = (denominators > 0).sum(axis=0)
    usable = np.isfinite(left_out).all(axis=0) & (adding >= _FEWEST_INFORMATIVE)
    if not usable.any():
        return radii
    if not usable.all():
        left_out = left_out.compress(usable, axis=1)
    left_out -= left_out.mean(axis=0)
    tail = _joint_tail(left_out, alpha, resamples)
    error = np.sqrt((n - 1) / n * _sums_of_squares(left_out))
    # As in Wilson's interval: a few units can all hit by luck, and then show too little variation.
    allowance = normal_quantile(tail) ** 2 / 2 / adding[usable]
    radii[usable] = np.hypot(student_quantile(tail, n - 1) * error, allowance)
    return radii


def _joint_tail(values: Floats, alpha: float, resamples: int) -> float:
    """Return the tail for each cut that gives α for all, by simulating normal scores with the cuts' correlations."""
    z = normal_quantile(alpha / 2)
    root = _root_of_correlations(values)
    if root.size:
        scores = _gaussians(min(resamples, 20_000), len(root)) @ root
        z = max(z, float(np.quantile(np.abs(scores).max(axis=1), 1 - alpha)))
    return normal_tail(z)


def _root_of_correlations(values: Floats) -> Floats:
    """Return a matrix R with few rows, such that RᵀR holds the correlations of the cuts that vary."""
    units, cuts = values.shape
    mean = values.mean(axis=0)
    if units <= cuts:
        centred = values - mean
        norms = np.linalg.norm(centred, axis=0)
        return np.asarray(centred[:, norms > 1e-9] / norms[norms > 1e-9])
    products = np.zeros((cuts, cuts))
    for piece in pieces(units, cuts, least=2048):
        centred = values[piece] - mean
        products += centred.T @ centred
    varied = np.diag(products) > 1e-18
    norms = np.sqrt(np.diag(products)[varied])
    eigenvalues, vectors = np.linalg.eigh(products[np.ix_(varied, varied)] / np.outer(norms, norms))
    root: Floats = (vectors * np.sqrt(np.maximum(eigenvalues, 0))) @ vectors.T
    return root


class MaxT(NamedTuple):
    estimate: Floats
    p: Floats
    """For each cut, allowing for all the others."""
    radius: Floats


def flip_max_t(differences: Floats, alpha: float, draws: int) -> MaxT:
    """Flip each unit's sign at all cuts together, and take the largest |Σd|/√Σd² (Westfall and Young 1993).

    It is exact between equal solvers, and otherwise assumes symmetric differences.
    """
    n = len(differences)
    norms = np.sqrt(_sums_of_squares(differences))
    scaled = np.divide(differences, norms, out=np.zeros(differences.shape), where=norms > 0)
    flips = [all_flips(n)[1:]] if 2**n <= draws else random_flips(n, draws)
    observed = scaled.sum(axis=0)
    p, critical = _against_largest(observed, (observed - 2 * product(block, scaled) for block in flips), alpha)
    # That statistic is a function of Student's t, so inverting it gives a t-interval.
    if critical**2 >= n * (1 - 1e-9):
        radius = np.full(len(p), np.inf)
    else:
        radius = critical * differences.std(axis=0) / math.sqrt(n - critical**2)
    return MaxT(differences.mean(axis=0), p, radius)


def shuffle_max_t(a: Groups, b: Groups, values: Floats, alpha: float, draws: int) -> MaxT:
    """Shuffle whole runs within each of some fixed instances, and take the largest standardised difference.

    The groups hold row numbers of `values`. It is exact between equal solvers.
    """
    instances = []
    for k in range(len(a)):
        runs = values[np.concatenate([a[k], b[k]]).astype(int)]
        weights = np.repeat([1 / len(a[k]), -1 / len(b[k])], [len(a[k]), len(b[k])]) / len(a)
        centred = np.where(np.ptp(runs, axis=0) > 0, runs - runs.mean(axis=0), 0)
        instances.append((weights, centred))
    estimate = sum(weights @ runs for weights, runs in instances)
    error = np.sqrt(sum(weights @ weights * runs.var(axis=0, ddof=1) for weights, runs in instances))
    scale = np.divide(1, error, out=np.zeros_like(error), where=error > 0)

    def shuffled() -> Iterator[Floats]:
        rng = np.random.default_rng(8)
        widest = max(values.shape[1], *(len(weights) for weights, _ in instances))
        for size in block_sizes(draws, max(1, BLOCK_VALUES // widest)):
            yield scale * sum(rng.permuted(np.tile(weights, (size, 1)), axis=1) @ runs for weights, runs in instances)

    p, critical = _against_largest(estimate * scale, shuffled(), alpha)
    radius = critical * error if critical < math.inf else np.full(len(p), np.inf)
    return MaxT(np.asarray(estimate), p, radius)


def _against_largest(observed: Floats, permuted: Iterable[Floats], alpha: float) -> tuple[Floats, float]:
    """Return each cut's p-value against the largest statistic of each permutation, and the critical value."""
    largest = np.sort(np.concatenate([np.abs(block).max(axis=1) for block in permuted]))
    beyond = len(largest) - np.searchsorted(largest, np.abs(observed) - 1e-9)
    place = math.floor(alpha * (len(largest) + 1) + 1e-9)
    critical = float(largest[-place]) if place else math.inf
    return (beyond + 1) / (len(largest) + 1), critical


def _sums_of_squares(matrix: Floats) -> Floats:
    """Sum each column's squares, without a temporary as large as the matrix."""
    sums: Floats = np.einsum("ij,ij->j", matrix, matrix)
    return sums


@lru_cache(maxsize=2)
def _gaussians(rows: int, columns: int) -> Floats:
    return np.random.default_rng(7).standard_normal((rows, columns))
