"""Approximate tails of the randomisation tests, for samples too large to permute.

A t or normal approximation would let one huge value hide a difference that shows in all the others. Throughout,
`slack` is how far two sums may differ through rounding alone, and still count as tied.
"""

import math
from typing import NamedTuple

import numpy as np

from incumbent_server.arrays import Floats, Groups, Ints
from incumbent_server.stats.describe import at_rank
from incumbent_server.stats.distributions import normal_tail
from incumbent_server.stats.draws import all_flips
from incumbent_server.stats.evidence import Paired

_OUTLIERS = 8


def of_flips(differences: Floats, slack: float = 0) -> tuple[float, float]:
    """Return the chances that random signs give at most, and at least, the sum of these nonzero differences."""
    return _at_least(-differences, slack), _at_least(differences, slack)


def _at_least(differences: Floats, slack: float, depth: int = 50) -> float:
    # A value that outweighs all the negative ones must keep its sign, which halves the chance.
    negative_weight = -differences[differences < 0].sum()
    rest = differences[differences <= negative_weight + slack]
    chance = 0.5 ** (len(differences) - len(rest))
    has_both_signs = (rest > 0).any() and (rest < 0).any()
    if not has_both_signs or not depth:
        return chance
    if rest.sum() >= 0:
        return chance * _saddlepoint(rest)
    return chance * (1 - _at_least(-rest, slack, depth - 1))


def _saddlepoint(differences: Floats) -> float:
    """The upper tail of a sum that is not negative (Robinson 1982), by Barndorff-Nielsen's r* = w + log(u/w)/w."""
    sizes = np.abs(differences) / np.abs(differences).max()
    step = _lattice_step(np.diff(np.sort(sizes), prepend=0))
    negative_weight = float(sizes[differences < 0].sum()) + step / 2
    tilt, curvature = _tilt(sizes, negative_weight)
    cumulant = float(np.log1p(np.expm1(-tilt * sizes) / 2).sum())
    rate = max(-tilt * negative_weight - cumulant, 0)
    w = math.sqrt(2 * rate)
    corrected_tilt = 2 * math.sinh(tilt * step / 2) / step if step else tilt
    u = corrected_tilt * math.sqrt(curvature)
    r_star = w + math.log(u / w) / w if w > 1e-2 else w
    chernoff_bound = math.exp(-rate)
    return min(normal_tail(r_star), chernoff_bound)


def _tilt(sizes: Floats, weight: float) -> tuple[float, float]:
    """Return the θ at which flipping each size with the chance 1/(1 + e^(θ·size)) flips `weight` on average.

    The second result is the variance of what is flipped. That is also the slope for Newton's method, which rises to
    the root from 0 in a few steps.
    """
    tilt = 0.0
    for _ in range(100):
        odds = np.exp(-tilt * sizes)
        flipped = sizes * odds / (1 + odds)
        variance = float(flipped @ (sizes - flipped))
        change = (float(flipped.sum()) - weight) / variance
        if change <= 1e-5 * tilt:
            break
        tilt += change
    return tilt, variance


def _lattice_step(gaps: Floats) -> float:
    """Return the step for a continuity correction, from the gaps between sorted values. Without ties it is 0."""
    real = gaps[gaps > 1e-9 * gaps.max(initial=0)]
    return float(real.min()) if 0 < len(real) < len(gaps) else 0


def of_shuffles(paired: Paired, slack: float = 0) -> tuple[float, float]:
    """Return the chances that shuffles within instances give at most, and at least, the observed difference.

    The outlying runs are dealt to the solvers in every way, and the sum of the other runs is taken to be normal.
    """
    a, b = paired.a, paired.b
    instance = paired.pooled_instances
    middle = at_rank(paired.pooled(), (a.sizes + b.sizes) // 2)
    values = (paired.pooled_costs - middle[instance]) * (1 / a.sizes + 1 / b.sizes)[instance]
    scale = np.abs(values).max() or 1
    values /= scale
    outliers = np.argsort(-np.abs(values), kind="stable")[:_OUTLIERS]
    rest = Groups.sorted(np.delete(values, outliers), np.delete(instance, outliers), len(a))
    means = np.nan_to_num(rest.means())
    spreads = np.nan_to_num(rest.variances()) / np.maximum(rest.sizes, 1)

    # For each way to deal the outliers, these are the mean and the variance of the sum that a gets.
    deals = _deal(paired, instance[outliers])
    touched = deals.instances
    others = np.delete(np.arange(len(a)), touched)
    mean = deals.to_a @ values[outliers] + deals.places[:, 1] @ means[touched] + a.sizes[others] @ means[others]
    variance = deals.places.prod(axis=1) @ spreads[touched] + (a.sizes * b.sizes)[others] @ spreads[others]

    gaps = np.diff(rest.values)[np.diff(rest.group) == 0]
    allowance = slack / scale + 1e-13 * max(np.abs(values).sum(), 1) + _lattice_step(gaps) / 2

    def tail(excess: Floats) -> float:
        with np.errstate(divide="ignore", invalid="ignore"):
            scores = np.nan_to_num((excess - allowance) / np.sqrt(variance))
        return float(deals.chance @ [normal_tail(score) for score in scores.tolist()])

    observed = values[: len(a.values)].sum()
    return tail(mean - observed), tail(observed - mean)


class _Deals(NamedTuple):
    """Every way to deal some runs to the two solvers. All but `instances` have a row for each way."""

    instances: Ints
    """The instances that the runs belong to."""
    to_a: Ints
    """For each run, 1 if it goes to a and 0 if it goes to b."""
    places: Ints
    """How many places b, and then a, has left on each of the instances."""
    chance: Floats


def _deal(paired: Paired, instance_of_run: Ints) -> _Deals:
    to_a = all_flips(len(instance_of_run))
    instances, columns = np.unique(instance_of_run, return_inverse=True)
    places = np.tile(np.array([paired.b.sizes[instances], paired.a.sizes[instances]]), (len(to_a), 1, 1))
    ways = np.arange(len(to_a))
    chance = np.ones(len(to_a))
    for side, column in zip(to_a.T, columns, strict=True):
        free = places[ways, side, column]
        chance *= free / np.maximum(places[..., column].sum(axis=1), 1)
        places[ways, side, column] = np.maximum(free - 1, 0)
    return _Deals(instances, to_a, places, chance)
