"""Which runs a question is about."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from incumbent_proto.errors import InputError, NotFoundError, suggest
from incumbent_proto.text import count
from incumbent_server.arrays import Flags, Ints
from incumbent_server.present.answer import listing
from incumbent_server.store.snapshot import Runs, Snapshot
from incumbent_server.values import features
from incumbent_server.values.settings import Settings, split


@dataclass(frozen=True)
class Selection:
    snapshot: Snapshot
    labels: list[str]
    """What each solver is called in the answer."""
    versions: list[int]
    runs: Runs
    notes: tuple[str, ...] = ()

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
    def looks_early(self) -> bool:
        """Whether the runs at hand may depend on their own results: the plan is unfinished, or stops when decided."""
        known = self.snapshot.versions
        return all(known[index].planned for index in self.versions) and any(
            known[index].stopping or len(self.snapshot.missing(index)) for index in self.versions
        )

    def names(self, instances: Ints) -> list[str]:
        return [self.snapshot.instances.names[instance] for instance in instances.tolist()]

    def noting(self, *notes: str) -> "Selection":
        return replace(self, notes=(*self.notes, *notes))

    def without(self, instances: Flags, why: str) -> "Selection":
        """Leave out some instances for every solver, and say so."""
        if not len(dropped := self.instances[instances[self.instances]]):
            return self
        note = f"Left out {count(len(dropped), 'instance')} {why}: {listing(self.names(dropped))}."
        if len(dropped) == len(self.instances):
            raise NotFoundError(f"no instance is left to answer about. {note}")
        return replace(self, runs=self.runs.take(~instances[self.runs.instance])).noting(note)

    def shared(self) -> "Selection":
        """Only the instances that every solver has run."""
        size = len(self.snapshot.instances.names)
        cells = np.sort(self.solver * size + self.runs.instance)
        ran = np.bincount(cells[np.diff(cells, prepend=-1) > 0] % size, minlength=size)
        return self.without(ran < len(self.labels), "that not every solver has run")


class Solvers:
    """Finds the versions that names mean."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._versions = snapshot.versions
        self.history: dict[str, list[int]] = defaultdict(list)
        """Each solver's versions, oldest first."""
        for index, version in enumerate(snapshot.versions):
            self.history[version.solver].append(index)

    def labels(self, given: list[str]) -> list[str]:
        """Names as given, split at commas unless a solver has such a name."""
        whole = [[name] if self.solver(name) in self.history else split([name]) for name in given]
        if not all(whole):
            raise InputError("a solver's name is empty; leave the option out to mean all solvers")
        return list(dict.fromkeys(name for names in whole for name in names))

    def solver(self, label: str) -> str:
        parts = label.split("@")
        names = ("@".join(parts[:size]) for size in range(len(parts), 0, -1))
        return next((name for name in names if name in self.history and "," not in label[len(name) :]), label)

    def find(self, label: str) -> int:
        """A bare name is the version declared last, and `@previous` the one before. A version may be abbreviated."""
        if (name := self.solver(label)) not in self.history:
            name = name.rpartition("@")[0] or name
            raise NotFoundError(f"there is no solver {name!r:.100}; {suggest(name, self.history)}")
        recent = sorted(self.history[name], key=lambda index: self._versions[index].last_declared)
        if name == label:
            return recent[-1]
        wanted, known = label[len(name) + 1 :], {self._versions[index].version: index for index in recent}
        found = (
            [index for version, index in known.items() if version == wanted]
            or [index for version, index in known.items() if version.startswith(f"{wanted}+")]
            or [index for version, index in known.items() if len(wanted) > 3 and version.startswith(wanted)]
            or (recent[-2:-1] if wanted == "previous" else [])
        )
        if len(found) != 1:
            raise NotFoundError(f"{label!r:.100} must name one version of {name!r}, which has {listing(known, 8)}")
        return found[0]

    def every(self, labels: list[str]) -> list[int]:
        """The versions that labels name, where a bare name, or no label at all, means all of them."""
        found = (
            self.history[label] if label in self.history else [self.find(label)] for label in labels or self.history
        )
        return list(dict.fromkeys(index for indexes in found for index in indexes))


def select(snapshot: Snapshot, settings: Settings, named: list[str] | None = None) -> Selection:
    """The runs that count. `named` solvers stand in for `--solvers`."""
    solvers, known = Solvers(snapshot), snapshot.versions
    labels = named or solvers.labels(settings.solvers)
    chosen: dict[int, str] = {}
    if "version" in split(settings.by):
        chosen = {index: f"{known[index].solver}@{known[index].version}" for index in solvers.every(labels)}
    else:
        for label in labels or list(solvers.history):
            chosen.setdefault(solvers.find(label), label)
    wanted = features.matching(snapshot.instances, settings.where)
    attempts = snapshot.attempts.take(
        np.isin(snapshot.attempts.version, list(chosen)) & wanted[snapshot.attempts.instance]
    )
    runs = attempts.take(attempts.counted)
    if not len(runs):
        which = f" on instances with {' and '.join(settings.where)}" if settings.where else " yet"
        whose = listing(chosen.values()) or f"the experiment {snapshot.definition.name!r}"
        raise NotFoundError(f"there are no runs of {whose}{which}")

    notes = []
    have_run = set(np.unique(runs.version).tolist())
    if idle := [label for index, label in chosen.items() if index not in have_run]:
        if labels and "version" not in split(settings.by):
            raise NotFoundError(f"there are no runs of {listing(idle)} to answer with; see `incumbent status`")
        notes.append(f"Left out {listing(idle)}: no runs of the version asked for.")
    for index, label in chosen.items():
        if passed := [known[other].version for other in solvers.history.get(label, []) if other not in chosen]:
            notes.append(f"{label} is version {known[index].version}; passed over {listing(passed[::-1])}.")
    chosen = {index: label for index, label in chosen.items() if index in have_run}
    notes += _remarks(snapshot, attempts, chosen)
    return Selection(snapshot, list(chosen.values()), list(chosen), runs, tuple(notes))


def _remarks(snapshot: Snapshot, attempts: Runs, labels: dict[int, str]) -> list[str]:
    counted, design = attempts.counted, snapshot.definition.design
    checks = bool(design and design.fixed.get("instances.problem", "none") != "none")
    kinds = {
        "Crashed, and counted with the last incumbent": counted & attempts.have("crashed"),
        "Failed verification, and counted as no solution": counted & attempts.have("invalid"),
        "Reported only after the budget, and counted at the budget as late": counted & attempts.late,
        "Reported something that could not be read, so a result may be missing (see `runs`)": counted & attempts.unread,
        "Repeated an earlier run's seed, and not counted": ~counted & ~attempts.have("running", "interrupted"),
        "Not verified, for lack of a solution": counted
        & checks
        & ~attempts.verified
        & attempts.have("finished", "optimal")
        & ~np.isnan(attempts.objective),
        "Still running, and not counted": attempts.have("running"),
    }
    tallies = {
        text: np.bincount(attempts.version[flags], minlength=len(snapshot.versions)) for text, flags in kinds.items()
    }
    tallies["Planned, and not made yet"] = np.array(
        [
            len(snapshot.missing(index)) if index in labels and not snapshot.stopped(index) else 0
            for index in range(len(snapshot.versions))
        ]
    )
    return [
        f"{text}: {listing(parts)}."
        for text, tally in tallies.items()
        if (parts := [f"{count(tally[index], 'run')} of {label}" for index, label in labels.items() if tally[index]])
    ]
