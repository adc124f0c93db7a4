"""Tests on signs, ranks and counts. They are exact with ties."""

import math
from itertools import permutations
from typing import NamedTuple

import numpy as np

from incumbent_server.arrays import Floats, Groups
from incumbent_server.stats.describe import midranks, rounding
from incumbent_server.stats.distributions import normal_tail
from incumbent_server.stats.evidence import Effort, Evidence, Paired
from incumbent_server.stats.parametric import least_by_shuffling

EXACT_VALUES = 200


def sign_test(lower: int, higher: int, ties: int = 0) -> Evidence:
    """The binomial test of how often a is lower, without the ties."""
    from scipy.special import bdtr

    n = lower + higher
    below, above = (float(bdtr(count, n, 0.5)) if n else 1.0 for count in (higher, lower))
    return Evidence(below, above, "exact", least=0.5 ** (n + ties))


def signed_rank_test(differences: Floats, noise: Floats) -> Evidence:
    """Wilcoxon (1945), without the zeros."""
    nonzero = differences != 0
    ranks = midranks(np.abs(differences[nonzero]), np.zeros(nonzero.sum(), dtype=int), noise[nonzero])
    positive, least = float(ranks[differences[nonzero] > 0].sum()), 0.5 ** len(differences)
    if len(ranks) > EXACT_VALUES:
        return _normal(positive - ranks.sum() / 2, float(ranks @ ranks) / 4, least)
    chances = np.zeros(round(2 * ranks.sum()) + 1)  # Of each sum of doubled ranks, which are whole numbers.
    chances[0] = 1
    for rank in (2 * ranks).astype(int):
        chances[rank:] += chances[:-rank].copy()
    return _tails(chances, round(2 * positive), least)


def rank_sum_test(paired: Paired) -> Evidence:
    """Mann and Whitney (1947), on the runs of one instance."""
    pooled, size = np.concatenate([paired.a.values, paired.b.values]), len(paired.a.values)
    ranks, n = midranks(pooled, np.zeros(len(pooled), dtype=int), rounding(pooled) / 2), len(pooled)
    observed, least = float(ranks[:size].sum()), least_by_shuffling(paired)
    if n > EXACT_VALUES:
        return _normal(observed - size * (n + 1) / 2, size * (n - size) / n * float(ranks.var(ddof=1)), least)
    doubled = np.sort(2 * ranks).astype(int)
    ways = np.zeros((size + 1, doubled[-size:].sum() + 1))  # To choose k of the ranks so far, with each sum.
    ways[0, 0] = 1
    for seen, rank in enumerate(doubled):
        for k in range(min(seen + 1, size), max(size - n + seen, 0), -1):
            reach = doubled[seen - k + 1 : seen].sum() + 1
            ways[k, rank : rank + reach] += ways[k - 1, :reach]
    return _tails(ways[size], round(2 * observed), least)


def fisher_test(paired: Paired) -> Evidence:
    """Fisher's exact test on the runs of one instance, whose costs are 0 for a hit and 1 for a miss."""
    from scipy.special import gammaln

    a, b = len(paired.a.values), len(paired.b.values)
    misses = round(paired.a.values.sum() + paired.b.values.sum())
    k = np.arange(max(0, misses - b), min(a, misses) + 1)
    logs = -(gammaln(k + 1) + gammaln(a - k + 1) + gammaln(misses - k + 1) + gammaln(b - misses + k + 1))
    return _tails(np.exp(logs - logs.max()), round(paired.a.values.sum()) - k[0], least_by_shuffling(paired))


class Friedman(NamedTuple):
    statistic: float
    """Corrected for ties."""
    p: float
    how: str
    statistic_uncorrected: float
    p_uncorrected: float
    iman_davenport: float
    p_iman_davenport: float


def row_ranks(costs: Floats) -> Floats:
    """The ranks within each row of a matrix."""
    rows = Groups.of_sizes(costs.ravel(), np.full(len(costs), costs.shape[1]))
    return midranks(rows.values, rows.group, rounding(rows.values)).reshape(costs.shape)


def friedman_test(ranks: Floats, effort: Effort) -> Friedman:
    """Whether the columns differ, from their ranks in each row (Friedman 1937; Iman and Davenport 1980)."""
    from scipy.special import chdtrc, fdtrc

    n, k = ranks.shape
    centred = ranks - (k + 1) / 2
    spread, total = float((centred.sum(axis=0) ** 2).sum()), float((centred**2).sum())
    statistic, plain = (k - 1) * spread / total if total else 0.0, 12 * spread / (n * k * (k + 1))
    p, how = float(chdtrc(k - 1, statistic)), "chi-squared approximation"
    centred = centred[centred.any(axis=1)]  # A row of ties is the same in every order.
    if not total:
        p, how = 1.0, "exact"
    elif (len(centred) - 1) * math.lgamma(k + 1) <= math.log(2e5):
        sums = centred[:1]
        for row in centred[1:]:
            sums = (sums[:, None] + np.array(list(permutations(row)))).reshape(-1, k)
        p, how = float(((sums**2).sum(axis=1) >= spread).mean()), "exact"
    elif centred.size * effort.draws <= min(effort.values, 1e7):
        rng = np.random.default_rng(6)
        sums = sum((rng.permuted(np.tile(row, (effort.draws, 1)), axis=1) for row in centred), np.zeros(k))
        beyond = int(((sums**2).sum(axis=1) >= spread).sum())
        if beyond or p > 1 / effort.draws:  # Further out than the draws can see, the approximation says more.
            p, how = (beyond + 1) / (effort.draws + 1), f"Monte Carlo, {effort.draws:,} draws"
    f = (n - 1) * plain / room if (room := n * (k - 1) - plain) > 1e-9 else math.inf
    tiny = float(np.finfo(float).tiny)
    p_plain, p_f = float(chdtrc(k - 1, plain)), float(fdtrc(k - 1, (k - 1) * (n - 1), f)) if n > 1 else 1.0
    return Friedman(statistic, max(p, tiny), how, plain, max(p_plain, tiny), f, max(p_f, tiny))


def mean_rank_error(n: int, k: int) -> float:
    """The standard error of a difference between two of k mean ranks over n rows (Demšar 2006)."""
    return math.sqrt(k * (k + 1) / (6 * n))


def critical_difference(n: int, k: int, alpha: float) -> float:
    """Nemenyi's."""
    from scipy.stats import studentized_range

    return float(studentized_range.isf(alpha, k, math.inf)) / math.sqrt(2) * mean_rank_error(n, k)


def _tails(weights: Floats, observed: int, least: float) -> Evidence:
    total = weights.sum()
    return Evidence(
        float(weights[: observed + 1].sum() / total), float(weights[observed:].sum() / total), "exact", least=least
    )


def _normal(excess: float, variance: float, least: float) -> Evidence:
    """With a continuity correction."""
    below, above = (normal_tail((side - 0.5) / math.sqrt(variance)) if variance else 1.0 for side in (-excess, excess))
    return Evidence(below, above, "normal approximation", least=least)
