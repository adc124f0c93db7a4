"""Puts two solvers' runs side by side."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from incumbent_server.arrays import Flags, Floats, Groups, Ints
from incumbent_server.stats.evidence import Paired
from incumbent_server.values import features
from incumbent_server.values.measures import Values
from incumbent_server.values.settings import Settings

MIXED_HARDWARE = "; but the runs were timed on different models of CPU"


@dataclass(frozen=True)
class Pair:
    """The runs of a and of b on each instance. A group holds indexes into the values."""

    a: Groups
    b: Groups
    family: Ints | None
    suite: bool

    def of(self, values: Floats | Flags | Ints, *, logarithms: bool = False) -> Paired:
        a, b = (side.like(values[side.values.astype(int)].astype(float)) for side in (self.a, self.b))
        return Paired(a, b, self.family, logarithms)

    def any(self, flags: Flags) -> tuple[Flags, Flags]:
        """The instances on which some run of a is flagged, and those on which some run of b is."""
        paired = self.of(flags)
        return paired.a.reduce(np.maximum) > 0, paired.b.reduce(np.maximum) > 0

    def mixed_hardware(self, values: Values) -> bool:
        """Whether, on the seconds clock, some instance's runs of a and of b come from different models of CPU."""
        cpu = values.selection.runs.cpu
        if values.clock != "seconds" or len(np.unique(cpu[cpu > 0])) < 2:
            return False
        paired = self.of(np.where(cpu > 0, cpu % 2**50, np.nan))
        return any((np.abs(paired.a.reduce(end) - paired.b.reduce(end)) > 0).any() for end in (np.fmin, np.fmax))


class Pairing:
    def __init__(self, values: Values, settings: Settings) -> None:
        self.values, self._settings = values, settings
        selection = values.selection
        self._runs, known = selection.runs, selection.snapshot.instances
        self.parts = features.groups(known, settings)
        self._family = features.families(known, settings, selection.instances)
        self._solvers = len(selection.labels)
        row = self.parts.part[self._runs.instance] * self._solvers + selection.solver
        order = np.lexsort((values.cost, self._runs.instance, row))
        self._rows = Groups.of_sizes(
            order.astype(float), np.bincount(row, minlength=len(self.parts.keys) * self._solvers)
        )
        self.used_parts: list[int] = np.unique(self.parts.part[selection.instances]).tolist()

    @cached_property
    def logs(self) -> Floats:
        """The logarithm of each run's shifted value, as a cost. Not finite where there is no ratio."""
        with np.errstate(divide="ignore", invalid="ignore"):
            logs: Floats = np.log(self.values.value + self._settings.shift)
        return logs * self.values.sign[self._runs.instance]

    def complete(self, part: int, a: int, b: int) -> Pair:
        """All their runs. Both have run every instance."""
        sides = []
        for solver in (a, b):
            runs = self._rows[part * self._solvers + solver]
            instances, sizes = np.unique(self._runs.instance[runs.astype(int)], return_counts=True)
            sides.append(Groups.of_sizes(runs, sizes))
        family = self._family[instances]
        grouped = 1 < len(np.unique(family)) < len(family)
        suite = self._settings.scope == "suite" or len(instances) == 1
        return Pair(sides[0], sides[1], family if grouped else None, suite)

    def prefix(self, part: int, a: int, b: int) -> Pair | None:
        """One pair for each position, as far as both solvers have completed the stream without a gap.

        Quick runs finish first, so any other subset would be biased. About a class, each unit gives evidence once.
        """
        selection, position = self.values.selection, self._runs.position
        gaps = [selection.snapshot.missing(selection.versions[solver]) for solver in (a, b)]
        end = min((gap[0] for gap in gaps if len(gap)), default=np.inf)
        runs = [self._rows[part * self._solvers + solver].astype(int) for solver in (a, b)]
        runs = [each[(position[each] > 0) & (position[each] < end)] for each in runs]
        _, first, second = np.intersect1d(position[runs[0]], position[runs[1]], return_indices=True)
        mine, theirs = runs[0][first], runs[1][second]
        if not len(mine):
            return None
        pool = np.flatnonzero(self.parts.part == part)
        design = selection.snapshot.definition.design
        suite = self._settings.scope == "suite" or (len(pool) == 1 and not (design and design.generated))
        if not suite:
            unit = self._family if len(np.unique(self._family[pool])) > 1 else np.arange(len(self._family))
            new = np.sort(np.unique(unit[self._runs.instance[mine]], return_index=True)[1])
            mine, theirs = mine[new], theirs[new]
        ones = np.ones(len(mine), dtype=int)
        return Pair(Groups.of_sizes(mine.astype(float), ones), Groups.of_sizes(theirs.astype(float), ones), None, suite)
