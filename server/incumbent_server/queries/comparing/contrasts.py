"""One effect between two solvers, with its test and its interval."""

import math
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from incumbent_proto.errors import InputError
from incumbent_server.arrays import Floats
from incumbent_server.stats import parametric, permutation, ranks, sequential
from incumbent_server.stats.evidence import Alternative, Effort, Evidence, Limits, Paired, unbounded
from incumbent_server.values.options import Effect

ANYTIME = "anytime-valid"
"""The test that stands in for any other while runs may depend on their own results."""
_LARGEST_EXPONENT = 700


class Side(IntEnum):
    """One of the two solvers, as its place in a pair's labels."""

    A = 0
    B = 1

    @property
    def other(self) -> "Side":
        return Side(1 - self)

    @property
    def sign(self) -> int:
        """Times a − b, it gives this side's cost less the other's."""
        return 1 if self is Side.A else -1

    @classmethod
    def ahead_by(cls, difference: float) -> "Side":
        """The side that a difference of costs, a − b, favours."""
        return cls.A if difference <= 0 else cls.B


@dataclass(frozen=True)
class Contrast:
    """Every effect is a mean of a − b on its own scale, so below 0 a is better."""

    effect: Effect
    paired: Paired
    test: str
    is_suite: bool
    effort: Effort
    direction: int
    """The sign that turns a difference of costs into one of values."""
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
        return self._run(self.test)

    @property
    def pairs(self) -> int:
        """How many independent pairs the evidence rests on."""
        paired = self.paired
        return int(np.minimum(paired.a.sizes, paired.b.sizes).sum()) if self.is_suite else len(paired.differences)

    @property
    def leader(self) -> Side:
        """Whom the test favours. A test on ranks or signs can favour the side that the estimate does not."""
        return Side.A if self.evidence.below < self.evidence.above else Side.B

    def interval(self, alpha: float, alternative: Alternative = "two-sided") -> tuple[float, float]:
        low, high = self._limits(alpha / self.evidence.sides(alternative))
        edge = 0.5 if self.effect == "superiority" else math.inf
        if alternative == "better":
            return -edge, high
        if alternative == "worse":
            return low, edge
        return low, high

    def shown(self, difference: float) -> float:
        return as_effect(difference, self.effect, self.direction)

    @cached_property
    def _limits(self) -> Limits:
        """The test inverted. A test on signs or ranks says nothing about the effect, and borrows the default's."""
        evidence = self.evidence if self.evidence.limits else self._run("permutation")
        if self.effect == "superiority" and self.test != ANYTIME:
            return evidence.agreeing(permutation.superiority_limits(self.paired, suite=self.is_suite))
        return evidence.agreeing(evidence.limits or unbounded)

    def _run(self, test: str) -> Evidence:
        paired, differences = self.paired, self.paired.differences
        match test:
            case "permutation" if self.is_suite:
                return permutation.shuffle_test(paired, self.effort)
            case "permutation":
                return permutation.flip_test(differences, paired.noise, self.effort)
            case "bootstrap" if self.is_suite:
                return parametric.bootstrap_suite(paired, self.effort)
            case "bootstrap":
                return parametric.bootstrap_class(paired, self.effort)
            case "welch":
                return parametric.welch(paired)
            case "sign":
                wins, ties, losses = wins_ties_losses(differences)
                return ranks.sign_test(wins, losses, ties)
            case "wilcoxon":
                return ranks.signed_rank_test(differences, paired.noise)
            case "mann-whitney":
                return ranks.rank_sum_test(paired)
            case "fisher":
                return ranks.fisher_test(self.misses or paired)
        return anytime_evidence(differences, self.effect)


def default_test(paired: Paired, effect: Effect, *, is_suite: bool) -> str:
    """Shuffling runs assumes equal spreads, which matters only where the solvers' numbers of runs differ."""
    is_uneven = (paired.a.sizes != paired.b.sizes).any()
    return "welch" if is_suite and is_uneven and has_repeats(paired) and effect != "superiority" else "permutation"


def anytime_evidence(differences: Floats, effect: Effect) -> Evidence:
    return sequential.betting(differences) if effect == "superiority" else sequential.t_mixture(differences)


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
