"""`summary`: each solver's values in a few numbers, with an interval."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
import pyarrow as pa

from incumbent_server.arrays import Floats
from incumbent_server.queries.columns import table_of_columns
from incumbent_server.queries.statistics import statistics
from incumbent_server.stats import bootstrap
from incumbent_server.store import Store
from incumbent_server.store.snapshot import Snapshot
from incumbent_server.values.layout import Layout, with_features
from incumbent_server.values.normalising import for_averaging
from incumbent_server.values.notes import Note
from incumbent_server.values.options import Confidence, Statistic, ValueOptions
from incumbent_server.values.selection import select
from incumbent_server.values.values import Values, final_values

_FIRST_COLUMNS = ("instances", "runs", "failed", "geomean", "low", "high")


@dataclass(frozen=True, kw_only=True)
class SummaryOptions(ValueOptions):
    query = "summary"
    confidence: Confidence
    statistic: Statistic | None = None
    wide: bool = False
    """Always false here, since true selects the query in `wide.py`."""


class Interval(Enum):
    NO_VARIATION = auto()
    TOO_FEW = auto()


@dataclass(frozen=True)
class SummaryResult:
    table: pa.Table
    """A row for each solver in each group: the best first, or with `--by version` the oldest."""
    values: Values
    layout: Layout
    statistic: Statistic
    """What the intervals are for."""
    confidence: Confidence
    labels: list[str]
    """The solver of each row."""
    leading_rows: list[int]
    """The rows that share the best finite figure."""
    notes: list[Note]


def summary(store: Store, snapshot: Snapshot, options: SummaryOptions) -> SummaryResult:
    selection = select(snapshot, options)
    values = final_values(store.traces, selection if options.grouping.per_instance else selection.shared(), options)
    values = for_averaging(store.traces, values, options, options.statistic)
    layout = Layout(values.selection, options.grouping)
    columns, notes = statistics(layout, values)
    statistic = options.statistic or values.natural_average

    low, high = _intervals(layout, values, statistic, columns[statistic], options.confidence)
    if values.scale.name == "error" or (values.scale.name == "none" and not values.measure.is_objective):
        low = np.maximum(low, values.scale.least if values.scale.name == "error" else 0)  # No value can be lower.
    if (low == high).any():
        notes.append(Note(Interval.NO_VARIATION))
    if (np.isnan(low) & np.isfinite(columns[statistic])).any():
        notes.append(Note(Interval.TOO_FEW, unit=layout.unit))
    columns |= {"low": low, "high": high}

    cost = (values.direction or 1) * columns[statistic]
    order = np.arange(len(layout))
    if not options.grouping.by_version:
        on_solved = (values.direction or 1) * columns["geomean_solved"]
        failure_rates = layout.by_unit(values.failed.astype(float)).means()
        order = np.lexsort((on_solved, failure_rates, cost, layout.part_of_row))
    ordered = {name: columns[name][order] for name in (*_FIRST_COLUMNS, *columns)}
    return SummaryResult(
        table=table_of_columns(with_features(layout.keys(order), ordered)),
        values=values,
        layout=layout,
        statistic=statistic,
        confidence=options.confidence,
        labels=[values.selection.labels[solver] for solver in layout.solver_of_row[order].tolist()],
        leading_rows=_lowest(cost[order]),
        notes=[*values.selection.notes, *notes],
    )


def _lowest(costs: Floats) -> list[int]:
    if not np.isfinite(costs).any():
        return []
    return [int(row) for row in np.flatnonzero(costs == np.nanmin(costs))]


def _intervals(
    layout: Layout, values: Values, statistic: Statistic, centre: Floats, confidence: Confidence
) -> tuple[Floats, Floats]:
    alpha, resamples = confidence.alpha, confidence.resamples
    layout.check_effort(resamples)
    rows = np.flatnonzero((layout.units_in_row > 1) & np.isfinite(centre)).tolist()
    units = layout.by_unit(values.scale.logs(values.value) if statistic == "geomean" else values.value)
    if statistic == "median":
        low, high = np.full((2, len(layout)), np.nan)
        for row in rows:
            low[row], high[row] = bootstrap.median_interval(units[row], alpha)
        return low, high

    below, above = np.full((2, len(layout)), np.nan)
    if statistic == "iqm":
        members = layout.members()
        for row in rows:
            runs = members[row]
            below[row], above[row] = bootstrap.iqm_reach(values.value[runs], layout.unit_of_run[runs], alpha, resamples)
    else:
        for row in rows:
            below[row], above[row] = bootstrap.mean_reach(units[row], alpha, resamples)
    if statistic == "geomean":
        return values.scale.around(centre, below, above)
    with np.errstate(over="ignore", invalid="ignore"):
        return centre - below, centre + above
