"""From evidence to a verdict. Final values and every cut of a curve are judged by the same rules."""

from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

import numpy as np

from incumbent_server.arrays import Flags, Floats
from incumbent_server.queries.comparing.contrasts import ANYTIME, Contrast, Side, default_test
from incumbent_server.queries.comparing.pairing import Pair
from incumbent_server.stats.evidence import Effort, Paired
from incumbent_server.values.options import Effect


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


@dataclass(frozen=True)
class Effects:
    """The effects that exist between two solvers, on one number for each run."""

    pair: Pair
    costs: Floats
    """For each of the selection's runs."""
    logs: Floats
    """The same as logarithms, which are not finite where there is no ratio."""
    direction: int
    effort: Effort

    @cached_property
    def solved(self) -> Flags:
        """The instances on which all runs of both have a finite value."""
        return self.pair.free_of(self.costs, np.isinf)

    @cached_property
    def positive(self) -> Flags:
        """The instances on which the two have a ratio."""
        return self.pair.free_of(self.logs, lambda logs: ~np.isfinite(logs))

    @property
    def natural(self) -> Effect:
        """The ratio if there is one, and otherwise the share of wins, which always exists."""
        return "ratio" if self.positive.all() else "superiority"

    @cached_property
    def partial_ratio(self) -> Contrast | None:
        """Where failures or zeros rule out the ratio, the ratio over the other instances."""
        return self.contrast("ratio", self.positive) if self.positive.any() and not self.positive.all() else None

    def opposes(self, leader: Side, alpha: float) -> bool:
        """Whether the ratio over the instances that have one is significant in favour of the other side."""
        ratio = self.partial_ratio
        return ratio is not None and ratio.leader != leader and ratio.evidence.p("two-sided") <= alpha

    def paired(self, effect: Effect, instances: Flags | None = None) -> Paired:
        """The runs on the scale on which the effect is a mean of a − b. By default, on all instances."""
        paired = self.pair.of(self.logs, logarithms=True) if effect == "ratio" else self.pair.of(self.costs)
        if instances is not None and not instances.all():
            paired = paired.only(instances)
        return paired.ranked() if effect == "superiority" else paired

    def contrast(self, effect: Effect, instances: Flags | None = None, test: str | None = None) -> Contrast:
        paired, is_suite = self.paired(effect, instances), self.pair.is_suite
        if self.pair.selection.looks_early:
            test = ANYTIME
        elif is_suite:
            paired = replace(paired, family=None)
        test = test or default_test(paired, effect, is_suite=is_suite)
        return Contrast(effect, paired, test, is_suite=is_suite, effort=self.effort, direction=self.direction)
