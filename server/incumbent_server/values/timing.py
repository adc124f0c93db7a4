"""What stands against the times on which an answer rests."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from incumbent_proto.statuses import PROOFS
from incumbent_server.arrays import Flags
from incumbent_server.values.cutter import Cutter
from incumbent_server.values.notes import Note, Timing
from incumbent_server.values.selection import RunSet


def with_timing_notes(cutter: Cutter) -> RunSet:
    """The cutter's runs, with the notes for its clock in place of those for any other."""
    others = [note for note in cutter.selection.notes if not isinstance(note.kind, Timing)]
    return replace(cutter.selection, notes=(*others, *_notes(cutter)))


def _notes(cutter: Cutter) -> Iterator[Note]:
    selection, runs = cutter.selection, cutter.runs
    at_stake = _needing_their_time(cutter)
    if cutter.clock == "evaluations" and not at_stake.any():
        return
    has_time_budget = ~np.isnan(runs.budget_seconds)
    disturbed = at_stake & runs.disturbed
    kinds = {
        Timing.DISTURBED: disturbed,
        Timing.LOSS_UNMEASURED: at_stake & has_time_budget & runs.loss_unmeasured,
        Timing.UNPINNED: (runs.pinned < 0) & (runs.pinned > 0).any(),
        Timing.NOT_WARMED_UP: (runs.warmed_up < 0) & (runs.warmed_up > 0).any(),
    }
    if cutter.has_only_cpu_totals and has_time_budget.any():
        yield Note(Timing.CPU_LIMIT, number=cutter.threads)
        kinds[Timing.PAST_CPU_LIMIT] = cutter.proved_in_time & (runs.cpu_seconds > cutter.smallest_budgets("cpu"))
    for kind, flags in kinds.items():
        if flags.any():
            yield selection.note_on(kind, flags)
    if (disturbed & ~has_time_budget).any() and not selection.snapshot.definition.measures_time:
        yield Note(Timing.RETRY_NEEDS_CLOCK)


def _needing_their_time(cutter: Cutter) -> Flags:
    """The runs whose values lost time could change.

    On the clock of their traces that is all. On another, it is those that a time budget may have ended too early.
    """
    runs = cutter.runs
    if cutter.clock == cutter.time_clock:
        return np.ones(len(runs), dtype=bool)
    time_budgets = cutter.smallest_budgets(cutter.time_clock)
    if np.isnan(time_budgets).all():
        return np.zeros(len(runs), dtype=bool)
    is_counted = cutter.clock == "evaluations"
    enough = cutter.horizons("evaluations") if is_counted else runs.budget_evaluations
    is_done = (runs.have(*PROOFS) & ~runs.late) | (runs.evaluations >= enough)
    if cutter.stops is not None:
        is_done |= cutter.final_costs() <= cutter.stops
    if not (is_counted and cutter.cut):
        is_done &= ~(runs.seconds > time_budgets)
    needing: Flags = ~np.isnan(time_budgets) & ~is_done
    return needing
