"""Randomisation tests of a mean difference, with the intervals that invert them.

A permutation moves some runs from a to b and back. The shift at which it would tie with the data is the weighted sum
moved over the weighted count moved, and the interval's ends are order statistics of those shifts (Hartigan 1969).
"""

import math
from collections.abc import Callable, Iterator
from functools import cache, reduce
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from incumbent_server.arrays import Floats, Ints, product
from incumbent_server.stats import parametric, tails
from incumbent_server.stats.bootstrap import draws_at_once
from incumbent_server.stats.distributions import normal_quantile
from incumbent_server.stats.evidence import Effort, Evidence, Limits, Paired, unbounded

EXACT_PAIRS = 40
ENUMERATED = 1 << 20
_CHUNK = 1 << 20
Moves = tuple[Floats, Floats]
"""For each permutation other than the identity: the sum moved, and the count moved."""


def flip_test(differences: Floats, noise: Floats, effort: Effort) -> Evidence:
    """Flips the signs of differences. Exact between equal solvers, and otherwise assumes symmetric differences."""
    n, nonzero, slack = len(differences), differences[differences != 0], float(noise.sum())
    enumerated = n <= 20 and 2**n <= effort.values
    affordable = enumerated or n * effort.draws <= effort.values

    def moves() -> Moves:
        if enumerated:
            return _subset_sums(differences)[1:], _subset_sums(np.ones(n, dtype=np.uint8))[1:]
        columns = np.column_stack([differences, np.ones(n)])
        sums, counts = np.concatenate([product(flips, columns) for flips in random_flips(n, effort.draws)]).T
        return sums, counts

    if affordable and len(nonzero) > EXACT_PAIRS:
        return _from_moves(moves(), slack, enumerated, 0.5**n)
    limits = _inverted(moves) if affordable else parametric.paired_t(differences).limits
    if len(nonzero) > EXACT_PAIRS:
        return Evidence(*tails.of_flips(nonzero, slack), "saddlepoint approximation", limits, 0.5**n)
    # Meeting in the middle: every subset is one of the first half's with one of the second's.
    left, right = (np.sort(_subset_sums(half)) for half in np.array_split(nonzero, 2))
    total = len(left) * len(right)
    places, highest = np.searchsorted(right, -slack - left[::-1]), slack - left[::-1]
    below = total - int(places.sum())
    tied = right.take(places, mode="clip") <= highest
    places[tied] = np.searchsorted(right, highest[tied], side="right")
    above = int(places.sum())
    return Evidence(below / total, above / total, "exact", limits, 0.5**n)


def shuffle_test(paired: Paired, effort: Effort) -> Evidence:
    """Shuffles runs between the solvers within each instance. Exact between equal solvers."""
    a, b = paired.a, paired.b
    if len(a.values) == len(b.values) == len(a):
        return flip_test(paired.instance_differences, paired.instance_noise, effort)
    least, slack = parametric.least_by_shuffling(paired), 4 * float(paired.instance_noise.sum())
    enumerated = least * min(ENUMERATED, effort.values) >= 1 - 1e-9
    if not enumerated and 4 * (len(a.values) + len(b.values)) * effort.draws > effort.values:
        error = math.sqrt(shuffle_variance(paired))
        limits = parametric.student(paired.estimate, error, math.inf, "", least).limits
        below, above = (max(tail, least) for tail in tails.of_shuffles(paired, slack))
        return Evidence(below, above, "normal approximation", limits, least)
    rng = np.random.default_rng(4)
    each = (_swaps(a[k], b[k], None if enumerated else effort.draws, rng) for k in range(len(a)))
    combine = np.add.outer if enumerated else np.add
    sums, counts = reduce(lambda x, y: (combine(x[0], y[0]).ravel(), combine(x[1], y[1]).ravel()), each)
    return _from_moves((sums[1:], counts[1:]) if enumerated else (sums, counts), slack, enumerated, least)


def shuffle_variance(paired: Paired) -> float:
    """The variance of the mean difference over all shuffles."""
    a, b = paired.a, paired.b
    pooled = type(a).sorted(np.concatenate([a.values, b.values]), np.concatenate([a.group, b.group]), len(a))
    return float((pooled.variances() * (1 / a.sizes + 1 / b.sizes)).sum()) / len(a) ** 2


def random_flips(n: int, draws: int) -> Iterator[Ints]:
    """Rows of n zeros and ones, a block at a time."""
    rng, step = np.random.default_rng(5), draws_at_once(n)
    for start in range(0, draws, step):
        packed = rng.integers(256, size=(min(step, draws - start), -(-n // 8)), dtype=np.uint8)
        yield np.unpackbits(packed, axis=1, count=n)


def superiority_limits(ranked: Paired, *, suite: bool) -> Limits:
    """Wilson's interval with a continuity correction, for as many trials as match the permutation variance."""
    a, b, d = ranked.a.sizes, ranked.b.sizes, ranked.differences
    variance = shuffle_variance(ranked) if suite else float(d @ d) / len(d) ** 2
    untied = float(((a + b + 1) / (12 * a * b)).sum()) / len(a) ** 2
    n, correction = 1 / (4 * (variance or untied)), 1 / (2 * float(a @ b))

    def wilson(share: float, z: float) -> float:
        if not 0 < share < 1:
            return float(share >= 1)
        return (share + z * z / (2 * n) + z * math.sqrt(share * (1 - share) / n + (z / (2 * n)) ** 2)) / (1 + z * z / n)

    def limits(tail: float) -> tuple[float, float]:
        z, lost = normal_quantile(tail), ranked.estimate + 0.5
        return wilson(lost - correction, -z) - 0.5, wilson(lost + correction, z) - 0.5

    return limits


def _subset_sums(values: NDArray[Any]) -> NDArray[Any]:
    sums = np.zeros(2 ** len(values), values.dtype)
    for bit, value in enumerate(values):
        np.add(sums[: 1 << bit], value, out=sums[1 << bit : 2 << bit])
    return sums


def _swaps(a: Floats, b: Floats, draws: int | None, rng: np.random.Generator) -> Moves:
    """The moves within one instance: `draws` random ones, or all of them with the identity first."""
    sign, weight = (1 if len(a) <= len(b) else -1), 1 / len(a) + 1 / len(b)
    few, many = sorted((a, b), key=len)
    pooled = np.concatenate([few, many]) - few[0]
    if draws is None:
        blocks = iter([np.array(list(combinations(range(len(pooled)), len(few))))])
    else:
        step = max(1, _CHUNK // len(pooled))
        keys = (rng.random((min(step, draws - start), len(pooled))) for start in range(0, draws, step))
        blocks = (np.argpartition(block, len(few) - 1)[:, : len(few)] for block in keys)
    taken = [(pooled[chosen].sum(axis=1), (chosen >= len(few)).sum(axis=1)) for chosen in blocks]
    sums, counts = map(np.concatenate, zip(*taken, strict=True))
    return sign * weight * np.where(counts > 0, pooled[: len(few)].sum() - sums, 0), weight * counts


def _from_moves(moves: Moves, slack: float, enumerated: bool, least: float) -> Evidence:
    sums = moves[0]
    below, above = ((int(extreme.sum()) + 1) / (len(sums) + 1) for extreme in (sums >= -slack, sums <= slack))
    how = "exact" if enumerated else f"Monte Carlo, {len(sums):,} draws"
    return Evidence(below, above, how, _inverted(lambda: moves), least)


def _inverted(moves: Callable[[], Moves]) -> Limits:
    @cache
    def tying() -> tuple[Floats, int]:
        """The shifts, which overwrite the sums, and the number of draws that move nothing."""
        sums, counts = moves()
        if idle := len(counts) - int(np.count_nonzero(counts)):
            sums, counts = sums[counts > 0], counts[counts > 0]
        return np.divide(sums, counts, out=sums), idle

    def limits(tail: float) -> tuple[float, float]:
        shifts, idle = tying()
        # A draw that moves nothing ties at every shift, so it takes a place at both ends.
        if (place := math.floor(tail * (len(shifts) + idle + 1) + 1e-9) - idle) < 1:
            return unbounded(tail)
        shifts.partition(place - 1)
        low = float(shifts[place - 1])
        shifts.partition(len(shifts) - place)
        return low, float(shifts[-place])

    return limits
