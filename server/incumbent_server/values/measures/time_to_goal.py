"""How long a run took to reach a target, or to make a proof."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from incumbent_proto.amounts import Target
from incumbent_proto.errors import InputError
from incumbent_server.arrays import Flags, Floats
from incumbent_server.stats.describe import rounding
from incumbent_server.values import references
from incumbent_server.values.measures.measure import Measure, ToGoal
from incumbent_server.values.notes import Caveat, Note
from incumbent_server.values.options import Goal, Measuring
from incumbent_server.values.selection import RunSet


def goal_of(selection: RunSet, options: Measuring) -> Goal | None:
    """Where an experiment has proofs but no objectives, the time to a proof is all that there is to measure."""
    if options.target is not None:
        return options.target
    return Goal.of("optimal") if references.has_only_proofs(selection.snapshot) else None


def target_costs(target: Target, best: Floats, sign: Floats, tolerance: float) -> Floats:
    """The highest cost that is a hit, given the reference costs."""
    costs: Floats = target.highest_cost(best, sign, tolerance=tolerance, rounding=rounding(best))
    return costs


class TimeToGoal(Measure):
    kind = "time"
    has_goal = True

    @classmethod
    def is_asked_for(cls, options: Measuring) -> bool:
        return options.target is not None

    @classmethod
    def measurable(cls, selection: RunSet, options: Measuring) -> RunSet:
        goal = goal_of(selection, options)
        return selection if goal and goal.target.kind == "optimal" else references.solvable(selection)

    @property
    def name(self) -> str:
        return {"seconds": "time", "cpu": "CPU time", "evaluations": "evaluation count"}[self.cutter.clock]

    @property
    def extent(self) -> ToGoal:
        par = None if np.isnan(self._limits).all() else self.options.par
        return ToGoal(clock=self.cutter.clock, goal=self._goal, cut=self.cutter.cut, par=par)

    @property
    def sign(self) -> Floats:
        return np.ones_like(self.cutter.sign)

    @property
    def failed(self) -> Flags:
        return np.isinf(self._hits)

    @property
    def spent(self) -> Floats:
        return np.where(self.failed, self.cutter.spent(self._limits), self._hits)

    def notes(self) -> Iterator[Note]:
        cutter, kind = self.cutter, self._goal.target.kind
        if kind == "optimal":
            yield from references.notes_on_proofs(cutter.selection)
        elif kind != "value":
            yield from references.notes_on_references(cutter.selection, self.options.tolerance)
        if np.isnan(self.spent).any():
            yield Note(Caveat.MISSES_WITHOUT_LENGTH)

    def compute(self, cuts: Floats | None) -> Floats:
        limits = self._limits[:, None] if cuts is None else cuts
        hits = self._hits[:, None]
        return np.where(hits > limits, self.options.par * limits, hits)

    @cached_property
    def _goal(self) -> Goal:
        goal = goal_of(self.cutter.selection, self.options)
        assert goal is not None
        return goal

    @cached_property
    def _limits(self) -> Floats:
        return self.cutter.limits()

    @cached_property
    def _hits(self) -> Floats:
        cutter, target = self.cutter, self._goal.target
        costs = None
        if target.kind != "optimal":
            best = references.best_costs(cutter.selection.snapshot)
            costs = target_costs(target, best, cutter.sign, self.options.tolerance)[cutter.runs.instance, None]
            if cutter.stops is not None and (costs[:, 0] < cutter.stops).all():
                stop = references.stopping_target(cutter.selection.snapshot)
                raise InputError(f"the runs stopped at the target {stop}, so only luck took any to {self._goal.text}")
        return cutter.hit_times(costs, self._limits)[:, 0]
