"""The value that each instance is measured against."""

from collections.abc import Iterator

import numpy as np

from incumbent_proto.amounts import Target, parse_target
from incumbent_proto.statuses import PROOFS
from incumbent_server.arrays import Flags, Floats
from incumbent_server.store.claims import USUAL_GAP
from incumbent_server.store.snapshot import RunColumns, Snapshot
from incumbent_server.values.notes import Caveat, LeftOut, Note
from incumbent_server.values.selection import RunSet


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


def record_costs(snapshot: Snapshot) -> Floats:
    """The better of the best known and the best found, which no run beats. Distances are measured from this."""
    best = best_costs(snapshot)
    return np.where(np.isnan(best), best, np.minimum(best, found_costs(snapshot)))


def has_only_proofs(snapshot: Snapshot) -> bool:
    """Then the time to a proof is all that there is to measure."""
    runs = snapshot.runs
    return bool(np.isnan(runs.objective).all() and runs.have(*PROOFS).any())


def stopping_target(snapshot: Snapshot) -> str | None:
    """The `budget.target` of the experiment's file, as it was written."""
    design = snapshot.definition.design
    text = design.fixed.get("budget.target", "none") if design else "none"
    return None if text == "none" else text


def stopping_costs(snapshot: Snapshot) -> Floats | None:
    """For each instance, the cost at which runs were stopped, or −∞. None if no objective stops them."""
    text, instances = stopping_target(snapshot), snapshot.instances
    target: Target | None = parse_target(text) if text else None
    if target is None or target.kind == "optimal":
        return None
    costs: Floats = np.fmax(target.highest_cost(instances.best_known * instances.sign, instances.sign), -np.inf)
    return costs


def notes_on_references(selection: RunSet, tolerance: float, *, to_record: bool = False) -> Iterator[Note]:
    """Where the references come from, and which runs beat them. With `to_record`, they are the `record_costs`."""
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
    if to_record and (found_costs(selection.snapshot)[runs.instance] < known - tolerance * np.abs(known)).any():
        yield Note(Caveat.MEASURED_FROM_RECORD)


def notes_on_proofs(selection: RunSet) -> Iterator[Note]:
    """The proofs that are honest, but prove less than others do."""
    snapshot, runs = selection.snapshot, selection.runs
    best = record_costs(snapshot)[runs.instance]
    costs = final_costs(runs, snapshot.instances.sign)
    with np.errstate(invalid="ignore"):
        is_far_off = np.isfinite(costs) & (costs - best > USUAL_GAP * np.maximum(np.abs(best), 1))
    is_loose = runs.have("optimal") & runs.are("none") & is_far_off
    if is_loose.any():
        yield selection.note_on(Caveat.LOOSE_PROOF, is_loose)


def solvable(selection: RunSet) -> RunSet:
    """The runs without the instances that have no optimum to approach."""
    snapshot = selection.snapshot
    # No solution can refute a claim of unboundedness, so it is taken only from the selected solvers.
    unbounded = _claimed(snapshot, selection.runs.take(~selection.runs.are("disputed")), "unbounded")
    infeasible = _claimed(snapshot, snapshot.runs, "infeasible") & np.isinf(found_costs(snapshot))
    return selection.without(unbounded, LeftOut.UNBOUNDED).without(infeasible, LeftOut.INFEASIBLE)


def _claimed(snapshot: Snapshot, runs: RunColumns, proof: str) -> Flags:
    """The instances on which one of the runs claims the proof."""
    return np.bincount(runs.instance[runs.have(proof)], minlength=len(snapshot.instances.names)) > 0
