"""`curves`: whole curves over time, targets, instances or a feature."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import msgspec
import numpy as np

from incumbent_proto import limits
from incumbent_proto.errors import InputError
from incumbent_proto.messages import PROOFS
from incumbent_proto.text import count
from incumbent_server.arrays import Floats, Groups, pieces, piecewise
from incumbent_server.present.answer import Answer, level, listing, table
from incumbent_server.queries.summary import NAMES, SummarySettings, summary
from incumbent_server.stats import bands, cuts, describe
from incumbent_server.store import Store
from incumbent_server.store.snapshot import Snapshot
from incumbent_server.values import axes, references
from incumbent_server.values.cutter import Cutter
from incumbent_server.values.layout import Layout, cell_sizes, design_text, numbered, sum_by, with_features
from incumbent_server.values.measures import Values, hit_times, measure, target_of
from incumbent_server.values.scales import Scale, scale_for
from incumbent_server.values.selection import Selection, select
from incumbent_server.values.settings import Settings, split

LEVELS = (0.1, 0.25, 0.5, 0.75, 0.9)
_RESTARTS = 100
"""With restarts, the curve goes on to this many budgets."""
_PROFILE_STEPS = 500


class CurvesSettings(Settings):
    kind: Literal["progress", "ert", "ecdf", "attainment", "profile", "cactus", "scaling"] = "progress"
    cuts: list[str] = []  # noqa: RUF012
    targets: list[str] = []  # noqa: RUF012
    restarts: bool = False
    feature: str | None = None


@dataclass
class Lines:
    """A line for each row of a layout. Each column has an array for each line."""

    layout: Layout
    x_title: str
    y_title: str
    better: str
    columns: dict[str, Any]
    band: str = ""
    method: dict[str, Any] = field(default_factory=dict)


def curves(store: Store, snapshot: Snapshot, settings: CurvesSettings) -> Answer:
    for option, kinds in (
        ("cuts", "progress attainment ecdf"),
        ("targets", "ert ecdf"),
        ("restarts", "ecdf"),
        ("feature", "scaling"),
    ):
        if getattr(settings, option) and settings.kind not in kinds.split():
            raise InputError(f"--{option} is for --kind {listing(kinds.split())}")
    if settings.kind == "scaling":
        return _scaling(store, snapshot, settings)
    if "resamples" not in settings.asked:
        settings.resamples = 999
    selection = select(snapshot, settings)
    lines = _KINDS[settings.kind](store, selection if settings.per_instance else selection.shared(), settings)
    layout, selection = lines.layout, lines.layout.selection
    sizes = [len(line) for line in lines.columns["y"]]
    if sum(sizes) > limits.ROWS:
        raise InputError(f"that is {sum(sizes):,} points, and the limit is {limits.ROWS:,}")
    absent = np.full(sum(sizes), np.nan)
    columns = {"x": absent, "y": absent, "low": absent, "high": absent}
    columns |= {name: np.concatenate(list(column)) for name, column in lines.columns.items()}
    keys = table(layout.keys()).take(np.repeat(np.arange(len(layout)), sizes))
    result = table(with_features(dict(zip(keys.column_names, keys.columns, strict=True)), columns))
    band = f" · {lines.band}" if lines.band else ""
    method = {
        "description": design_text(cell_sizes(selection), len(selection.instances)) + band,
        "kind": settings.kind,
        "x": lines.x_title,
        "y": lines.y_title,
        "better": lines.better,
        "groups": result.column_names[: len(layout.parts.names)],
        "alpha": settings.alpha,
        **lines.method,
    }
    shown = [name for name in result.column_names if result[name].null_count < len(result) or name == "y"]
    return Answer(f"{lines.y_title}, over {lines.x_title}", result, method, selection.notes, shown)


def _normalised_curves(
    store: Store, selection: Selection, settings: CurvesSettings
) -> tuple[Cutter, axes.Cuts, Floats, Values, Scale]:
    """Each run's normalised quality at each cut. References are those of the final values, the same at every cut."""
    if settings.asked & {"target", "area"}:
        raise InputError(f"--kind {settings.kind} shows quality over time, so it takes no --target or --area")
    settings.target = settings.area = None
    final = measure(store.traces, selection, settings)
    if final.kind != "quality":
        raise InputError("the runs have no objectives; try --kind cactus, profile or ecdf")
    selection, scale = scale_for(store.traces, final, settings, "best")
    cutter = Cutter(store.traces, selection, settings)
    at = axes.cuts_for(cutter, settings.cuts)
    quality, instance = axes.quality_at(cutter, at), selection.runs.instance[:, None]
    values = piecewise(scale.apply, quality, instance)
    if settings.normalize is None and np.isnan(values).any():
        scale = replace(scale, name="primal gap")
        values = piecewise(scale.apply, quality, instance)
    return cutter, at, values, final, scale


def _progress(store: Store, selection: Selection, settings: CurvesSettings) -> Lines:
    cutter, at, values, final, scale = _normalised_curves(store, selection, settings)
    layout, shift = Layout(cutter.selection, settings), scale.shift * (scale.name == "none")
    positive = scale.name in ("ratio", "none") and not (np.isfinite(values) & (values <= -shift)).any()
    statistic = settings.statistic or ("geomean" if positive else "mean")
    if statistic == "iqm" or (statistic == "geomean" and not positive):
        raise InputError("a curve's --statistic is mean, median or, for positive values, geomean")

    def centre(values: Floats) -> tuple[Floats, list[Floats]]:
        """The curves, and the units on the scale on which they are averaged."""
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            if statistic == "geomean":
                values = piecewise(lambda rows: np.where(np.isinf(rows), rows, np.log(rows + shift)), values)
            units = layout.unit_matrix(values)
            if statistic == "median":
                return _quantiles(layout, units, 0.5)[0], []
            means = sum_by(layout.levels[2], units) / layout.units[:, None]
            return np.where(
                np.isinf(means), means, np.exp(means) - shift
            ) if statistic == "geomean" else means, layout.split(units)

    y, units = centre(values)
    q1, q3 = _quantiles(layout, layout.unit_matrix(values), 0.25, 0.75)
    low, high, band = q1, q3, f"the band holds the middle half of the {layout.unit_name}"
    if statistic != "median":
        layout.check_effort(settings.resamples, len(at.x))
        radius = np.array([bands.mean_radii(each, settings.alpha, settings.resamples) for each in units])
        with np.errstate(invalid="ignore", over="ignore"):
            low, high = (y + ((y + shift) * np.expm1(r) if statistic == "geomean" else r) for r in (-radius, radius))
        band = _simultaneous("max-T bootstrap", layout, settings)
    columns = {"x": [at.x] * len(layout), "y": y, "low": low, "high": high, "q1": q1, "q3": q3}
    if not np.isnan(cutter.runs.bound).all():
        instance = cutter.runs.instance[:, None]
        bounds = -cutter.costs_at(cutter.clock, at.times, "bound") * cutter.sign[instance]
        bound = centre(np.where(np.isinf(bounds), np.nan, scale.apply(bounds, instance)))[0]
        columns["bound"] = -bound if scale.name == "primal gap" else bound
    title = f"{NAMES[statistic]} {scale.noun(final.noun)}"
    return Lines(
        layout,
        _time_title(at),
        title,
        _better(final, scale),
        columns,
        band,
        {"statistic": statistic, "scale": scale.name},
    )


def _attainment(store: Store, selection: Selection, settings: CurvesSettings) -> Lines:
    """The quality that a given share of runs has attained by each cut, with every instance weighing the same."""
    cutter, at, values, final, scale = _normalised_curves(store, selection, settings)
    layout = Layout(cutter.selection, settings)
    sign = (final.direction or 1) if scale.name == "none" else 1
    cell, unit, _ = layout.levels
    weight = 1 / (np.bincount(cell)[cell] * np.bincount(unit)[layout.unit])
    members, ys = layout.by_run(np.arange(len(values), dtype=float)), []
    for row in range(len(layout)):
        runs = members[row].astype(int)
        shares, parts = weight[runs] / layout.units[row], pieces(len(at.x), len(runs), 8)
        ys.append(sign * np.hstack([_attained(sign * values[runs, part].T, shares) for part in parts]).ravel())
    columns = {"x": [np.tile(at.x, len(LEVELS))] * len(ys), "y": ys, "level": [np.repeat(LEVELS, len(at.x))] * len(ys)}
    title = f"{scale.noun(final.noun)} that a share (level) of the runs attains"
    return Lines(layout, _time_title(at), title, _better(final, scale), columns, method={"scale": scale.name})


def _attained(costs: Floats, shares: Floats) -> Floats:
    """For each level and each row of costs, the weighted quantile."""
    order = np.argsort(costs := np.ascontiguousarray(costs))
    reached, rows = np.cumsum(shares[order], axis=1), np.arange(len(costs))
    return np.array([costs[rows, order[rows, (reached < share - 1e-9).sum(axis=1)]] for share in LEVELS])


def _hits(store: Store, selection: Selection, settings: CurvesSettings) -> tuple[Cutter, axes.Targets | None]:
    target = target_of(selection, settings)
    if target and target.kind == "optimal" and not settings.targets:
        return Cutter(store.traces, selection, settings), None
    cutter = Cutter(store.traces, references.explained(references.solvable(selection), settings), settings)
    return cutter, axes.targets_for(cutter, settings.targets or ([str(settings.target)] if target else []))


def _ert(store: Store, selection: Selection, settings: CurvesSettings) -> Lines:
    cutter, targets = _hits(store, selection, settings)
    if targets is None:
        raise InputError("--kind ert needs objectives to set targets on; for times to a proof, use --kind cactus")
    layout = Layout(cutter.selection, settings)
    times, ran, _ = hit_times(cutter, targets.costs)
    hit = np.isfinite(times)
    spent, hits = sum_by(layout.unit, np.where(hit, times, ran[:, None])), sum_by(layout.unit, hit.astype(float))
    total, reached = (sum_by(layout.levels[2], each) for each in (spent, hits))
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        ert = np.where(reached > 0, total / reached, np.inf)
        layout.check_effort(settings.resamples, len(targets.x))
        pairs = zip(layout.split(spent), layout.split(hits), strict=True)
        radius = np.array([bands.ratio_radii(*pair, settings.alpha, settings.resamples) for pair in pairs])
        low, high = ert * np.exp(-radius), ert * np.exp(radius)
    columns = {
        "x": [targets.x] * len(layout),
        "y": ert,
        "low": low,
        "high": high,
        "success_rate": reached / layout.runs[:, None],
    }
    x_title = (
        "target"
        if targets.unit == "value"
        else f"target {targets.unit} to the reference".replace(" in % to the reference", " to the reference, in %")
    )
    band = _simultaneous("jackknife", layout, settings)
    return Lines(
        layout, x_title, f"expected running time, in {cutter.clock}", "lower", columns, band, {"targets": targets.unit}
    )


def _ecdf(store: Store, selection: Selection, settings: CurvesSettings) -> Lines:
    cutter, targets = _hits(store, selection, settings)
    layout, stretch = Layout(cutter.selection, settings), _RESTARTS if settings.restarts else 1
    at = axes.cuts_for(cutter, settings.cuts, stretch, from_proofs=targets is None)
    times, ran, _ = hit_times(cutter, targets and targets.costs)
    samples = times[None]
    if settings.restarts:
        pool = (
            layout.unit
            if settings.unit and layout.unit_name != "runs"
            else numbered(layout.row, cutter.runs.instance)[0]
        )
        pools = Groups.sorted(np.arange(len(times), dtype=float), pool, int(pool.max()) + 1)
        samples = cuts.with_restarts(times, ran, pools, float(at.times.max()))
    scale = at.times[:, -1] / at.x[-1] if at.unit == "share" else np.ones(len(times))
    x, reached = at.x * (1 + 1e-12 * (at.unit == "share")), np.empty((len(times), len(at.x)))
    for runs in pieces(len(times), max(samples[:, 0].size, len(x))):
        reached[runs] = cuts.shares_by(samples[:, runs] / scale[runs, None], x)
    shares = layout.unit_matrix(reached)
    what = "runs with a proof" if targets is None else f"run–target pairs reached ({count(len(targets.x), 'target')})"
    title = f"share of {what}" + ", with simulated restarts" * settings.restarts
    return _shares(layout, at.x, layout.split(shares), _time_title(at), title, settings)


def _instance_values(
    store: Store, selection: Selection, settings: CurvesSettings
) -> tuple[Values, Layout, Any, Any, Floats]:
    """The row, instance and value of each cell: the expected running time, or else the mean of its runs."""
    values = measure(store.traces, selection, settings)
    layout, instance = Layout(values.selection, settings), values.selection.runs.instance
    cell, run = numbered(layout.row, instance)
    if values.spent is None:
        return values, layout, layout.row[run], instance[run], describe.nested_means([cell], values.value)
    hits = np.bincount(cell, ~values.failed)
    ert = np.divide(np.bincount(cell, values.spent), hits, out=np.full(len(hits), np.inf), where=hits > 0)
    return (
        values,
        layout,
        layout.row[run],
        instance[run],
        ert if settings.floor is None else np.maximum(ert, settings.floor),
    )


def _profile(store: Store, selection: Selection, settings: CurvesSettings) -> Lines:
    """Dolan and Moré (2002)."""
    values, layout, row, instance, value = _instance_values(store, selection, settings)
    best = np.full(len(values.sign), np.inf)
    np.minimum.at(best, instance, value * values.sign[instance])
    ratios = Scale("ratio", "", best * values.sign, values.sign, settings.shift).apply(value, instance)
    if np.isnan(ratios).any():
        raise InputError("a performance profile needs positive values; try --shift or --floor")
    x = np.unique(np.append(ratios[np.isfinite(ratios)], 1))
    x = x[np.unique(np.linspace(0, len(x) - 1, _PROFILE_STEPS).round().astype(int))]
    within = np.split(ratios[:, None] <= x * (1 + 1e-14), np.cumsum(np.bincount(row))[:-1])
    layout.unit_name = "instances"
    return _shares(
        layout,
        x,
        within,
        f"{values.noun} relative to the best solver's ({values.when})",
        "share of instances",
        settings,
    )


def _cactus(store: Store, selection: Selection, settings: CurvesSettings) -> Lines:
    if settings.target is None:
        settings.target, settings.area = "optimal" if selection.runs.have(*PROOFS).any() else "0%", None
    values, layout, row, _, value = _instance_values(store, selection, settings)
    solved = Groups.sorted(value[np.isfinite(value)], row[np.isfinite(value)], len(layout))
    columns = {"x": [np.arange(1, size + 1) for size in solved.sizes], "y": [solved[row] for row in range(len(solved))]}
    return Lines(layout, "instances solved", values.when.partition(", PAR")[0], "lower", columns)


def _scaling(store: Store, snapshot: Snapshot, settings: CurvesSettings) -> Answer:
    by = split(settings.by)
    if (feature := settings.feature or (by.pop() if by else None)) is None:
        raise InputError(f"--kind scaling needs --feature, such as {listing(snapshot.instances.features) or 'a size'}")
    shared = {name: getattr(settings, name) for name in Settings.__struct_fields__}
    by = [*(name for name in by if name != feature), feature]
    answer = summary(store, snapshot, msgspec.structs.replace(SummarySettings(**shared), by=by))
    rows, statistic = answer.table, answer.method["statistic"]
    *groups, along = rows.column_names[: len([name for name in by if name != "version"])]
    kept = [name for name in (*groups, "solver", "version") if name in rows.column_names]
    more = [name for name in ("low", "high", "instances", "failed", "success_rate", "ert") if name in rows.column_names]
    result = table(
        {
            **{name: rows[name] for name in kept},
            "x": rows[along],
            "y": rows[statistic],
            **{name: rows[name] for name in more},
        }
    )
    title = f"{NAMES[statistic]} {answer.method['value']}"
    method = answer.method | {"kind": "scaling", "x": feature, "y": title, "groups": groups}
    method["description"] += ", each for one point"
    result = result.sort_by([(name, "ascending") for name in (*kept, "x")])
    return Answer(f"{title}, over {feature}", result, method, answer.notes)


def _shares(layout: Layout, x: Floats, units: list[Floats], x_title: str, y_title: str, settings: Settings) -> Lines:
    layout.check_effort(settings.resamples, len(x))
    low, high = zip(*(bands.share_band(each, settings.alpha, settings.resamples) for each in units), strict=True)
    columns = {"x": [x] * len(units), "y": [each.mean(axis=0) for each in units], "low": low, "high": high}
    return Lines(layout, x_title, y_title, "higher", columns, _simultaneous("Clopper–Pearson", layout, settings))


def _quantiles(layout: Layout, units: Floats, *shares: float) -> list[Floats]:
    found = np.empty((len(shares), len(layout), units.shape[1]))
    for part in pieces(units.shape[1], int(layout.units.max()), 8):
        ordered = [np.sort(np.ascontiguousarray(each.T)) for each in layout.split(units[:, part])]
        groups = Groups.of_sizes(np.concatenate(ordered, axis=None), np.repeat(layout.units, len(ordered[0])))
        found[..., part] = [describe.quantiles(groups, share).reshape(len(layout), -1) for share in shares]
    return list(found)


def _simultaneous(how: str, layout: Layout, settings: Settings) -> str:
    return f"{level(settings.alpha)} {how} bands over {layout.unit_name}, which hold at all points at once"


def _time_title(at: axes.Cuts) -> str:
    return "share of the budget" if at.unit == "share" else at.unit


def _better(values: Values, scale: Scale) -> str:
    return "higher" if scale.name == "none" and values.direction < 0 else "lower"


_KINDS: dict[str, Callable[[Store, Selection, CurvesSettings], Lines]] = {
    "progress": _progress,
    "attainment": _attainment,
    "ert": _ert,
    "ecdf": _ecdf,
    "profile": _profile,
    "cactus": _cactus,
}
