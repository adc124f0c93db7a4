"""The values of runs at many cuts."""

from dataclasses import dataclass
from functools import cached_property

from incumbent_server.arrays import Floats, piecewise
from incumbent_server.store.traces import TraceCache
from incumbent_server.values import axes
from incumbent_server.values.cutter import Cutter
from incumbent_server.values.options import ValueOptions
from incumbent_server.values.timing import with_timing_notes
from incumbent_server.values.values import Values


@dataclass(frozen=True)
class ValueCurves:
    final: Values
    """Their measure and their scale are those of every cut."""
    cuts: axes.Cuts
    raw: Floats
    """For each run and cut."""

    @cached_property
    def values(self) -> Floats:
        """The same on the scale."""
        scale = self.final.scale
        if scale.name == "none" and scale.floor is None:
            return self.raw
        return piecewise(scale.apply, self.raw, self.final.selection.runs.instance[:, None])


def curves_of(cache: TraceCache, final: Values, options: ValueOptions, wanted: axes.WantedCuts) -> ValueCurves:
    """The same measure as that of the final values, against the same references, at each cut."""
    cuts = axes.cuts_for(Cutter(cache, final.selection, options.cutting), wanted)
    final = final.within(with_timing_notes(cuts.cutter))
    return ValueCurves(final, cuts, type(final.measure)(cuts.cutter, options.measuring).compute(cuts.times))
