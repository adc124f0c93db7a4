"""Tests on signs, ranks and counts. They are exact with ties."""

import math
from itertools import permutations
from typing import NamedTuple

import numpy as np

from incumbent_server.arrays import Floats, Groups, Ints
from incumbent_server.stats.describe import midranks, rounding
from incumbent_server.stats.distributions import normal_tail
from incumbent_server.stats.evidence import Effort, Evidence, Paired
from incumbent_server.stats.parametric import least_by_shuffling

EXACT_VALUES = 200
"""Up to this many values, tests on ranks are exact."""
_FRIEDMAN_ORDERS = 2e5
"""Up to this many ways to order the rows, Friedman's test is exact."""
_SLACK = 1e-6
_TINY = float(np.finfo(float).tiny)


def sign_test(lower: int, higher: int, ties: int = 0) -> Evidence:
    """The binomial test of how often a is lower, without the ties."""
    from scipy.special import bdtr

    n = lower + higher
    below = float(bdtr(higher, n, 0.5)) if n else 1.0
    above = float(bdtr(lower, n, 0.5)) if n else 1.0
    return Evidence(below, above, "exact", least=0.5 ** (n + ties))


def signed_rank_test(differences: Floats, noise: Floats) -> Evidence:
    """Wilcoxon's (1945) test, without the zeros. It assumes symmetric differences."""
    nonzero = differences != 0
    ranks = midranks(np.abs(differences[nonzero]), np.zeros(nonzero.sum(), dtype=int), noise[nonzero])
    observed = float(ranks[differences[nonzero] > 0].sum())
    least = 0.5 ** len(differences)
    if len(ranks) > EXACT_VALUES:
        return _normal(observed - float(ranks.sum()) / 2, variance=float(ranks @ ranks) / 4, least=least)
    # Doubled midranks are whole numbers, so ways[s] can count the subsets of the ranks so far that sum to s.
    ways = np.zeros(round(2 * ranks.sum()) + 1)
    ways[0] = 1
    for rank in (2 * ranks).astype(int):
        ways[rank:] += ways[:-rank].copy()
    return _exact(ways, round(2 * observed), least)


def rank_sum_test(paired: Paired) -> Evidence:
    """Mann and Whitney's (1947) test, on the runs of one instance. It is exact between equal solvers."""
    ranks = paired.pooled_ranks()
    n, of_a = len(ranks), len(paired.a.values)
    observed = float(ranks[:of_a].sum())
    least = least_by_shuffling(paired)
    if n > EXACT_VALUES:
        variance = of_a * (n - of_a) / n * float(ranks.var(ddof=1))
        return _normal(observed - of_a * (n + 1) / 2, variance=variance, least=least)
    doubled = np.sort(2 * ranks).astype(int)
    return _exact(_ways_to_choose(doubled, of_a), round(2 * observed), least)


def _ways_to_choose(ascending: Ints, size: int) -> Floats:
    """Count, for each sum, the ways to choose `size` of these whole numbers that have that sum."""
    ways = np.zeros((size + 1, ascending[-size:].sum() + 1))  # Row k is for choosing k of the numbers so far.
    ways[0, 0] = 1
    for seen, number in enumerate(ascending):
        too_few = max(size - len(ascending) + seen, 0)  # The remaining numbers could not fill such a choice.
        for k in range(min(seen + 1, size), too_few, -1):
            reach = ascending[seen - k + 1 : seen].sum() + 1
            ways[k, number : number + reach] += ways[k - 1, :reach]
    chosen: Floats = ways[size]
    return chosen


def fisher_test(paired: Paired) -> Evidence:
    """Fisher's exact test on the runs of one instance, whose costs are 0 for a hit and 1 for a miss."""
    from scipy.stats import hypergeom

    costs = paired.pooled_costs
    observed = round(paired.a.values.sum())
    urn = {"M": len(costs), "n": round(costs.sum()), "N": len(paired.a.values)}
    below = float(hypergeom.cdf(observed, **urn))
    above = float(hypergeom.sf(observed - 1, **urn))
    return Evidence(below, above, "exact", least=least_by_shuffling(paired))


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
    """Return the ranks within each row of a matrix."""
    rows = Groups.of_sizes(costs.ravel(), np.full(len(costs), costs.shape[1]))
    return midranks(rows.values, rows.group, rounding(rows.values)).reshape(costs.shape)


def expected_ranks(costs: Floats, row: Ints, column: Ints) -> Floats:
    """Return each column's mean rank in each row, over all ways to take one cost from each cell. Every cell has one.

    That is 1 plus the chances of losing to each other column, so the number of costs in a cell favours no column.
    """
    columns = int(column.max()) + 1
    cell = row * columns + column
    weight = 1 / np.bincount(cell)[cell]
    # Tied costs share a doubled midrank, which is a whole number. So this numbers the ties in order, row by row.
    doubled = (2 * midranks(costs, row, rounding(costs))).astype(int)
    _, tie = np.unique(row * (doubled.max() + 1) + doubled, return_inverse=True)
    of_tie = np.bincount(tie, weight)
    below = (np.cumsum(of_tie) - of_tie / 2)[tie] - row * columns
    ranks: Floats = np.round(np.bincount(cell, weight * below) + 0.5, 8).reshape(-1, columns)
    return ranks


def friedman_test(ranks: Floats, effort: Effort) -> Friedman:
    """Test whether columns differ, from their ranks in independent rows (Friedman 1937; Iman and Davenport 1980).

    The ranks may be means of ranks.
    """
    from scipy.special import chdtrc, fdtrc

    n, k = ranks.shape
    centred = np.round(ranks - (k + 1) / 2, 8)
    spread = float((centred.sum(axis=0) ** 2).sum())
    total = float((centred**2).sum())
    statistic = (k - 1) * spread / total if total else 0.0
    p, how = _friedman_p(centred, spread, float(chdtrc(k - 1, statistic)), effort)

    uncorrected = 12 * spread / (n * k * (k + 1))
    unexplained = n * (k - 1) - uncorrected
    f = (n - 1) * uncorrected / unexplained if unexplained > 1e-9 else math.inf
    p_of_f = float(fdtrc(k - 1, (k - 1) * (n - 1), f)) if n > 1 else 1.0
    return Friedman(
        statistic=statistic,
        p=max(p, _TINY),
        how=how,
        statistic_uncorrected=uncorrected,
        p_uncorrected=max(float(chdtrc(k - 1, uncorrected)), _TINY),
        iman_davenport=f,
        p_iman_davenport=max(p_of_f, _TINY),
    )


def shuffled_ranks_p(costs: Floats, row: Ints, column: Ints) -> float:
    """Return the chance that shuffling costs within rows spreads the columns' ranks as much (Prentice 1979).

    Friedman's test takes the columns of a row to be interchangeable, which they are not if some have more costs.
    """
    from scipy.special import chdtrc

    columns = int(column.max()) + 1
    cell = row * columns + column
    sizes, in_row = np.bincount(cell).reshape(-1, columns), np.bincount(row)
    scores = midranks(costs, row, rounding(costs)) / (in_row[row] + 1) - 0.5
    sums = (np.bincount(cell, scores).reshape(-1, columns) / sizes).sum(axis=0)
    variances = np.bincount(row, scores**2) / (in_row - 1)
    if not variances.any():
        return 1.0
    # The cells of a row also share a covariance, but that cancels from the differences between columns.
    weights = 1 / (variances @ (1 / sizes))
    statistic = float(weights @ (sums - np.average(sums, weights=weights)) ** 2)
    return float(chdtrc(columns - 1, statistic))


def _friedman_p(centred: Floats, spread: float, approximate_p: float, effort: Effort) -> tuple[float, str]:
    """Return the chance that permuting each row spreads the column sums as much, and how it was computed."""
    k = centred.shape[1]
    rows = centred[centred.any(axis=1)]  # A row of ties is the same in every order.
    if not len(rows):
        return 1.0, "exact"
    if (len(rows) - 1) * math.lgamma(k + 1) <= math.log(_FRIEDMAN_ORDERS):
        sums = rows[:1]  # By symmetry, one row can stay as it is.
        for row in rows[1:]:
            sums = (sums[:, None] + np.array(list(permutations(row)))).reshape(-1, k)
        return float(((sums**2).sum(axis=1) >= spread - _SLACK).mean()), "exact"
    if rows.size * effort.draws <= min(effort.values, 1e7):
        rng = np.random.default_rng(6)
        sums = np.zeros((effort.draws, k))
        for row in rows:
            sums += rng.permuted(np.tile(row, (effort.draws, 1)), axis=1)
        beyond = int(((sums**2).sum(axis=1) >= spread - _SLACK).sum())
        if beyond or approximate_p > 1 / effort.draws:  # Beyond what the draws can see, the approximation says more.
            return (beyond + 1) / (effort.draws + 1), f"Monte Carlo, {effort.draws:,} draws"
    return approximate_p, "chi-squared approximation"


def mean_rank_error(n: int, k: int) -> float:
    """Return the standard error of a difference between two of k mean ranks over n rows (Demšar 2006)."""
    return math.sqrt(k * (k + 1) / (6 * n))


def critical_difference(n: int, k: int, alpha: float) -> float:
    """Return how far two of k mean ranks over n rows must be apart in Nemenyi's test (Demšar 2006)."""
    from scipy.stats import studentized_range

    return float(studentized_range.isf(alpha, k, math.inf)) / math.sqrt(2) * mean_rank_error(n, k)


def _exact(ways: Floats, observed: int, least: float) -> Evidence:
    """`ways[s]` is the number of equally likely outcomes whose statistic is s."""
    total = ways.sum()
    below = float(ways[: observed + 1].sum() / total)
    above = float(ways[observed:].sum() / total)
    return Evidence(below, above, "exact", least=least)


def _normal(excess: float, *, variance: float, least: float) -> Evidence:
    """The normal approximation with a continuity correction, for a statistic that is `excess` above its mean."""
    below = above = 1.0
    if variance:
        below = normal_tail((-excess - 0.5) / math.sqrt(variance))
        above = normal_tail((excess - 0.5) / math.sqrt(variance))
    return Evidence(below, above, "normal approximation", least=least)
