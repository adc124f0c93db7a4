"""Chooses the scale of a question, and the reference of each instance on it."""

from dataclasses import replace

import numpy as np

from incumbent_proto.errors import InputError, NotFoundError
from incumbent_server.arrays import Floats
from incumbent_server.stats.describe import geometric_means
from incumbent_server.store.traces import TraceCache
from incumbent_server.values import references, sides
from incumbent_server.values.budgets import at_shared_budget
from incumbent_server.values.notes import Caveat, LeftOut, Note
from incumbent_server.values.options import Statistic, ValueOptions
from incumbent_server.values.scales import Best, Repairs, Scale, floored
from incumbent_server.values.selection import RunSet
from incumbent_server.values.solvers import Solvers
from incumbent_server.values.values import Values, final_values

ERROR_FLOOR = 1e-8
"""Smaller errors count as this, as in COCO and the CEC competitions."""
_RATIO_AT_THE_KNEE = 10


def for_averaging(cache: TraceCache, values: Values, options: ValueOptions, statistic: Statistic | None) -> Values:
    """The values on the scale of a summary, a verdict or a curve.

    That is the one of `--normalize`. Without it, objectives are ratios to the reference, or errors if that is 0,
    and times and areas are as they are. Either way there is then a geometric mean.
    """
    is_default = options.scaling.normalize is None
    if values.measure.is_objective and is_default:
        return _ratios_or_errors(values, options)
    wants_logs = statistic in (None, "geomean") and not values.measure.is_share
    if not values.measure.is_objective and wants_logs and options.scaling.normalize not in ("gap", "error"):
        values = replace(values, scale=_without_zeros(values.scale, values.value))
    return normalised(cache, values, options)


def normalised(cache: TraceCache, values: Values, options: ValueOptions) -> Values:
    """The values on the scale that `--normalize` asks for, if any. Instances with no reference on it are left out."""
    how = options.scaling.normalize or "none"
    if how == "error":
        return _errors(values, options)
    reference, against = _best(values)
    scale = replace(values.scale, reference=reference, against=against)
    if how == "none":
        return replace(values, scale=sides.oriented(scale, values))
    selection = values.selection
    if how not in ("best", "gap"):
        reference = _baseline(cache, values, options, how)
        scale = replace(scale, reference=reference, against=how)
        selection = selection.without(~np.isfinite(reference), LeftOut.NO_BASELINE, [how])
    elif values.measure.is_objective:
        selection = selection.noting(*references.notes_on_references(selection, options.measuring.tolerance))
    if how == "gap":
        selection = selection.without(scale.is_zero(reference), LeftOut.ZERO_REFERENCE)
    values = values.within(selection)
    scale = sides.oriented(replace(scale, name="gap" if how == "gap" else "ratio"), values)
    values = replace(values, scale=scale)
    has_no_ratio = np.isnan(values.value)
    if has_no_ratio.any():
        return values.within(selection.noting(selection.note_on(Caveat.NO_RATIOS, has_no_ratio)))
    return values


def as_plain_ratios(values: Values) -> Values:
    """Ratios to the best of the selected values. Unlike a best-known value or a baseline, that is never lacking."""
    plain = values.unscaled()
    scale = replace(plain.scale, name="ratio", reference=_best_selected(plain), against=Best.SELECTED)
    return replace(values, scale=sides.oriented(scale, values))


def _ratios_or_errors(values: Values, options: ValueOptions) -> Values:
    """Where every reference is 0, the values are errors. Otherwise an instance without ratios is repaired alone."""
    selection, used = values.selection, values.selection.instances
    reference, against = _best(values)
    scale = sides.oriented(replace(values.scale, name="ratio", reference=reference, against=against), values)
    unfloored = references.best_costs(selection.snapshot)[used] * values.sign[used]
    is_zero = scale.is_zero(unfloored)
    if is_zero.any() and (is_zero | np.isnan(unfloored)).all():
        return _errors(values, options)
    selection = selection.noting(*references.notes_on_references(selection, options.measuring.tolerance))
    values = replace(values, selection=selection, scale=scale)
    return values if scale.side[used].all() else _repaired(values)


def _repaired(values: Values) -> Values:
    """No run beats the reference of a repaired instance, so only worse values can be across 0 from it."""
    selection, scale, instance = values.selection, values.scale, values.selection.runs.instance
    lacks_ratios = scale.side == 0
    record = floored(references.record_costs(selection.snapshot) * scale.sign, scale.floor)
    reference = np.where(lacks_ratios, record, scale.reference)
    side = np.where(lacks_ratios, np.where(reference == 0, scale.sign, np.sign(reference)), scale.side)
    size = scale.sizes(reference, side)
    is_from_zero = lacks_ratios & (size == 0)
    is_whole = _are_whole(values.raw[is_from_zero[instance]])
    repairs = Repairs(
        shift=np.where(is_from_zero & is_whole, 1.0, 0),
        least=np.where(is_from_zero & (not is_whole), ERROR_FLOOR, 0),
        knee=np.where(lacks_ratios & (side * scale.sign < 0), size / _RATIO_AT_THE_KNEE, 0),
    )
    scale = replace(scale, reference=reference, side=side, repairs=repairs)
    notes = [Note(Caveat.MEASURED_FROM_RECORD)] if (reference != values.scale.reference)[lacks_ratios].any() else []
    if is_from_zero[instance].any():
        notes.append(selection.note_on(Caveat.ZERO_REFERENCE, is_from_zero[instance]))
    if (is_across := scale.is_across_zero(values.raw, instance)).any():
        notes.append(selection.note_on(Caveat.ACROSS_ZERO, is_across))
    return replace(values, selection=selection.noting(*notes), scale=scale)


def _errors(values: Values, options: ValueOptions) -> Values:
    """Distances to a reference that no run beats. `--floor` and `--shift` are then for the distances."""
    selection, floor = values.selection, options.measuring.floor
    unfloored = replace(values, scale=replace(values.scale, floor=None))
    reference, against = _best(unfloored)
    if values.measure.is_objective:
        reference = references.record_costs(selection.snapshot) * values.sign
        notes = references.notes_on_references(selection, options.measuring.tolerance, to_record=True)
        selection = selection.noting(*notes)
    scale = replace(unfloored.scale, name="error", reference=reference, against=against, least=max(floor or 0, 0))
    if not scale.least and scale.shift <= 0:
        errors = scale.apply(values.raw, selection.runs.instance)
        errors = errors[np.isfinite(errors)]
        is_whole = _are_whole(errors) and _are_whole(values.raw)
        scale = replace(scale, shift=1) if is_whole else replace(scale, shift=0, least=_floor_under(errors))
    return replace(values, selection=selection, scale=scale)


def _without_zeros(scale: Scale, values: Floats) -> Scale:
    """A time of 0 is one below the clock's step. Whole ones are shifted by 1, and else it counts as half the least."""
    sizes = np.abs(values[np.isfinite(values)])
    if scale.shift or sizes.all():
        return scale
    if _are_whole(sizes):
        return replace(scale, shift=1)
    return replace(scale, least=max(float(sizes[sizes > 0].min()) / 2, _floor_under(sizes)))


def _are_whole(values: Floats) -> bool:
    return bool((values == np.round(values)).all())


def _floor_under(sizes: Floats) -> float:
    """The usual floor, unless it would make all sizes tie."""
    largest = float(sizes.max(initial=0))
    return ERROR_FLOOR * largest if 0 < largest <= ERROR_FLOOR else ERROR_FLOOR


def _best(values: Values) -> tuple[Floats, Best]:
    """An objective has a reference of its own. Any other value is measured against the best of the selected runs."""
    selection, snapshot = values.selection, values.selection.snapshot
    if values.measure.is_objective:
        reference = floored(references.best_costs(snapshot) * values.sign, values.scale.floor)
        is_known = ~np.isnan(snapshot.instances.best_known[selection.instances])
        return reference, Best.KNOWN if is_known.any() else Best.FOUND
    return _best_selected(values), Best.SELECTED


def _best_selected(values: Values) -> Floats:
    costs = np.full(len(values.sign), np.inf)
    np.minimum.at(costs, values.selection.runs.instance, values.cost)
    best: Floats = costs * values.sign
    return best


def _baseline(cache: TraceCache, alone: Values, options: ValueOptions, label: str) -> Floats:
    """A solver's geometric mean on each instance, measured together with the selected solvers."""
    selection, snapshot = alone.selection, alone.selection.snapshot
    try:
        version = Solvers(snapshot).find(label)
    except NotFoundError as error:
        raise NotFoundError(f"--normalize takes best, error, gap, none or a solver, and {error}") from None
    labels = dict(zip(selection.versions, selection.labels, strict=True)) | {version: label}
    runs = snapshot.runs
    runs = runs.take(np.isin(runs.version, list(labels)) & np.isin(runs.instance, selection.instances))
    runs = runs.take(at_shared_budget(runs))
    together = final_values(cache, RunSet(snapshot, list(labels.values()), list(labels), runs), options)
    runs = together.selection.runs
    if not np.array_equal(together.raw[np.isin(runs.number, selection.runs.number)], alone.raw):
        raise InputError(f"{label} has a smaller budget than the selected solvers; add it to --solvers, or give --at")
    is_own = runs.version == version
    instances, group = np.unique(runs.instance[is_own], return_inverse=True)
    scale = alone.scale
    own_values = together.value[is_own]
    side = np.where(np.bincount(group, own_values >= 0) > 0, 1.0, -1.0)
    sizes = geometric_means([group], scale.sizes(own_values, side[group]))
    reference = np.full(len(together.sign), np.nan)
    reference[instances] = np.where(sizes > 0, side * sizes - scale.shift_on(side), np.nan)
    return reference
