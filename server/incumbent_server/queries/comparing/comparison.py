"""The comparison of two solvers' final values: what it shows, and what it would take to show more."""

import math
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

import numpy as np

from incumbent_proto import limits
from incumbent_proto.errors import InputError
from incumbent_server.arrays import Flags
from incumbent_server.queries.comparing.contrasts import Contrast, Side, has_repeats
from incumbent_server.queries.comparing.costs import Costs
from incumbent_server.queries.comparing.pairing import Pair, Pairing, Rivals
from incumbent_server.queries.comparing.verdicts import Effects, Opposition, Verdict, decide
from incumbent_server.stats import design, rates, rotation
from incumbent_server.stats.evidence import Effort, adjust
from incumbent_server.stats.parametric import standard_deviation
from incumbent_server.stats.permutation import EXACT_PAIRS
from incumbent_server.values.notes import Note, Unit
from incumbent_server.values.options import Testing, TestOptions
from incumbent_server.values.values import Values

PAIRS_FOR_EQUIVALENCE = 30
"""Fewer pairs that mostly tie can hide a real loss. Twice as many are needed when looking early."""
EXCESS_OF_FAILURES = 0.1
"""Within a margin, one solver's rate of failures must be shown to be less than this above the other's."""
MOST_ROWS = 100_000
_PRICE_OF_LOOKING = 1.5
_FEWEST_RUNS_IN_A_RACE = 12
_FEWEST_RESAMPLES = 999
_MOST_SUMS = 2e9


class Obstacle(Enum):
    """Why a margin cannot be shown to hold."""

    NO_SIZE = auto()
    TOO_FEW_PAIRS = auto()
    DISPUTED = auto()
    FAILS_MORE_OFTEN = auto()
    CRASHES_MORE_OFTEN = auto()
    MAY_FAIL_MORE_OFTEN = auto()
    MAY_CRASH_MORE_OFTEN = auto()


@dataclass(frozen=True)
class Comparison:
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
        return self._tail_of_one_row / self.testing.correction_divisor(self.comparison_count)

    @cached_property
    def verdict(self) -> Verdict:
        is_significant = self.p_adjusted <= self.alpha and not self.is_unconfirmed
        return decide(
            self.main.leader,
            is_significant=is_significant,
            is_opposed=is_significant and self.opposition is not None,
            is_equivalent=self.rules_out_loss(Side.A) and self.rules_out_loss(Side.B) and not self.obstacle,
        )

    @cached_property
    def is_unconfirmed(self) -> bool:
        """Whether the p-value is significant only on assumptions that these runs do not bear out."""
        if self.p_adjusted > self.alpha:
            return False
        return not (self.main.survives_shuffling(self.tail) and self.main.survives_skew(self._tail_of_one_row))

    @cached_property
    def opposition(self) -> Opposition | None:
        """What stands against a lead that the main effect shows."""
        return self.effects.opposition(self.main, self.alpha) if self.p <= self.alpha else None

    @cached_property
    def margin_contrast(self) -> Contrast | None:
        margin = self.testing.margin
        return None if margin is None else self.effects.for_margin(margin.is_relative)

    def rules_out_loss(self, side: Side) -> bool:
        """Whether the interval shows that this side does not lose by the margin or more."""
        margin, contrast = self.testing.margin, self.margin_contrast
        if margin is None or contrast is None:
            return False
        contrasts = [contrast]
        # Huge gains where the reference is 0 must not pay for a loss on the other instances.
        others = self.effects.partial_ratio if margin.is_relative and self.effects.has_zero_references else None
        if others and others.loses_somewhere(side):
            contrasts.append(others)
        return all(each.largest_loss(side, self.alpha / self.comparison_count) < margin.amount for each in contrasts)

    @cached_property
    def missing_evidence(self) -> Note | None:
        """Why there is too little evidence to judge a margin on, if so."""
        needed = PAIRS_FOR_EQUIVALENCE * (2 if self.pair.selection.looks_early else 1)
        if self.effects.is_disputed:
            return Note(Obstacle.DISPUTED)
        if self.margin_contrast is None and self.effects.contested.any():
            return Note(Obstacle.NO_SIZE)
        pairs = self.margin_contrast.pairs if self.margin_contrast else 0
        return Note(Obstacle.TOO_FEW_PAIRS, number=needed, counts=(pairs,)) if pairs < needed else None

    @cached_property
    def obstacle(self) -> Note | None:
        """Why the margin cannot show equivalence, if it cannot."""
        found = (check(side) for check in (self.more_failures, self.unbounded_failures) for side in Side)
        return self.missing_evidence or next(filter(None, found), None)

    def more_failures(self, side: Side, *, shares_alpha: bool = False) -> Note | None:
        """A note if this side is shown to crash, or to fail, at a higher rate.

        Beside a test of the values it `shares_alpha`, where the rival's own mishaps leave room for a false alarm.
        """
        for kind, flags in self._mishaps(Obstacle.CRASHES_MORE_OFTEN, Obstacle.FAILS_MORE_OFTEN):
            is_halved = shares_alpha and self.effects.flagged(flags, side).b.values.any()
            if self.effects.happens_more_often(flags, side, self.alpha / 2 if is_halved else self.alpha):
                return self._note_on(side, kind)
        return None

    def unbounded_failures(self, side: Side) -> Note | None:
        """A note unless this side's excess of crashes, and of failures, is shown to be small."""
        for kind, flags in self._mishaps(Obstacle.MAY_CRASH_MORE_OFTEN, Obstacle.MAY_FAIL_MORE_OFTEN):
            flagged = self.effects.flagged(flags, side)
            if not flagged.a.values.any():
                continue
            if rates.largest_excess(flagged, self.alpha, suite=self.pair.is_suite) >= EXCESS_OF_FAILURES:
                return replace(self._note_on(side, kind), number=round(100 * EXCESS_OF_FAILURES))
        return None

    @property
    def is_out_of_reach(self) -> bool:
        """Whether it is undecided, and the design could not have reached significance whatever the runs had shown."""
        return self.verdict is Verdict.UNDECIDED and self.main.evidence.least > self.tail * (1 + 1e-9)

    def more_pairs_needed(self) -> int | None:
        """About how many more pairs would show an effect of the size seen, by a test that allows for this look."""
        paired, pairs = self.main.paired, self.main.pairs
        points_the_wrong_way = self.testing.alternative == ("better" if paired.estimate > 0 else "worse")
        if not paired.estimate or self.opposition or self.effects.is_disputed or points_the_wrong_way:
            return None
        if self.main.is_suite and has_repeats(paired):
            deviation = math.sqrt(float((paired.a.variances() + paired.b.variances()).mean()))
        else:
            deviation = standard_deviation(paired.differences)
        needed = _PRICE_OF_LOOKING * design.size_for_power(deviation, paired.estimate, self.tail)
        fewest = _FEWEST_RUNS_IN_A_RACE if self.main.is_suite else limits.PAIRS_TO_STOP_EARLY
        return math.ceil(max(needed, fewest, 1.1 * pairs)) - pairs

    @property
    def _tail_of_one_row(self) -> float:
        return self.alpha / self.main.evidence.sides(self.testing.alternative)

    def _mishaps(self, of_crashes: Obstacle, of_failures: Obstacle) -> list[tuple[Obstacle, Flags]]:
        runs, failed = self.pair.selection.runs, self.effects.costs.values.failed
        crashed = runs.have("crashed") | runs.crashed_before
        return [(of_crashes, crashed), (of_failures, failed), (of_failures, failed | self.effects.costs.lacking)]

    def _note_on(self, side: Side, kind: Obstacle) -> Note:
        return Note(kind, solvers=(self.pair.labels[side], self.pair.labels[side.other]))


def compare_pairs(costs: Costs, pairing: Pairing, rivals: Rivals, options: TestOptions) -> list[Comparison]:
    """One comparison for each two solvers in each group, corrected together."""
    testing, alpha = options.testing, options.confidence.alpha
    effort = _effort(costs.values, pairing, rivals, options)
    effects = [Effects(pair, costs, effort) for pair in pairing.pairs(rivals)]
    contrasts = [_main_contrast(each, testing) for each in effects]
    adjusted = adjust(np.array([each.evidence.p(testing.alternative) for each in contrasts]), testing.correction)
    return [
        Comparison(each, main, testing=testing, alpha=alpha, p_adjusted=p, comparison_count=len(effects))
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
    values_for_a_row = min(2e8, 1e9 / rows)
    affordable = max(int(values_for_a_row / min(units, rotation.FEWEST_VALUES)), _FEWEST_RESAMPLES)
    return Effort(draws, values_for_a_row, resamples=min(options.confidence.resamples, affordable))


def _main_contrast(effects: Effects, testing: Testing) -> Contrast:
    a, b = effects.pair.labels
    effect = testing.effect or effects.natural
    all_solved = not effects.pair.any_run(np.isinf(effects.costs.values.raw)).any()
    if effect == "ratio" and not effects.exists(effect):
        cause = "are zero or change sign; try --normalize error" if all_solved else "are infinite, since runs failed"
        raise InputError(f"there is no ratio of {a} and {b}: values {cause}. Superiority always exists")
    if not effects.exists(effect):
        cause = "the instances have different senses" if all_solved else "runs failed"
        raise InputError(f"there is no difference of {a} and {b}: {cause}. Superiority always exists")
    contrast = effects.contrast(effect, test=testing.test)
    failed = effects.costs.values.failed
    return replace(contrast, misses=effects.pair.of(failed)) if testing.test == "fisher" else contrast
