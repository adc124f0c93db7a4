"""Approximate tails of the randomisation tests, for samples too large to permute.

A t or normal approximation would let one huge value hide a difference that shows in all the others.
"""

import math

import numpy as np

from incumbent_server.arrays import Floats, Groups
from incumbent_server.stats.describe import at_rank
from incumbent_server.stats.distributions import normal_tail
from incumbent_server.stats.evidence import Paired

_OUTLYING = 8


def of_flips(differences: Floats, slack: float = 0) -> tuple[float, float]:
    """The chances that random signs give at most, and at least, the sum of these differences, none of which is 0."""
    return _at_least(-differences, slack), _at_least(differences, slack)


def _at_least(d: Floats, slack: float, depth: int = 50) -> float:
    # A value that outweighs all the negative ones must keep its sign.
    rest = d[d <= slack - d[d < 0].sum()]
    kept = 0.5 ** (len(d) - len(rest))
    if not (rest > 0).any() or not (rest < 0).any() or not depth:
        return kept
    return kept * (_saddlepoint(rest) if rest.sum() >= 0 else 1 - _at_least(-rest, slack, depth - 1))


def _saddlepoint(d: Floats) -> float:
    """For a sum from 0 up (Robinson 1982), with Barndorff-Nielsen's r*, and within Chernoff's bound."""
    sizes = np.abs(d) / np.abs(d).max()
    span = _span(np.diff(np.sort(sizes), prepend=0))
    against, tilt = float(sizes[d < 0].sum()) + span / 2, 0.0
    # Tilting flips each sign with the chance 1/(1 + e^(θ|d|)), until as much is flipped on average as is negative.
    for _ in range(100):
        odds = np.exp(-tilt * sizes)
        flipped = sizes * odds / (1 + odds)
        curvature = float(flipped @ (sizes - flipped))
        if (change := (float(flipped.sum()) - against) / curvature) <= 1e-5 * tilt:
            break
        tilt += change
    rate = max(-tilt * against - float(np.log1p(np.expm1(-tilt * sizes) / 2).sum()), 0)
    w, u = math.sqrt(2 * rate), (2 * math.sinh(tilt * span / 2) / span if span else tilt) * math.sqrt(curvature)
    return min(normal_tail(w + math.log(u / w) / w if w > 1e-2 else w), math.exp(-rate))


def _span(gaps: Floats) -> float:
    """The step for a continuity correction. It is 0 unless some values are tied."""
    real = gaps[gaps > 1e-9 * gaps.max(initial=0)]
    return float(real.min()) if 0 < len(real) < len(gaps) else 0


def of_shuffles(paired: Paired, slack: float = 0) -> tuple[float, float]:
    """The same for shuffles within instances. The outlying runs are placed in every way; the rest is normal."""
    a, b = paired.a, paired.b
    group = np.concatenate([a.group, b.group])
    values = np.concatenate([a.values, b.values])
    middle = at_rank(Groups.sorted(values, group, len(a)), (a.sizes + b.sizes) // 2)
    values = (values - middle[group]) * (1 / a.sizes + 1 / b.sizes)[group]
    values /= (scale := np.abs(values).max() or 1)
    outlying = np.argsort(-np.abs(values), kind="stable")[:_OUTLYING]
    rest = Groups.sorted(np.delete(values, outlying), np.delete(group, outlying), len(a))
    means, spreads = np.nan_to_num(rest.means()), np.nan_to_num(rest.variances()) / np.maximum(rest.sizes, 1)

    to_a = np.arange(2 ** len(outlying))[:, None] >> np.arange(len(outlying)) & 1
    touched, place = np.unique(group[outlying], return_inverse=True)
    room = np.tile(np.array([b.sizes[touched], a.sizes[touched]]), (len(to_a), 1, 1))
    every, chance = np.arange(len(to_a)), np.ones(len(to_a))
    for side, instance in zip(to_a.T, place, strict=True):
        chance *= room[every, side, instance] / np.maximum(room[..., instance].sum(axis=1), 1)
        room[every, side, instance] -= room[every, side, instance] > 0
    others = np.delete(np.arange(len(a)), touched)
    mean = to_a @ values[outlying] + room[:, 1] @ means[touched] + a.sizes[others] @ means[others]
    variance = room.prod(axis=1) @ spreads[touched] + (a.sizes * b.sizes)[others] @ spreads[others]

    excess, gaps = values[: len(a.values)].sum() - mean, np.diff(rest.values)[np.diff(rest.group) == 0]
    slack = slack / scale + 1e-13 * max(np.abs(values).sum(), 1) + _span(gaps) / 2
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = (np.nan_to_num((side * excess - slack) / np.sqrt(variance)).tolist() for side in (-1, 1))
        below, above = (float(chance @ list(map(normal_tail, each))) for each in scores)
    return below, above
