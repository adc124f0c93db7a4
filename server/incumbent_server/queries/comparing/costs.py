"""The values of a question in the forms that its effects need."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from incumbent_server.arrays import Floats
from incumbent_server.store.traces import TraceCache
from incumbent_server.values.normalising import for_averaging, normalised
from incumbent_server.values.notes import Caveat, NotedError
from incumbent_server.values.options import Effect, Statistic, TestOptions
from incumbent_server.values.values import Values

_EFFECTS: dict[Statistic, Effect] = {
    "geomean": "ratio",
    "mean": "difference",
    "median": "superiority",
    "iqm": "superiority",
}
"""The effect that goes with each average of a summary. Robust averages go with the effect that ignores sizes."""


@dataclass(frozen=True)
class Logs:
    """The logarithms whose mean difference gives a ratio."""

    scaled: Values

    @cached_property
    def values(self) -> Values:
        """What the ratio is of. A reference cancels out of it."""
        return self.scaled.unscaled() if self.scaled.scale.name == "ratio" else self.scaled

    @cached_property
    def costs(self) -> Floats:
        """For each run. They are not finite where there is no ratio."""
        scaled = self.scaled
        return scaled.scale.logs(scaled.value) * scaled.sign[scaled.selection.runs.instance]

    @cached_property
    def shift(self) -> float:
        """What a summary takes off its geometric means again, so that their ratio is not that of the logarithms."""
        scaled = self.scaled
        if scaled.scale.offset <= 0 or not scaled.growth:
            return 0
        sizes = scaled.cost * scaled.growth
        return scaled.scale.offset if (sizes[np.isfinite(sizes)] >= 0).all() else 0


@dataclass(frozen=True)
class Costs:
    effect: Effect
    """The one that is wanted, if it exists."""
    values: Values
    """What differences and superiority are of."""
    unnormalised: Values
    """What a margin that is no percentage is in."""
    logs: Logs
    plain_logs: Logs | None
    """Where some instances forced errors or a shift on all, the plain ratios that the others have."""

    def with_raw(self, raw: Floats) -> "Costs":
        """The same scales, for the values at another cut."""

        def at_cut(values: Values) -> Values:
            return replace(values, raw=raw, failed=np.isinf(raw))

        values = at_cut(self.values)
        return Costs(
            effect=self.effect,
            values=values,
            unnormalised=values if self.unnormalised is self.values else at_cut(self.unnormalised),
            logs=Logs(at_cut(self.logs.scaled)),
            plain_logs=self.plain_logs and Logs(at_cut(self.plain_logs.scaled)),
        )


def costs_for(cache: TraceCache, final: Values, options: TestOptions) -> Costs:
    """By default, the effect compares the figures that a summary with the same options has."""
    testing, statistic = options.testing, options.statistic
    asked = testing.effect
    if asked is None and testing.test == "wilcoxon" and final.direction:
        asked = "difference"  # That is what everyone means by this test.
    if asked == "difference":
        summarised = normalised(cache, final, options)
    elif asked is None and (statistic == "mean" or options.scaling.normalize == "gap"):
        summarised = for_averaging(cache, final, options, statistic)
    else:
        summarised = None
    if summarised is not None and np.isnan(summarised.value).any():
        raise NotedError(summarised.selection.noted(Caveat.NO_RATIOS)[0])

    # A ratio is the same against any reference, so no instance is left out for lack of one.
    if options.scaling.normalize not in ("none", "error"):
        options = replace(options, scaling=replace(options.scaling, normalize=None))
    kept = final if summarised is None else final.within(summarised.selection)
    scaled = for_averaging(cache, kept, options, statistic)
    if scaled.scale.name == "ratio":
        scaled = scaled.within(kept.selection)  # Where references come from does not matter then.
    logs, plain = Logs(scaled), scaled.scale.replaces
    values = logs.values if summarised is None else summarised
    effect = asked or _EFFECTS[statistic or (summarised or scaled).natural_average]
    return Costs(
        effect=effect,
        values=values,
        unnormalised=values if asked == "difference" else logs.values,
        logs=logs,
        plain_logs=None if plain is None else Logs(replace(scaled, scale=plain)),
    )
