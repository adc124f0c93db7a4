"""`--require`: what solver A must be, for a command to pass."""

from enum import Enum, auto
from typing import Literal

from incumbent_proto.errors import RefusedError
from incumbent_server.queries.comparing.comparison import Comparison
from incumbent_server.queries.comparing.contrasts import Side
from incumbent_server.queries.comparing.verdicts import Verdict
from incumbent_server.stats.evidence import Alternative
from incumbent_server.values.notes import Note
from incumbent_server.values.selection import RunSet, runs_not_made

Requirement = Literal["better", "no-regression", "not-worse"]


class Objection(Enum):
    """Why a gate is not met. Its note names both solvers."""

    INVALID_RUN = auto()
    RIVAL_UNREAD = auto()
    CRASHES_MORE_OFTEN = auto()
    FAILS_MORE_OFTEN = auto()
    NOT_SHOWN_BETTER = auto()
    LOSS_NOT_RULED_OUT = auto()
    SHOWN_WORSE = auto()


def check_finished(selection: RunSet) -> None:
    for label, version in zip(selection.labels, selection.versions, strict=True):
        if missing := runs_not_made(selection.snapshot, version):
            raise RefusedError(
                f"--require needs a finished experiment, and {label} lacks {missing:,} planned runs; `run` it first"
            )


def objection(comparison: Comparison, requirement: Requirement) -> Note | None:
    """Why A does not pass the gate, or None if it does."""
    kind = _objection_to_any_gate(comparison)
    if kind is None and requirement == "not-worse" and comparison.missing_evidence:
        return comparison.missing_evidence
    kind = kind or _objection_to(requirement, comparison)
    if kind is None:
        return None
    margin = comparison.testing.margin
    return Note(kind, solvers=comparison.pair.labels, names=(margin.text,) if margin else ())


def _objection_to_any_gate(comparison: Comparison) -> Objection | None:
    pair, runs = comparison.pair, comparison.values.selection.runs
    if pair.of(runs.have("invalid")).a.values.any():
        return Objection.INVALID_RUN
    if pair.of(runs.unread).b.values.any():
        return Objection.RIVAL_UNREAD
    if comparison.happens_more_often(runs.have("crashed"), Side.A):
        return Objection.CRASHES_MORE_OFTEN
    if comparison.happens_more_often(comparison.values.failed, Side.A):
        return Objection.FAILS_MORE_OFTEN
    return None


def _objection_to(requirement: Requirement, comparison: Comparison) -> Objection | None:
    if requirement == "better":
        return None if comparison.verdict is Verdict.A_BETTER else Objection.NOT_SHOWN_BETTER
    if requirement == "not-worse":
        return None if comparison.rules_out_loss(Side.A) else Objection.LOSS_NOT_RULED_OUT
    return Objection.SHOWN_WORSE if _is_shown_worse(comparison) else None


def _is_shown_worse(comparison: Comparison) -> bool:
    """A loss on either effect counts, even where the other opposes it, unless it is within the margin."""
    if comparison.verdict in (Verdict.B_BETTER, Verdict.EQUIVALENT):
        return comparison.verdict is Verdict.B_BETTER
    testing = comparison.testing
    sides: Alternative = "two-sided" if testing.alternative == "two-sided" else "worse"
    alpha = comparison.alpha / testing.correction_divisor(comparison.comparison_count)
    contrasts = filter(None, (comparison.main, comparison.effects.partial_ratio))
    return any(each.leader is Side.B and each.evidence.p(sides) <= alpha for each in contrasts)
