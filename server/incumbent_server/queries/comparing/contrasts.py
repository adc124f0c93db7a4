"""One effect between two solvers, with its test and its interval."""

import math
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

import numpy as np

from incumbent_proto import limits
from incumbent_proto.errors import InputError
from incumbent_server.arrays import Floats
from incumbent_server.stats import bootstrap, parametric, permutation, ranks, sequential
from incumbent_server.stats.evidence import Alternative, Effort, Evidence, Limits, Paired, unbounded
from incumbent_server.stats.ratios import Linearised
from incumbent_server.values.options import Effect
from incumbent_server.values.values import Values

ANYTIME = "anytime-valid"
"""The test that stands in for any other while runs may depend on their own results."""
_LARGEST_EXPONENT = 700
_VALUES_TO_CONFIRM = 3e6
_LOOKS = 10
"""About how many independent chances all the looks of a race amount to."""


class Side(IntEnum):
    """One of the two solvers, as its place in a pair's labels."""

    A = 0
    B = 1

    @property
    def other(self) -> Side:
        return Side(1 - self)

    @property
    def sign(self) -> int:
        """Times a − b, it gives this side's cost less the other's."""
        return 1 if self is Side.A else -1

    @classmethod
    def ahead_by(cls, difference: float) -> Side:
        """The side that a difference of costs, a − b, favours."""
        return cls.A if difference <= 0 else cls.B


@dataclass(frozen=True, kw_only=True)
class Contrast:
    """Every effect is tested as a mean of a − b on its own scale, so below 0 a is better."""

    effect: Effect
    values: Values
    """What it is an effect on."""
    paired: Paired
    test: str
    is_named: bool = False
    """Whether the user chose the test. Its p-value alone then decides."""
    is_suite: bool
    effort: Effort
    linearised: Linearised | None = None
    """The effect's size, where that is not the mean of a − b itself."""
    misses: Paired | None = None
    """What Fisher's test counts."""

    def __post_init__(self) -> None:
        test, instances = self.test, len(self.paired.a)
        if test in ("mann-whitney", "fisher") and instances > 1:
            raise InputError(f"--test {test} compares the runs of one instance; add --per-instance, or use --where")
        if test in ("sign", "wilcoxon") and instances == 1:
            raise InputError(f"--test {test} needs several instances; for the runs of one, use --test mann-whitney")
        if test == "welch" and not self.is_suite:
            raise InputError("--test welch treats the instances as fixed, so it needs --scope suite")
        if self.is_suite and test in ("welch", "bootstrap") and not has_repeats(self.paired):
            raise InputError(f"on these instances only, --test {test} needs 2 runs of each solver on each instance")

    @cached_property
    def evidence(self) -> Evidence:
        return self._run(self.paired)

    @property
    def estimate(self) -> float:
        return (self.linearised or self.paired).estimate

    @property
    def is_on_runs(self) -> bool:
        """Whether runs are the evidence. A suite has its instances instead if spreads matter, and cannot be had."""
        return self.is_suite and (self.is_named or self.paired.has_equal_counts or has_repeats(self.paired))

    @property
    def pairs(self) -> int:
        """How many independent pairs the evidence rests on."""
        paired = self.paired
        return int(np.minimum(paired.a.sizes, paired.b.sizes).sum()) if self.is_on_runs else len(paired.differences)

    @property
    def leader(self) -> Side:
        """Whom the test favours. A test on ranks or signs can favour the side that the estimate does not."""
        if not self.is_named:
            return Side.ahead_by(self.paired.estimate)
        return Side.A if self.evidence.below < self.evidence.above else Side.B

    def shows(self, side: Side, alpha: float) -> bool:
        """Whether, on its own and two-sided, it shows that this side is better."""
        is_significant = self.leader is side and self.evidence.p("two-sided") <= alpha
        return is_significant and self.survives_shuffling(alpha / 2) and self.survives_skew(alpha / 2)

    def loses_somewhere(self, side: Side) -> bool:
        differences = self.paired.instance_differences
        return bool((differences > 0 if side is Side.A else differences < 0).any())

    def survives_shuffling(self, tail: float) -> bool:
        """Unequal numbers of runs skew the differences even between copies, which only shuffling allows for exactly."""
        if self.is_named or self.paired.has_equal_counts:
            return True
        if self.evidence.least > tail:
            return False
        if self.paired.is_separated:
            return True
        return (self._shuffled.below if self.leader is Side.A else self._shuffled.above) <= tail

    def survives_skew(self, tail: float) -> bool:
        """Flipping signs, like a t-mixture, takes differences to be symmetric. A bootstrap does not, and must agree."""
        if self.test == ANYTIME and self.effect != "superiority":
            return self._nearest_to_no_effect(tail / _LOOKS) is not None
        return not self._has_own_interval or self._nearest_to_no_effect(tail) is not None

    def interval(self, alpha: float, alternative: Alternative = "two-sided") -> tuple[float, float]:
        """It holds no effect unless the test shows one. A test on signs or ranks borrows the default test's."""
        if self.evidence.limits is None:
            test = default_test(self.paired, self.effect, is_suite=self.is_suite)
            return replace(self, test=test, is_named=False).interval(alpha, alternative)
        low, high = self._agreeing_limits(alpha / self.evidence.sides(alternative))
        edge = 0.5 if self.effect == "superiority" else math.inf
        if alternative == "better":
            return -edge, min(high, edge)
        if alternative == "worse":
            return max(low, -edge), edge
        return max(low, -edge), min(high, edge)

    def largest_loss(self, side: Side, alpha: float) -> float:
        """How much this side may lose by. A few huge gains widen the interval, but cannot make a loss likelier."""
        largest = max(side.sign * end for end in self.interval(alpha))
        if self.is_on_runs:
            return largest
        costs = side.sign * self.paired.differences
        if costs.max() <= 0:
            return min(largest, 0) if self.evidence.least <= alpha / 2 else largest
        if self.linearised or not self._has_own_interval or not math.isfinite(largest):
            return largest
        return min(largest, self._high_with_gains_cut(costs, alpha / 2))

    def shown(self, difference: float) -> float:
        return as_effect(difference, self.effect, self.values.direction)

    def _agreeing_limits(self, tail: float) -> tuple[float, float]:
        evidence = self.evidence
        low, high = self._limits(tail) if evidence.least <= tail or not self._has_own_interval else unbounded(tail)
        is_shown = min(evidence.below, evidence.above) <= tail and self.survives_shuffling(tail)
        if not (is_shown and self.survives_skew(tail)):
            return min(low, 0), max(high, 0)
        if low > 0 or high < 0:
            return low, high
        nearest = (self._nearest_to_no_effect(tail) or 0) if self._has_own_interval else 0
        return (low, nearest) if self.leader is Side.A else (nearest, high)

    @property
    def _has_own_interval(self) -> bool:
        """Whether the interval is a bootstrap's, and not the test inverted."""
        is_default = self.test == "permutation" and not self.is_named
        return is_default and not self.is_on_runs and self.effect != "superiority"

    @cached_property
    def _sized(self) -> Paired | None:
        return self.paired if self.linearised is None else self.linearised.paired

    @cached_property
    def _limits(self) -> Limits:
        if self._sized is None:
            return unbounded
        if self._has_own_interval:
            return self._bootstrapped
        if self.effect == "superiority" and self.test not in (ANYTIME, "brunner-munzel"):
            return permutation.superiority_limits(self.paired, suite=self.is_on_runs)
        evidence = self.evidence if self._sized is self.paired else self._run(self._sized)
        return evidence.limits or unbounded

    @cached_property
    def _bootstrapped(self) -> Limits:
        sized = self._sized
        return unbounded if sized is None else bootstrap.mean_limits(sized.differences, self.effort.resamples)

    def _nearest_to_no_effect(self, tail: float) -> float | None:
        """The end of an interval that shows the leader's gain, or None if the leader may not gain at all.

        One huge gain widens an interval as one huge loss does. So it is also taken with the largest gains cut down,
        which can only understate them.
        """
        sign = self.leader.sign
        costs = sign * self.paired.differences
        if (nearest := max(sign * end for end in self._bootstrapped(tail))) < 0:
            return sign * nearest
        if costs.max() <= 0:
            return 0.0
        nearest = self._high_with_gains_cut(costs, tail)
        if nearest >= 0:
            return None
        return sign * nearest if self.linearised is None else 0.0

    def _high_with_gains_cut(self, costs: Floats, tail: float) -> float:
        """The upper end for a mean cost, with no gain above the typical gain or the largest loss."""
        gains = -costs[costs < 0]
        largest = max(costs.max(), np.median(gains)) if len(gains) else 0
        _, high = bootstrap.mean_limits(np.maximum(costs, -largest), self.effort.resamples)(tail)
        return high

    @cached_property
    def _shuffled(self) -> Evidence:
        effort = self.effort._replace(values=min(self.effort.values, _VALUES_TO_CONFIRM))
        return permutation.shuffle_test(replace(self.paired, family=None), effort)

    def _run(self, paired: Paired) -> Evidence:
        differences = paired.differences
        match self.test:
            case "permutation" if self.is_on_runs:
                return permutation.shuffle_test(paired, self.effort)
            case "permutation":
                return permutation.flip_test(differences, paired.noise, self.effort)
            case "bootstrap" if self.is_suite:
                return parametric.bootstrap_suite(paired, self.effort)
            case "bootstrap":
                return parametric.bootstrap_class(paired, self.effort)
            case "welch":
                return parametric.welch(paired) if self.is_named else parametric.guarded_welch(paired)
            case "brunner-munzel":
                return parametric.brunner_munzel(paired)
            case "sign":
                wins, ties, losses = wins_ties_losses(differences)
                return ranks.sign_test(wins, losses, ties)
            case "wilcoxon":
                return ranks.signed_rank_test(differences, paired.noise)
            case "mann-whitney":
                return ranks.rank_sum_test(paired)
            case "fisher":
                return ranks.fisher_test(self.misses or paired)
        return anytime_evidence(differences, self.effect, is_suite=self.is_suite)


def default_test(paired: Paired, effect: Effect, *, is_suite: bool) -> str:
    """Shuffling runs assumes equal spreads, which matters only where the solvers' numbers of runs differ."""
    if not is_suite or paired.has_equal_counts or not has_repeats(paired):
        return "permutation"
    return "brunner-munzel" if effect == "superiority" else "welch"


def anytime_evidence(differences: Floats, effect: Effect, *, is_suite: bool) -> Evidence:
    evidence = sequential.betting(differences) if effect == "superiority" else sequential.t_mixture(differences)
    is_too_early = not is_suite and len(differences) < limits.PAIRS_TO_STOP_EARLY
    return sequential.too_early(evidence.how) if is_too_early else evidence


def as_effect(difference: float, effect: Effect, direction: int) -> float:
    """A mean of a − b as people read it: a ratio, the share that a wins, or a − b in the values' units."""
    if effect == "ratio":
        return math.inf if difference >= _LARGEST_EXPONENT else math.exp(difference)
    if effect == "superiority":
        return 0.5 - difference
    return direction * difference + 0.0  # Adding 0 turns −0 into 0.


def has_repeats(paired: Paired) -> bool:
    return bool(min(paired.a.sizes.min(), paired.b.sizes.min()) > 1)


def wins_ties_losses(differences: Floats) -> tuple[int, int, int]:
    """Of a, from differences of costs."""
    return int((differences < 0).sum()), int((differences == 0).sum()), int((differences > 0).sum())
