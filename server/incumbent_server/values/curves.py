"""The values of runs at many cuts."""

from dataclasses import dataclass, replace

import numpy as np

from incumbent_server.arrays import Floats, piecewise
from incumbent_server.store.traces import TraceCache
from incumbent_server.values import axes
from incumbent_server.values.cutter import Cutter
from incumbent_server.values.options import ValueOptions
from incumbent_server.values.values import Values


@dataclass(frozen=True)
class ValueCurves:
    final: Values
    """Their measure and their scale are those of every cut."""
    cuts: axes.Cuts
    values: Floats
    """For each run and cut, on the scale."""


def curves_of(cache: TraceCache, final: Values, options: ValueOptions, wanted: axes.WantedCuts) -> ValueCurves:
    """The same measure as that of the final values, against the same references, at each cut."""
    cuts = axes.cuts_for(Cutter(cache, final.selection, options.cutting), wanted)
    measure = type(final.measure)(cuts.cutter, options.measuring, equal_budgets=final.measure.equal_budgets)
    raw = measure.at(cuts.times)
    if final.scale.name == "none":
        return ValueCurves(final, cuts, raw)
    instance = final.selection.runs.instance[:, None]
    values = piecewise(final.scale.apply, raw, instance)
    if options.scaling.normalize is None and np.isnan(values).any():
        # Early values can have no ratio although the final ones do.
        final = replace(final, scale=replace(final.scale, name="primal gap"))
        values = piecewise(final.scale.apply, raw, instance)
    return ValueCurves(final, cuts, values)
