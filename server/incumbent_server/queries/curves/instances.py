"""The curves with one value for each solver on each instance: `profile` and `cactus`."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from incumbent_proto.errors import InputError
from incumbent_proto.statuses import PROOFS
from incumbent_server.arrays import Floats, Groups, Ints
from incumbent_server.queries.curves.lines import CurveOptions, Lines, lines_of, lines_of_shares, runs_for
from incumbent_server.queries.statistics import expected_running_times
from incumbent_server.stats.describe import nested_means
from incumbent_server.store import Store
from incumbent_server.store.snapshot import Snapshot
from incumbent_server.values.layout import Layout, numbered
from incumbent_server.values.measures.measure import floored
from incumbent_server.values.options import NON_TARGET_MEASURE_OPTIONS, Goal
from incumbent_server.values.values import Values, final_values

_PROFILE_STEPS = 500


@dataclass(frozen=True, kw_only=True)
class ProfileOptions(CurveOptions):
    query = "curves --kind profile"
    leaves_out = ("normalize",)


@dataclass(frozen=True, kw_only=True)
class CactusOptions(CurveOptions):
    query = "curves --kind cactus"
    leaves_out = (*NON_TARGET_MEASURE_OPTIONS, "normalize", "shift", "ties")
    implies_target = True


@dataclass(frozen=True)
class Profile:
    lines: Lines
    values: Values


@dataclass(frozen=True)
class Cactus:
    lines: Lines
    values: Values


class _Cells(NamedTuple):
    """One element for each row of a layout on each instance."""

    row: Ints
    instance: Ints
    value: Floats


def profile(store: Store, snapshot: Snapshot, options: ProfileOptions) -> Profile:
    """The share of instances on which a solver is within a factor of the best (Dolan and Moré 2002)."""
    values = final_values(store.traces, runs_for(snapshot, options), options)
    layout = Layout(values.selection, options.grouping)
    cells, sign = _cells(layout, values), values.sign
    best = np.full(len(sign), np.inf)
    np.minimum.at(best, cells.instance, cells.value * sign[cells.instance])
    ratios = replace(values.scale, name="ratio", reference=best * sign).apply(cells.value, cells.instance)
    if np.isnan(ratios).any():
        raise InputError("a performance profile needs positive values; try --shift or --floor")
    x = np.unique(np.append(ratios[np.isfinite(ratios)], 1))
    x = x[np.unique(np.linspace(0, len(x) - 1, _PROFILE_STEPS).round().astype(int))]
    is_within = ratios[:, None] <= x * (1 + 1e-14)
    of_rows = np.split(is_within, np.cumsum(np.bincount(cells.row))[:-1])
    return Profile(lines_of_shares(layout, options, x, of_rows), values)


def cactus(store: Store, snapshot: Snapshot, options: CactusOptions) -> Cactus:
    """Each solver's times on the instances that it solved, in ascending order."""
    selection = runs_for(snapshot, options)
    if options.measuring.target is None:
        goal = Goal.of("optimal" if selection.runs.have(*PROOFS).any() else "0%")
        options = replace(options, measuring=replace(options.measuring, target=goal))
    values = final_values(store.traces, selection, options)
    layout = Layout(values.selection, options.grouping)
    cells = _cells(layout, values)
    is_solved = np.isfinite(cells.value)
    solved = Groups.sorted(cells.value[is_solved], cells.row[is_solved], len(layout))
    columns = {"x": [np.arange(1, size + 1) for size in solved.sizes], "y": [solved[row] for row in range(len(solved))]}
    return Cactus(lines_of(layout, options, columns), values)


def _cells(layout: Layout, values: Values) -> _Cells:
    """A cell's value is the expected running time of its runs, or for other measures their mean."""
    instance = values.selection.runs.instance
    cell, first_run = numbered(layout.row_of_run, instance)
    if values.spent is None:
        value = nested_means([cell], values.value)
    else:
        value = floored(expected_running_times(cell, values.spent, values.failed), values.measure.options.floor)
    return _Cells(layout.row_of_run[first_run], instance[first_run], value)
