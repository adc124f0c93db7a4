"""The curves with one value for each solver on each instance: `profile` and `cactus`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from incumbent_proto.errors import InputError
from incumbent_proto.statuses import PROOFS
from incumbent_server.arrays import Flags, Floats, Groups, Ints, places_within
from incumbent_server.queries.curves.lines import CurveOptions, Lines, lines_of, lines_of_shares, runs_for
from incumbent_server.queries.statistics import expected_running_times
from incumbent_server.stats.describe import nested_means
from incumbent_server.store import Store
from incumbent_server.store.snapshot import Snapshot
from incumbent_server.values.layout import Layout, numbered
from incumbent_server.values.normalising import for_averaging
from incumbent_server.values.options import NON_TARGET_MEASURE_OPTIONS, Goal
from incumbent_server.values.scales import floored
from incumbent_server.values.values import Values, final_values

_PROFILE_STEPS = 500
_MOST_DRAWS = 50


@dataclass(frozen=True, kw_only=True)
class ProfileOptions(CurveOptions):
    query = "curves --kind profile"
    leaves_out = ("par", "unit")
    only_errors = True


@dataclass(frozen=True, kw_only=True)
class CactusOptions(CurveOptions):
    query = "curves --kind cactus"
    leaves_out = (*NON_TARGET_MEASURE_OPTIONS, "normalize", "shift", "ties", "par", "unit", "alpha", "resamples")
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
    values: Floats
    """It has a column for each draw of the runs."""


def profile(store: Store, snapshot: Snapshot, options: ProfileOptions) -> Profile:
    """The share of instances on which a solver is within a factor of the best (Dolan and Moré 2002)."""
    values = final_values(store.traces, runs_for(snapshot, options), options)
    values = for_averaging(store.traces, values, options, None)
    if values.scale.name == "ratio":
        values = values.unscaled()
    layout = Layout(values.selection, options.grouping)
    cells = _cells(layout, values)
    ratios = np.column_stack([_ratios_to_best(values, draw, cells.instance) for draw in cells.values.T])
    if np.isnan(ratios).any():
        raise InputError("a performance profile needs values of one sign; try --normalize error, --shift or --floor")
    x = np.unique(np.append(ratios[np.isfinite(ratios)], 1))
    x = x[np.diff(x, prepend=0) > 1e-14 * x]  # Ratios that differ by rounding are one step.
    x = x[np.unique(np.linspace(0, len(x) - 1, _PROFILE_STEPS).round().astype(int))]
    is_within = sum(draw[:, None] <= x * (1 + 1e-14) for draw in ratios.T) / ratios.shape[1]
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
    draws = cells.values.shape[1]
    is_solved = np.isfinite(cells.values)
    solved = Groups.sorted(cells.values[is_solved], np.repeat(cells.row, is_solved.sum(axis=1)), len(layout))
    times = [solved[row][draws // 2 :: draws] for row in range(len(solved))]
    columns = {"x": [np.arange(1, len(each) + 1) for each in times], "y": times}
    return Cactus(lines_of(layout, options, columns), values)


def _ratios_to_best(values: Values, of_cells: Floats, instance: Ints) -> Floats:
    """Errors are compared with the smallest error, as other values are with the best value."""
    sign, scale = values.sign, values.scale
    if scale.name == "error":
        scale = replace(scale, sign=sign, side=np.ones_like(sign))
    best = np.full(len(sign), np.inf)
    np.minimum.at(best, instance, of_cells * sign[instance])
    return replace(scale, name="ratio", reference=best * sign).apply(of_cells, instance)


def _cells(layout: Layout, values: Values) -> _Cells:
    """A cell's value is the expected running time of its runs, or for other measures their mean.

    More runs are more chances of a hit, and of a failure. So where the numbers of runs on an instance differ, each
    cell has only as many as the smallest, and the curve is the mean over draws of those.
    """
    instance = values.selection.runs.instance
    cell, first_run = numbered(layout.row_of_run, instance)
    drawn = []
    for runs in _levelled_draws(values, cell, instance[first_run]):
        if values.spent is None or values.scale.name == "error":
            drawn.append(nested_means([cell[runs]], values.value[runs]))
        else:
            times = expected_running_times(cell[runs], values.spent[runs], ~values.failed[runs])
            drawn.append(floored(times, values.scale.floor))
    return _Cells(layout.row_of_run[first_run], instance[first_run], np.column_stack(drawn))


def _levelled_draws(values: Values, cell: Ints, instance_of_cell: Ints) -> Iterator[Flags]:
    """Each draw is a window on each cell's shuffled runs, and the next moves it on by one."""
    sizes = np.bincount(cell)
    fewest = np.full(len(values.sign), sizes.max())
    np.minimum.at(fewest, instance_of_cell, sizes)
    wanted = fewest[instance_of_cell]
    if (wanted == sizes).all():
        yield np.ones(len(cell), dtype=bool)
        return
    luck = np.empty(len(cell))  # It is dealt by value, so that the order of recording changes nothing.
    luck[np.lexsort((values.cost, cell))] = np.random.default_rng(10).random(len(cell))
    place = places_within(cell, luck)
    for draw in range(min(int(sizes.max()), _MOST_DRAWS)):
        yield (place + draw) % sizes[cell] < wanted[cell]
