"""`--require`: what solver A must be, for a command to pass."""

from enum import Enum, auto
from typing import Literal

import numpy as np

from incumbent_proto.designs import fewest_pairs
from incumbent_proto.errors import RefusedError
from incumbent_proto.text import count, listing
from incumbent_server.queries.comparing.comparison import Comparison
from incumbent_server.queries.comparing.contrasts import Side
from incumbent_server.queries.comparing.verdicts import Verdict
from incumbent_server.stats.evidence import Alternative
from incumbent_server.values.notes import Caveat, LeftOut, Note, Tally, Timing
from incumbent_server.values.selection import RunSet, runs_not_made

Requirement = Literal["better", "no-regression", "not-worse"]


class Objection(Enum):
    """Why a gate is not met. Its note names both solvers."""

    INVALID_RUN = auto()
    FALSE_CLAIM = auto()
    REPLACED_WRONG_ANSWER = auto()
    DISPUTED = auto()
    UNCONFIRMED = auto()
    NOT_RUN = auto()
    RIVAL_UNREAD = auto()
    NOT_SHOWN_BETTER = auto()
    LOSS_NOT_RULED_OUT = auto()
    SHOWN_WORSE = auto()


def check_runs(selection: RunSet) -> None:
    """Refuse runs that are not those that the gate was meant for."""
    for label, version in zip(selection.labels, selection.versions, strict=True):
        if missing := runs_not_made(selection.snapshot, version):
            raise RefusedError(
                f"--require needs a finished experiment, and {label} lacks {missing:,} planned runs; `run` it first"
            )
    if shortened := selection.noted(Caveat.CUT_SHORT):
        note = shortened[0]
        raise RefusedError(
            f"--require would judge all runs at {listing(note.names)}, the shorter budget of {listing(note.solvers)}; "
            "if that is meant, say so with --at, such as --at 100% for each instance's smallest budget"
        )


def check_scale(selection: RunSet) -> None:
    """Refuse a scale that has lost instances, since a loss on those would go unseen."""
    if notes := selection.noted(LeftOut.ZERO_REFERENCE) + selection.noted(LeftOut.NO_BASELINE):
        raise RefusedError(
            f"--require cannot judge {listing(notes[0].instances)}, which has no reference for this --normalize; "
            "use --normalize error or none, or choose the instances with --where"
        )


def check_timing(selection: RunSet) -> None:
    """Refuse times that the machine may have decided."""
    if notes := selection.noted(Timing.DISTURBED):
        runs = count(sum(notes[0].counts), "disturbed run")
        setting = ', with clock = "seconds" under [analysis]' if selection.noted(Timing.RETRY_NEEDS_CLOCK) else ""
        raise RefusedError(
            f"--require cannot judge {runs} of {listing(notes[0].solvers)}, which lost time to other work; "
            f"use `incumbent run --retry` on a quiet machine{setting}"
        )


def objection(comparison: Comparison, requirement: Requirement) -> Note | None:
    """Why A does not pass the gate, or None if it does."""
    more_failures = comparison.more_failures(Side.A, shares_alpha=requirement == "no-regression")
    to_any_gate = _objection_to_its_answers(comparison) or more_failures
    if to_any_gate:
        return to_any_gate
    if requirement == "better":
        return _unless(comparison.verdict is Verdict.A_BETTER, Objection.NOT_SHOWN_BETTER, comparison)
    if requirement == "no-regression":
        return _unless(not _is_shown_worse(comparison), Objection.SHOWN_WORSE, comparison)
    loss = _unless(comparison.rules_out_loss(Side.A), Objection.LOSS_NOT_RULED_OUT, comparison)
    return comparison.missing_evidence or loss or comparison.unbounded_failures(Side.A)


def check_can_fail(comparison: Comparison) -> None:
    """Refuse to pass a solver for showing no loss, where not even losing everywhere would have shown one."""
    main, contested = comparison.main, comparison.effects.contested
    tail = _alpha_of_a_loss(comparison) / main.evidence.sides(_sides_of_a_loss(comparison))
    a, b = comparison.pair.labels
    if not contested.any():
        raise RefusedError(f"--require no-regression cannot fail here, since every run of {a} and of {b} failed")
    # A test that needs several instances cannot be made on one, and the default one then shows that it is too few.
    named = comparison.testing.test if contested.all() or contested.sum() > 1 else None
    contrast = comparison.effects.contrast(main.effect, contested, named)
    if contrast.evidence.least > tail * (1 + 1e-9):
        ignored = "" if contested.all() else ", without those in which both failed,"
        needed = "more" if comparison.pair.selection.looks_early or contrast.is_on_runs else fewest_pairs(tail)
        raise RefusedError(
            f"--require no-regression cannot fail here: {count(contrast.pairs, 'pair')} of {a} and {b}{ignored} can "
            f"show no loss at --alpha {comparison.alpha:g}, which takes {needed}"
        )


def _unless(is_met: bool, kind: Objection, comparison: Comparison) -> Note | None:
    margin = comparison.testing.margin
    if is_met:
        return None
    return Note(kind, solvers=comparison.pair.labels, names=(margin.text,) if margin else ())


def _objection_to_its_answers(comparison: Comparison) -> Note | None:
    """All runs count here, also those that are no evidence for the verdict."""
    labels, compared = comparison.pair.labels, comparison.pair.selection
    whole, runs = compared.whole, compared.whole.runs
    of_a, of_b = (whole.solver == whole.labels.index(label) for label in labels)
    found = {
        Objection.INVALID_RUN: of_a & runs.have("invalid"),
        Objection.FALSE_CLAIM: of_a & runs.are("wrong"),
        Objection.DISPUTED: (of_a | of_b) & runs.are("disputed"),
        Objection.RIVAL_UNREAD: of_b & runs.unread,
    }
    for kind, flags in found.items():
        if flags.any():
            return Note(kind, solvers=labels)
    if any(labels[Side.A] in note.solvers for note in compared.noted(Tally.REPLACED_WRONG_ANSWER)):
        return Note(Objection.REPLACED_WRONG_ANSWER, solvers=labels)
    not_run = np.setdiff1d(runs.instance[of_b], runs.instance[of_a])
    has_plan = whole.snapshot.versions[whole.versions[whole.labels.index(labels[Side.A])]].planned
    if len(not_run) and not has_plan:  # A plan says which instances were meant, and its runs are complete.
        return Note(Objection.NOT_RUN, solvers=labels, instances=tuple(whole.names(not_run)))
    says_unbounded = runs.have("unbounded")
    confirmed = np.append(runs.instance[says_unbounded & ~of_a], compared.instances)
    unconfirmed = np.setdiff1d(runs.instance[says_unbounded & of_a], confirmed)
    if len(unconfirmed):
        return Note(Objection.UNCONFIRMED, solvers=labels, instances=tuple(whole.names(unconfirmed)))
    return None


def _is_shown_worse(comparison: Comparison) -> bool:
    """A loss on either effect counts, even where the other opposes it, unless it is within the margin.

    The p-value decides, since one outlier can stretch an interval over a loss that every other instance shows.
    """
    if comparison.verdict in (Verdict.B_BETTER, Verdict.EQUIVALENT):
        return comparison.verdict is Verdict.B_BETTER
    sides, alpha = _sides_of_a_loss(comparison), _alpha_of_a_loss(comparison)
    for contrast in filter(None, (comparison.main, comparison.effects.partial_ratio)):
        is_significant = contrast.leader is Side.B and contrast.evidence.p(sides) <= alpha
        if is_significant and contrast.survives_shuffling(alpha / contrast.evidence.sides(sides)):
            return True
    return False


def _sides_of_a_loss(comparison: Comparison) -> Alternative:
    return "two-sided" if comparison.testing.alternative == "two-sided" else "worse"


def _alpha_of_a_loss(comparison: Comparison) -> float:
    return comparison.alpha / comparison.testing.correction_divisor(comparison.comparison_count)
