"""What stands against an answer. Its headline ends with this, since many read no further."""

from collections.abc import Iterator

import numpy as np

from incumbent_proto.text import count, listing
from incumbent_server.arrays import Flags
from incumbent_server.present.words.notes import instances_left_out, runs_of
from incumbent_server.values.notes import Caveat, LeftOut, Tally, Timing
from incumbent_server.values.selection import RunSet
from incumbent_server.values.values import Values

_MOST_SOLVERS = 4


def against(values: Values, *, has_mixed_hardware: bool = False) -> str:
    """Like "; but a failed in 12 of 40 runs". The misses of a target are in the hits, which a headline has already."""
    selection = values.selection
    reasons = [*_failures(selection, values.failed & (not values.measure.has_goal)), *_of_runs(selection)]
    is_across = values.scale.is_across_zero(values.raw, selection.runs.instance)
    if is_across.any():
        reasons.append(_tally(selection, is_across, "had no ratio to the reference in"))
    for note in selection.noted(Caveat.ZERO_REFERENCE):
        reasons.append(f"ratios rest on a shift or a floor on {count(len(note.instances), 'instance')}")
    if has_mixed_hardware:
        reasons.append("the runs were timed on different models of CPU")
    return _joined(reasons)


def against_curves(selection: RunSet) -> str:
    """A curve shows its failures itself."""
    return _joined(list(_of_runs(selection)))


def _joined(reasons: list[str]) -> str:
    return f"; but {'; and '.join(reasons)}" if reasons else ""


def _failures(selection: RunSet, failed: Flags) -> Iterator[str]:
    if failed.any():
        yield _tally(selection, failed, "failed in")


def _of_runs(selection: RunSet) -> Iterator[str]:
    runs = selection.whole.runs
    kinds = {
        "crashed in": runs.have("crashed"),
        "gave wrong answers in": runs.answered_wrongly,
        "could not be read in": runs.unread,
    }
    for what, flags in kinds.items():
        if flags.any():
            yield _tally(selection.whole, flags, what)
    for note in selection.noted(Tally.REPLACED_WRONG_ANSWER):
        yield f"there were wrong answers in {runs_of(note, 'replaced attempt')}"
    for note in selection.noted(Timing.DISTURBED):
        yield f"other work disturbed {runs_of(note)} (use `incumbent run --retry` on a quiet machine)"
    for note in selection.noted(Timing.PAST_CPU_LIMIT):
        yield f"a proof took more CPU time than the limit in {runs_of(note)}"
    for note in selection.noted(Caveat.DISPUTED):
        yield f"runs contradict each other on {count(len(note.instances), 'instance')}"
    for note in selection.noted(Caveat.TABLE_SUSPECT):
        yield f"the best-known value is suspect on {count(len(note.instances), 'instance')}"
    for note in selection.noted(Caveat.CUT_SHORT):
        yield f"runs are cut at {listing(note.names)}, the shorter budget of {listing(note.solvers)}"
    for note in selection.notes:
        if isinstance(note.kind, LeftOut) and note.instances:
            yield f"it leaves out {instances_left_out(note)}"
    for note in selection.noted(Tally.NOT_MADE):
        yield f"{count(sum(note.counts), 'planned run is', 'planned runs are')} still to be made"
    if selection.noted(Caveat.PLAN_RAISED):
        yield "the plan was raised after results were in"


def _tally(selection: RunSet, flags: Flags, what: str) -> str:
    """Like "a failed in 12 of 40 runs and b in 1 of 40". Of many solvers it names those with the most."""
    made, flagged = np.bincount(selection.solver), np.bincount(selection.solver, flags).astype(int)
    first, *others = sorted(np.flatnonzero(flagged), key=lambda solver: -flagged[solver] / made[solver])
    tallies = [f"{selection.labels[first]} {what} {flagged[first]:,} of {count(made[first], 'run')}"]
    tallies += [f"{selection.labels[solver]} in {flagged[solver]:,} of {made[solver]:,}" for solver in others]
    return listing(tallies, _MOST_SOLVERS)
