"""The comparison of two solvers: which effect to use, what it shows, and whether it passes a gate."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from incumbent_proto.errors import InputError
from incumbent_server.arrays import Flags
from incumbent_server.queries.contrasts import ANYTIME, Contrast
from incumbent_server.queries.pairing import Pair, Pairing
from incumbent_server.stats import design, permutation, ranks
from incumbent_server.stats.evidence import Effort, Paired
from incumbent_server.stats.parametric import standard_deviation
from incumbent_server.values.settings import Settings, parse_size

PAIRS_FOR_EQUIVALENCE = 30
"""Fewer pairs that mostly tie can hide a real loss. Twice as many are needed when looking early."""


class Comparison:
    def __init__(
        self, pairing: Pairing, pair: Pair, names: tuple[str, str], settings: Settings, effort: Effort, anytime: bool
    ) -> None:
        self.a, self.b = names
        self.pair, self.values, self.settings, self.anytime = pair, pairing.values, settings, anytime
        self._effort = effort
        self._costs, self._logs = pair.of(self.values.cost), pair.of(pairing.logs, logarithms=True)
        self._solved = ~np.logical_or(*pair.any(np.isinf(self.values.cost)))
        self._positive = ~np.logical_or(*pair.any(~np.isfinite(pairing.logs)))
        effect = settings.effect or ("ratio" if self._positive.all() else "superiority")
        if effect == "ratio" and not self._positive.all():
            cause = "are zero or negative; try --shift" if self._solved.all() else "are infinite, since runs failed"
            raise InputError(f"there is no ratio of {self.a} and {self.b}: values {cause}. Superiority always exists")
        if effect == "difference" and not (self._solved.all() and self.values.direction):
            cause = "the instances have different senses" if self._solved.all() else "runs failed"
            raise InputError(f"there is no difference of {self.a} and {self.b}: {cause}. Superiority always exists")
        self.main = self._contrast(effect, np.ones_like(self._solved), settings.test)
        if settings.test == "fisher":
            self.main = replace(self.main, misses=pair.of(self.values.failed))
        self.p = self.p_adjusted = self.main.evidence.p(settings.alternative)
        self.rows = 1

    @cached_property
    def solved(self) -> Contrast | None:
        """Where failures or zeros rule out the ratio, the ratio over the other instances."""
        return self._contrast("ratio", self._positive) if self._positive.any() and not self._positive.all() else None

    @property
    def only_failures(self) -> bool:
        """Whether failures are all that rules out the ratio."""
        return bool((self._positive == self._solved).all())

    @cached_property
    def conflict(self) -> bool:
        """Whether the two effects are significant in opposite directions."""
        solved, alpha = self.solved, self.settings.alpha
        return bool(
            solved and solved.leader != self.main.leader and max(self.p, solved.evidence.p("two-sided")) <= alpha
        )

    @cached_property
    def verdict(self) -> str:
        if self.margin and -self.margin < self._reach[0] and self._reach[1] < self.margin and not self.unfit:
            return "equivalent"
        if self.p_adjusted > self.settings.alpha or self.conflict:
            return "undecided"
        return f"{self.main.leader}_better"

    @cached_property
    def margin(self) -> float:
        return 0 if self.settings.margin is None else parse_size("margin", self.settings.margin)[0]

    @cached_property
    def sized(self) -> Contrast | None:
        """The effect on which the margin is judged, over the instances that both solved."""
        relative = parse_size("margin", str(self.settings.margin))[1]
        effect = "ratio" if relative else "difference"
        if effect == self.main.effect:
            return self.main
        if not relative:
            return self._contrast(effect, self._solved) if self._solved.any() and self.values.direction else None
        # An instance without a ratio can be left out only where it hides no loss.
        hidden = self._costs.only(self._solved & ~self._positive).instance_differences.any()
        return self._contrast(effect, self._positive) if self._positive.any() and not hidden else None

    @cached_property
    def unfit(self) -> str | None:
        """Why the margin cannot show equivalence, if it cannot."""
        if shortfall := self._too_few():
            return shortfall
        failing = [name for name, side in ((self.a, 0), (self.b, 1)) if self._more_often(self.values.failed, side)]
        return f"{failing[0]} fails more often" if failing else None

    def more_needed(self) -> int | None:
        """About how many more pairs would show an effect of the size seen, if any was seen."""
        main, paired = self.main, self.main.paired
        wrong_way = self.settings.alternative == ("better" if paired.estimate > 0 else "worse")
        if not paired.estimate or self.conflict or wrong_way:
            return None
        tail = self.settings.alpha / main.evidence.sides(self.settings.alternative)
        tail /= 1 if self.settings.correction == "none" else self.rows
        deviation = standard_deviation(paired.differences)
        if main.suite and min(paired.a.sizes.min(), paired.b.sizes.min()) > 1:
            deviation = math.sqrt(float((paired.a.variances() + paired.b.variances()).mean()))
        needed = design.size_for_power(deviation, paired.estimate, tail)
        return (
            max(max(math.ceil(1.5 * needed), 12) if self.anytime else needed, math.ceil(1.1 * main.pairs)) - main.pairs
        )

    def unmet(self, requirement: str) -> str | None:
        """Why a does not pass the gate, or None if it does."""
        runs, alpha = self.values.selection.runs, self.settings.alpha
        if self.pair.any(runs.have("invalid"))[0].any():
            return f"{self.a} has an invalid run"
        if self.pair.any(runs.unread)[1].any():
            return f"some of what {self.b} reported could not be read, so it may be better than it seems"
        for flags, what in ((runs.have("crashed"), "crashes"), (self.values.failed, "fails")):
            if self._more_often(flags, 0):
                return f"{self.a} {what} more often than {self.b}"
        if requirement == "better":
            return None if self.verdict == "a_better" else f"{self.a} is not shown to be better than {self.b}"
        if requirement == "not-worse":
            within = self._reach[1] < self.margin
            return self._too_few() or (None if within else f"a loss of over {self.settings.margin} is not ruled out")
        losses = (each for each in (self.main, self.solved) if each and each.leader == "b")
        sides = "two-sided" if self.settings.alternative == "two-sided" else "worse"
        tests = 1 if self.settings.correction == "none" else self.rows
        lost = self.verdict == "b_better" or any(each.evidence.p(sides) <= alpha / tests for each in losses)  # type: ignore[arg-type]
        return f"{self.a} is shown to be worse than {self.b}" if lost and self.verdict != "equivalent" else None

    @cached_property
    def _reach(self) -> tuple[float, float]:
        return self.sized.interval(self.settings.alpha / self.rows) if self.sized else (-math.inf, math.inf)

    def _too_few(self) -> str | None:
        needed = PAIRS_FOR_EQUIVALENCE * (2 if self.anytime else 1)
        if self.sized is None:
            return "the margin cannot be judged on values that are infinite or, in percent, not positive (try --shift)"
        return f"a margin needs {needed} pairs, and there are {self.sized.pairs}" if self.sized.pairs < needed else None

    def _more_often(self, flags: Flags, side: int) -> bool:
        """The one-sided sign test on the instances where one solver is flagged more; for a suite, on runs."""
        paired = self.pair.of(flags)
        if not (d := paired.instance_differences).any():
            return False
        signs = int((d < 0).sum()), int((d > 0).sum())
        evidence = permutation.shuffle_test(paired, self._effort) if self.pair.suite else ranks.sign_test(*signs)
        return (evidence.above, evidence.below)[side] <= self.settings.alpha

    def _contrast(self, effect: str, instances: Flags, test: str | None = None) -> Contrast:
        def only(paired: Paired) -> Paired:
            return paired if instances.all() else paired.only(instances)

        test = ANYTIME if self.anytime else test
        costs, logs = only(self._costs), only(self._logs)
        return Contrast.of(effect, costs, logs, test, self.pair.suite, self._effort, self.values.direction)
