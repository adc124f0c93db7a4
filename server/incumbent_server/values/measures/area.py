"""What the areas under a run's curve have in common."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar

import numpy as np

from incumbent_proto.errors import InputError
from incumbent_server.arrays import Floats
from incumbent_server.values import references
from incumbent_server.values.measures.measure import Measure, OverSpan
from incumbent_server.values.measures.time_to_goal import goal_of
from incumbent_server.values.notes import Note
from incumbent_server.values.options import Measuring
from incumbent_server.values.selection import RunSet


class Area(Measure):
    """The integral of `height` over the clock. Lower is better, unless a subclass gives another `sign`."""

    kind = "area"
    option: ClassVar[str]
    """The value of `--area` that asks for it."""

    @staticmethod
    @abstractmethod
    def height(cost: Floats, reference: Floats) -> Floats:
        """The curve's height while a run has this cost. Before its first solution, the height is 1.

        Both arguments are costs, so they are the negatives of objectives that are maximised. No run beats the
        reference.
        """

    @classmethod
    def is_asked_for(cls, options: Measuring) -> bool:
        return options.area == cls.option

    @classmethod
    def measurable(cls, selection: RunSet, options: Measuring) -> RunSet:
        if goal_of(selection, options) is not None:
            raise InputError("the runs have proofs but no objectives, so there is no curve for --area to measure")
        return super().measurable(selection, options)

    @property
    def extent(self) -> OverSpan:
        spans = np.unique(self.ends(None))
        return OverSpan(self.cutter.clock, spans[0] if len(spans) == 1 else None)

    @property
    def sign(self) -> Floats:
        return np.ones_like(self.cutter.sign)

    def notes(self) -> Iterator[Note]:
        return references.notes_on_references(self.cutter.selection, self.options.tolerance, to_record=True)

    def compute(self, cuts: Floats | None) -> Floats:
        cutter = self.cutter
        best = references.record_costs(cutter.selection.snapshot)[cutter.runs.instance]
        return np.column_stack([cutter.areas(cutter.clock, ends, self.height, best) for ends in self.ends(cuts).T])

    def ends(self, cuts: Floats | None) -> Floats:
        """How far each run's curve is integrated, for each cut."""
        return self._horizons[:, None] if cuts is None else cuts

    @cached_property
    def _horizons(self) -> Floats:
        """Without a budget, all runs on an instance go on for as long as the longest."""
        cutter, clock = self.cutter, self.cutter.clock
        horizons = cutter.horizons(clock)
        horizons = np.where(np.isnan(horizons), cutter.on_instance(np.fmax, cutter.lengths(clock)), horizons)
        cutter.need_clock(clock, np.isnan(horizons))
        return horizons
