"""The cuts and targets along a curve. They are chosen at query time, from the runs unless they are given."""

from typing import NamedTuple

import numpy as np

from incumbent_proto.amounts import Amount, Clock, Target, parse_amount, parse_target
from incumbent_proto.errors import InputError
from incumbent_server.arrays import Floats
from incumbent_server.values import references
from incumbent_server.values.cutter import Cutter
from incumbent_server.values.measures import floored, hit_times, target_costs
from incumbent_server.values.settings import split

POINTS, MOST_POINTS, MOST_VALUES = 50, 1000, 100_000_000
_ANY = np.finfo(float).max


class Cuts(NamedTuple):
    x: Floats
    unit: str
    """A clock, or "share" where budgets differ between instances."""
    times: Floats
    """For each run and cut."""

    def name(self, place: int) -> str:
        rounded = self.x[place] if self.unit == "evaluations" else float(f"{self.x[place]:.3g}")
        return str(Amount(rounded, self.unit))  # type: ignore[arg-type]


class Targets(NamedTuple):
    x: Floats
    unit: str
    costs: Floats
    """For each run and target."""


def cuts_for(cutter: Cutter, given: list[str], stretch: float = 1, *, from_proofs: bool = False) -> Cuts:
    """Log-spaced from the first incumbent to the budget, or to `stretch` times that."""
    texts = split(given) or [str(POINTS)]
    if len(texts) > 1 or not texts[0].isdecimal():
        return _listed_cuts(cutter, texts, stretch)
    count, clock = _checked(int(texts[0][:9]), cutter), cutter.clock
    ends = cutter.horizons(clock)
    first = hit_times(cutter, None if from_proofs else np.full((len(ends), 1), _ANY))[0][:, 0]
    shared = not np.isnan(ends).any() and np.ptp(ends) > 0
    if shared:
        first, end = first / ends, 1.0
    elif np.isnan(end := float(np.fmin.reduce(ends))):
        cutter.need_clock(clock, np.isnan(cutter.lengths(clock)) & np.isnan(cutter.lengths(clock)).all())
        end = float(np.nanmax(cutter.lengths(clock)))
    if not end > 0:
        raise InputError(f"the runs took no {clock}, so there is no curve")
    start = float(first[first > 0].min(initial=np.inf))
    x = np.geomspace(max(start, end / 1e9) if start < end else end / 100, end * stretch, count)[
        :: -1 if count == 1 else 1
    ]
    x[-1] = end * stretch
    if clock == "evaluations" and not shared:
        steps = np.arange(count)
        x = np.unique(np.minimum(np.maximum.accumulate(np.round(x).clip(1) - steps) + steps, x[-1]))
    return Cuts(
        x, "share" if shared else clock, np.outer(ends, x) if shared else np.broadcast_to(x, (len(ends), len(x)))
    )


def _listed_cuts(cutter: Cutter, texts: list[str], stretch: float) -> Cuts:
    _checked(len(texts), cutter)
    amounts = [parse_amount(text, cutter.settings.clock) for text in texts]
    if len(units := {amount.unit for amount in amounts}) > 1:
        raise InputError("--cuts must all be in seconds, all in evaluations, or all in percent")
    x, unit = np.unique([amount.number for amount in amounts]), units.pop()
    if unit != "share":
        cutter.clock = unit
    cutter.cut = Amount(x[-1] / stretch, unit)
    ends = cutter.horizons(cutter.clock)
    return Cuts(
        x,
        unit,
        np.outer(ends * stretch / (x[-1] or 1), x) if unit == "share" else np.broadcast_to(x, (len(ends), len(x))),
    )


def targets_for(cutter: Cutter, given: list[str]) -> Targets:
    """Log-spaced distances from the reference, from the worst first incumbent to the best last one.

    They are relative, unless a reference is 0 or `--floor` says that the objective is itself a distance.
    """
    settings, instance, texts = cutter.settings, cutter.runs.instance, split(given)
    best = references.best_costs(cutter.selection.snapshot)
    if [text.lower() for text in texts] == ["coco"]:
        targets = [Target(10 ** (2 - step / 5), "distance") for step in range(51)]
    elif texts:
        targets = list(map(parse_target, texts))
    else:
        relative = settings.floor is None and not (best[instance] == 0).any()
        first = cutter.times_to(cutter.clock, np.full((len(instance), 1), _ANY))
        costs = np.append(cutter.costs_at(cutter.clock, first), references.final_costs(cutter.runs, cutter.sign))
        gaps = (costs - np.tile(best[instance], 2)) / (np.tile(np.abs(best[instance]), 2) if relative else 1)
        gaps = floored(gaps[np.isfinite(gaps)], settings)
        ends = (gaps.max(), max(gaps[gaps > 0].min(), gaps.max() / 1e16)) if (gaps > 0).any() else (1, 1e-3)
        zero = bool((gaps <= 0).any())
        sizes = [*np.geomspace(ends[0], ends[1], POINTS - zero).tolist(), *[0] * zero]
        targets = [Target(size, "share" if relative else "distance") for size in dict.fromkeys(sizes)]
    _checked(len(targets), cutter)
    if len(kinds := {target.kind for target in targets}) > 1 or kinds == {"optimal"}:
        raise InputError("--targets must all be values, all be percentages, or all be distances like +1e-8")
    kind = kinds.pop()
    targets = sorted(set(targets))
    costs = np.column_stack([target_costs(target, best, cutter.sign, settings.tolerance) for target in targets])
    x = np.array([target.number for target in targets])
    return Targets(x * (100 if kind == "share" else 1), {"share": "gap in %"}.get(kind, kind), costs[instance])


def quality_at(cutter: Cutter, cuts: Cuts) -> Floats:
    """The objective of each run at each cut."""
    clock: Clock = cutter.clock
    quality = cutter.costs_at(clock, cuts.times)
    quality *= cutter.sign[cutter.runs.instance, None]
    return floored(quality, cutter.settings)


def _checked(count: int, cutter: Cutter) -> int:
    if not 0 < count <= MOST_POINTS or count * len(cutter.runs) > MOST_VALUES:
        raise InputError(f"a curve has 1 to {MOST_POINTS:,} points, and at most {MOST_VALUES:,} over all its runs")
    return count
