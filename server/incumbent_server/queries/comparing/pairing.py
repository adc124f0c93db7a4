"""Chooses the solvers to compare, and puts their runs side by side."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from incumbent_proto.amounts import Clock
from incumbent_proto.errors import InputError, RefusedError
from incumbent_server.arrays import Flags, Floats, Groups, Ints
from incumbent_server.stats.evidence import Paired
from incumbent_server.store.snapshot import Snapshot
from incumbent_server.values import features
from incumbent_server.values.options import TestOptions
from incumbent_server.values.selection import RunSet, select
from incumbent_server.values.solvers import Solvers
from incumbent_server.values.values import Values

Rivals = list[tuple[int, int]]
"""The solvers to compare, as places in a selection's labels."""


@dataclass(frozen=True)
class Pair:
    """The runs of two solvers in one group of instances. `a` and `b` have the runs' indexes, for each instance."""

    selection: RunSet
    labels: tuple[str, str]
    part: int
    a: Groups
    b: Groups
    family: Ints | None
    """The unit of each instance, where instances are not independent."""
    is_suite: bool
    """Whether the question is about these instances only."""

    @cached_property
    def instances(self) -> Ints:
        """The instance of each group. When looking early, one may have several groups."""
        first_runs: Ints = self.a.values[self.a.offsets[:-1]].astype(int)
        return self.selection.runs.instance[first_runs]

    def of(self, values: Floats | Flags | Ints, *, logarithms: bool = False) -> Paired:
        """From a value for each of the selection's runs."""
        a, b = (side.like(values[side.values.astype(int)].astype(float)) for side in (self.a, self.b))
        return Paired(a, b, self.family, logarithms)

    def any_run(self, flags: Flags) -> Flags:
        """The instances on which a run of either solver is flagged."""
        paired = self.of(flags)
        has_one: Flags = paired.a.reduce(np.add) + paired.b.reduce(np.add) > 0
        return has_one

    def with_only(self, runs: Flags, instances: Flags | None) -> Pair | None:
        """Those runs, on those of the instances on which both solvers have some. None if there is no such instance."""
        counts = self.of(runs)
        sizes_a, sizes_b = (side.reduce(np.add).astype(int) for side in (counts.a, counts.b))
        both_have_some = (sizes_a > 0) & (sizes_b > 0)
        kept = np.flatnonzero(both_have_some if instances is None else both_have_some & instances)
        if not len(kept):
            return None
        a = Groups.of_sizes(self.a.values[counts.a.values > 0], sizes_a).take(kept)
        b = Groups.of_sizes(self.b.values[counts.b.values > 0], sizes_b).take(kept)
        return replace(self, a=a, b=b, family=None if self.family is None else self.family[kept])

    def has_mixed_hardware(self, clock: Clock | None) -> bool:
        """Whether, on a clock of time, some instance's runs of a and of b come from different models of CPU."""
        cpu = self.selection.runs.cpu
        if clock not in ("seconds", "cpu") or len(np.unique(cpu[cpu > 0])) < 2:
            return False
        paired = self.of(np.where(cpu > 0, cpu % 2**50, np.nan))  # A float holds so many bits exactly.
        return any((np.abs(paired.a.reduce(end) - paired.b.reduce(end)) > 0).any() for end in (np.fmin, np.fmax))


class Pairing:
    def __init__(self, values: Values, options: TestOptions) -> None:
        self._selection = selection = values.selection
        self._runs = selection.runs
        self._is_suite = options.testing.scope == "suite"
        self.parts = features.partition(selection.snapshot.instances, options.grouping.features)
        self.used_parts: list[int] = np.unique(self.parts.part[selection.instances]).tolist()
        self._family = features.families(selection.snapshot.instances, options.grouping, selection.instances)
        row = self.parts.part[self._runs.instance] * len(selection.labels) + selection.solver
        order = np.lexsort((values.cost, self._runs.instance, row))
        sizes = np.bincount(row, minlength=len(self.parts.keys) * len(selection.labels))
        self._rows = Groups.of_sizes(order.astype(float), sizes)

    def pairs(self, rivals: Rivals) -> list[Pair]:
        """For each group and each two solvers, the runs that are evidence."""
        pair_of = self._prefix if self._selection.looks_early else self.complete
        found = (pair_of(part, a, b) for part in self.used_parts for a, b in rivals)
        pairs = [pair for pair in found if pair is not None]
        if not pairs:
            raise RefusedError("the experiment is unfinished, and its first position is not complete; `run` it further")
        return pairs

    def complete(self, part: int, a: int, b: int) -> Pair:
        """All their runs. Both have run every instance."""
        sides = []
        for solver in (a, b):
            runs = self._runs_of(part, solver)
            instances, sizes = np.unique(self._runs.instance[runs], return_counts=True)
            sides.append(Groups.of_sizes(runs.astype(float), sizes))
        family = self._family[instances]
        has_families = 1 < len(np.unique(family)) < len(family) and not self._is_suite
        return Pair(
            selection=self._selection,
            labels=(self._selection.labels[a], self._selection.labels[b]),
            part=part,
            a=sides[0],
            b=sides[1],
            family=family if has_families else None,
            is_suite=self._is_suite or len(instances) == 1,
        )

    def _prefix(self, part: int, a: int, b: int) -> Pair | None:
        """One pair of runs for each position, as far as both solvers have completed the stream without a gap.

        Quick runs finish first, so any other subset would be biased. About a class, each unit gives evidence once.
        """
        selection, position = self._selection, self._runs.position
        gaps = [selection.snapshot.missing(selection.versions[solver]) for solver in (a, b)]
        first_gap = min((gap[0] for gap in gaps if len(gap)), default=np.inf)
        runs_a, runs_b = (
            runs[(position[runs] > 0) & (position[runs] < first_gap)]
            for runs in (self._runs_of(part, a), self._runs_of(part, b))
        )
        _, in_a, in_b = np.intersect1d(position[runs_a], position[runs_b], return_indices=True)
        runs_a, runs_b = runs_a[in_a], runs_b[in_b]
        if not len(runs_a):
            return None

        pool, design = np.flatnonzero(self.parts.part == part), selection.snapshot.definition.design
        is_suite = self._is_suite or (len(pool) == 1 and not (design and design.generated))
        if not is_suite:
            has_families = len(np.unique(self._family[pool])) > 1
            instance = self._runs.instance[runs_a]
            _, first_of_unit = np.unique(self._family[instance] if has_families else instance, return_index=True)
            first_of_unit.sort()
            runs_a, runs_b = runs_a[first_of_unit], runs_b[first_of_unit]
        ones = np.ones(len(runs_a), dtype=int)
        return Pair(
            selection=selection,
            labels=(selection.labels[a], selection.labels[b]),
            part=part,
            a=Groups.of_sizes(runs_a.astype(float), ones),
            b=Groups.of_sizes(runs_b.astype(float), ones),
            family=None,
            is_suite=is_suite,
        )

    def _runs_of(self, part: int, solver: int) -> Ints:
        """By instance, and then from best to worst."""
        return self._rows[part * len(self._selection.labels) + solver].astype(int)


def choose_rivals(snapshot: Snapshot, options: TestOptions, a: str | None, b: str | None) -> tuple[RunSet, Rivals]:
    """A against B; A against all others; all others against the baseline; or all pairs."""
    solvers, baseline = Solvers(snapshot), options.testing.baseline
    if "" in (a, b):
        raise InputError("a solver's name is empty; leave it out to compare with all solvers")
    if b is None and baseline and (a is None or solvers.find(a) != solvers.find(baseline)):
        b = baseline
    if options.grouping.by_version:
        if b is not None:
            raise InputError("--by version compares each version with the one before, so it takes no B or --baseline")
        return _each_with_the_one_before(_several(select(snapshot, options, [a] if a else [])))
    if a is not None and b is not None:
        if solvers.find(a) == solvers.find(b):
            raise InputError(f"{a} and {b} are the same version of one solver; see `incumbent status`")
        return select(snapshot, options, [a, b]), [(0, 1)]
    one = a or b
    if one is None:
        selection = _several(select(snapshot, options))
        return selection, list(combinations(range(len(selection.labels)), 2))

    named = solvers.labels(options.selecting.solvers)
    if named or one not in solvers.history:
        named = [*(named or solvers.history), one]
    selection = _several(select(snapshot, options, named))
    if solvers.find(one) not in selection.versions:
        raise InputError(f"there are no runs of {one} to compare with")
    fixed = selection.versions.index(solvers.find(one))
    others = [other for other in range(len(selection.labels)) if other != fixed]
    return selection, [(fixed, other) if a else (other, fixed) for other in others]


def comparable(selection: RunSet) -> RunSet:
    """When looking early, each pair finds its own part of the stream. Otherwise all meet on the same instances."""
    return selection if selection.looks_early else selection.shared()


def _several(selection: RunSet) -> RunSet:
    if len(selection.labels) < 2:
        raise InputError(
            f"only {selection.labels[0]} has runs, and a comparison needs two; for its versions, use --by version"
        )
    return selection


def _each_with_the_one_before(selection: RunSet) -> tuple[RunSet, Rivals]:
    names = [selection.snapshot.versions[index].solver for index in selection.versions]
    rivals = [(new, new - 1) for new in range(1, len(names)) if names[new] == names[new - 1]]
    if not rivals:
        raise InputError("--by version compares each version with the one before, and no solver has two")
    return selection, rivals
