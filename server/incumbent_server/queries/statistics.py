"""The columns that describe each row's values, for the summary and for its wide form."""

from enum import Enum, auto
from typing import Any

import numpy as np

from incumbent_server.arrays import Flags, Floats, Ints
from incumbent_server.stats import describe
from incumbent_server.values.layout import Layout, numbered
from incumbent_server.values.notes import Note
from incumbent_server.values.scales import floored
from incumbent_server.values.values import Values


class Lacking(Enum):
    """Why a column is empty."""

    NO_GEOMEAN = auto()
    NO_BEST = auto()
    NONE_SOLVED_BY_ALL = auto()


def statistics(layout: Layout, values: Values) -> tuple[dict[str, Any], list[Note]]:
    """Every column but the interval, with an element for each row of the layout."""
    runs, units = layout.by_run(values.value), layout.by_unit(values.value)
    has_geomean = _has_geomean(layout, values)
    geomean = np.where(has_geomean, values.scale.geomeans(layout.levels, values.value), np.nan)
    solved, geomean_solved = _over_solved(layout, values)
    figures = {
        "geomean": geomean,
        "relative": _relative_to_best(layout, geomean, values.direction),
        "mean": units.means(),
        "median": describe.quantiles(units, 0.5),
        "sd": np.sqrt(units.variances()),
        "q1": describe.quantiles(units, 0.25),
        "q3": describe.quantiles(units, 0.75),
        "min": units.reduce(np.minimum),
        "max": units.reduce(np.maximum),
        "iqm": describe.interquartile_means(runs),
        "pooled_mean": runs.means(),
        "geomean_solved": np.where(has_geomean, geomean_solved, np.nan),
    }
    # One ratio that means nothing spoils its row, and the comparison of the rows in its group.
    is_spoiled = _anywhere_in_group(layout, np.isnan(values.value))
    failed = np.bincount(layout.row_of_run, values.failed).astype(int)
    columns = {
        "instances": layout.instances_in_row,
        "runs": layout.runs_in_row,
        "failed": failed,
        **{name: np.where(is_spoiled, np.nan, column) for name, column in figures.items()},
        "solved": solved,
    }
    if layout.unit.kind == "families":
        columns["families"] = layout.units_in_row
    if values.spent is not None:
        columns["success_rate"] = layout.by_unit(1.0 - values.failed).means()
        spent, hits = layout.unit_matrix(np.column_stack([values.spent, ~values.failed])).T
        columns["ert"] = expected_running_times(layout.row_of_unit, spent, hits)
        columns["par"] = layout.by_unit(floored(values.raw, values.scale.floor)).means()

    notes = []
    if values.scale.name == "none" and not has_geomean.all():
        notes.append(Note(Lacking.NO_GEOMEAN))
    if not values.direction:
        notes.append(Note(Lacking.NO_BEST))
    if not solved.any() and values.measure.is_objective and len(layout) > 1:
        notes.append(Note(Lacking.NONE_SOLVED_BY_ALL))
    return columns, notes


def expected_running_times(group: Ints, spent: Floats, hits: Floats | Flags) -> Floats:
    """For each group of runs or units, all that they spent divided by their hits."""
    all_hits = np.bincount(group, hits)
    times = np.full(len(all_hits), np.inf)
    np.divide(np.bincount(group, spent), all_hits, out=times, where=all_hits > 0)
    return times


def _anywhere_in_group(layout: Layout, runs: Flags) -> Flags:
    """For each row, whether a run of any row in its group is flagged."""
    return np.bincount(layout.part_of_row[layout.row_of_run], runs)[layout.part_of_row] > 0


def _has_geomean(layout: Layout, values: Values) -> Flags:
    return ~_anywhere_in_group(layout, values.scale.has_no_logarithm(values.value))


def _relative_to_best(layout: Layout, geomean: Floats, direction: int) -> Floats:
    """Each row's geometric mean, as a cost relative to the best in its group."""
    if not direction:
        return np.where(np.isinf(geomean), np.inf, np.nan)
    lowest_cost = np.full(layout.part_of_row.max() + 1, np.inf)
    with np.errstate(divide="ignore", invalid="ignore"):
        np.fmin.at(lowest_cost, layout.part_of_row, direction * geomean)
        best = direction * lowest_cost[layout.part_of_row]
        relative: Floats = np.maximum(geomean / best, best / geomean)
    relative[geomean == best] = 1
    relative[np.sign(geomean) * np.sign(best) < 0] = np.nan
    relative[np.isinf(geomean)] = np.inf
    relative[np.isinf(best)] = np.nan
    return relative


def _over_solved(layout: Layout, values: Values) -> tuple[Ints, Floats]:
    """For each row, the number of instances on which no run of any solver failed, and the geometric mean over them."""
    instance = values.selection.runs.instance
    kept = np.bincount(instance, values.failed)[instance] == 0
    # Each level is numbered anew, without the cells, units and rows that have no run left.
    levels, members = [], np.flatnonzero(kept)
    for level in layout.levels:
        members, renumbered = np.unique(level[members], return_inverse=True)
        levels.append(renumbered)
    means = np.full(len(layout), np.nan)
    means[members] = values.scale.geomeans(levels, values.value[kept])
    row = layout.row_of_run[kept]
    _, one_for_each_instance = numbered(row, instance[kept])
    return np.bincount(row[one_for_each_instance], minlength=len(layout)), means
