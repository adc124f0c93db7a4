"""The objective that a run has reached."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from incumbent_proto.amounts import Amount, Clock
from incumbent_server.arrays import Flags, Floats, piecewise
from incumbent_server.values import references
from incumbent_server.values.measures.measure import AtCut, Measure
from incumbent_server.values.notes import Caveat, Note
from incumbent_server.values.options import Measuring


class _Final(NamedTuple):
    costs: Floats
    limits: list[Amount | None]
    notes: list[Note]


class Quality(Measure):
    kind = "quality"
    is_objective = True

    @classmethod
    def is_asked_for(cls, options: Measuring) -> bool:
        return False  # It is what is measured when no other measure is asked for.

    @property
    def name(self) -> str:
        return self.cutter.selection.snapshot.definition.objective

    @property
    def extent(self) -> AtCut:
        cutter, limits = self.cutter, tuple(dict.fromkeys(self._final.limits))
        has_cpu_budgets = cutter.time_clock == "cpu" and (cutter.clock == "cpu" or not cutter.cut)
        names_them = any(limit and limit.unit == "cpu" for limit in limits)
        return AtCut(limits, has_cpu_budgets=has_cpu_budgets and not names_them)

    @property
    def sign(self) -> Floats:
        return self.cutter.sign

    @property
    def clock(self) -> Clock | None:
        return self.cutter.clock if self._final.limits else None

    @property
    def failed(self) -> Flags:
        return np.isinf(self._final.costs)

    def notes(self) -> Iterator[Note]:
        return iter(self._final.notes)

    def compute(self, cuts: Floats | None) -> Floats:
        cutter, instance = self.cutter, self.cutter.runs.instance[:, None]
        costs = self._final.costs[:, None].copy() if cuts is None else cutter.costs_at(cutter.clock, cuts)
        if self.options.ties:
            costs = piecewise(self._tied, costs, references.best_costs(cutter.selection.snapshot)[instance])
        costs *= cutter.sign[instance]
        return costs

    def _tied(self, costs: Floats, best: Floats) -> Floats:
        is_close = np.abs(costs - best) <= self.options.ties * np.maximum(np.abs(best), 1)
        return np.where(is_close, best, costs)

    @cached_property
    def _final(self) -> _Final:
        """Without `--at`, the budgets on both clocks hold."""
        cutter = self.cutter
        cutter.need_traces(cutter.clock)
        costs = cutter.final_costs()
        limits: list[Amount | None] = []
        notes = []
        for clock in (cutter.clock,) if cutter.cut else cutter.trace_clocks:
            horizons = cutter.horizons(clock)
            costs = cutter.cut_short(costs, clock, horizons)
            is_unchecked = ~np.isnan(horizons) & np.isnan(cutter.lengths(clock)) & np.isfinite(costs)
            distinct = np.unique(horizons[~np.isnan(horizons)])
            if clock == "evaluations" and is_unchecked.any():
                cutter.need_clock(clock, is_unchecked & (cutter.runs.events > horizons))
                notes.append(cutter.selection.note_on(Caveat.NO_EVALUATIONS, is_unchecked))
            elif len(distinct) == 1:
                limits.append(Amount(distinct[0], clock))
            elif len(distinct):
                limits.append(cutter.cut)
        return _Final(costs, limits, notes)
