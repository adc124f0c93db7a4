"""One effect between two solvers, with its test and its interval."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from incumbent_proto.errors import InputError
from incumbent_server.stats import parametric, permutation, ranks, sequential
from incumbent_server.stats.evidence import Alternative, Effort, Evidence, Limits, Paired, unbounded

ANYTIME = "anytime-valid"


@dataclass(frozen=True)
class Contrast:
    """Every effect is a mean of a − b on its own scale, so below 0 a is better."""

    effect: str
    paired: Paired
    test: str
    suite: bool
    effort: Effort
    direction: int
    """The sign that turns a difference of costs into one of values."""
    misses: Paired | None = None

    @classmethod
    def of(
        cls, effect: str, costs: Paired, logs: Paired, test: str | None, suite: bool, effort: Effort, direction: int
    ) -> "Contrast":
        paired = {"ratio": logs, "difference": costs}.get(effect) or costs.ranked()
        if suite and test != ANYTIME:
            paired = replace(paired, family=None)
        a, b = paired.a.sizes, paired.b.sizes
        repeated = min(a.min(), b.min()) > 1
        test = test or ("welch" if suite and repeated and (a != b).any() and effect != "superiority" else "permutation")
        if test in ("mann-whitney", "fisher") and len(a) > 1:
            raise InputError(f"--test {test} compares the runs of one instance; add --per-instance, or use --where")
        if test in ("sign", "wilcoxon") and len(a) == 1:
            raise InputError(f"--test {test} needs several instances; for the runs of one, use --test mann-whitney")
        if test == "welch" and not suite:
            raise InputError("--test welch treats the instances as fixed, so it needs --scope suite")
        if suite and test in ("welch", "bootstrap") and not repeated:
            raise InputError(f"on these instances only, --test {test} needs 2 runs of each solver on each instance")
        return cls(effect, paired, test, suite, effort, direction)

    @cached_property
    def evidence(self) -> Evidence:
        return self._run(self.test)

    @cached_property
    def limits(self) -> Limits:
        """The test inverted. A test on signs or ranks says nothing about the effect, and borrows the default's."""
        evidence = self.evidence if self.evidence.limits else self._run("permutation")
        if self.effect == "superiority" and self.test != ANYTIME:
            return evidence.agreeing(permutation.superiority_limits(self.paired, suite=self.suite))
        return evidence.agreeing(evidence.limits or unbounded)

    @property
    def pairs(self) -> int:
        """How many independent pairs the evidence rests on."""
        paired = self.paired
        return int(np.minimum(paired.a.sizes, paired.b.sizes).sum()) if self.suite else len(paired.differences)

    @property
    def leader(self) -> str:
        """Whom the test favours."""
        return "a" if self.evidence.below < self.evidence.above else "b"

    def interval(self, alpha: float, alternative: Alternative = "two-sided") -> tuple[float, float]:
        low, high = self.limits(alpha / self.evidence.sides(alternative))
        edge = 0.5 if self.effect == "superiority" else math.inf
        return -edge if alternative == "better" else low, edge if alternative == "worse" else high

    def shown(self, difference: float) -> float:
        """A point of the scale as the effect: a ratio, the share that a wins, or a − b in the values' units."""
        if self.effect == "ratio":
            return math.exp(difference) if difference < 700 else math.inf
        return 0.5 - difference if self.effect == "superiority" else self.direction * difference + 0.0

    def _run(self, test: str) -> Evidence:
        paired, d = self.paired, self.paired.differences
        match test:
            case "permutation" if self.suite:
                return permutation.shuffle_test(paired, self.effort)
            case "permutation":
                return permutation.flip_test(d, paired.noise, self.effort)
            case "bootstrap":
                return (parametric.bootstrap_suite if self.suite else parametric.bootstrap_class)(paired, self.effort)
            case "welch":
                return parametric.welch(paired)
            case "sign":
                return ranks.sign_test(int((d < 0).sum()), int((d > 0).sum()), int((d == 0).sum()))
            case "wilcoxon":
                return ranks.signed_rank_test(d, paired.noise)
            case "mann-whitney":
                return ranks.rank_sum_test(paired)
            case "fisher":
                return ranks.fisher_test(self.misses or paired)
        return (sequential.betting if self.effect == "superiority" else sequential.t_mixture)(d)
