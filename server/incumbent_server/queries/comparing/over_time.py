"""`compare --over-time`: who leads when, with one error rate for all the cuts."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from incumbent_proto.designs import fewest_pairs
from incumbent_proto.errors import InputError
from incumbent_proto.text import count
from incumbent_server.queries.columns import table_of_rows
from incumbent_server.queries.comparing.contrasts import Contrast, Side
from incumbent_server.queries.comparing.costs import Costs, costs_for
from incumbent_server.queries.comparing.pairing import Pair, Pairing, Rivals, choose_rivals, comparable
from incumbent_server.queries.comparing.verdicts import Effects, Verdict, decide
from incumbent_server.stats import bands
from incumbent_server.stats.evidence import Effort
from incumbent_server.store import Store
from incumbent_server.store.snapshot import Snapshot
from incumbent_server.values import axes
from incumbent_server.values.curves import ValueCurves, curves_of
from incumbent_server.values.layout import with_features
from incumbent_server.values.notes import Note, Unit
from incumbent_server.values.options import MEASURE_OPTIONS, TestOptions
from incumbent_server.values.parsing import read_by
from incumbent_server.values.selection import RunSet
from incumbent_server.values.values import Values, final_values

_MOST_WORK = 2e11
_EFFORT_AT_A_CUT = Effort(1999, 1e6, resamples=1999)
"""For what must confirm a lead at one cut."""


@dataclass(frozen=True, kw_only=True)
class OverTimeOptions(TestOptions):
    query = "compare --over-time"
    leaves_out = (*MEASURE_OPTIONS, "par", "test", "effect", "margin", "alternative")
    hint = "it compares quality, by a test of its own"
    a: str | None = None
    b: str | None = None
    over_time: bool = True
    cuts: axes.WantedCuts = read_by(axes.parse_cuts, axes.POINTS)


class LeadCaveat(Enum):
    EFFECTS_DISAGREE = auto()
    TOO_FEW_UNITS = auto()


class Lead(NamedTuple):
    """A stretch of cuts with one winner."""

    winner: Side
    first: int
    last: int


@dataclass(frozen=True)
class Contest:
    """Two solvers in one group, at every cut."""

    pair: Pair
    group: dict[str, Any]
    rows: list[dict[str, Any]]
    leads: list[Lead]
    is_opposed_somewhere: bool


@dataclass(frozen=True)
class OverTime:
    table: pa.Table
    final: Values
    cuts: axes.Cuts
    contests: list[Contest]
    alpha: float
    has_mixed_hardware: bool
    notes: list[Note]


def over_time(store: Store, snapshot: Snapshot, options: OverTimeOptions) -> OverTime:
    selection, rivals = choose_rivals(snapshot, options, options.a, options.b)
    return leads_over_time(store, selection, rivals, options, options.cuts)


def leads_over_time(
    store: Store, selection: RunSet, rivals: Rivals, options: TestOptions, cuts: axes.WantedCuts
) -> OverTime:
    final = final_values(store.traces, comparable(selection), options)
    if not final.measure.is_objective:
        raise InputError("the runs have no objectives to compare over time")
    costs = costs_for(store.traces, final, options)
    final = costs.values
    pairing = Pairing(final, options)
    curves = curves_of(store.traces, final, options, cuts)
    judge = _Judge(curves, costs, pairing, rivals, options)
    contests = [judge.contest(pair, pairing.parts.values_in(pair.part)) for pair in pairing.pairs(rivals)]
    notes = [
        *curves.final.selection.notes,
        *(note for each in contests for note in _doubts(each, judge.alpha, options)),
    ]
    return OverTime(
        table=table_of_rows([with_features(each.group, row) for each in contests for row in each.rows]),
        final=curves.final,
        cuts=curves.cuts,
        contests=contests,
        alpha=options.confidence.alpha,
        has_mixed_hardware=any(each.pair.has_mixed_hardware(curves.cuts.cutter.clock) for each in contests),
        notes=list(dict.fromkeys(notes)),
    )


def max_t_over_cuts(contrasts: list[Contrast], pair: Pair, alpha: float, draws: int) -> bands.MaxT:
    """The error rate holds for all cuts at once."""
    if pair.selection.looks_early:
        evidence = [each.evidence for each in contrasts]
        ends = np.array([each.limits(alpha / 2 / len(contrasts)) for each in evidence if each.limits])
        estimate = np.array([each.paired.estimate for each in contrasts])
        p = np.minimum([each.p("two-sided") * len(contrasts) for each in evidence], 1)
        return bands.MaxT(estimate, p, np.abs(ends - estimate[:, None]).max(axis=1))
    if not contrasts[0].is_on_runs:
        return bands.flip_max_t(np.array([each.paired.differences for each in contrasts]).T, alpha, draws)
    values = np.column_stack([each.paired.pooled_costs for each in contrasts])
    rows_a, rows_b = np.split(np.arange(len(values), dtype=float), [len(pair.a.values)])
    return bands.shuffle_max_t(pair.a.like(rows_a), pair.b.like(rows_b), values, alpha, draws)


class _Judge:
    """Holds the costs at every cut, and tests one pair after another on them."""

    def __init__(
        self, curves: ValueCurves, final: Costs, pairing: Pairing, rivals: Rivals, options: TestOptions
    ) -> None:
        confidence = options.confidence
        tests = len(rivals) * len(pairing.used_parts)
        self._overall_alpha = confidence.alpha
        self.alpha = confidence.alpha / options.testing.correction_divisor(tests)
        """For one pair."""
        self._draws = max(confidence.resamples, math.ceil(20 / self.alpha))
        if len(rivals) * self._draws * curves.raw.size / len(final.values.selection.labels) > _MOST_WORK:
            raise InputError(
                f"testing {count(tests, 'pair')} at every cut is past the limit; name A and B, or use fewer --cuts"
            )
        self._costs = [final.with_raw(raw) for raw in curves.raw.T]
        self._x = curves.cuts.x

    def contest(self, pair: Pair, group: dict[str, Any]) -> Contest:
        cuts = [Effects(pair, costs, _EFFORT_AT_A_CUT) for costs in self._costs]
        contrasts = [cut.contrast(cut.natural) for cut in cuts]
        tested = max_t_over_cuts(contrasts, pair, self.alpha, self._draws)
        rows, verdicts, is_opposed_somewhere = [], [], False
        for x, cut, contrast, p, radius in zip(self._x, cuts, contrasts, tested.p, tested.radius, strict=True):
            leader = Side.ahead_by(contrast.paired.estimate)
            is_significant = p <= self.alpha and self._is_confirmed(contrast, len(cuts))
            is_opposed = is_significant and cut.opposition(contrast, self._overall_alpha) is not None
            is_opposed_somewhere |= is_opposed
            verdicts.append(decide(leader, is_significant=is_significant, is_opposed=is_opposed))
            rows.append(
                {
                    "a": pair.labels[Side.A],
                    "b": pair.labels[Side.B],
                    "x": x,
                    **_effect_columns(contrast, radius),
                    "p_adjusted": min(p * self._overall_alpha / self.alpha, 1),
                    "verdict": verdicts[-1].value,
                }
            )
        return Contest(pair, group, rows, list(_leads(verdicts)), is_opposed_somewhere)

    def _is_confirmed(self, contrast: Contrast, cuts: int) -> bool:
        """As a final verdict is. With unequal numbers of runs, both tests must hold at the level that cuts share."""
        tail = self._overall_alpha / 2
        if contrast.paired.has_equal_counts or contrast.paired.is_separated:
            return contrast.survives_skew(tail)
        shared_tail = self.alpha / 2 / cuts
        if contrast.is_on_runs:
            return contrast.evidence.p("two-sided") <= 2 * shared_tail
        return contrast.survives_shuffling(shared_tail) and contrast.survives_skew(tail)


def _effect_columns(contrast: Contrast, radius: float) -> dict[str, Any]:
    estimate = contrast.estimate
    if contrast.linearised:
        radius *= contrast.linearised.slope
    ends = [estimate - radius, estimate + radius] if math.isfinite(radius) else [-math.inf, math.inf]
    if contrast.effect == "superiority":
        ends = np.clip(ends, -0.5, 0.5).tolist()
    low, high = sorted(map(contrast.shown, ends))
    return {"effect": contrast.effect, "estimate": contrast.shown(estimate), "low": low, "high": high}


def _leads(verdicts: list[Verdict]) -> Iterator[Lead]:
    first = 0
    for verdict, stretch in groupby(verdicts):
        size = len(list(stretch))
        if verdict.winner is not None:
            yield Lead(verdict.winner, first, first + size - 1)
        first += size


def _doubts(contest: Contest, alpha: float, options: TestOptions) -> Iterator[Note]:
    pair, needed = contest.pair, fewest_pairs(alpha / 2)
    if contest.is_opposed_somewhere:
        yield Note(LeadCaveat.EFFECTS_DISAGREE)
    units = len(pair.a) if pair.family is None else len(np.unique(pair.family))
    if not pair.is_suite and units < needed:
        yield Note(
            LeadCaveat.TOO_FEW_UNITS, number=needed, unit=Unit("families" if options.grouping.unit else "instances")
        )
