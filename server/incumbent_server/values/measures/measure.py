"""What every measure has in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from incumbent_proto.amounts import Amount, Clock
from incumbent_server.arrays import Flags, Floats
from incumbent_server.values import references
from incumbent_server.values.cutter import Cutter
from incumbent_server.values.notes import Note
from incumbent_server.values.options import Goal, Measuring
from incumbent_server.values.selection import RunSet


@dataclass(frozen=True)
class AtCut:
    """The value is what a run had at its cut."""

    limits: tuple[Amount | None, ...]
    """On each clock that limits the runs. None stands for budgets that differ between instances."""
    has_cpu_budgets: bool = False
    """Whether the cut is in CPU seconds, although no limit says so."""


@dataclass(frozen=True)
class ToGoal:
    """The value is how long a run took to reach a goal."""

    clock: Clock
    goal: Goal
    cut: Amount | None
    par: float | None
    """A miss counts as this many budgets. With None there are no budgets, and a miss is infinite."""


@dataclass(frozen=True)
class OverSpan:
    """The value is taken over the whole of a run."""

    clock: Clock
    span: float | None
    """None if it differs between instances."""


Extent = AtCut | ToGoal | OverSpan


class Measure(ABC):
    """The only way from traces to numbers. Summaries, verdicts and curves all take their values from `compute`.

    Each module of this package is loaded, so a subclass that is in one is found by its `is_asked_for`. An option
    that chooses a measure is a field of `Measuring`, and is listed in `NON_TARGET_MEASURE_OPTIONS`.
    """

    kind: ClassVar[str]
    """Only a label, which answers give under `measure`."""
    is_objective: ClassVar[bool] = False
    """Whether values are objectives, which have a reference and may be negative."""
    has_goal: ClassVar[bool] = False
    """Whether values are times to a goal, so that runs are hits and misses. Then `failed` and `spent` describe them."""
    is_share: ClassVar[bool] = False
    """Whether values are on one scale for all instances, so that their plain mean is the natural average."""

    def __init__(self, cutter: Cutter, options: Measuring) -> None:
        self.cutter, self.options = cutter, options

    @classmethod
    @abstractmethod
    def is_asked_for(cls, options: Measuring) -> bool:
        """Whether the options mean this measure."""

    @classmethod
    def measurable(cls, selection: RunSet, options: Measuring) -> RunSet:
        """The runs without the instances on which the measure means nothing."""
        return references.solvable(selection)

    @property
    @abstractmethod
    def name(self) -> str:
        """What a value is called, like "primal integral"."""

    @property
    @abstractmethod
    def extent(self) -> Extent:
        """Which part of each run the final value is about."""

    @property
    @abstractmethod
    def sign(self) -> Floats:
        """For each instance: 1 where lower values are better, and −1 where higher ones are."""

    @abstractmethod
    def compute(self, cuts: Floats | None) -> Floats:
        """A matrix of values, with a row for each of the cutter's runs and a column for each column of `cuts`.

        `cuts` has a row for each run, on the cutter's clock. If it is None, the one column is the final value, at
        `cutter.horizons`. A run with no value gets the worst, which is infinite.
        """

    @property
    def clock(self) -> Clock | None:
        """The clock that the final values depend on, if any."""
        return self.cutter.clock

    @property
    def failed(self) -> Flags:
        """The runs that count as failures: those with no solution at their cut."""
        cutter = self.cutter
        return np.isinf(cutter.cut_short(cutter.final_costs(), cutter.clock, cutter.horizons(cutter.clock)))

    @property
    def spent(self) -> Floats | None:
        """With a goal: how long each run ran before it hit or ended."""
        return None

    def notes(self) -> Iterator[Note]:
        """What an answer should say beside these values."""
        return iter(())
