"""The comparison of two solvers' final values: what it shows, and what it would take to show more."""

import math
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

import numpy as np

from incumbent_proto.errors import InputError
from incumbent_server.arrays import Flags
from incumbent_server.queries.comparing.contrasts import Contrast, Side, has_repeats, wins_ties_losses
from incumbent_server.queries.comparing.pairing import Pair, Pairing, Rivals
from incumbent_server.queries.comparing.verdicts import Effects, Verdict, decide
from incumbent_server.stats import design, permutation, ranks
from incumbent_server.stats.evidence import Effort, adjust
from incumbent_server.stats.parametric import standard_deviation
from incumbent_server.stats.permutation import EXACT_PAIRS
from incumbent_server.values.notes import Note, Unit
from incumbent_server.values.options import Testing, TestOptions
from incumbent_server.values.values import Values

PAIRS_FOR_EQUIVALENCE = 30
"""Fewer pairs that mostly tie can hide a real loss. Twice as many are needed when looking early."""
MOST_ROWS = 100_000
_MOST_SUMS = 2e9


class Obstacle(Enum):
    """Why a margin cannot be shown to hold."""

    NO_SIZE = auto()
    TOO_FEW_PAIRS = auto()
    FAILS_MORE_OFTEN = auto()


@dataclass(frozen=True)
class Comparison:
    values: Values
    effects: Effects
    main: Contrast
    testing: Testing
    alpha: float
    p_adjusted: float
    comparison_count: int
    """How many comparisons share the error rate."""

    @property
    def pair(self) -> Pair:
        return self.effects.pair

    @property
    def p(self) -> float:
        return self.main.evidence.p(self.testing.alternative)

    @property
    def unit(self) -> Unit:
        if self.main.is_suite:
            return Unit("runs")
        return Unit("instances" if self.main.paired.family is None else "families")

    @property
    def tail(self) -> float:
        """How small a one-sided p-value must be to be significant."""
        sides = self.main.evidence.sides(self.testing.alternative)
        return self.alpha / sides / self.testing.correction_divisor(self.comparison_count)

    @cached_property
    def verdict(self) -> Verdict:
        return decide(
            self.main.leader,
            is_significant=self.p_adjusted <= self.alpha,
            is_opposed=self.is_opposed,
            is_equivalent=self.rules_out_loss(Side.A) and self.rules_out_loss(Side.B) and not self.obstacle,
        )

    @cached_property
    def is_opposed(self) -> bool:
        """Whether the main effect and the partial ratio are significant in opposite directions."""
        return self.p <= self.alpha and self.effects.opposes(self.main.leader, self.alpha)

    @cached_property
    def margin_contrast(self) -> Contrast | None:
        """The effect on which the margin is judged, over the instances that both solved."""
        margin, effects = self.testing.margin, self.effects
        if margin is None:
            return None
        if self.main.effect == ("ratio" if margin.is_relative else "difference"):
            return self.main
        if not margin.is_relative:
            exists = effects.solved.any() and self.values.direction != 0
            return effects.contrast("difference", effects.solved) if exists else None
        # An instance without a ratio can be left out only where it hides no loss.
        hides_a_loss = self.pair.of(effects.costs).only(effects.solved & ~effects.positive).instance_differences.any()
        return effects.contrast("ratio", effects.positive) if effects.positive.any() and not hides_a_loss else None

    def rules_out_loss(self, side: Side) -> bool:
        """Whether the interval shows that this side does not lose by the margin or more."""
        if self.testing.margin is None:
            return False
        low, high = self._margin_interval
        return (high if side is Side.A else -low) < self.testing.margin.amount

    @cached_property
    def missing_evidence(self) -> Note | None:
        """Why there is too little evidence to judge a margin on, if so."""
        needed = PAIRS_FOR_EQUIVALENCE * (2 if self.pair.selection.looks_early else 1)
        if self.margin_contrast is None:
            return Note(Obstacle.NO_SIZE)
        if self.margin_contrast.pairs < needed:
            return Note(Obstacle.TOO_FEW_PAIRS, number=needed, counts=(self.margin_contrast.pairs,))
        return None

    @cached_property
    def obstacle(self) -> Note | None:
        """Why the margin cannot show equivalence, if it cannot."""
        if self.missing_evidence:
            return self.missing_evidence
        for side in Side:
            if self.happens_more_often(self.values.failed, side):
                return Note(Obstacle.FAILS_MORE_OFTEN, solvers=(self.pair.labels[side],))
        return None

    def happens_more_often(self, flags: Flags, side: Side) -> bool:
        """The one-sided sign test on the instances where one solver is flagged more. For a suite, it is on runs."""
        paired = self.pair.of(flags)
        if not paired.instance_differences.any():
            return False
        if self.pair.is_suite:
            evidence = permutation.shuffle_test(paired, self.effects.effort)
        else:
            fewer, _, more = wins_ties_losses(paired.instance_differences)
            evidence = ranks.sign_test(fewer, more)
        return (evidence.above if side is Side.A else evidence.below) <= self.alpha

    @property
    def is_out_of_reach(self) -> bool:
        """Whether it is undecided, and the design could not have reached significance whatever the runs had shown."""
        return self.verdict is Verdict.UNDECIDED and self.main.evidence.least > self.tail * (1 + 1e-9)

    @property
    def fewest_runs(self) -> int:
        """With fewer runs of each solver on each instance, no shuffling of them is rare enough to be significant."""
        instances = min(len(self.main.paired.a), 99)  # More change nothing, but would leave the range of floats.
        return next(runs for runs in range(1, 99) if math.comb(2 * runs, runs) ** instances * self.tail >= 1)

    def more_pairs_needed(self) -> int | None:
        """About how many more pairs would show an effect of the size seen, if one was seen."""
        paired, pairs = self.main.paired, self.main.pairs
        points_the_wrong_way = self.testing.alternative == ("better" if paired.estimate > 0 else "worse")
        if not paired.estimate or self.is_opposed or points_the_wrong_way:
            return None
        if self.main.is_suite and has_repeats(paired):
            deviation = math.sqrt(float((paired.a.variances() + paired.b.variances()).mean()))
        else:
            deviation = standard_deviation(paired.differences)
        needed = design.size_for_power(deviation, paired.estimate, self.tail)
        if self.pair.selection.looks_early:
            needed = max(math.ceil(1.5 * needed), 12)  # An anytime-valid test pays for the looks.
        return max(needed, math.ceil(1.1 * pairs)) - pairs

    @cached_property
    def _margin_interval(self) -> tuple[float, float]:
        contrast = self.margin_contrast
        return contrast.interval(self.alpha / self.comparison_count) if contrast else (-math.inf, math.inf)


def compare_pairs(values: Values, pairing: Pairing, rivals: Rivals, options: TestOptions) -> list[Comparison]:
    """One comparison for each two solvers in each group, corrected together."""
    testing, alpha = options.testing, options.confidence.alpha
    effort = _effort(values, pairing, rivals, options)
    logs = values.scale.logs(values.value) * values.sign[values.selection.runs.instance]
    effects = [Effects(pair, values.cost, logs, values.direction, effort) for pair in pairing.pairs(rivals)]
    contrasts = [_main_contrast(each, values, testing) for each in effects]
    adjusted = adjust(np.array([each.evidence.p(testing.alternative) for each in contrasts]), testing.correction)
    return [
        Comparison(values, each, main, testing=testing, alpha=alpha, p_adjusted=p, comparison_count=len(effects))
        for each, main, p in zip(effects, contrasts, adjusted.tolist(), strict=True)
    ]


def _effort(values: Values, pairing: Pairing, rivals: Rivals, options: TestOptions) -> Effort:
    """Enough draws to see the corrected error rate, within what all rows together may cost."""
    rows = len(rivals) * len(pairing.used_parts)
    if rows > MOST_ROWS:
        raise InputError(f"that is {rows:,} comparisons, and the limit is {MOST_ROWS:,}; try --baseline or --solvers")
    units = len(values.selection.instances) / len(pairing.used_parts)
    if not values.selection.looks_early and units <= EXACT_PAIRS and rows * 2 ** (units / 2) > _MOST_SUMS:
        raise InputError(f"{rows:,} exact tests of {units:.0f} pairs are past the limit; try --baseline or --solvers")
    draws = max(options.confidence.resamples, math.ceil(20 * rows / options.confidence.alpha))
    return Effort(draws, min(2e8, 1e9 / rows))


def _main_contrast(effects: Effects, values: Values, testing: Testing) -> Contrast:
    a, b = effects.pair.labels
    effect, all_solved = testing.effect or effects.natural, effects.solved.all()
    if effect == "ratio" and not effects.positive.all():
        cause = "are zero or negative; try --shift" if all_solved else "are infinite, since runs failed"
        raise InputError(f"there is no ratio of {a} and {b}: values {cause}. Superiority always exists")
    if effect == "difference" and not (all_solved and values.direction):
        cause = "the instances have different senses" if all_solved else "runs failed"
        raise InputError(f"there is no difference of {a} and {b}: {cause}. Superiority always exists")
    contrast = effects.contrast(effect, test=testing.test)
    return replace(contrast, misses=effects.pair.of(values.failed)) if testing.test == "fisher" else contrast
