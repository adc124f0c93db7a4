"""From evidence to a verdict. Final values and every cut of a curve are judged by the same rules."""

import math
from dataclasses import dataclass, replace
from enum import Enum, StrEnum, auto
from functools import cached_property

import numpy as np

from incumbent_server.arrays import Flags
from incumbent_server.queries.comparing.contrasts import ANYTIME, Contrast, Side, default_test
from incumbent_server.queries.comparing.costs import Costs
from incumbent_server.queries.comparing.pairing import Pair
from incumbent_server.stats import rates, ratios
from incumbent_server.stats.evidence import Effort, Paired
from incumbent_server.values.options import Effect
from incumbent_server.values.values import Values

_FAILURE_FACTOR = 2
"""To weigh failures against gains, each counts as so many times the worst value on its instance, as in PAR2."""


class Verdict(StrEnum):
    A_BETTER = "a_better"
    B_BETTER = "b_better"
    EQUIVALENT = "equivalent"
    UNDECIDED = "undecided"

    @property
    def winner(self) -> Side | None:
        return {Verdict.A_BETTER: Side.A, Verdict.B_BETTER: Side.B}.get(self)


def decide(leader: Side, *, is_significant: bool, is_opposed: bool, is_equivalent: bool = False) -> Verdict:
    """A difference within the margin does not matter, however sure it is. One that another effect opposes is open."""
    if is_equivalent:
        return Verdict.EQUIVALENT
    if not is_significant or is_opposed:
        return Verdict.UNDECIDED
    return Verdict.A_BETTER if leader is Side.A else Verdict.B_BETTER


class Opposition(Enum):
    """What keeps a significant lead from being a win."""

    DISPUTE = auto()
    FAILURES = auto()
    PARTIAL_RATIO = auto()
    SIZES = auto()
    """The leader wins most pairs of runs, but is not shown to gain by them."""


@dataclass(frozen=True)
class Effects:
    """The effects that exist between two solvers, on one number for each run."""

    pair: Pair
    costs: Costs
    effort: Effort

    @cached_property
    def contested(self) -> Flags:
        """The instances on which some run did not fail. Two failures say nothing about how alike the solvers are."""
        return self.pair.any_run(~self.costs.values.failed)

    @cached_property
    def is_disputed(self) -> bool:
        return bool(self.pair.any_run(self.pair.selection.runs.are("disputed")).any())

    @cached_property
    def has_failures(self) -> bool:
        """Whether some run has no value for the effect that is wanted."""
        return bool(self.pair.any_run(self.costs.lacking).any())

    @cached_property
    def has_zero_references(self) -> bool:
        return bool(self.pair.any_run(self.costs.logs.is_from_zero).any())

    def exists(self, effect: Effect) -> bool:
        if effect == "ratio":
            return not self.pair.any_run(~self.costs.logs.has_ratio).any()
        values = self.costs.values
        return effect == "superiority" or bool(values.direction and not self.pair.any_run(np.isinf(values.raw)).any())

    @cached_property
    def natural(self) -> Effect:
        """The effect that is wanted if it exists, and otherwise the share of wins, which always does."""
        return self.costs.effect if self.exists(self.costs.effect) else "superiority"

    def contrast(self, effect: Effect, instances: Flags | None = None, test: str | None = None) -> Contrast:
        """By default, on all instances."""
        logs, values = self.costs.logs, self.costs.values
        if effect != "ratio":
            paired = self.pair.of(values.cost).only(instances)
            return self._tested(effect, values, paired.ranked() if effect == "superiority" else paired, test)
        paired = self.pair.of(logs.costs, logarithms=True).only(instances)
        contrast = self._tested("ratio", logs.values, paired, test)
        if not logs.shift:
            return contrast
        return replace(contrast, linearised=ratios.of_shifted_geometric_means(paired, logs.shift, logs.values.growth))

    @cached_property
    def partial_ratio(self) -> Contrast | None:
        """Where failures or zeros rule out the plain ratio, that ratio over the other runs."""
        is_plain = self.costs.logs.has_ratio & ~self.costs.logs.is_from_zero
        if not self.pair.any_run(~is_plain).any():
            return None
        rest = self._with_only(is_plain)
        return None if rest is None else rest.contrast("ratio")

    def for_margin(self, is_relative: bool) -> Contrast | None:
        """The effect on which a margin is judged. Failures are bounded apart, so it is of the runs with a value."""
        costs = self.costs
        rest = self._with_only(np.isfinite(costs.values.raw), self.contested)
        if rest is None:
            return None
        if not is_relative:
            values = costs.margin_values
            return rest._tested("difference", values, rest.pair.of(values.cost), None) if values.direction else None
        if costs.effect == "difference" and costs.values.direction and costs.values.scale.name != "gap":
            difference = rest.contrast("difference")
            linearised = ratios.of_means(difference.paired)
            return linearised and replace(difference, effect="ratio", linearised=linearised)
        # An instance without a ratio can be left out only where it hides no loss.
        has_ratio = ~rest.pair.any_run(~np.isfinite(costs.logs.costs))
        hides_a_loss = rest.pair.of(costs.values.cost).instance_differences[~has_ratio].any()
        return rest.contrast("ratio", has_ratio) if has_ratio.any() and not hides_a_loss else None

    def opposition(self, main: Contrast, alpha: float) -> Opposition | None:
        """A share of wins counts a failure, or a huge loss, as it does the smallest. So sizes must bear it out."""
        leader = main.leader
        if self.is_disputed:
            return Opposition.DISPUTE
        if self.has_failures and self.happens_more_often(self.costs.lacking, leader, alpha):
            return Opposition.FAILURES
        partial = self.partial_ratio
        if partial is not None and partial.leader != leader and partial.evidence.p("two-sided") <= alpha:
            return Opposition.PARTIAL_RATIO
        stands_in = self.has_failures and main.effect != self.costs.effect and not main.is_named
        return Opposition.SIZES if stands_in and not self._sizes_bear_out(leader, alpha) else None

    def happens_more_often(self, flags: Flags, side: Side, alpha: float) -> bool:
        """Whether one side's runs are flagged at a significantly higher rate."""
        return rates.chance_of_excess(self.flagged(flags, side)) <= alpha

    def flagged(self, flags: Flags, side: Side) -> Paired:
        """With that side as a."""
        paired = self.pair.of(flags)
        return paired if side is Side.A else paired.swapped()

    def _sizes_bear_out(self, leader: Side, alpha: float) -> bool:
        """By the rival's failures, or else by a ratio that still favours the leader once failures are penalised."""
        if self.happens_more_often(self.costs.lacking, leader.other, alpha):
            return True
        logs = self.costs.logs
        paired = self.pair.of(logs.costs, logarithms=True)
        if np.isnan(paired.pooled_costs).any():
            return True  # These values have no ratios at all.
        penalised = self._tested("ratio", logs.values, paired.with_penalty(math.log(_FAILURE_FACTOR)), None)
        if penalised.leader is not leader or not penalised.estimate:
            return False
        return any(each.shows(leader, alpha) for each in (self.partial_ratio, penalised) if each)

    def _with_only(self, runs: Flags, instances: Flags | None = None) -> Effects | None:
        pair = self.pair.with_only(runs, instances)
        return None if pair is None else replace(self, pair=pair)

    def _tested(self, effect: Effect, values: Values, paired: Paired, named: str | None) -> Contrast:
        is_suite = self.pair.is_suite
        test = ANYTIME if self.pair.selection.looks_early else named or default_test(paired, effect, is_suite=is_suite)
        return Contrast(
            effect=effect,
            values=values,
            paired=paired,
            test=test,
            is_named=test == named,
            is_suite=is_suite,
            effort=self.effort,
        )
