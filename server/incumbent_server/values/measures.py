"""From traces to values: one number for each run. Every statistic starts here, so each works with every measure."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from incumbent_proto.amounts import Amount, Clock, Target, parse_target
from incumbent_proto.messages import PROOFS
from incumbent_server.arrays import Flags, Floats
from incumbent_server.present.answer import listing, number
from incumbent_server.stats.describe import primal_gaps, rounding
from incumbent_server.store.traces import TraceCache
from incumbent_server.values import references
from incumbent_server.values.cutter import CLOCKS, Cutter
from incumbent_server.values.selection import Selection
from incumbent_server.values.settings import Settings

PRECISIONS = (-8, 8)
"""The powers of ten between which AOCC measures the distance to the reference."""


@dataclass(frozen=True)
class Values:
    selection: Selection
    kind: Literal["quality", "time", "area"]
    value: Floats
    """For each run. A run with no solution has the worst value there is, which is infinite."""
    failed: Flags
    """No solution, or a miss."""
    sign: Floats
    """For each instance: 1 where lower values are better, and −1 where higher ones are."""
    noun: str
    when: str
    """Like "at 2 s"."""
    clock: Clock | None
    spent: Floats | None = None
    """With a target: how long each run ran before it hit or ended."""

    @cached_property
    def cost(self) -> Floats:
        return self.value * self.sign[self.selection.runs.instance]

    @cached_property
    def direction(self) -> int:
        """The sign that all selected instances share, or 0."""
        signs = np.unique(self.sign[self.selection.instances])
        return int(signs[0]) if len(signs) == 1 else 0

    def within(self, selection: Selection) -> "Values":
        """The same values, for a selection that has fewer instances."""
        kept = np.isin(self.selection.runs.instance, selection.instances)
        spent = None if self.spent is None else self.spent[kept]
        return replace(self, selection=selection, value=self.value[kept], failed=self.failed[kept], spent=spent)


def measure(cache: TraceCache, selection: Selection, settings: Settings, *, level: bool = False) -> Values:
    """With `level`, times too are held to each instance's smallest budget, so that all misses cost the same."""
    target = target_of(selection, settings)
    if target is None or target.kind != "optimal":
        selection = references.solvable(selection)
    cutter = Cutter(cache, selection, settings)
    values = _time(cutter, target, level) if target else _area(cutter) if settings.area else _quality(cutter)
    return values if settings.floor is None else replace(values, value=floored(values.value, settings))


def target_of(selection: Selection, settings: Settings) -> Target | None:
    """Where an experiment has proofs but no objectives, the time to a proof is all that there is to measure."""
    if settings.target is not None:
        return parse_target(settings.target)
    runs = selection.snapshot.runs
    return parse_target("optimal") if np.isnan(runs.objective).all() and runs.have(*PROOFS).any() else None


def floored(values: Floats, settings: Settings) -> Floats:
    """No solution stays infinite, also where that is −∞."""
    return values if settings.floor is None else np.where(np.isinf(values), values, np.maximum(values, settings.floor))


def target_costs(target: Target, best: Floats, sign: Floats, tolerance: float) -> Floats:
    """The highest cost that is a hit, given the reference costs."""
    if target.kind == "value":
        return sign * target.number
    allowed = target.number if target.kind == "distance" else (target.number + tolerance) * np.abs(best)
    return best + allowed + rounding(best)


def _quality(cutter: Cutter) -> Values:
    selection, runs, clock = cutter.selection, cutter.runs, cutter.clock
    cost, limits = references.final_costs(runs, cutter.sign), []
    for each in (clock,) if cutter.cut else CLOCKS:
        horizons = cutter.horizons(each)
        # A run's row has its value at its own budget, and so at any cut that it did not outlast.
        early = ~np.isnan(horizons) & ~(horizons >= np.fmin(cutter.budgets(each), cutter.lengths(each)))
        if cutter.cut or early.any():
            at = cutter.costs_at(each, np.where(np.isnan(horizons), np.inf, horizons)[:, None])[:, 0]
            cost = np.maximum(cost, at)
        if (
            unchecked := ~np.isnan(horizons) & np.isnan(cutter.lengths(each)) & np.isfinite(cost)
        ).any() and each != "seconds":
            cutter.need_clock(each, unchecked & (runs.events > horizons))
            names = listing(selection.labels[solver] for solver in np.unique(selection.solver[unchecked]))
            selection = selection.noting(f"{names} reported no evaluations, so nothing shows that the budget was kept.")
        elif len(known := np.unique(horizons[~np.isnan(horizons)])):
            limits.append(
                str(Amount(known[0], each)) if len(known) == 1 else str(cutter.cut or "the end of the budget")
            )
    if ties := cutter.settings.ties:
        best = references.best_costs(cutter.selection.snapshot)[runs.instance]
        cost = np.where(np.abs(cost - best) <= ties * np.maximum(np.abs(best), 1), best, cost)
    when = f"at {' or '.join(dict.fromkeys(limits)) or 'the end of each run'}"
    noun = cutter.selection.snapshot.definition.objective
    value, used = cost * cutter.sign[runs.instance], clock if limits else None
    return Values(selection, "quality", value, np.isinf(cost), cutter.sign, noun, when, used)


def hit_times(cutter: Cutter, targets: Floats | None, *, level: bool = False) -> tuple[Floats, Floats, Floats]:
    """When each run hit each column of target costs, or with None made a proof; how long it ran; and its budget."""
    runs, clock = cutter.runs, cutter.clock
    budget = cutter.horizons(clock) if cutter.cut or level else cutter.budgets(clock)
    length = cutter.lengths(clock)
    if targets is None:
        proven = runs.have(*PROOFS) & ~runs.late
        cutter.need_clock(clock, proven & np.isnan(length))
        times = np.where(proven, length, np.inf)[:, None]
    else:
        times = cutter.times_to(clock, targets)
    times[times > budget[:, None]] = np.inf
    return times, np.fmin(length, budget), budget


def _time(cutter: Cutter, target: Target, level: bool) -> Values:
    selection, settings, clock = cutter.selection, cutter.settings, cutter.clock
    goal, targets = "a proof", None
    if target.kind == "optimal":
        selection = references.doubted(selection)
    else:
        best, instance = references.best_costs(selection.snapshot), cutter.runs.instance
        targets = target_costs(target, best, cutter.sign, settings.tolerance)[instance, None]
        goal = number(target.number, 12)
        if target.kind != "value":
            goal = f"within {str(settings.target).strip(' +')} of the reference"
            selection = references.explained(selection, settings)
    times, ran, budget = hit_times(cutter, targets, level=level)
    missed = np.isinf(times[:, 0])
    if (missed & (budget > cutter.on_instance(np.fmin, budget))).any():
        selection = selection.noting("Budgets differ on some instances, and so do their penalties; --at gives all one.")
    if (missed & np.isnan(ran)).any():
        selection = selection.noting(
            "Some misses have neither a length nor a budget, so they give no expected running time."
        )
    value = np.where(missed & ~np.isnan(budget), settings.par * budget, times[:, 0])
    penalty = "" if np.isnan(budget).all() else f", PAR{settings.par:g}"
    when = f"{clock} to reach {goal}" + (f" within {cutter.cut}" if cutter.cut else "") + penalty
    noun = "time" if clock == "seconds" else "evaluation count"
    spent = np.where(missed, ran, value)
    return Values(selection, "time", value, missed, np.ones_like(cutter.sign), noun, when, clock, spent)


def _area(cutter: Cutter) -> Values:
    runs, clock, aocc = cutter.runs, cutter.clock, cutter.settings.area == "aocc"
    horizons = cutter.horizons(clock)
    horizons = np.where(np.isnan(horizons), cutter.on_instance(np.fmax, cutter.lengths(clock)), horizons)
    cutter.need_clock(clock, np.isnan(horizons))
    best = references.best_costs(cutter.selection.snapshot)[runs.instance]
    value = cutter.areas(clock, horizons, _log_precision if aocc else primal_gaps, best)
    if aocc:
        value = 1 - np.divide(value, horizons, out=np.ones_like(value), where=horizons > 0)
    spans = np.unique(horizons)
    when = f"over {Amount(spans[0], clock) if len(spans) == 1 else f'the {clock} of each instance'}"
    selection = references.explained(cutter.selection, cutter.settings)
    failed, sign = np.isinf(references.final_costs(runs, cutter.sign)), np.full_like(cutter.sign, -1 if aocc else 1)
    return Values(selection, "area", value, failed, sign, "AOCC" if aocc else "primal integral", when, clock)


def _log_precision(cost: Floats, best: Floats) -> Floats:
    low, high = PRECISIONS
    exponents: Floats = np.log10(np.clip(cost - best, 10.0**low, 10.0**high))
    return (exponents - low) / (high - low)
