"""`audit`: the ways in which a comparison can mislead. Each check yields a note for each finding."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from incumbent_proto.amounts import CLOCK_UNITS
from incumbent_proto.errors import InputError, RefusedError
from incumbent_proto.statuses import PROOFS
from incumbent_server.arrays import Flags, Groups
from incumbent_server.queries.comparing.comparison import Comparison, compare_pairs
from incumbent_server.queries.comparing.costs import costs_for
from incumbent_server.queries.comparing.over_time import leads_over_time
from incumbent_server.queries.comparing.pairing import Pairing, Rivals, choose_rivals, comparable
from incumbent_server.store import Store, listings
from incumbent_server.store.snapshot import Snapshot
from incumbent_server.values import features, references
from incumbent_server.values.cutter import Cutter
from incumbent_server.values.layout import numbered
from incumbent_server.values.notes import Caveat, Note, NothingLeftError, Tally, Timing, Unit
from incumbent_server.values.options import Measuring, Scaling, TestOptions
from incumbent_server.values.selection import RunSet, counting, runs_not_made, select
from incumbent_server.values.solvers import Solvers
from incumbent_server.values.timing import with_timing_notes
from incumbent_server.values.values import final_values

_FEW_UNITS = 10
_TINY = 0.005
_MOST_PAIRS = 28
"""With more pairs than this, only neighbours in the order of the solvers are checked."""
_CUTS = 20


@dataclass(frozen=True, kw_only=True)
class AuditOptions(TestOptions):
    query = "audit"


class Finding(Enum):
    UNEQUAL_BUDGETS = auto()
    UNUSED_BUDGETS = auto()
    UNEQUAL_RUN_COUNTS = auto()
    MISSING_RUNS = auto()
    FEW_INSTANCES = auto()
    UNEQUAL_TUNING = auto()
    CRASHED_RUNS = auto()
    INVALID_RUNS = auto()
    FALSE_PROOFS = auto()
    FALSE_BOUNDS = auto()
    LATE_RESULTS = auto()
    UNVERIFIED_RUNS = auto()
    REPEATED_SEEDS = auto()
    SEED_IGNORED = auto()
    REPLACED_ATTEMPTS = auto()
    REPLACED_CRASHES = auto()
    RETRIED_CRASHES = auto()
    REPLACED_WRONG_ANSWERS = auto()
    MIXED_HARDWARE = auto()
    OVERLOADED_MACHINE = auto()
    DELETED_RUNS = auto()
    PLAN_RAISED = auto()
    WINNER_CHANGES = auto()
    TINY_DIFFERENCE = auto()
    RESTS_ON_ONE_INSTANCE = auto()
    NOT_CHECKED = auto()


@dataclass(frozen=True)
class AuditResult:
    findings: list[Note]
    """Of a `Finding`, of a doubt about proofs, or of `Timing`."""


class _Study(NamedTuple):
    store: Store
    selection: RunSet
    cutter: Cutter
    options: AuditOptions


def audit(store: Store, snapshot: Snapshot, options: AuditOptions) -> AuditResult:
    selection = select(snapshot, options)
    if options.testing.baseline:
        Solvers(snapshot).find(options.testing.baseline)
    with suppress(NothingLeftError):  # A mistake in the options must be an error, and not a clean bill.
        costs_for(store.traces, final_values(store.traces, selection, options), options)
    study = _Study(store, selection, Cutter(store.traces, selection, options.cutting), options)
    return AuditResult([finding for check in _CHECKS for finding in check(study)])


def _budgets(study: _Study) -> Iterator[Note]:
    for note in study.selection.noted(Tally.OTHER_BUDGET):
        yield replace(note, kind=Finding.UNUSED_BUDGETS)
    for clock in study.cutter.trace_clocks:
        budgets = np.nan_to_num(study.cutter.budgets(clock), nan=np.inf)
        had_more = budgets > study.cutter.on_instance(np.fmin, budgets)
        if had_more.any():
            yield replace(study.selection.note_on(Finding.UNEQUAL_BUDGETS, had_more), names=(CLOCK_UNITS[clock],))


def _run_counts(study: _Study) -> Iterator[Note]:
    selection, snapshot = study.selection, study.selection.snapshot
    counts = np.zeros((len(selection.labels), len(snapshot.instances.names)), dtype=int)
    np.add.at(counts, (selection.solver, selection.runs.instance), 1)
    if uneven := int(np.count_nonzero(np.ptp(counts, axis=0))):
        totals = tuple(counts.sum(axis=1).tolist())
        yield Note(Finding.UNEQUAL_RUN_COUNTS, solvers=tuple(selection.labels), counts=totals, number=uneven)
    missing = (runs_not_made(snapshot, version) for version in selection.versions)
    yield from counting(Finding.MISSING_RUNS, dict(zip(selection.labels, missing, strict=True)))

    grouping = study.options.grouping
    family = features.families(snapshot.instances, grouping, selection.instances)
    units = len(np.unique(family[counts.all(axis=0)]))
    if units < _FEW_UNITS:
        yield Note(Finding.FEW_INSTANCES, number=units, unit=Unit("families" if grouping.unit else "instances"))


def _proofs(study: _Study) -> Iterator[Note]:
    yield from references.notes_on_proofs(study.selection)
    yield from study.selection.noted(Caveat.DISPUTED)
    yield from study.selection.noted(Caveat.TABLE_SUSPECT)


def _tuning(study: _Study) -> Iterator[Note]:
    tried = Counter(version.solver.partition("/")[0] for version in study.selection.snapshot.versions).most_common()
    (most_tried, many), (least_tried, few) = tried[0], tried[-1]
    if many >= 3 * few:
        yield Note(Finding.UNEQUAL_TUNING, solvers=(most_tried, least_tried), counts=(many, few))


def _runs(study: _Study) -> Iterator[Note]:
    runs, snapshot = study.selection.runs, study.selection.snapshot
    found, design = references.found_costs(snapshot)[runs.instance], snapshot.definition.design
    slack = study.options.measuring.tolerance * np.maximum(np.abs(found), 1)
    is_valid = ~runs.have("invalid")
    could_be_verified = runs.verified.any() or bool(design and design.pool)
    flagged: dict[Finding, Flags] = {
        Finding.CRASHED_RUNS: runs.have("crashed"),
        Finding.INVALID_RUNS: ~is_valid,
        Finding.FALSE_PROOFS: is_valid & runs.are("wrong"),
        Finding.FALSE_BOUNDS: is_valid & (runs.bound * snapshot.instances.sign[runs.instance] > found + slack),
        Finding.LATE_RESULTS: runs.late,
        Finding.UNVERIFIED_RUNS: is_valid & ~runs.verified & ~np.isnan(runs.objective) & could_be_verified,
    }
    for finding, flags in flagged.items():
        if flags.any():
            yield study.selection.note_on(finding, flags)


def _replaced_attempts(study: _Study) -> Iterator[Note]:
    replaced = study.selection.replaced
    flagged = {
        Finding.RETRIED_CRASHES: replaced.runs.stand("retried"),
        Finding.REPLACED_WRONG_ANSWERS: replaced.runs.answered_wrongly,
        Finding.REPLACED_CRASHES: replaced.runs.stand("disturbed") & replaced.runs.have("crashed"),
        Finding.REPLACED_ATTEMPTS: replaced.runs.stand("disturbed"),
    }
    for finding, flags in flagged.items():
        if flags.any():
            yield replaced.note_on(finding, flags)


def _timing(study: _Study) -> Iterator[Note]:
    selection = with_timing_notes(study.cutter)
    for kind in (Timing.DISTURBED, Timing.UNPINNED, Timing.NOT_WARMED_UP):
        yield from selection.noted(kind)


def _repeated_seeds(study: _Study) -> Iterator[Note]:
    attempts = study.selection.snapshot.attempts
    is_duplicate = attempts.stand("duplicate")
    if repeated := int((is_duplicate & np.isin(attempts.version, study.selection.versions)).sum()):
        yield Note(Finding.REPEATED_SEEDS, number=repeated)


def _ignored_seeds(study: _Study) -> Iterator[Note]:
    """Repeats are taken for the same run if they end alike, with as many improvements, after as many evaluations."""
    selection, runs = study.selection, study.selection.runs
    cell, first_run = numbered(selection.solver, runs.instance)
    sizes = np.bincount(cell)
    if sizes.max() < 2:
        return
    costs = references.final_costs(runs, study.cutter.sign)
    traits = [costs, runs.events.astype(float)]
    with suppress(InputError):  # Not every solver counts evaluations.
        traits.append(study.cutter.times_to("evaluations", costs[:, None])[:, 0])
    grouped = [Groups.sorted(trait, cell, len(sizes)) for trait in traits]
    varies = np.any([each.reduce(np.maximum) > each.reduce(np.minimum) for each in grouped], axis=0)
    # Runs that find nothing, or prove their first solution optimal, are alike whatever their seeds.
    could_vary = (sizes > 1) & (np.isfinite(costs) & (~runs.have(*PROOFS) | (runs.events > 1)))[first_run]
    for solver, label in enumerate(selection.labels):
        telling = could_vary & (selection.solver[first_run] == solver)
        if telling.any() and not varies[telling].any():
            yield Note(Finding.SEED_IGNORED, solvers=(label,), number=int(telling.sum()))


def _circumstances(study: _Study) -> Iterator[Note]:
    runs, name = study.selection.runs, study.selection.snapshot.definition.name
    is_timed = ~np.isnan(runs.budget_seconds)
    with study.store.database.read() as session:
        history = listings.history(session, name)
        crowded = listings.overloaded(session, name, runs.number[is_timed])
    models = len(np.unique(runs.cpu[is_timed & (runs.cpu > 0)]))
    if models > 1:
        yield Note(Finding.MIXED_HARDWARE, number=models)
    if crowded:
        yield Note(Finding.OVERLOADED_MACHINE, number=crowded)
    for finding, wanted in ((Finding.DELETED_RUNS, "delete"), (Finding.PLAN_RAISED, "plan")):
        if details := tuple(detail for kind, detail in history if kind == wanted):
            yield Note(finding, names=details)


def _verdicts(study: _Study) -> Iterator[Note]:
    if len(study.selection.labels) < 2:
        return
    try:
        yield from _weak_verdicts(study)
    except NothingLeftError:
        return  # Where there is no verdict, none can mislead.
    except (InputError, RefusedError) as error:
        yield Note(Finding.NOT_CHECKED, names=(str(error),))


def _weak_verdicts(study: _Study) -> Iterator[Note]:
    options, traces = study.options, study.store.traces
    selection, rivals = choose_rivals(study.selection.snapshot, options, None, None)
    if len(rivals) > _MOST_PAIRS:
        rivals = [(a, b) for a, b in rivals if abs(a - b) == 1][:_MOST_PAIRS]
    costs = costs_for(traces, final_values(traces, comparable(selection), options), options)
    for comparison in compare_pairs(costs, Pairing(costs.values, options), rivals, options):
        if comparison.verdict.winner is not None:
            yield from _weaknesses(comparison)
    with suppress(InputError):  # Not all runs have objectives over time.
        if not np.isnan(selection.runs.budget_seconds).all() or not np.isnan(selection.runs.evaluations).any():
            yield from _changes_of_winner(study, selection, rivals)


def _changes_of_winner(study: _Study, selection: RunSet, rivals: Rivals) -> Iterator[Note]:
    options, measuring = study.options, study.options.measuring
    if measuring.choices:  # Leads are in quality, for which another measure's floor and shift mean nothing.
        of_quality = Measuring(ties=measuring.ties, tolerance=measuring.tolerance)
        options = replace(options, measuring=of_quality, scaling=Scaling())
    result = leads_over_time(study.store, selection, rivals, options, _CUTS)
    start_up = result.cuts.x[-1] / 100  # Who leads before that is mostly a matter of starting up.
    for contest in result.contests:
        if len({lead.winner for lead in contest.leads if result.cuts.x[lead.last] >= start_up}) > 1:
            yield Note(Finding.WINNER_CHANGES, solvers=contest.pair.labels)


def _weaknesses(comparison: Comparison) -> Iterator[Note]:
    main, pair = comparison.main, comparison.pair
    if main.effect == "ratio" and _is_tiny(comparison):
        yield Note(Finding.TINY_DIFFERENCE, solvers=pair.labels, number=math.expm1(abs(main.estimate)))
    differences = main.paired.instance_differences * main.leader.sign
    if len(differences) > 2:
        best = int(differences.argmin())
        without = replace(main, paired=main.paired.only(np.arange(len(differences)) != best), linearised=None)
        if without.evidence.p(comparison.testing.alternative) > comparison.alpha:
            names = pair.selection.names(pair.instances[[best]])
            yield Note(Finding.RESTS_ON_ONE_INSTANCE, solvers=pair.labels, instances=tuple(names))


def _is_tiny(comparison: Comparison) -> bool:
    """A margin is held against the effect of its own kind: a ratio for a percentage, and else a difference."""
    margin, contrast = comparison.testing.margin, comparison.margin_contrast
    if margin is None:
        return abs(comparison.main.estimate) < math.log1p(_TINY)
    return contrast is not None and abs(contrast.estimate) < margin.amount


_CHECKS: list[Callable[[_Study], Iterator[Note]]] = [
    _budgets,
    _run_counts,
    _proofs,
    _tuning,
    _runs,
    _replaced_attempts,
    _timing,
    _repeated_seeds,
    _ignored_seeds,
    _circumstances,
    _verdicts,
]
