"""Descriptive statistics of many groups at once. Each group is sorted, and may hold infinities."""

from collections.abc import Sequence

import numpy as np

from incumbent_server.arrays import Floats, Groups, Ints, order_within


def quantiles(groups: Groups, share: float) -> Floats:
    """Interpolate linearly between ranks. A neighbour with no weight has no effect, even if it is infinite."""
    place = share * (groups.sizes - 1)
    weight = place - np.floor(place)
    below = at_rank(groups, np.floor(place).astype(int))
    above = at_rank(groups, np.ceil(place).astype(int))
    with np.errstate(invalid="ignore"):
        between = np.where(np.isinf(below) | np.isinf(above), below + above, below + weight * (above - below))
    return np.where(below == above, below, between)


def at_rank(groups: Groups, rank: Ints) -> Floats:
    """Return the value of each group at a rank, counted from 0, or NaN for an empty group."""
    result = np.full(len(groups), np.nan)
    filled = groups.sizes > 0
    result[filled] = groups.values[(groups.offsets[:-1] + rank)[filled]]
    return result


def interquartile_means(groups: Groups) -> Floats:
    """The mean without the lowest and the highest ⌊n/4⌋ values, as in rliable (Agarwal et al. 2021)."""
    cut = groups.sizes // 4
    rank = np.arange(len(groups.values)) - groups.offsets[groups.group]
    middle = (rank >= cut[groups.group]) & (rank < (groups.sizes - cut)[groups.group])
    return Groups.of_sizes(groups.values[middle], groups.sizes - 2 * cut).means()


def geometric_means(levels: Sequence[Ints], values: Floats, shift: float = 0) -> Floats:
    """Return exp(mean log(x + s)) − s, with nested means. An infinite value makes the result that infinity."""
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.where(np.isinf(values), values, np.log(values + shift))
    means = nested_means(levels, logs)
    outermost: Ints = np.arange(len(values))
    for level in levels:
        outermost = level[outermost]
    ordered = Groups.sorted(values, outermost, len(means))
    # Clipping makes the mean of equal values exact.
    within = np.clip(np.exp(means) - shift, ordered.reduce(np.minimum), ordered.reduce(np.maximum))
    return np.where(np.isinf(means), means, within)


def nested_means(levels: Sequence[Ints], values: Floats) -> Floats:
    """Means of means: `levels[0]` groups the values, `levels[1]` groups those groups, and so on."""
    for level in levels:
        values = Groups.sorted(values, level, int(level.max(initial=-1)) + 1).means()
    return values


def midranks(values: Floats, group: Ints, noise: Floats | float = 0.0) -> Floats:
    """Ranks from 1 within each group. Values no further apart than their `noise` are tied, and share the mean rank."""
    order = order_within(values, group)
    ordered, owner = values[order], group[order]
    slack = np.broadcast_to(noise, values.shape)[order]
    with np.errstate(invalid="ignore"):
        differs = (ordered[1:] != ordered[:-1]) & ~(np.diff(ordered) <= slack[1:] + slack[:-1])
    starts_tie = np.ones(len(values), dtype=bool)
    starts_tie[1:] = differs | (owner[1:] != owner[:-1])
    starts = np.flatnonzero(starts_tie)
    sizes = np.diff(starts, append=len(values))
    ranks = np.empty(len(values))
    group_starts = np.searchsorted(owner, owner)
    ranks[order] = np.repeat(starts + (sizes + 1) / 2, sizes) - group_starts
    return ranks


def rounding(values: Floats) -> Floats:
    """How far a value may be off through rounding alone."""
    return np.where(np.isfinite(values), 4 * np.finfo(float).eps * np.abs(values), 0)


def primal_gaps(values: Floats, reference: Floats) -> Floats:
    """|f − f*| / max(|f|, |f*|): 1 with no solution or across a change of sign, 0 if both are 0 (Berthold 2013)."""
    with np.errstate(invalid="ignore", over="ignore"):
        gaps = np.abs(values - reference) / np.maximum(np.abs(values), np.abs(reference))
    return np.where((values == reference) & np.isfinite(values), 0.0, np.fmin(gaps, 1))
