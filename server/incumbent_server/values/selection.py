"""Which runs a question is about."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property

import numpy as np

from incumbent_proto.amounts import Amount, Clock
from incumbent_proto.errors import NotFoundError
from incumbent_proto.text import listing
from incumbent_server.arrays import Flags, Floats, Ints
from incumbent_server.store.snapshot import RunColumns, Snapshot
from incumbent_server.values import budgets, features
from incumbent_server.values.notes import Caveat, LeftOut, Note, NothingLeftError, Tally
from incumbent_server.values.options import ValueOptions
from incumbent_server.values.solvers import Solvers


@dataclass(frozen=True)
class RunSet:
    """The runs that a question is about, and notes on those that were left out."""

    snapshot: Snapshot
    labels: list[str]
    """What each solver is called in the answer."""
    versions: list[int]
    """Each solver's place among the snapshot's versions."""
    runs: RunColumns
    notes: tuple[Note, ...] = ()
    where: tuple[str, ...] = ()
    """The conditions that the instances meet."""
    before_leaving_out: RunSet | None = None

    @property
    def whole(self) -> RunSet:
        """With the instances that were left out. A crash or a wrong answer on those is still one."""
        return self.before_leaving_out or self

    @cached_property
    def solver(self) -> Ints:
        """For each run, its solver's place in `labels`."""
        place = np.zeros(len(self.snapshot.versions), dtype=int)
        place[self.versions] = np.arange(len(self.versions))
        return place[self.runs.version]

    @cached_property
    def instances(self) -> Ints:
        return np.flatnonzero(np.bincount(self.runs.instance))

    @cached_property
    def cells(self) -> tuple[Ints, Ints]:
        """A cell is one solver's runs on one instance. This is the instance of each, and its number of runs."""
        size = len(self.snapshot.instances.names)
        keys = np.sort(self.solver * size + self.runs.instance)
        starts = np.flatnonzero(np.diff(keys, prepend=-1))
        return keys[starts] % size, np.diff(starts, append=len(keys))

    @cached_property
    def looks_early(self) -> bool:
        """Whether the runs at hand may depend on their own results: the plan is unfinished, or stops when decided."""
        known = self.snapshot.versions
        if not all(known[index].planned for index in self.versions):
            return False
        return any(known[index].stopping or len(self.snapshot.missing(index)) for index in self.versions)

    @cached_property
    def replaced(self) -> RunSet:
        """The attempts in whose place these runs count, because they were disturbed or crashed."""
        attempts = self.snapshot.attempts
        attempts = attempts.take(np.flatnonzero(attempts.were_replaced))
        is_own = np.isin(attempts.version, self.versions) & np.isin(attempts.instance, self.instances)
        return RunSet(self.snapshot, self.labels, self.versions, attempts.take(is_own))

    def names(self, instances: Ints) -> list[str]:
        return [self.snapshot.instances.names[instance] for instance in instances.tolist()]

    def note_on(self, kind: Enum, runs: Flags) -> Note:
        """A note that names the solvers and the instances of some runs, and counts each solver's."""
        solvers, counts = np.unique(self.solver[runs], return_counts=True)
        return Note(
            kind,
            solvers=tuple(self.labels[solver] for solver in solvers.tolist()),
            counts=tuple(counts.tolist()),
            instances=tuple(self.names(np.unique(self.runs.instance[runs]))),
        )

    def noted(self, kind: Enum) -> list[Note]:
        return [note for note in self.notes if note.kind is kind]

    def noting(self, *notes: Note) -> RunSet:
        return replace(self, notes=(*self.notes, *notes)) if notes else self

    def without(self, instances: Flags, why: LeftOut, solvers: Sequence[str] = ()) -> RunSet:
        """Leave out some instances for every solver, and say so. `solvers` are those that are the cause."""
        dropped = self.instances[instances[self.instances]]
        if not len(dropped):
            return self
        note = Note(why, solvers=tuple(solvers), instances=tuple(self.names(dropped)))
        if len(dropped) == len(self.instances):
            raise NothingLeftError(note)
        kept = self.runs.take(~instances[self.runs.instance])
        return replace(self, runs=kept, before_leaving_out=self.whole).noting(note)

    def shared(self) -> RunSet:
        """Only the instances that every solver has run."""
        solvers_on = np.bincount(self.cells[0], minlength=len(self.snapshot.instances.names))
        return self.without(solvers_on < len(self.labels), LeftOut.NOT_RUN_BY_ALL)


def select(snapshot: Snapshot, options: ValueOptions, named: Sequence[str] = ()) -> RunSet:
    """The runs that count. `named` solvers stand in for `--solvers`."""
    solvers, where = Solvers(snapshot), options.selecting.where
    asked = named or solvers.labels(options.selecting.solvers)
    labels = _labelled_versions(snapshot, solvers, asked, by_version=options.grouping.by_version)
    is_wanted = features.matching(snapshot.instances, where)[snapshot.attempts.instance]
    attempts = snapshot.attempts.take(is_wanted & np.isin(snapshot.attempts.version, list(labels)))
    runs = attempts.take(attempts.counted)
    if not len(runs):
        which = f" on instances with {' and '.join(where)}" if where else " yet"
        whose = listing(labels.values()) or f"the experiment {snapshot.definition.name!r}"
        raise NotFoundError(f"there are no runs of {whose}{which}")

    notes = []
    have_run = set(np.unique(runs.version).tolist())
    if idle := tuple(label for version, label in labels.items() if version not in have_run):
        if asked and not options.grouping.by_version:
            raise NotFoundError(f"there are no runs of {listing(idle)} to answer with; see `incumbent status`")
        notes.append(Note(LeftOut.NO_RUNS, solvers=idle))
    notes += _versions_passed_over(snapshot, solvers, labels)
    labels = {version: label for version, label in labels.items() if version in have_run}
    selection = RunSet(snapshot, list(labels.values()), list(labels), runs, tuple(notes), where)

    is_trial = ~budgets.at_shared_budget(runs)
    if is_trial.any():
        note = selection.note_on(Tally.OTHER_BUDGET, is_trial)
        selection = replace(selection, runs=runs.take(~is_trial)).noting(note)
        attempts = attempts.take(~np.isin(attempts.number, runs.number[is_trial]))
    selection = selection.noting(*_tallies(snapshot, attempts, labels), *_doubts(selection))
    return selection if options.cutting.at else selection.noting(*_shortened_cuts(selection))


def runs_not_made(snapshot: Snapshot, version: int) -> int:
    """How many of a version's planned runs are still to come. A race that has stopped will make none."""
    return 0 if snapshot.stopped(version) else len(snapshot.missing(version))


def counting(kind: Enum, counts: dict[str, int]) -> Iterator[Note]:
    """A note on the solvers whose count is not zero, if there are any."""
    if some := {label: number for label, number in counts.items() if number}:
        yield Note(kind, solvers=tuple(some), counts=tuple(some.values()))


def _labelled_versions(
    snapshot: Snapshot, solvers: Solvers, asked: Sequence[str], *, by_version: bool
) -> dict[int, str]:
    known = snapshot.versions
    if by_version:
        return {version: f"{known[version].solver}@{known[version].version}" for version in solvers.every(asked)}
    labels: dict[int, str] = {}
    for label in asked or list(solvers.history):
        labels.setdefault(solvers.find(label), label)
    return labels


def _versions_passed_over(snapshot: Snapshot, solvers: Solvers, labels: dict[int, str]) -> Iterator[Note]:
    """Each note's names are the version that was taken, and then the others, newest first."""
    for version, label in labels.items():
        if passed := [other for other in solvers.history.get(label, []) if other not in labels]:
            names = tuple(snapshot.versions[each].version for each in (version, *reversed(passed)))
            yield Note(Caveat.VERSIONS_PASSED_OVER, solvers=(label,), names=names)


def _doubts(selection: RunSet) -> Iterator[Note]:
    """What stands against any verdict on these runs."""
    runs, snapshot = selection.runs, selection.snapshot
    for kind, doubtful in (
        (Caveat.DISPUTED, runs.are("disputed")),
        (Caveat.TABLE_SUSPECT, runs.are("denies best known")),
    ):
        if doubtful.any():
            yield selection.note_on(kind, doubtful)
    were_there = all(snapshot.versions[index].first_declared < snapshot.raised for index in selection.versions)
    if were_there and not selection.looks_early:
        yield Note(Caveat.PLAN_RAISED)


def _shortened_cuts(selection: RunSet) -> Iterator[Note]:
    """Each note names the solvers whose budgets cut the others short, and those budgets."""
    runs = selection.runs
    clocks: list[tuple[Clock, Floats, Floats]] = [
        (runs.time_clock, runs.budget_seconds, runs.seconds),
        ("evaluations", runs.budget_evaluations, runs.evaluations),
    ]
    for clock, given, lengths in clocks:
        is_cause = budgets.cutting_others_short(runs, given, lengths)
        if is_cause.any():
            cuts = tuple(str(Amount(budget, clock)) for budget in np.unique(given[is_cause]).tolist())
            yield replace(selection.note_on(Caveat.CUT_SHORT, is_cause), names=cuts)


def _tallies(snapshot: Snapshot, attempts: RunColumns, labels: dict[int, str]) -> Iterator[Note]:
    counted, design = attempts.counted, snapshot.definition.design
    has_verifier = design is not None and design.fixed.get("instances.problem", "none") != "none"
    has_result = attempts.have("finished", "optimal") & ~np.isnan(attempts.objective)
    kinds = {
        Tally.CRASHED: counted & attempts.have("crashed"),
        Tally.INVALID: counted & attempts.have("invalid"),
        Tally.FALSE_CLAIM: counted & attempts.are("wrong") & ~attempts.have("invalid"),
        Tally.LATE: counted & attempts.late,
        Tally.UNREAD: counted & attempts.unread,
        Tally.REPEATED_SEED: attempts.stand("duplicate"),
        Tally.REPLACED: attempts.stand("disturbed"),
        Tally.REPLACED_CRASH: attempts.stand("disturbed") & attempts.have("crashed"),
        Tally.RETRIED: attempts.stand("retried"),
        Tally.REPLACED_WRONG_ANSWER: attempts.were_replaced & attempts.answered_wrongly,
        Tally.UNVERIFIED: counted & has_result & ~attempts.verified & has_verifier,
        Tally.RUNNING: attempts.have("running"),
    }
    for kind, flags in kinds.items():
        tally = np.bincount(attempts.version[flags], minlength=len(snapshot.versions))
        yield from counting(kind, {label: int(tally[version]) for version, label in labels.items()})
    yield from counting(Tally.NOT_MADE, {label: runs_not_made(snapshot, version) for version, label in labels.items()})
