"""From evidence to a verdict. Final values and every cut of a curve are judged by the same rules."""

from dataclasses import dataclass, replace
from enum import Enum, StrEnum, auto
from functools import cached_property

import numpy as np

from incumbent_server.arrays import Flags
from incumbent_server.queries.comparing.contrasts import ANYTIME, Contrast, Side, default_test
from incumbent_server.queries.comparing.costs import Costs, Logs
from incumbent_server.queries.comparing.pairing import Pair
from incumbent_server.stats import rates, ratios
from incumbent_server.stats.evidence import Effort, Paired
from incumbent_server.values.options import Effect
from incumbent_server.values.values import Values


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


@dataclass(frozen=True)
class Effects:
    """The effects that exist between two solvers, on one number for each run."""

    pair: Pair
    costs: Costs
    effort: Effort

    @cached_property
    def solved(self) -> Flags:
        """The instances on which all runs of both have a finite value."""
        return self.pair.free_of(self.costs.values.cost, np.isinf)

    @cached_property
    def positive(self) -> Flags:
        """The instances on which the two have a ratio."""
        return self._with_ratio(self.costs.logs)

    @cached_property
    def contested(self) -> Flags:
        """The instances on which some run did not fail. Two failures say nothing about how alike the solvers are."""
        return ~self.pair.free_of(self.costs.values.failed, lambda failed: failed == 0)

    @cached_property
    def is_disputed(self) -> bool:
        return bool(self.pair.of(self.pair.selection.runs.are("disputed")).pooled_costs.any())

    def exists(self, effect: Effect) -> bool:
        if effect == "ratio":
            return bool(self.positive.all())
        return effect == "superiority" or bool(self.solved.all() and self.costs.values.direction)

    @property
    def natural(self) -> Effect:
        """The effect that is wanted if it exists, and otherwise the share of wins, which always does."""
        return self.costs.effect if self.exists(self.costs.effect) else "superiority"

    @cached_property
    def partial_ratio(self) -> Contrast | None:
        """Where failures or zeros rule out the plain ratio, that ratio over the other instances."""
        logs = self.costs.plain_logs or self.costs.logs
        instances = self._with_ratio(logs)
        is_the_main_ratio = logs is self.costs.logs and instances.all()
        return None if is_the_main_ratio or not instances.any() else self.ratio(logs, instances)

    def opposition(self, leader: Side, alpha: float) -> Opposition | None:
        """A share of wins counts a failure as it does the smallest loss, so what it leaves out must not oppose it."""
        if self.is_disputed:
            return Opposition.DISPUTE
        if not self.solved.all() and self.happens_more_often(np.isinf(self.costs.values.cost), leader, alpha):
            return Opposition.FAILURES
        ratio = self.partial_ratio
        if ratio is not None and ratio.leader != leader and ratio.evidence.p("two-sided") <= alpha:
            return Opposition.PARTIAL_RATIO
        return None

    def happens_more_often(self, flags: Flags, side: Side, alpha: float) -> bool:
        """Whether one side's runs are flagged at a significantly higher rate."""
        return rates.chance_of_excess(self.flagged(flags, side)) <= alpha

    def flagged(self, flags: Flags, side: Side) -> Paired:
        """With that side as a."""
        paired = self.pair.of(flags)
        return paired if side is Side.A else paired.swapped()

    def contrast(self, effect: Effect, instances: Flags | None = None, test: str | None = None) -> Contrast:
        """By default, on all instances."""
        if effect == "ratio":
            return self.ratio(self.costs.logs, instances, test)
        values = self.costs.values
        paired = self.pair.of(values.cost).only(instances)
        return self._tested(effect, values, paired.ranked() if effect == "superiority" else paired, test)

    def ratio(self, logs: Logs, instances: Flags | None, test: str | None = None) -> Contrast:
        paired = self.pair.of(logs.costs, logarithms=True).only(instances)
        contrast = self._tested("ratio", logs.values, paired, test)
        if not logs.shift:
            return contrast
        return replace(contrast, linearised=ratios.of_shifted_geometric_means(paired, logs.shift, logs.values.growth))

    def ratio_of_means(self, instances: Flags) -> Contrast | None:
        """None unless the means have one sign."""
        difference = self.contrast("difference", instances)
        linearised = ratios.of_means(difference.paired)
        return linearised and replace(difference, effect="ratio", linearised=linearised)

    def unnormalised_difference(self, instances: Flags) -> Contrast:
        values = self.costs.unnormalised
        return self._tested("difference", values, self.pair.of(values.cost).only(instances), None)

    def _with_ratio(self, logs: Logs) -> Flags:
        return self.pair.free_of(logs.costs, lambda costs: ~np.isfinite(costs))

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
