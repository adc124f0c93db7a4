"""`summary --wide`: instances down and solvers across, in the objective's own units unless `--normalize` is given."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from incumbent_proto.errors import InputError, suggest
from incumbent_server.arrays import Floats
from incumbent_server.queries.columns import table_of_columns
from incumbent_server.queries.statistics import statistics
from incumbent_server.store import Store
from incumbent_server.store.snapshot import Snapshot
from incumbent_server.values import references
from incumbent_server.values.layout import Layout
from incumbent_server.values.measures.quality import Quality
from incumbent_server.values.normalising import normalised
from incumbent_server.values.options import ValueOptions, split
from incumbent_server.values.parsing import read_by
from incumbent_server.values.scales import Scale
from incumbent_server.values.selection import select
from incumbent_server.values.values import Values, final_values


@dataclass(frozen=True, kw_only=True)
class WideOptions(ValueOptions):
    query = "summary --wide"
    leaves_out = ("unit",)
    only_if_asked = ("normalize", "by", "per_instance")
    wide: bool = True
    columns: tuple[str, ...] = read_by(split, ())


@dataclass(frozen=True)
class WideSummary:
    table: pa.Table
    """A row for each instance, and a last one with the mean of each column."""
    values: Values


def wide_summary(store: Store, snapshot: Snapshot, options: WideOptions) -> WideSummary:
    if set(options.grouping.by) - {"version"}:
        raise InputError("--wide has a row for each instance, so it cannot also be --by a feature")
    values = final_values(store.traces, select(snapshot, options).shared(), options)
    values = normalised(store.traces, values, options)
    selection = values.selection
    layout = Layout(selection, replace(options.grouping, per_instance=True))
    chosen = options.columns or (("best", "mean", "sd") if layout.runs_in_row.max() > 1 else ("mean",))
    figures = _figures(layout, values, chosen)
    for name in chosen:
        if name not in figures:
            raise InputError(f"there is no column {name!r:.60}; {suggest(name, figures)}")

    columns = {"reference": values.scale.reference[selection.instances]}
    for solver, label in enumerate(selection.labels):
        for name in chosen:
            columns[f"{label} {name}"] = figures[name][layout.solver_of_row == solver].astype(float)
    with np.errstate(invalid="ignore"):
        with_means = {name: np.append(column, column.mean()) for name, column in columns.items()}
    if values.measure.is_objective and values.scale.name == "none":
        notes = references.notes_on_references(selection, options.measuring.tolerance)
        values = values.within(selection.noting(*notes))
    names = [*selection.names(selection.instances), "mean"]
    return WideSummary(table_of_columns({"instance": names, **with_means}), values)


def _figures(layout: Layout, values: Values, chosen: tuple[str, ...]) -> dict[str, Any]:
    """The summary's columns for each solver on each instance, and those that only this table has."""
    selection, runs = values.selection, values.selection.runs
    figures, _ = statistics(layout, values)
    lower_is_better = values.sign[selection.instances].repeat(len(selection.labels)) > 0
    cutter = values.measure.cutter
    figures |= {
        "best": np.where(lower_is_better, figures["min"], figures["max"]),
        "worst": np.where(lower_is_better, figures["max"], figures["min"]),
        "evaluations": layout.by_run(runs.evaluations).means(),
    }
    if cutter.time_clock == "cpu":
        figures["cpu_seconds"] = layout.by_run(runs.seconds).means()
    else:
        figures["seconds"] = layout.by_run(runs.seconds).means()
        figures["cpu_seconds"] = layout.by_run(runs.cpu_seconds).means()
    if "gap" in chosen or not cutter.has_only_cpu_totals:  # It needs traces, so it may be refused.
        figures["gap"] = layout.by_run(_gaps(values)).means()
    return figures


def _gaps(values: Values) -> Floats:
    """Each run's gap in the objective, whatever the measure. There is none to a reference of 0."""
    measure, instance = values.measure, values.selection.runs.instance
    scale, objectives = values.scale, values.raw
    if not measure.is_objective:
        sign = measure.cutter.sign
        scale = replace(Scale.plain(sign, 0, None), reference=references.best_costs(values.selection.snapshot) * sign)
        objectives = Quality(measure.cutter, measure.options).compute(None)[:, 0]
    scale = replace(scale, name="gap", shift=0 if scale.name == "error" else scale.shift)
    return np.where(scale.is_zero(scale.reference[instance]), np.nan, scale.apply(objectives, instance))
