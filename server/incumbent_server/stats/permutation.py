"""Randomisation tests of a mean difference, with the intervals that invert them.

A permutation moves some runs from a to b and back. The shift at which it would tie with the data is the weighted sum
moved over the weighted count moved, and the interval's ends are order statistics of those shifts (Hartigan 1969).
Throughout, `slack` is how far two sums may differ through rounding alone, and still count as tied.
"""

import math
from collections.abc import Callable, Iterator
from functools import cache
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from incumbent_server.arrays import Floats, Ints, product
from incumbent_server.stats import parametric, tails
from incumbent_server.stats.distributions import normal_quantile
from incumbent_server.stats.draws import BLOCK_VALUES, block_sizes, random_flips
from incumbent_server.stats.evidence import Effort, Evidence, Limits, Paired, unbounded

EXACT_PAIRS = 40
"""Up to this many nonzero differences, the p-value of sign flips is exact."""
ENUMERATED = 1 << 20
"""Up to this many permutations are all made."""


class Moves(NamedTuple):
    """What each of some permutations moves from one solver to the other."""

    sums: Floats
    counts: Floats


def flip_test(differences: Floats, noise: Floats, effort: Effort) -> Evidence:
    """Flip the signs of the differences. It is exact between equal solvers, and otherwise assumes symmetry."""
    n = len(differences)
    nonzero = differences[differences != 0]
    slack = float(noise.sum())
    least = 0.5**n
    enumerated = n <= math.log2(ENUMERATED) and 2**n <= effort.values
    affordable = enumerated or n * effort.draws <= effort.values

    def moves() -> Moves:
        if enumerated:
            return Moves(_subset_sums(differences)[1:], _subset_sums(np.ones(n, dtype=np.uint8))[1:])
        columns = np.column_stack([_towards_the_long_tail(differences), np.ones(n)])
        sums, counts = np.concatenate([product(flips, columns) for flips in random_flips(n, effort.draws)]).T
        return Moves(sums, counts)

    if affordable and len(nonzero) > EXACT_PAIRS:
        return _from_moves(moves(), slack=slack, enumerated=enumerated, least=least)
    limits = _inverted(moves) if affordable else parametric.paired_t(differences).limits
    if len(nonzero) > EXACT_PAIRS:
        below, above = tails.of_flips(nonzero, slack)
        return Evidence(below, above, "saddlepoint approximation", limits, least)
    below, above = _exact_flip_tails(nonzero, slack)
    return Evidence(below, above, "exact", limits, least)


def _towards_the_long_tail(differences: Floats) -> Floats:
    """An order for draws that depends neither on the names of the solvers or the instances, nor on a shift."""
    ordered = np.sort(differences)
    return ordered if ordered.mean() >= np.median(ordered) else ordered[::-1]


def _exact_flip_tails(differences: Floats, slack: float) -> tuple[float, float]:
    """Return the shares of all subsets whose sum is at least 0, and at most 0.

    Every subset is one of the first half's with one of the second half's, so 2^(n/2) sums of each half are enough.
    """
    first, second = (np.sort(_subset_sums(half)) for half in np.array_split(differences, 2))
    subsets = len(first) * len(second)
    cancelling = -first[::-1]  # These ascend, which makes the searches quick.
    places = np.searchsorted(second, cancelling - slack)
    negative = int(places.sum())
    # Only where a sum ties with 0 does the other tail need a search of its own.
    tied = second.take(places, mode="clip") <= cancelling + slack
    places[tied] = np.searchsorted(second, cancelling[tied] + slack, side="right")
    not_positive = int(places.sum())
    return (subsets - negative) / subsets, not_positive / subsets


def shuffle_test(paired: Paired, effort: Effort) -> Evidence:
    """Shuffle runs between the solvers within each instance. It is exact between equal solvers."""
    a, b = paired.a, paired.b
    if len(a.values) == len(b.values) == len(a):
        return flip_test(paired.instance_differences, paired.instance_noise, effort)
    least = parametric.least_by_shuffling(paired)
    slack = 4 * float(paired.instance_noise.sum())
    if least * min(ENUMERATED, effort.values) >= 1 - 1e-9:
        return _from_moves(_all_shuffles(paired), slack=slack, enumerated=True, least=least)
    if 4 * (len(a.values) + len(b.values)) * effort.draws <= effort.values:
        return _from_moves(_random_shuffles(paired, effort.draws), slack=slack, enumerated=False, least=least)
    error = math.sqrt(shuffle_variance(paired))
    limits = parametric.student(paired.estimate, error, df=math.inf, how="", least=least).limits
    below, above = tails.of_shuffles(paired, slack)
    return Evidence(max(below, least), max(above, least), "normal approximation", limits, least)


def shuffle_variance(paired: Paired) -> float:
    """Return the variance of the mean difference over all shuffles."""
    a, b = paired.a, paired.b
    return float((paired.pooled().variances() * (1 / a.sizes + 1 / b.sizes)).sum()) / len(a) ** 2


def superiority_limits(ranked: Paired, *, suite: bool) -> Limits:
    """Wilson's interval with a continuity correction, for as many trials as match the permutation variance."""
    a, b = ranked.a.sizes, ranked.b.sizes
    differences = ranked.differences
    variance = shuffle_variance(ranked) if suite else float(differences @ differences) / len(differences) ** 2
    variance_without_ties = float(((a + b + 1) / (12 * a * b)).sum()) / len(a) ** 2
    trials = 1 / (4 * (variance or variance_without_ties))
    correction = 1 / (2 * float(a @ b))

    def limits(tail: float) -> tuple[float, float]:
        z = normal_quantile(tail)
        lost = ranked.estimate + 0.5
        return _wilson(lost - correction, trials, -z) - 0.5, _wilson(lost + correction, trials, z) - 0.5

    return limits


def _wilson(share: float, n: float, z: float) -> float:
    """Return the upper end of Wilson's interval for a share of n trials, or with a negative z the lower end."""
    if not 0 < share < 1:
        return float(share >= 1)
    centre = share + z * z / (2 * n)
    radius = z * math.sqrt(share * (1 - share) / n + (z / (2 * n)) ** 2)
    return (centre + radius) / (1 + z * z / n)


def _subset_sums(values: NDArray[Any]) -> NDArray[Any]:
    """Return the sum of every subset, with the empty one first. Each value doubles the sums so far."""
    sums = np.zeros(2 ** len(values), values.dtype)
    for bit, value in enumerate(values):
        known = 2**bit
        np.add(sums[:known], value, out=sums[known : 2 * known])
    return sums


def _all_shuffles(paired: Paired) -> Moves:
    """Return the moves of every shuffle other than the identity."""
    sums, counts = np.zeros(1), np.zeros(1)
    for k in range(len(paired.a)):
        a, b = paired.a[k], paired.b[k]
        choices = np.array(list(combinations(range(len(a) + len(b)), min(len(a), len(b)))))
        own = _moves_within(a, b, choices)
        sums = np.add.outer(sums, own.sums).ravel()
        counts = np.add.outer(counts, own.counts).ravel()
    return Moves(sums[1:], counts[1:])


def _random_shuffles(paired: Paired, draws: int) -> Moves:
    rng = np.random.default_rng(4)
    sums, counts = np.zeros(draws), np.zeros(draws)
    instances = [(paired.a[k], paired.b[k]) for k in range(len(paired.a))]
    for a, b in sorted(instances, key=lambda sides: sorted(map(_by_value, sides))):
        blocks = _random_choices(len(a) + len(b), min(len(a), len(b)), draws, rng)
        own = [_moves_within(a, b, choices) for choices in blocks]
        sums += np.concatenate([moves.sums for moves in own])
        counts += np.concatenate([moves.counts for moves in own])
    return Moves(sums, counts)


def _by_value(runs: Floats) -> tuple[int, list[float], float]:
    """An order for draws that does not depend on names. A shift changes it only among runs of one shape."""
    return len(runs), (runs - runs[0]).tolist(), float(runs[0])


def _random_choices(n: int, chosen: int, draws: int, rng: np.random.Generator) -> Iterator[Ints]:
    """Yield blocks of rows, each with `chosen` different numbers below n."""
    for rows in block_sizes(draws, max(1, BLOCK_VALUES // n)):
        yield np.argpartition(rng.random((rows, n)), chosen - 1)[:, :chosen]


def _moves_within(a: Floats, b: Floats, choices: Ints) -> Moves:
    """Return the moves on one instance. Each choice is the runs that the solver with fewer gets; its own come first."""
    few, many = sorted((a, b), key=_by_value)
    sign = 1 if few is a else -1
    weight = 1 / len(a) + 1 / len(b)
    pooled = np.concatenate([few, many]) - few[0]  # Sums of small values lose less to rounding.
    counts = (choices >= len(few)).sum(axis=1)
    given_up = pooled[: len(few)].sum() - pooled[choices].sum(axis=1)
    return Moves(sign * weight * np.where(counts > 0, given_up, 0), weight * counts)


def _from_moves(moves: Moves, *, slack: float, enumerated: bool, least: float) -> Evidence:
    """The data count as one more permutation, so a p-value is never 0."""
    permutations = len(moves.sums)
    below = (int((moves.sums >= -slack).sum()) + 1) / (permutations + 1)
    above = (int((moves.sums <= slack).sum()) + 1) / (permutations + 1)
    how = "exact" if enumerated else f"Monte Carlo, {permutations:,} draws"
    return Evidence(below, above, how, _inverted(lambda: moves), least)


def _inverted(moves: Callable[[], Moves]) -> Limits:
    """The shifts that the test does not reject. `moves` is called only once an interval is asked for."""

    @cache
    def tying_shifts() -> tuple[Floats, int]:
        """Return the shifts, which overwrite the sums to save memory, and the number of draws that move nothing."""
        sums, counts = moves()
        idle = len(counts) - int(np.count_nonzero(counts))
        if idle:
            sums, counts = sums[counts > 0], counts[counts > 0]
        return np.divide(sums, counts, out=sums), idle

    def limits(tail: float) -> tuple[float, float]:
        shifts, idle = tying_shifts()
        # A draw that moves nothing ties at every shift, so it takes a place at both ends.
        place = math.floor(tail * (len(shifts) + idle + 1) + 1e-9) - idle
        if place < 1:
            return unbounded(tail)
        shifts.partition(place - 1)
        low = float(shifts[place - 1])
        shifts.partition(len(shifts) - place)
        return low, float(shifts[-place])

    return limits
