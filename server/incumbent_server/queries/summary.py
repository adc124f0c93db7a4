"""`summary`: each solver's values in a few numbers, with an interval."""

from typing import Any

import numpy as np

from incumbent_proto.errors import InputError, suggest
from incumbent_proto.text import count
from incumbent_server.arrays import Floats, Groups
from incumbent_server.present import wording
from incumbent_server.present.answer import Answer, level, listing, number, table
from incumbent_server.stats import bootstrap, describe
from incumbent_server.store import Store
from incumbent_server.store.snapshot import Snapshot
from incumbent_server.values import references
from incumbent_server.values.layout import Layout, cell_sizes, design_text, numbered, with_features
from incumbent_server.values.measures import Values, measure
from incumbent_server.values.scales import Scale, normalised
from incumbent_server.values.selection import select
from incumbent_server.values.settings import Settings, split

NAMES = {"geomean": "geometric mean", "mean": "mean", "median": "median", "iqm": "interquartile mean"}


class SummarySettings(Settings):
    wide: bool = False
    columns: list[str] = []  # noqa: RUF012


def summary(store: Store, snapshot: Snapshot, settings: SummarySettings) -> Answer:
    if settings.wide or settings.columns:
        return _wide(store, snapshot, settings)
    selection = select(snapshot, settings)
    raw = measure(store.traces, selection if settings.per_instance else selection.shared(), settings)
    values, scale = normalised(store.traces, raw, settings, "best" if raw.kind == "quality" else "none")
    layout = Layout(values.selection, settings)
    columns, notes = statistics(layout, values, scale, raw.within(values.selection), settings)
    statistic = settings.statistic or (
        "mean" if np.isnan(columns["geomean"]).any() or scale.name == "gap" or settings.area == "aocc" else "geomean"
    )
    low, high = _intervals(layout, values, statistic, columns[statistic], _shift(scale), settings)
    if raw.kind != "quality" and scale.name == "none":
        low = np.maximum(low, 0)  # No time or area is negative.
    if (low == high).any():
        notes.append("Where all values are equal, the interval is that value: the data show no variation to go by.")
    if (np.isnan(low) & np.isfinite(columns[statistic])).any():
        notes.append(f"Some rows have too few {layout.unit_name}, or too many failures, for an interval.")

    columns |= {"low": low, "high": high}
    cost = (values.direction or 1) * columns[statistic]
    ranked = "version" not in split(settings.by)
    order = np.lexsort((columns["failed"], cost, layout.part)) if ranked else np.arange(len(layout))
    keys, first = layout.keys(order), ["instances", "runs", "failed", "geomean", "low", "high"]
    result = table(with_features(keys, {name: columns[name][order] for name in (*first, *columns)}))

    failures = bool(columns["failed"].any())
    shown = ["instances", "runs", *["failed"] * failures, statistic, "low", "high"]
    if values.kind == "time":
        shown += ["success_rate", "ert", "par"]
    elif scale.name != "ratio":
        shown += [name for name in ("mean", "median", "sd") if name != statistic]
    shown += ["relative"] * (statistic == "geomean") + ["geomean_solved"] * (
        failures and statistic == "geomean" and values.kind != "time"
    )
    how = "order-statistic" if statistic == "median" else "bootstrap-t"
    design = design_text(cell_sizes(values.selection), len(values.selection.instances))
    method = {
        "description": f"{values.when} · {design} · {level(settings.alpha)} {how} intervals over {layout.unit_name}",
        **describe_values(values, scale, settings),
        "statistic": statistic,
        "groups": result.column_names[: len(layout.parts.names)],
        "interval": how,
        "unit": layout.unit_name,
        "alpha": settings.alpha,
        "resamples": settings.resamples,
    }
    headline = _headline(layout, values, statistic, columns, cost, settings)
    return Answer(
        headline, result, method, [*values.selection.notes, *notes], [*result.column_names[: len(keys)], *shown]
    )


def describe_values(values: Values, scale: Scale | None, settings: Settings) -> dict[str, Any]:
    """The part of a method that says what the values are."""
    versions = values.selection.snapshot.versions
    return {
        "measure": values.kind,
        "value": values.noun,
        "cut": values.when,
        "clock": values.clock,
        "better": {1: "lower", -1: "higher", 0: "mixed"}[values.direction],
        "scale": scale.name if scale else "none",
        "shift": settings.shift,
        "floor": settings.floor,
        "solvers": values.selection.labels,
        "versions": [versions[index].version for index in values.selection.versions],
    }


def statistics(
    layout: Layout, values: Values, scale: Scale, raw: Values, settings: Settings
) -> tuple[dict[str, Any], list[str]]:
    """Every column but the interval."""
    x, shift, notes = values.value, _shift(scale), []
    runs, units = layout.by_run(x), layout.by_unit(x)
    # One ratio that means nothing spoils its row, and the comparison of the rows in its group.
    spoiled = np.bincount(layout.part, np.isnan(runs.reduce(np.minimum)))[layout.part] > 0
    positive = np.bincount(layout.part[layout.row], np.isfinite(x) & (x + shift <= 0))[layout.part] == 0
    positive &= scale.name != "primal gap"
    if scale.name == "none" and not positive.all():
        notes.append("Some values are zero or negative, so they have no geometric mean; --shift or --floor gives one.")
    if not values.direction:
        notes.append("The instances have different senses, so values that are not normalised have no best.")
    geomean = np.where(positive, describe.geometric_means(layout.levels, x, shift), np.nan)

    best = np.full(layout.part.max() + 1, np.inf)
    with np.errstate(divide="ignore", invalid="ignore"):
        np.fmin.at(best, layout.part, values.direction * geomean)
        ratio = geomean / (values.direction * best[layout.part])
        relative = np.where(np.isinf(geomean), np.inf, ratio**values.direction if values.direction else np.nan)
    solved, geomean_solved = _over_solved(layout, values, shift)
    if not solved.any() and values.kind == "quality" and len(layout) > 1:
        notes.append("No instance was solved by every solver, so there is no geomean_solved; try --solvers.")
    columns: dict[str, Any] = {
        "geomean": geomean,
        "relative": np.where(np.isinf(best[layout.part]), np.nan, relative),
        "mean": units.means(),
        "median": describe.quantiles(units, 0.5),
        "sd": np.sqrt(units.variances()),
        "q1": describe.quantiles(units, 0.25),
        "q3": describe.quantiles(units, 0.75),
        "min": units.reduce(np.minimum),
        "max": units.reduce(np.maximum),
        "iqm": describe.interquartile_means(runs),
        "pooled_mean": runs.means(),
        "geomean_solved": np.where(positive, geomean_solved, np.nan),
    }
    columns = {name: np.where(spoiled, np.nan, column) for name, column in columns.items()}
    failed = np.bincount(layout.row, values.failed).astype(int)
    columns = {"instances": layout.instances, "runs": layout.runs, "failed": failed, **columns, "solved": solved}
    if raw.spent is not None:
        hits = layout.runs - failed
        columns |= {
            "success_rate": layout.by_unit(1.0 - raw.failed).means(),
            "ert": np.divide(np.bincount(layout.row, raw.spent), hits, out=np.full(len(hits), np.inf), where=hits > 0),
            "par": layout.by_unit(raw.value).means(),
        }
    return columns, notes


def _shift(scale: Scale) -> float:
    """On any other scale, the shift has been applied already."""
    return scale.shift if scale.name == "none" else 0


def _over_solved(layout: Layout, values: Values, shift: float) -> tuple[Any, Floats]:
    """The number of instances on which no run of any solver failed, and the geometric mean over them."""
    instance = values.selection.runs.instance
    kept = np.bincount(instance, values.failed)[instance] == 0
    levels, members = [], np.flatnonzero(kept)
    for level_ in layout.levels:
        members, index = np.unique(level_[members], return_inverse=True)
        levels.append(index)
    means = np.full(len(layout), np.nan)
    means[members] = describe.geometric_means(levels, values.value[kept], shift)
    row = layout.row[kept]
    return np.bincount(row[numbered(row, instance[kept])[1]], minlength=len(layout)), means


def _intervals(
    layout: Layout, values: Values, statistic: str, centre: Floats, shift: float, settings: Settings
) -> tuple[Floats, Floats]:
    x, alpha = values.value, settings.alpha
    layout.check_effort(settings.resamples)
    with np.errstate(divide="ignore", invalid="ignore"):
        units = layout.by_unit(np.log(x + shift) if statistic == "geomean" else x)
    low, high, radius = np.full((3, len(layout)), np.nan)
    members = Groups.sorted(np.arange(len(x), dtype=float), layout.row, len(layout))
    for row in np.flatnonzero((layout.units > 1) & np.isfinite(centre)).tolist():
        if statistic == "median":
            low[row], high[row] = bootstrap.median_interval(units[row], alpha)
        elif statistic == "iqm":
            runs = members[row].astype(int)
            radius[row] = bootstrap.iqm_radius(x[runs], layout.unit[runs], alpha, settings.resamples)
        else:
            radius[row] = bootstrap.mean_radius(units[row], alpha, settings.resamples)
    if statistic == "median":
        return low, high
    with np.errstate(over="ignore", invalid="ignore"):
        if statistic == "geomean":
            return centre + (centre + shift) * np.expm1(-radius), centre + (centre + shift) * np.expm1(radius)
        return centre - radius, centre + radius


def _headline(
    layout: Layout, values: Values, statistic: str, columns: dict[str, Any], cost: Floats, settings: Settings
) -> str:
    name, labels = f"{NAMES[statistic]} {values.noun}", [values.selection.labels[solver] for solver in layout.solver]
    hits = wording.hits(values) if values.kind == "time" else ""
    if layout.parts.names:
        return f"{name} of {count(len(set(labels)), 'solver')}, for each {listing(layout.parts.names)}{hits}"
    if not values.direction or not np.isfinite(cost).any():
        return f"{name}: no solver has a finite one to rank by{hits}" if values.direction else f"{name}{hits}"
    best = np.flatnonzero(cost == np.nanmin(cost))
    row = best[0]
    ends = [number(columns[end][row]) for end in ("low", "high") if not np.isnan(columns[end][row])]
    figure = number(columns[statistic][row]) + (
        f" ({level(settings.alpha)} interval {' to '.join(ends)})" if ends else ""
    )
    if len(layout) == 1:
        return f"the {name} of {labels[row]} is {figure}{hits}"
    verb, extreme = "has" if len(best) == 1 else "share", "lowest" if values.direction > 0 else "highest"
    return f"{listing(labels[row] for row in best)} {verb} the {extreme} {name}: {figure}{hits}"


def _wide(store: Store, snapshot: Snapshot, settings: SummarySettings) -> Answer:
    """Instances down and solvers across, in the objective's own units unless `--normalize` is given."""
    if split(settings.by) not in ([], ["version"]):
        raise InputError("--wide has a row for each instance, so it cannot also be --by a feature")
    settings.per_instance = True
    if "normalize" not in settings.asked:
        settings.normalize = None
    raw = measure(store.traces, select(snapshot, settings).shared(), settings)
    values, scale = normalised(store.traces, raw, settings, "none")
    raw, selection = raw.within(values.selection), values.selection
    layout, instance = Layout(selection, settings), selection.runs.instance
    columns, _ = statistics(layout, values, scale, raw, settings)
    lower = values.sign[selection.instances].repeat(len(selection.labels)) > 0
    gaps = Scale("gap", "", scale.reference, raw.sign, settings.shift).apply(raw.value, instance)
    columns |= {
        "best": np.where(lower, columns["min"], columns["max"]),
        "worst": np.where(lower, columns["max"], columns["min"]),
        "gap": layout.by_run(gaps).means(),
        **{clock: layout.by_run(getattr(selection.runs, clock)).means() for clock in ("seconds", "evaluations")},
    }
    chosen = split(settings.columns) or (["best", "mean", "sd"] if layout.runs.max() > 1 else ["mean"])
    for name in chosen:
        if name not in columns:
            raise InputError(f"there is no column {name!r:.60}; {suggest(name, columns)}")
    wide = {"reference": scale.reference[selection.instances]}
    for solver, label in enumerate(selection.labels):
        wide |= {f"{label} {name}": columns[name][layout.solver == solver].astype(float) for name in chosen}
    with np.errstate(invalid="ignore"):
        wide = {name: np.append(column, column.mean()) for name, column in wide.items()}
    if raw.kind == "quality" and scale.name == "none":
        selection = references.explained(selection, settings)
    design = design_text(layout.runs, len(selection.instances))
    method = {"description": f"{values.when} · {design} · the last row is the mean of each column", "wide": True}
    result = table({"instance": [*selection.names(selection.instances), "mean"], **wide})
    return Answer(
        f"{values.noun} on each instance", result, method | describe_values(values, scale, settings), selection.notes
    )
