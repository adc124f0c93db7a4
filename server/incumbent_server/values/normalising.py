"""Chooses the scale of a question, and the reference of each instance on it."""

from dataclasses import replace

import numpy as np

from incumbent_proto.errors import InputError, NotFoundError
from incumbent_server.arrays import Floats
from incumbent_server.stats.describe import geometric_means
from incumbent_server.store.traces import TraceCache
from incumbent_server.values import references
from incumbent_server.values.measures.measure import floored
from incumbent_server.values.notes import Caveat, LeftOut
from incumbent_server.values.options import ValueOptions
from incumbent_server.values.scales import Best, ScaleName
from incumbent_server.values.selection import RunSet
from incumbent_server.values.solvers import Solvers
from incumbent_server.values.values import Values, final_values

_SCALES: dict[str, ScaleName] = {"best": "ratio", "gap": "gap", "none": "none"}


def normalised(cache: TraceCache, values: Values, options: ValueOptions, default: str) -> Values:
    """The values on the scale that `--normalize` asks for, or else on `default`.

    Instances that have no reference on that scale are left out.
    """
    how, selection = options.scaling.normalize or default, values.selection
    against: Best | str
    if how in _SCALES:
        reference, against = _best(values, options)
        if against is not Best.SELECTED and how != "none":
            selection = selection.noting(*references.notes_on_references(selection, options.measuring.tolerance))
    else:
        reference, against = _baseline(cache, values, options, how), how
        selection = selection.without(~np.isfinite(reference), LeftOut.NO_BASELINE, [how])
    if how == "gap":
        selection = selection.without(reference + values.scale.shift == 0, LeftOut.ZERO_REFERENCE)
    scale = replace(values.scale, name=_SCALES.get(how, "ratio"), reference=reference, against=against)
    values = replace(values.within(selection), scale=scale)

    has_no_ratio = np.isnan(values.value)
    if scale.name != "ratio" or not has_no_ratio.any():
        return values
    caveat = Caveat.NO_RATIOS
    if options.scaling.normalize is None and values.measure.is_objective:
        caveat, scale = Caveat.PRIMAL_GAP_INSTEAD, replace(scale, name="primal gap")
    return replace(values, selection=selection.noting(selection.note_on(caveat, has_no_ratio)), scale=scale)


def _best(values: Values, options: ValueOptions) -> tuple[Floats, Best]:
    """An objective has a reference of its own. Any other value is measured against the best of the selected runs."""
    selection, snapshot = values.selection, values.selection.snapshot
    if values.measure.is_objective:
        reference = floored(references.best_costs(snapshot) * values.sign, options.measuring.floor)
        is_known = ~np.isnan(snapshot.instances.best_known[selection.instances])
        return reference, Best.KNOWN if is_known.any() else Best.FOUND
    costs = np.full(len(values.sign), np.inf)
    np.minimum.at(costs, selection.runs.instance, values.cost)
    return costs * values.sign, Best.SELECTED


def _baseline(cache: TraceCache, alone: Values, options: ValueOptions, label: str) -> Floats:
    """A solver's geometric mean on each instance, measured together with the selected solvers."""
    selection, snapshot, shift = alone.selection, alone.selection.snapshot, alone.scale.shift
    try:
        version = Solvers(snapshot).find(label)
    except NotFoundError as error:
        raise NotFoundError(f"--normalize takes best, gap, none or a solver, and {error}") from None
    labels = dict(zip(selection.versions, selection.labels, strict=True)) | {version: label}
    runs = snapshot.runs
    runs = runs.take(np.isin(runs.version, list(labels)) & np.isin(runs.instance, selection.instances))
    together = final_values(cache, RunSet(snapshot, list(labels.values()), list(labels), runs), options)
    runs = together.selection.runs
    if not np.array_equal(together.raw[np.isin(runs.number, selection.runs.number)], alone.raw):
        raise InputError(f"{label} has a smaller budget than the selected solvers; add it to --solvers, or give --at")
    is_own = runs.version == version
    instances, group = np.unique(runs.instance[is_own], return_inverse=True)
    reference = np.full(len(together.sign), np.nan)
    reference[instances] = geometric_means([group], together.raw[is_own], shift)
    return np.where(reference + shift > 0, reference, np.nan)
