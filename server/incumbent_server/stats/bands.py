"""Bands and tests that hold at all cuts at once. Matrices have a row for each unit and a column for each cut."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from incumbent_server.arrays import Floats, Groups, pieces, piecewise, product
from incumbent_server.stats import bootstrap
from incumbent_server.stats.distributions import normal_quantile, normal_tail, student_quantile
from incumbent_server.stats.permutation import random_flips

_DIFFERING = 5
_CHUNK = 1 << 20


def mean_radii(values: Floats, alpha: float, resamples: int) -> Floats:
    """Half the width of the max-T bootstrap band, with Student's value as its floor.

    It is NaN at a cut where a value is infinite or fewer than 5 differ from the middle one, since most resamples of
    such a cut have almost no variance and would make the whole band infinite.
    """
    n, radii = len(values), np.full(values.shape[1], np.nan)
    middle = np.concatenate([np.sort(values[:, cuts].T)[:, n // 2] for cuts in pieces(len(radii), n, 8)])
    usable = np.isfinite(values).all(axis=0) & ((values != middle).sum(axis=0) >= _DIFFERING)
    if not usable.any():
        return radii
    with np.errstate(invalid="ignore"):
        centre, scale = values.mean(axis=0)[usable], np.ptp(values, axis=0)[usable]

    def with_squares(rows: Floats) -> Floats:
        centred = (rows[:, usable] - centre) / scale
        return np.hstack([centred, centred**2])

    powers, largest = piecewise(with_squares, values, columns=2 * len(scale)), []
    for counts in bootstrap.resampled_counts(n, resamples):
        means, squares = np.hsplit(product(counts, powers) / n, 2)
        means *= means
        variances = squares - means
        largest.append(
            np.divide(means, variances, out=np.zeros_like(means), where=variances > 1e-12 * squares).max(axis=1)
        )
    critical = bootstrap.critical_value(np.sqrt((n - 1) * np.sort(np.concatenate(largest))), alpha, n - 1)
    radii[usable] = critical * scale * np.sqrt(powers[:, len(scale) :].sum(axis=0) / (n - 1) / n)
    return radii


def share_band(shares: Floats, alpha: float, resamples: int) -> tuple[Floats, Floats]:
    """Clopper–Pearson at each cut, at the level that holds for all cuts together."""
    from scipy.special import betaincinv

    n, means, tail = len(shares), np.clip(shares.mean(axis=0), 0, 1), _joint_tail(shares, alpha, resamples)
    low = np.where(means > 0, betaincinv(n * means, n - n * means + 1, tail), 0)
    return low, np.where(means < 1, 1 - betaincinv(n - n * means, n * means + 1, tail), 1)


def ratio_radii(numerators: Floats, denominators: Floats, alpha: float, resamples: int) -> Floats:
    """For the logarithm of a ratio of sums: Student's band with the jackknife's standard error.

    It is NaN where fewer than 5 units add to the denominator. A bootstrap-t would be all but infinite on running times.
    """
    n, radii = len(numerators), np.full(numerators.shape[1], np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        above, below = numerators.sum(axis=0), denominators.sum(axis=0)
        without = piecewise(lambda x, y: np.log((above - x) / (below - y)), numerators, denominators)
    adding = (denominators > 0).sum(axis=0)
    if (usable := np.isfinite(without).all(axis=0) & (adding >= _DIFFERING)).any():
        without = without if usable.all() else without.compress(usable, axis=1)
        without -= without.mean(axis=0)
        tail = _joint_tail(without, alpha, resamples)
        seen = student_quantile(tail, n - 1) * np.sqrt((n - 1) / n * np.einsum("ij,ij->j", without, without))
        # As in Wilson's interval: a few units can all hit by luck, and then show too little variation.
        radii[usable] = np.hypot(seen, normal_quantile(tail) ** 2 / 2 / adding[usable])
    return radii


def _joint_tail(values: Floats, alpha: float, resamples: int) -> float:
    """The tail for each cut that gives α for all, by Gaussian multipliers on the units."""
    mean, z = values.mean(axis=0), normal_quantile(alpha / 2)
    if len(values) > len(mean):  # Only their correlations matter, and the root of that matrix has fewer rows.
        blocks = (values[piece] - mean for piece in pieces(len(values), len(mean), 2048))
        products = sum(block.T @ block for block in blocks)
        varied = np.diag(products) > 1e-18
        norms = np.sqrt(np.diag(products)[varied])
        scales, vectors = np.linalg.eigh(np.asarray(products)[np.ix_(varied, varied)] / np.outer(norms, norms))
        directions = vectors * np.sqrt(np.maximum(scales, 0)) @ vectors.T
    else:
        norms = np.linalg.norm(centred := values - mean, axis=0)
        directions = centred[:, norms > 1e-9] / norms[norms > 1e-9]
    if directions.size:
        largest = np.abs(_gaussians(min(resamples, 20_000), len(directions)) @ directions).max(axis=1)
        z = max(z, float(np.quantile(largest, 1 - alpha)))
    return normal_tail(z)


class MaxT(NamedTuple):
    estimate: Floats
    p: Floats
    """For each cut, allowing for all the others."""
    radius: Floats


def flip_max_t(differences: Floats, alpha: float, draws: int) -> MaxT:
    """Flips each unit's sign at all cuts together, and takes the largest |Σd|/√Σd² (Westfall and Young 1993)."""
    n = len(differences)
    norms = np.sqrt(np.einsum("ij,ij->j", differences, differences))
    scaled = np.divide(differences, norms, out=np.zeros(differences.shape), where=norms > 0)
    every = 2**n <= draws
    flips = [np.arange(1, 2**n)[:, None] >> np.arange(n) & 1] if every else random_flips(n, draws)
    total = scaled.sum(axis=0)
    p, critical = _against_largest(total, (total - 2 * product(block, scaled) for block in flips), alpha)
    # That statistic is a function of Student's t, so inverting it gives a t-interval.
    if critical**2 >= n * (1 - 1e-9):
        return MaxT(differences.mean(axis=0), p, np.full(len(p), np.inf))
    return MaxT(differences.mean(axis=0), p, critical * differences.std(axis=0) / math.sqrt(n - critical**2))


def shuffle_max_t(a: Groups, b: Groups, values: Floats, alpha: float, draws: int) -> MaxT:
    """The same for fixed instances, shuffling whole runs within each. The groups hold row numbers of `values`."""
    rng, blocks = np.random.default_rng(8), []
    for k in range(len(a)):
        runs = values[np.concatenate([a[k], b[k]]).astype(int)]
        weights = np.repeat([1 / len(a[k]), -1 / len(b[k])], [len(a[k]), len(b[k])]) / len(a)
        blocks.append((weights, np.where(np.ptp(runs, axis=0) > 0, runs - runs.mean(axis=0), 0)))
    estimate = sum(weights @ runs for weights, runs in blocks)
    error = np.sqrt(sum(weights @ weights * runs.var(axis=0, ddof=1) for weights, runs in blocks))
    scale = np.divide(1, error, out=np.zeros_like(error), where=error > 0)

    def shuffled() -> Iterator[Floats]:
        step = max(1, _CHUNK // max(values.shape[1], *(len(weights) for weights, _ in blocks)))
        for start in range(0, draws, step):
            size = min(step, draws - start)
            yield scale * sum(rng.permuted(np.tile(weights, (size, 1)), axis=1) @ runs for weights, runs in blocks)

    p, critical = _against_largest(estimate * scale, shuffled(), alpha)
    return MaxT(np.asarray(estimate), p, critical * error if critical < math.inf else np.full(len(p), np.inf))


def _against_largest(observed: Floats, permuted: Iterator[Floats], alpha: float) -> tuple[Floats, float]:
    largest = np.sort(np.concatenate([np.abs(block).max(axis=1) for block in permuted]))
    beyond = len(largest) - np.searchsorted(largest, np.abs(observed) - 1e-9)
    place = math.floor(alpha * (len(largest) + 1) + 1e-9)
    return (beyond + 1) / (len(largest) + 1), float(largest[-place]) if place else math.inf


@lru_cache(maxsize=2)
def _gaussians(rows: int, columns: int) -> Floats:
    return np.random.default_rng(7).standard_normal((rows, columns))
