"""The value that each instance is measured against."""

import numpy as np

from incumbent_proto.text import count
from incumbent_server.arrays import Floats
from incumbent_server.present.answer import listing
from incumbent_server.store.snapshot import Runs, Snapshot
from incumbent_server.values.selection import Selection
from incumbent_server.values.settings import Settings

_USUAL_GAP = 2e-4
"""Above the relative gap at which MIP solvers stop by default."""


def final_costs(runs: Runs, sign: Floats) -> Floats:
    return np.where(runs.have("invalid"), np.inf, np.fmin(runs.objective * sign[runs.instance], np.inf))


def found_costs(snapshot: Snapshot) -> Floats:
    """The best that any run found on each instance, whichever solvers are selected. Infinite if none found any."""
    found = np.full(len(snapshot.instances.names), np.inf)
    np.minimum.at(found, snapshot.runs.instance, final_costs(snapshot.runs, snapshot.instances.sign))
    return found


def best_costs(snapshot: Snapshot) -> Floats:
    """The best-known value of each instance, or else the best found, as a cost. NaN if there is neither."""
    known, found = snapshot.instances.best_known * snapshot.instances.sign, found_costs(snapshot)
    return np.where(np.isnan(known) & np.isfinite(found), found, known)


def explained(selection: Selection, settings: Settings) -> Selection:
    """With notes on where the references come from, and on runs that beat them."""
    instances, runs = selection.snapshot.instances, selection.runs
    if unknown := int(np.isnan(instances.best_known[selection.instances]).sum()):
        which = "" if unknown == len(selection.instances) else f" on {count(unknown, 'instance')}"
        selection = selection.noting(f"With no best-known value{which}, the reference is the best that any run found.")
    known = (instances.best_known * instances.sign)[runs.instance]
    if (beaten := final_costs(runs, instances.sign) < known - settings.tolerance * np.abs(known)).any():
        solvers = listing(selection.labels[solver] for solver in np.unique(selection.solver[beaten]))
        where = listing(selection.names(np.unique(runs.instance[beaten])))
        selection = selection.noting(f"{solvers} beat the best-known value of {where}: a record, or an error.")
    return selection


def solvable(selection: Selection) -> Selection:
    """Without the instances that have no optimum to approach."""
    snapshot = selection.snapshot
    unbounded, infeasible = (
        np.bincount(runs.instance[runs.have(proof)], minlength=len(snapshot.instances.names)) > 0
        # No solution can refute a claim of unboundedness, so it is taken only from the selected solvers.
        for runs, proof in ((selection.runs, "unbounded"), (snapshot.runs, "infeasible"))
    )
    selection = selection.without(unbounded, "proven unbounded")
    return selection.without(infeasible & np.isinf(found_costs(snapshot)), "proven infeasible")


def doubted(selection: Selection) -> Selection:
    """With notes on proofs that prove less than others do."""
    snapshot, runs = selection.snapshot, selection.runs
    found = found_costs(snapshot)[runs.instance]
    best = np.fmin(best_costs(snapshot)[runs.instance], found)
    optimal, costs = runs.have("optimal"), final_costs(runs, snapshot.instances.sign)
    with np.errstate(invalid="ignore"):
        loose = optimal & np.isfinite(costs) & (costs - best > _USUAL_GAP * np.maximum(np.abs(best), 1))
    has_optimum = np.isin(runs.instance, snapshot.runs.instance[snapshot.runs.have("optimal")])
    solved = np.isfinite(found) & ~has_optimum
    for doubtful, text in (
        (loose, "as optimal a value that is worse than the best known on {}: a loose gap, or a false proof"),
        (has_optimum & runs.have("unbounded", "infeasible"), "that {} has no optimum, and another run that it has"),
        (solved & runs.have("infeasible"), "that {} is infeasible, although a run reported a solution"),
    ):
        if doubtful.any():
            solvers = listing(selection.labels[solver] for solver in np.unique(selection.solver[doubtful]))
            where = listing(selection.names(np.unique(runs.instance[doubtful])))
            selection = selection.noting(f"{solvers} claimed {text.format(where)}. Each claim counts as a proof.")
    return selection
