"""One number for each run. Every statistic starts from these, so each works with every measure."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from incumbent_server.arrays import Flags, Floats
from incumbent_server.store.traces import TraceCache
from incumbent_server.values.measures import measure_for
from incumbent_server.values.measures.measure import Measure
from incumbent_server.values.options import Statistic, ValueOptions
from incumbent_server.values.scales import Scale
from incumbent_server.values.selection import RunSet
from incumbent_server.values.timing import with_timing_notes


@dataclass(frozen=True)
class Values:
    selection: RunSet
    measure: Measure
    scale: Scale
    raw: Floats
    """For each run, in the measure's own units. A run with no solution has the worst value, which is infinite."""
    failed: Flags
    """No solution, or a miss."""
    spent: Floats | None
    """With a goal: how long each run ran before it hit or ended."""

    @cached_property
    def value(self) -> Floats:
        """For each run, on the scale."""
        return self.scale.apply(self.raw, self.selection.runs.instance)

    @cached_property
    def sign(self) -> Floats:
        """For each instance: 1 where lower values on the scale are better, and −1 where higher ones are."""
        return self.scale.sign if self.scale.name == "none" else np.ones_like(self.scale.sign)

    @cached_property
    def cost(self) -> Floats:
        return self.value * self.sign[self.selection.runs.instance]

    @cached_property
    def direction(self) -> int:
        """The sign that all selected instances share, or 0."""
        signs = np.unique(self.sign[self.selection.instances])
        return int(signs[0]) if len(signs) == 1 else 0

    def unscaled(self) -> Values:
        return replace(self, scale=replace(self.scale, name="none"))

    @cached_property
    def growth(self) -> int:
        """1 if on all instances a value is the worse the larger its size, −1 if it is the better, and else 0."""
        if self.scale.name in ("gap", "error"):
            return 1
        growths = np.setdiff1d((self.scale.sign * self.scale.side)[self.selection.instances], [0])
        return int(growths[0]) if len(growths) == 1 else 0

    @cached_property
    def natural_average(self) -> Statistic:
        """The geometric mean where there is one. Gaps and shares are averaged as they are."""
        return "geomean" if self.scale.allows_logs(self.value) and not self.measure.is_share else "mean"

    def within(self, selection: RunSet) -> Values:
        """The same values, for a selection that has fewer instances or more notes."""
        if selection.runs is self.selection.runs:
            return replace(self, selection=selection)
        kept = np.isin(self.selection.runs.instance, selection.instances)
        spent = None if self.spent is None else self.spent[kept]
        return replace(self, selection=selection, raw=self.raw[kept], failed=self.failed[kept], spent=spent)


def final_values(cache: TraceCache, selection: RunSet, options: ValueOptions) -> Values:
    """Each run's value at its cut, not normalised."""
    measure = measure_for(cache, selection, options)
    raw = measure.compute(None)[:, 0]
    return Values(
        selection=with_timing_notes(measure.cutter).noting(*measure.notes()),
        measure=measure,
        scale=Scale.plain(measure.sign, options.scaling.shift, options.measuring.floor),
        raw=raw,
        failed=measure.failed,
        spent=measure.spent,
    )
