"""The curves of quality over time: `progress` and `attainment`."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from incumbent_proto.errors import InputError
from incumbent_server.arrays import Floats, Groups, pieces, piecewise
from incumbent_server.queries.curves.lines import CurveOptions, Lines, lines_of, runs_for
from incumbent_server.stats import bands, describe
from incumbent_server.store import Store
from incumbent_server.store.snapshot import Snapshot
from incumbent_server.values import axes
from incumbent_server.values.curves import ValueCurves, curves_of
from incumbent_server.values.layout import Layout, sum_by
from incumbent_server.values.normalising import for_averaging
from incumbent_server.values.options import MEASURE_OPTIONS, Statistic
from incumbent_server.values.parsing import read_by
from incumbent_server.values.scales import Scale
from incumbent_server.values.values import Values, final_values

LEVELS = (0.1, 0.25, 0.5, 0.75, 0.9)


@dataclass(frozen=True, kw_only=True)
class QualityOptions(CurveOptions):
    leaves_out: ClassVar[tuple[str, ...]] = (*MEASURE_OPTIONS, "par")
    cuts: axes.WantedCuts = read_by(axes.parse_cuts, axes.POINTS)


@dataclass(frozen=True, kw_only=True)
class AttainmentOptions(QualityOptions):
    query = "curves --kind attainment"
    leaves_out = (*QualityOptions.leaves_out, "alpha", "resamples")
    hint = "it shows quality over time, with no band"


@dataclass(frozen=True, kw_only=True)
class ProgressOptions(QualityOptions):
    query = "curves --kind progress"
    hint = "it shows quality over time"
    statistic: Statistic | None = None


@dataclass(frozen=True)
class ProgressCurves:
    lines: Lines
    final: Values
    cuts: axes.Cuts
    statistic: Statistic


@dataclass(frozen=True)
class Attainment:
    lines: Lines
    final: Values
    cuts: axes.Cuts


def progress(store: Store, snapshot: Snapshot, options: ProgressOptions) -> ProgressCurves:
    curves = _quality_curves(store, snapshot, options)
    scale, cuts = curves.final.scale, curves.cuts
    layout = Layout(curves.final.selection, options.grouping)
    statistic = _statistic(curves, options.statistic)
    y, units = _average(layout, curves.values, statistic, scale)
    q1, q3 = _quantiles(layout, layout.unit_matrix(curves.values), 0.25, 0.75)
    low, high = q1, q3
    if statistic in ("geomean", "mean"):
        alpha, resamples = options.confidence.alpha, options.confidence.resamples
        layout.check_effort(resamples, len(cuts.x))
        below, above = np.stack([bands.mean_reach(each, alpha, resamples) for each in layout.split(units)], axis=1)
        with np.errstate(invalid="ignore", over="ignore"):
            low, high = scale.around(y, below, above) if statistic == "geomean" else (y - below, y + above)
    if scale.name == "error":
        low = np.maximum(low, scale.least)
    columns = {"x": [cuts.x] * len(layout), "y": y, "low": low, "high": high, "q1": q1, "q3": q3}
    if not np.isnan(cuts.cutter.runs.bound).all() and scale.name != "error":  # No error is negative, as a bound's is.
        columns["bound"], _ = _average(layout, _scaled_bounds(cuts, scale), statistic, scale)
    return ProgressCurves(lines_of(layout, options, columns), curves.final, cuts, statistic)


def attainment(store: Store, snapshot: Snapshot, options: AttainmentOptions) -> Attainment:
    """The quality that a given share of runs has attained by each cut, with every instance weighing the same."""
    curves = _quality_curves(store, snapshot, options)
    layout, x = Layout(curves.final.selection, options.grouping), curves.cuts.x
    sign = curves.final.direction or 1
    runs_in_cell = np.bincount(layout.cell_of_run)[layout.cell_of_run]
    cells_in_unit = np.bincount(layout.unit_of_cell)[layout.unit_of_run]
    weight = 1 / (runs_in_cell * cells_in_unit)
    ys = []
    for runs, units in zip(layout.members(), layout.units_in_row, strict=True):
        parts = pieces(len(x), len(runs), 8)
        attained = [_attained(sign * curves.values[runs, part].T, weight[runs] / units) for part in parts]
        ys.append(sign * np.hstack(attained).ravel())
    columns = {"x": [np.tile(x, len(LEVELS))] * len(ys), "y": ys, "level": [np.repeat(LEVELS, len(x))] * len(ys)}
    return Attainment(lines_of(layout, options, columns), curves.final, curves.cuts)


def _quality_curves(store: Store, snapshot: Snapshot, options: QualityOptions) -> ValueCurves:
    final = final_values(store.traces, runs_for(snapshot, options), options)
    if not final.measure.is_objective:
        raise InputError("the runs have no objectives; try --kind cactus, profile or ecdf")
    return curves_of(store.traces, for_averaging(store.traces, final, options, None), options, options.cuts)


def _statistic(curves: ValueCurves, asked: Statistic | None) -> Statistic:
    natural = curves.final.natural_average
    if asked == "geomean" and natural != "geomean":
        raise InputError("these values have no geometric mean; try --normalize error, or another --statistic")
    return asked or natural


def _average(layout: Layout, values: Floats, statistic: Statistic, scale: Scale) -> tuple[Floats, Floats]:
    """Each row's curve, and each unit's on the scale on which they are averaged."""
    with np.errstate(invalid="ignore", over="ignore"):
        if statistic == "geomean":
            values = piecewise(scale.logs, values)
        units = layout.unit_matrix(values)
        if statistic == "median":
            return _quantiles(layout, units, 0.5)[0], units
        if statistic == "iqm":
            return np.column_stack([describe.interquartile_means(layout.by_run(cut)) for cut in values.T]), units
        means: Floats = sum_by(layout.row_of_unit, units) / layout.units_in_row[:, None]
        if statistic == "geomean":
            means = scale.from_logs(means)
    return means, units


def _scaled_bounds(cuts: axes.Cuts, scale: Scale) -> Floats:
    """Each run's dual bound at each cut. NaN until it has one."""
    cutter, instance = cuts.cutter, cuts.cutter.runs.instance[:, None]
    bounds = -cutter.costs_at(cutter.clock, cuts.times, "bound") * cutter.sign[instance]
    has_none = np.isinf(bounds) | cutter.runs.are("wrong")[:, None]
    return np.where(has_none, np.nan, scale.apply(bounds, instance))


def _quantiles(layout: Layout, units: Floats, *shares: float) -> list[Floats]:
    """For each share, a matrix with each row's quantile of its units at each cut."""
    found = np.empty((len(shares), len(layout), units.shape[1]))
    for part in pieces(units.shape[1], int(layout.units_in_row.max()), 8):
        ordered = [np.sort(np.ascontiguousarray(each.T)) for each in layout.split(units[:, part])]
        groups = Groups.of_sizes(np.concatenate(ordered, axis=None), np.repeat(layout.units_in_row, len(ordered[0])))
        found[..., part] = [describe.quantiles(groups, share).reshape(len(layout), -1) for share in shares]
    return list(found)


def _attained(costs: Floats, shares: Floats) -> Floats:
    """For each level and each row of costs, the quantile in which the columns weigh their `shares`."""
    costs = np.ascontiguousarray(costs)
    order, rows = np.argsort(costs), np.arange(len(costs))
    reached = np.cumsum(shares[order], axis=1)
    places = [(reached < level - 1e-9).sum(axis=1) for level in LEVELS]
    return np.array([costs[rows, order[rows, place]] for place in places])
