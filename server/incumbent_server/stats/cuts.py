"""Cuts many traces at once. Trace r is the events `starts[r] : stops[r]`, whose times rise and whose costs fall."""

import numpy as np

from incumbent_server.arrays import Floats, Groups, Ints


def costs_at(starts: Ints, stops: Ints, time: Floats, cost: Floats, cuts: Floats) -> Floats:
    """Return the best cost at or before each of `cuts[r]`, and infinity before the first."""
    reached = _search(starts, stops, time, cuts, np.less_equal)
    return np.where(reached > starts[:, None], _padded(cost).take(reached - 1), np.inf)


def times_to(starts: Ints, stops: Ints, time: Floats, cost: Floats, targets: Floats) -> Floats:
    """Return when the cost first is at most each of `targets[r]`, and infinity if it never is."""
    hit = _search(starts, stops, cost, targets, np.greater)
    return np.where((hit < stops[:, None]) & ~np.isnan(targets), _padded(time).take(hit, mode="clip"), np.inf)


def areas(times: Groups, heights: Floats, horizons: Floats) -> Floats:
    """Integrate, from 0 to each horizon, a curve that is 1 before the first event and `heights` from each event on."""
    time = np.repeat(horizons.astype(float), times.sizes)
    np.minimum(times.values, time, out=time)
    has_events = times.sizes > 0
    slices = np.roll(time, -1)
    slices[times.offsets[1:][has_events] - 1] = horizons[has_events]
    slices -= time
    slices *= heights
    before_first = np.fmin(times.like(time).reduce(np.minimum), horizons)
    after_first = times.like(slices).reduce(np.add, empty=0)
    return after_first + before_first


def shares_by(samples: Floats, cuts: Floats) -> Floats:
    """For each run and cut, the share of its times that are at most that. Axes are simulation, run and target."""
    simulations, runs, targets = samples.shape
    place = np.searchsorted(cuts, samples) + (len(cuts) + 1) * np.arange(runs)[:, None]
    counts = np.bincount(place.ravel(), minlength=runs * (len(cuts) + 1)).reshape(runs, -1)
    reached: Floats = counts[:, :-1].cumsum(axis=1) / (simulations * targets)
    return reached


def _search(starts: Ints, stops: Ints, keys: Floats, needles: Floats, before: np.ufunc) -> Ints:
    """A binary search in every trace for each of its needles: the first event that is not `before` it."""
    place = np.repeat(starts[:, None] - 1, needles.shape[1], axis=1)
    last = stops[:, None] - 1
    for bit in reversed(range(int((stops - starts).max(initial=0)).bit_length())):
        probe = np.minimum(place + (1 << bit), last)
        place = np.where(before(keys.take(probe), needles), probe, place)
    return place + 1


def _padded(values: Floats) -> Floats:
    """NumPy cannot take from an empty array, even where the result is not used."""
    return values if len(values) else np.zeros(1)


def with_restarts(times: Floats, lengths: Floats, pools: Groups, limit: float) -> Floats:
    """Simulated restarts (Hansen et al. 2016): after a miss, draw runs from the same pool until one hits.

    `times` has a row for each run and a column for each target. The result has one such matrix for each simulation.
    """
    rng = np.random.default_rng(9)
    members = pools.values.astype(int)
    pool = np.empty(len(times), dtype=int)
    pool[members] = pools.group
    some_run_hits = np.logical_or.reduceat(np.isfinite(times[members]), pools.offsets[:-1], axis=0)[pool]
    simulations = max(1, min(100, 2_000_000 // times.size))
    result = np.tile(times, (simulations, 1, 1))
    simulation, run, target = np.nonzero(np.isinf(result) & some_run_hits)
    spent = lengths[run]
    while len(run):
        drawn = members[pools.offsets[pool[run]] + rng.integers(pools.sizes[pool[run]])]
        result[simulation, run, target] = spent + times[drawn, target]
        spent = spent + lengths[drawn]
        going = np.isinf(times[drawn, target]) & (spent < limit)
        simulation, run, target, spent = (each[going] for each in (simulation, run, target, spent))
    return result
