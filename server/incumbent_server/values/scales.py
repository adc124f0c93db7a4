"""Normalisation: values on a scale on which instances can be put together."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from incumbent_proto.errors import InputError, NotFoundError
from incumbent_server.arrays import Floats, Ints
from incumbent_server.present.answer import listing
from incumbent_server.stats.describe import geometric_means, primal_gaps
from incumbent_server.store.traces import TraceCache
from incumbent_server.values import references
from incumbent_server.values.measures import Values, floored, measure
from incumbent_server.values.selection import Selection, Solvers
from incumbent_server.values.settings import Settings


@dataclass(frozen=True)
class Scale:
    name: Literal["ratio", "gap", "primal gap", "none"]
    against: str
    """Like "the best-known value"."""
    reference: Floats
    """For each instance."""
    sign: Floats
    shift: float

    def apply(self, value: Floats, instance: Ints) -> Floats:
        """A ratio is a cost whatever the sense. Where it means nothing, it is NaN."""
        if self.name == "none":
            return value
        reference, sign = self.reference[instance], self.sign[instance]
        if self.name == "primal gap":
            return primal_gaps(value, reference)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            x, r = value + self.shift, reference + self.shift
            if self.name == "gap":
                scaled = 100 * sign * (value - reference) / np.abs(r) + 0.0
            else:
                scaled = np.where((x > 0) & (r > 0), np.where(sign > 0, x / r, r / x), np.nan)
        return np.where(np.isinf(value), np.inf, scaled)

    def noun(self, noun: str) -> str:
        return {
            "none": noun,
            "ratio": f"{noun} relative to {self.against}",
            "gap": f"{noun} gap to {self.against}, in %",
            "primal gap": f"primal gap to {self.against}",
        }[self.name]


def normalised(cache: TraceCache, values: Values, settings: Settings, default: str) -> tuple[Values, Scale]:
    """The values on the scale that `--normalize` asks for, or else on `default`."""
    selection, scale = scale_for(cache, values, settings, default)
    values = values.within(selection)
    if scale.name == "none":
        return values, scale
    value = scale.apply(values.value, selection.runs.instance)
    return replace(values, value=value, sign=np.ones_like(values.sign), noun=scale.noun(values.noun)), scale


def scale_for(cache: TraceCache, values: Values, settings: Settings, default: str) -> tuple[Selection, Scale]:
    how, selection, sign = settings.normalize or default, values.selection, values.sign
    snapshot, against = selection.snapshot, "the best"
    if how not in ("best", "gap", "none"):
        reference, against = _baseline(cache, values, settings, how), how
        selection = selection.without(~np.isfinite(reference), f"on which {how} has no positive, finite value")
    elif values.kind == "quality":
        reference = floored(references.best_costs(snapshot) * sign, settings)
        known = ~np.isnan(snapshot.instances.best_known[selection.instances])
        against = "the best known" if known.any() else "the best found"
        selection = selection if how == "none" else references.explained(selection, settings)
    else:
        reference = np.full(len(sign), np.inf)
        np.minimum.at(reference, selection.runs.instance, values.cost)
        reference *= sign
    scale = Scale(how if how in ("gap", "none") else "ratio", against, reference, sign, settings.shift)  # type: ignore[arg-type]
    if how == "gap":
        selection = selection.without(reference + settings.shift == 0, "whose reference is 0, so that no gap exists")
    values = values.within(selection)
    instance = selection.runs.instance
    if scale.name == "ratio" and (meaningless := np.isnan(scale.apply(values.value, instance))).any():
        note = (
            f"Values on {listing(selection.names(np.unique(instance[meaningless])))} are zero or negative, "
            "so ratios mean nothing"
        )
        if settings.normalize is None and values.kind == "quality":
            return selection.noting(f"{note}; this is the primal gap instead."), replace(scale, name="primal gap")
        selection = selection.noting(f"{note}; try --shift, --floor, or --normalize gap or none.")
    return selection, scale


def _baseline(cache: TraceCache, alone: Values, settings: Settings, label: str) -> Floats:
    """A solver's geometric mean on each instance, measured together with the selected solvers."""
    selection = alone.selection
    try:
        version = Solvers(selection.snapshot).find(label)
    except NotFoundError as error:
        raise NotFoundError(f"--normalize takes best, gap, none or a solver, and {error}") from None
    labels = dict(zip(selection.versions, selection.labels, strict=True)) | {version: label}
    runs = selection.snapshot.runs
    runs = runs.take(np.isin(runs.version, list(labels)) & np.isin(runs.instance, selection.instances))
    values = measure(cache, Selection(selection.snapshot, list(labels.values()), list(labels), runs), settings)
    if not np.array_equal(values.value[np.isin(values.selection.runs.number, selection.runs.number)], alone.value):
        raise InputError(f"{label} has a smaller budget than the selected solvers; add it to --solvers, or give --at")
    own = values.selection.runs.version == version
    instances, group = np.unique(values.selection.runs.instance[own], return_inverse=True)
    reference = np.full(len(values.sign), np.nan)
    reference[instances] = geometric_means([group], values.value[own], settings.shift)
    return np.where(reference + settings.shift > 0, reference, np.nan)
