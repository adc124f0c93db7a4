"""The curves of hitting many targets: `ert` and `ecdf`."""

from dataclasses import dataclass

import numpy as np

from incumbent_proto.amounts import Clock, Target
from incumbent_proto.errors import InputError
from incumbent_server.arrays import Floats, Groups, pieces
from incumbent_server.queries.curves.lines import CurveOptions, Lines, lines_of, lines_of_shares, runs_for
from incumbent_server.stats import bands
from incumbent_server.stats import cuts as cut_statistics
from incumbent_server.store import Store
from incumbent_server.store.snapshot import Snapshot
from incumbent_server.values import axes, references
from incumbent_server.values.cutter import Cutter
from incumbent_server.values.layout import Layout, numbered, sum_by
from incumbent_server.values.measures.time_to_goal import goal_of
from incumbent_server.values.options import NON_TARGET_MEASURE_OPTIONS
from incumbent_server.values.parsing import read_by
from incumbent_server.values.timing import with_timing_notes

_BUDGETS_WITH_RESTARTS = 100
"""With restarts, the curve goes on to this many budgets."""


@dataclass(frozen=True, kw_only=True)
class ErtOptions(CurveOptions):
    query = "curves --kind ert"
    leaves_out = (*NON_TARGET_MEASURE_OPTIONS, "par", "shift", "ties")
    only_errors = True
    targets: tuple[Target, ...] = read_by(axes.parse_targets, ())


@dataclass(frozen=True, kw_only=True)
class EcdfOptions(ErtOptions):
    query = "curves --kind ecdf"
    cuts: axes.WantedCuts = read_by(axes.parse_cuts, axes.POINTS)
    restarts: bool = False


@dataclass(frozen=True)
class Ert:
    lines: Lines
    targets: axes.Targets
    clock: Clock


@dataclass(frozen=True)
class Ecdf:
    lines: Lines
    targets: axes.Targets | None
    """None if the one target is a proof."""
    cuts: axes.Cuts
    has_restarts: bool


def ert(store: Store, snapshot: Snapshot, options: ErtOptions) -> Ert:
    """The expected running time: what the runs spent on a target, divided by their hits. Each unit weighs the same."""
    cutter, targets = _targets(store, snapshot, options)
    if targets is None:
        raise InputError("--kind ert needs objectives to set targets on; for times to a proof, use --kind cactus")
    layout, limits = Layout(with_timing_notes(cutter), options.grouping), cutter.limits()
    times = cutter.hit_times(targets.costs, limits)
    is_hit = np.isfinite(times)
    spent = layout.unit_matrix(np.where(is_hit, times, cutter.spent(limits)[:, None]))
    hits = layout.unit_matrix(is_hit.astype(float))
    all_spent, all_hits = sum_by(layout.row_of_unit, spent), sum_by(layout.row_of_unit, hits)

    alpha, resamples = options.confidence.alpha, options.confidence.resamples
    layout.check_effort(resamples, len(targets.x))
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        expected = np.where(all_hits > 0, all_spent / all_hits, np.inf)
        of_rows = zip(layout.split(spent), layout.split(hits), strict=True)
        radius = np.array([bands.ratio_radii(own_spent, own_hits, alpha, resamples) for own_spent, own_hits in of_rows])
        low, high = expected * np.exp(-radius), expected * np.exp(radius)
    success_rate = all_hits / layout.units_in_row[:, None]
    columns = {"x": [targets.x] * len(layout), "y": expected, "low": low, "high": high, "success_rate": success_rate}
    return Ert(lines_of(layout, options, columns), targets, cutter.clock)


def ecdf(store: Store, snapshot: Snapshot, options: EcdfOptions) -> Ecdf:
    """The share of pairs of a run and a target that have been reached by each cut."""
    cutter, targets = _targets(store, snapshot, options)
    stretch = _BUDGETS_WITH_RESTARTS if options.restarts else 1
    cuts = axes.cuts_for(cutter, options.cuts, stretch, from_proofs=targets is None)
    cutter, limits = cuts.cutter, cuts.cutter.limits()
    layout = Layout(with_timing_notes(cutter), options.grouping)
    times = cutter.hit_times(None if targets is None else targets.costs, limits)
    samples = times[None]
    if options.restarts:
        samples = cut_statistics.with_restarts(times, cutter.spent(limits), _pools(layout), float(cuts.times.max()))
    shares = layout.unit_matrix(_shares_reached(samples, cuts))
    return Ecdf(lines_of_shares(layout, options, cuts.x, layout.split(shares)), targets, cuts, options.restarts)


def _targets(store: Store, snapshot: Snapshot, options: ErtOptions) -> tuple[Cutter, axes.Targets | None]:
    """Those of `--targets`, or else the one of `--target`, or else some that span the runs. None is a proof."""
    selection, wanted = runs_for(snapshot, options), options.targets
    goal = goal_of(selection, options.measuring)
    if goal and not wanted:
        if goal.target.kind == "optimal":
            return Cutter(store.traces, selection, options.cutting), None
        wanted = (goal.target,)
    selection = references.solvable(selection)
    selection = selection.noting(*references.notes_on_references(selection, options.measuring.tolerance))
    cutter = Cutter(store.traces, selection, options.cutting)
    return cutter, axes.targets_for(
        cutter, wanted, options.measuring, as_distances=options.scaling.normalize == "error"
    )


def _pools(layout: Layout) -> Groups:
    """The runs that can stand in for one another's restarts: a solver's on one instance, or in one family."""
    if layout.grouping.unit and layout.unit.kind != "runs":
        pool = layout.unit_of_run
    else:
        pool, _ = numbered(layout.row_of_run, layout.selection.runs.instance)
    return Groups.sorted(np.arange(len(pool), dtype=float), pool, int(pool.max()) + 1)


def _shares_reached(samples: Floats, cuts: axes.Cuts) -> Floats:
    """For each run and cut, from the times of hits in each sample, run and target."""
    runs = samples.shape[1]
    x, budgets = cuts.x, np.ones(runs)
    if cuts.unit == "share":
        x, budgets = x * (1 + 1e-12), cuts.times[:, -1] / x[-1]  # A hit at a cut must not be lost to rounding.
    reached = np.empty((runs, len(x)))
    for piece in pieces(runs, max(samples[:, 0].size, len(x))):
        reached[piece] = cut_statistics.shares_by(samples[:, piece] / budgets[piece, None], x)
    return reached
