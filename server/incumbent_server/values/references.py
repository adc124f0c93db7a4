"""The value that each instance is measured against."""

from collections.abc import Iterator

import numpy as np

from incumbent_server.arrays import Flags, Floats
from incumbent_server.store.snapshot import RunColumns, Snapshot
from incumbent_server.values.notes import Caveat, LeftOut, Note
from incumbent_server.values.selection import RunSet

_USUAL_GAP = 2e-4
"""Above the relative gap at which MIP solvers stop by default."""


def final_costs(runs: RunColumns, sign: Floats) -> Floats:
    """Infinite for a run with no solution, or an invalid one."""
    return np.where(runs.have("invalid"), np.inf, np.fmin(runs.objective * sign[runs.instance], np.inf))


def found_costs(snapshot: Snapshot) -> Floats:
    """The best that any run found on each instance, whichever solvers are selected. Infinite if none found any."""
    found = np.full(len(snapshot.instances.names), np.inf)
    np.minimum.at(found, snapshot.runs.instance, final_costs(snapshot.runs, snapshot.instances.sign))
    return found


def best_costs(snapshot: Snapshot) -> Floats:
    """The best-known value of each instance, or else the best found, as a cost. NaN if there is neither."""
    known = snapshot.instances.best_known * snapshot.instances.sign
    found = found_costs(snapshot)
    return np.where(np.isnan(known) & np.isfinite(found), found, known)


def notes_on_references(selection: RunSet, tolerance: float) -> Iterator[Note]:
    """Where the references come from, and which runs beat them."""
    instances, runs = selection.snapshot.instances, selection.runs
    unknown = int(np.isnan(instances.best_known[selection.instances]).sum())
    if unknown == len(selection.instances):
        yield Note(Caveat.NO_BEST_KNOWN)
    elif unknown:
        yield Note(Caveat.SOME_WITHOUT_BEST_KNOWN, number=unknown)
    known = (instances.best_known * instances.sign)[runs.instance]
    is_record = final_costs(runs, instances.sign) < known - tolerance * np.abs(known)
    if is_record.any():
        yield selection.note_on(Caveat.BEST_KNOWN_BEATEN, is_record)


def notes_on_proofs(selection: RunSet) -> Iterator[Note]:
    """The proofs that prove less than others do, or that other runs contradict."""
    snapshot, runs = selection.snapshot, selection.runs
    found = found_costs(snapshot)[runs.instance]
    best = np.fmin((snapshot.instances.best_known * snapshot.instances.sign)[runs.instance], found)
    costs = final_costs(runs, snapshot.instances.sign)
    with np.errstate(invalid="ignore"):
        is_far_off = np.isfinite(costs) & (costs - best > _USUAL_GAP * np.maximum(np.abs(best), 1))
    has_optimum = _claimed(snapshot, snapshot.runs, "optimal")[runs.instance]
    doubts = {
        Caveat.LOOSE_PROOF: runs.have("optimal") & is_far_off,
        Caveat.OPTIMUM_DISPUTED: runs.have("unbounded", "infeasible") & has_optimum,
        Caveat.INFEASIBILITY_DISPUTED: runs.have("infeasible") & np.isfinite(found) & ~has_optimum,
    }
    for kind, doubtful in doubts.items():
        if doubtful.any():
            yield selection.note_on(kind, doubtful)


def solvable(selection: RunSet) -> RunSet:
    """The runs without the instances that have no optimum to approach."""
    snapshot = selection.snapshot
    # No solution can refute a claim of unboundedness, so it is taken only from the selected solvers.
    unbounded = _claimed(snapshot, selection.runs, "unbounded")
    infeasible = _claimed(snapshot, snapshot.runs, "infeasible") & np.isinf(found_costs(snapshot))
    return selection.without(unbounded, LeftOut.UNBOUNDED).without(infeasible, LeftOut.INFEASIBLE)


def _claimed(snapshot: Snapshot, runs: RunColumns, proof: str) -> Flags:
    """The instances on which one of the runs claims the proof."""
    return np.bincount(runs.instance[runs.have(proof)], minlength=len(snapshot.instances.names)) > 0
