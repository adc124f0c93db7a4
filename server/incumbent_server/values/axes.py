"""The cuts and targets along a curve. They are chosen at query time, from the runs unless they are given."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from incumbent_proto.amounts import CLOCK_UNITS, Amount, Clock, Target, parse_amount, parse_target
from incumbent_proto.errors import InputError
from incumbent_server.arrays import Floats
from incumbent_server.values import references
from incumbent_server.values.cutter import Cutter
from incumbent_server.values.measures.time_to_goal import target_costs
from incumbent_server.values.options import Measuring, split
from incumbent_server.values.parsing import Given
from incumbent_server.values.scales import floored

POINTS, MOST_POINTS, MOST_VALUES = 50, 1000, 100_000_000
WantedCuts = int | tuple[Amount, ...]
"""How many cuts, or which."""
_ANY_COST = np.finfo(float).max


class Cuts(NamedTuple):
    x: Floats
    unit: Clock | Literal["share"]
    """A share of the budget, where budgets differ between instances."""
    times: Floats
    """For each run and cut."""
    cutter: Cutter
    """On the clock of the times."""


class Targets(NamedTuple):
    x: Floats
    """Shares are in percent."""
    kind: str
    """The kind that all the targets share."""
    costs: Floats
    """For each run and target."""


def parse_cuts(given: list[str], others: Given) -> WantedCuts:
    texts = split(given)
    if not texts:
        return POINTS
    if len(texts) == 1 and texts[0].isdecimal():
        return int(texts[0][:9])
    _check_size(len(texts), 1)
    amounts = tuple(parse_amount(text, others.get("clock")) for text in texts)
    if len({amount.unit for amount in amounts}) > 1:
        raise InputError("--cuts must all be in seconds, all in evaluations, or all in percent")
    return amounts


def parse_targets(given: list[str], _: Given) -> tuple[Target, ...]:
    texts = split(given)
    if [text.lower() for text in texts] == ["coco"]:
        return tuple(Target(10 ** (2 - step / 5), "distance") for step in range(51))
    return tuple(map(parse_target, texts))


def cuts_for(cutter: Cutter, wanted: WantedCuts, stretch: float = 1, *, from_proofs: bool = False) -> Cuts:
    """A number of cuts is log-spaced from the first incumbent, or the first proof, to `stretch` times the budget."""
    if not isinstance(wanted, int):
        return _listed_cuts(cutter, wanted, stretch)
    _check_size(wanted, len(cutter.runs))
    clock, ends = cutter.clock, cutter.horizons(cutter.clock)
    any_solution = None if from_proofs else np.full((len(ends), 1), _ANY_COST)
    firsts = cutter.hit_times(any_solution, cutter.limits())[:, 0]
    if not np.isnan(ends).any() and np.ptp(ends) > 0:
        x = _log_spaced(firsts / ends, 1.0, stretch, wanted)
        return Cuts(x, "share", np.outer(ends, x), cutter)
    x = _log_spaced(firsts, _common_end(cutter, ends), stretch, wanted)
    if clock == "evaluations":
        x = _whole_and_distinct(x)
    return Cuts(x, clock, np.broadcast_to(x, (len(ends), len(x))), cutter)


def targets_for(cutter: Cutter, wanted: Sequence[Target], options: Measuring, *, as_distances: bool) -> Targets:
    """Without `wanted` targets, they span what the runs reached, so they are measured from the best that any did."""
    snapshot = cutter.selection.snapshot
    best = references.best_costs(snapshot) if wanted else references.record_costs(snapshot)
    targets = wanted or _spanning_targets(cutter, best, options.floor, as_distances=as_distances)
    _check_size(len(targets), len(cutter.runs))
    kind = targets[0].kind
    if kind == "optimal" or any(target.kind != kind for target in targets):
        raise InputError("--targets must all be values, all be percentages, or all be distances like +1e-8")
    targets = sorted(set(targets))
    costs = np.column_stack([target_costs(target, best, cutter.sign, options.tolerance) for target in targets])
    x = np.array([target.number for target in targets])
    return Targets(100 * x if kind == "share" else x, kind, costs[cutter.runs.instance])


def _common_end(cutter: Cutter, ends: Floats) -> float:
    """The smallest budget, or without any the longest run."""
    clock, end = cutter.clock, float(np.fmin.reduce(ends))
    if np.isnan(end):
        lengths = cutter.lengths(clock)
        if np.isnan(lengths).all():
            cutter.need_clock(clock, np.isnan(lengths))
        end = float(np.nanmax(lengths))
    if not end > 0:
        raise InputError(f"the runs took no {CLOCK_UNITS[clock]}, so there is no curve")
    return end


def _log_spaced(firsts: Floats, end: float, stretch: float, count: int) -> Floats:
    start = float(firsts[firsts > 0].min(initial=np.inf))
    start = max(start, end / 1e9) if start < end else end / 100
    x = np.geomspace(start, end * stretch, count)
    x[-1] = end * stretch
    return x


def _whole_and_distinct(x: Floats) -> Floats:
    """Each cut is rounded, and moved up until it is past the one before."""
    steps = np.arange(len(x))
    rising = np.maximum.accumulate(np.round(x).clip(1) - steps) + steps
    return np.unique(np.minimum(rising, x[-1]))


def _listed_cuts(cutter: Cutter, amounts: tuple[Amount, ...], stretch: float) -> Cuts:
    _check_size(len(amounts), len(cutter.runs))
    x, unit = np.unique([amount.number for amount in amounts]), amounts[0].unit
    cutter = cutter.cutting_at(Amount(x[-1] / stretch, unit))
    ends = cutter.horizons(cutter.clock)
    if unit == "share":
        return Cuts(x, unit, np.outer(ends * stretch / (x[-1] or 1), x), cutter)
    return Cuts(x, cutter.clock, np.broadcast_to(x, (len(ends), len(x))), cutter)


def _spanning_targets(cutter: Cutter, best: Floats, floor: float | None, *, as_distances: bool) -> list[Target]:
    """Log-spaced distances from the reference, from the worst first incumbent to the best last one.

    They are relative, unless distances are asked for, a reference is 0, or `--floor` says that objectives are errors.
    """
    reference = best[cutter.runs.instance]
    is_relative = not as_distances and floor is None and not (reference == 0).any()
    first_times = cutter.times_to(cutter.clock, np.full((len(reference), 1), _ANY_COST))
    first_costs = cutter.costs_at(cutter.clock, first_times)[:, 0]
    gaps = np.array([first_costs, cutter.final_costs()]) - reference
    if is_relative:
        gaps /= np.abs(reference)
    gaps = floored(gaps[np.isfinite(gaps)], floor)
    largest, smallest = 1.0, 1e-3
    if (gaps > 0).any():
        largest = float(gaps.max())
        smallest = max(float(gaps[gaps > 0].min()), largest / 1e16)
    if (gaps <= 0).any():
        sizes = [*np.geomspace(largest, smallest, POINTS - 1).tolist(), 0]
    else:
        sizes = np.geomspace(largest, smallest, POINTS).tolist()
    return [Target(size, "share" if is_relative else "distance") for size in dict.fromkeys(sizes)]


def _check_size(points: int, runs: int) -> None:
    if not 0 < points <= MOST_POINTS or points * runs > MOST_VALUES:
        raise InputError(f"a curve has 1 to {MOST_POINTS:,} points, and at most {MOST_VALUES:,} over all its runs")
