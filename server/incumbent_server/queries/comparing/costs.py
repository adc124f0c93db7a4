"""The values of a question in the forms that its effects need."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from incumbent_server.arrays import Flags, Floats
from incumbent_server.store.traces import TraceCache
from incumbent_server.values.normalising import as_plain_ratios, for_averaging, normalised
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
    def has_none(self) -> Flags:
        """The runs that no ratio can describe, since they have no value or are across 0."""
        scaled = self.scaled
        return np.isinf(scaled.raw) | scaled.scale.is_across_zero(scaled.raw, scaled.selection.runs.instance)

    @cached_property
    def is_from_zero(self) -> Flags:
        """The runs whose ratios rest on a shift or a floor that only their instances have."""
        repairs, instance = self.scaled.scale.repairs, self.scaled.selection.runs.instance
        return (repairs.shift + repairs.least)[instance] > 0 if repairs else np.zeros(len(instance), dtype=bool)

    @cached_property
    def has_ratio(self) -> Flags:
        return np.isfinite(self.costs) & ~self.has_none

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
    """The one that is wanted. Where it does not exist, superiority stands in."""
    values: Values
    """What differences and superiority are of."""
    margin_values: Values
    """What a margin that is no percentage is in: the measure's own units, unless a difference was asked for."""
    logs: Logs

    @cached_property
    def lacking(self) -> Flags:
        """The runs that have no value for the effect that is wanted."""
        return self.logs.has_none if self.effect == "ratio" else np.isinf(self.values.raw)

    def with_raw(self, raw: Floats) -> Costs:
        """The same scales, for the values at another cut."""

        def at_cut(values: Values) -> Values:
            return replace(values, raw=raw, failed=np.isinf(raw))

        values = at_cut(self.values)
        return Costs(
            effect=self.effect,
            values=values,
            margin_values=values if self.margin_values is self.values else at_cut(self.margin_values),
            logs=Logs(at_cut(self.logs.scaled)),
        )


def costs_for(cache: TraceCache, final: Values, options: TestOptions) -> Costs:
    """By default, the effect compares the figures that a summary with the same options has."""
    asked = _asked_effect(final, options)
    if asked == "difference":
        summarised = normalised(cache, final, options)
    else:
        summarised = for_averaging(cache, final, options, options.statistic)
    effect = asked or _EFFECTS[options.statistic or summarised.natural_average]
    if effect == "difference" and np.isnan(summarised.value).any():
        raise NotedError(summarised.selection.noted(Caveat.NO_RATIOS)[0])

    # A reference cancels out of a ratio, so no instance is left out for lack of one, and it needs no notes.
    needs_reference = effect == "difference" or summarised.scale.name == "error" or summarised.scale.repairs
    scaled = summarised if needs_reference else replace(final, scale=summarised.scale)
    has_own_logs = options.scaling.normalize in (None, "none", "error")
    logs = Logs(scaled if has_own_logs else as_plain_ratios(scaled))
    return Costs(
        effect=effect,
        values=summarised if effect == "difference" else logs.values,
        margin_values=summarised if asked == "difference" else logs.values,
        logs=logs,
    )


def _asked_effect(values: Values, options: TestOptions) -> Effect | None:
    """Wilcoxon's test is on differences, as everyone means it."""
    testing = options.testing
    if testing.effect is None and testing.test == "wilcoxon" and values.direction:
        return "difference"
    return testing.effect
