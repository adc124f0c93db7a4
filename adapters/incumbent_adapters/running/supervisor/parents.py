"""Chooses the parent process for each run of a Python solver, and how that is warmed up."""

import shutil
from dataclasses import replace
from pathlib import Path

import psutil

from incumbent_adapters.experiment.budgets import budget_for
from incumbent_adapters.experiment.pool import LoadedInstance
from incumbent_adapters.running.job import Spare
from incumbent_adapters.running.parent.board import Board
from incumbent_adapters.running.parent.orders import Briefing, Lesson, ParentReport, RunRequest
from incumbent_adapters.running.supervisor.orders import RunOrder
from incumbent_adapters.running.supervisor.parent_process import ParentProcess, StartError
from incumbent_adapters.running.supervisor.prepared import PreparedExperiment
from incumbent_adapters.running.supervisor.tree import ProcessTree
from incumbent_proto import pb
from incumbent_proto.errors import InputError
from incumbent_proto.messages import SENSES
from incumbent_proto.seeds import seed_for

_LEAST_START_SECONDS = 120
"""A short `budget.timeout` is meant for runs, and not for imports."""
_LEAST_FREE_MEMORY = 0.25
"""With a smaller share of the machine's memory left, a new parent takes the place of an idle one."""


class Parents:
    """The parents of one supervisor. One that can fork serves many runs, and any other serves one."""

    def __init__(self, experiment: PreparedExperiment, tree: ProcessTree, folder: Path) -> None:
        self._experiment = experiment
        self._tree = tree
        self._folder = folder
        self._idle: dict[tuple[str, str | None], ParentProcess] = {}
        """By solver, and by the instance whose warm-up it holds."""
        self._lessons: dict[str, Lesson] = {}
        self._only_lessons: set[str] = set()
        """The solvers whose runs must not inherit a whole warm-up."""
        self._with_harmless_changes: set[str] = set()
        self._checksums: dict[str, str] = {}
        self.failed_warm_ups: dict[str, str] = {}
        """The cause, for each solver that has to run cold."""

    def is_warm(self, order: RunOrder) -> bool:
        solver = order.job.version.solver
        wants_warm_up = order.fairness.warm_up and self._experiment.setup.solvers[solver].warm_up
        return wants_warm_up and solver not in self.failed_warm_ups

    def for_run(self, order: RunOrder, loaded: LoadedInstance) -> ParentProcess:
        """Return a parent that is ready for the run. This may load another instance.

        A run inherits a whole warm-up only if that was on another instance, and can change nothing but its speed.
        Otherwise it gets just the warm-up's lesson.
        """
        job = order.job
        solver = job.version.solver
        if not self.is_warm(order):
            return self._parent(order, Lesson(), None)
        spare = self._spare_for(order, loaded)
        try:
            if spare and solver not in self._only_lessons and self._experiment.spec.budget.evaluations is None:
                parent = self._inheriting_parent(order, spare)
                if parent:
                    return parent
                self._only_lessons.add(solver)
            if solver not in self._lessons:
                self._trial(order, spare or Spare(job.member, job.instance))
            return self._parent(order, self._lessons[solver], None)
        except StartError as error:
            self.failed_warm_ups[solver] = str(error)
            return self._parent(order, Lesson(), None)

    def release(self, parent: ParentProcess, *, is_sound: bool) -> None:
        """Take a parent back after a run."""
        if not (parent.can_fork and is_sound):
            self._idle = {key: each for key, each in self._idle.items() if each is not parent}
            parent.close()

    def _spare_for(self, order: RunOrder, loaded: LoadedInstance) -> Spare | None:
        """Return an instance whose contents differ from the run's, if there is one."""
        return next((spare for spare in order.fairness.spares if self._checksum(spare) != loaded.checksum), None)

    def _checksum(self, spare: Spare) -> str:
        if spare.name not in self._checksums:
            source = self._experiment.pool.load(*spare) if spare.member.generated else spare.member
            self._checksums[spare.name] = source.checksum
        return self._checksums[spare.name]

    def _inheriting_parent(self, order: RunOrder, spare: Spare) -> ParentProcess | None:
        """Return a parent that has warmed up on the spare, unless that leaves something that could change a result.

        Work that goes on would be charged to the run. A variable, such as a matrix that is built once, could belong to
        the spare. It is harmless if a warm-up on the other spare, with another seed, leaves the same in it.
        """
        solver = order.job.version.solver
        parent = self._parent(order, Lesson(), spare)
        changes = parent.report.changes
        is_at_rest = parent.comes_to_rest()
        if is_at_rest and (not changes or solver in self._with_harmless_changes):
            return parent
        self.release(parent, is_sound=False)
        (other,) = (each for each in order.fairness.spares if each.name != spare.name)
        can_tell = is_at_rest and self._checksum(other) != self._checksum(spare)
        if not can_tell or self._trial(order, other).changes != changes:
            return None
        self._with_harmless_changes.add(solver)
        return self._inheriting_parent(order, spare)

    def _trial(self, order: RunOrder, spare: Spare) -> ParentReport:
        """Make a warm-up in a process that is then ended."""
        parent = self._start(order, Lesson(), spare)
        parent.close()
        return parent.report

    def _parent(self, order: RunOrder, lesson: Lesson, spare: Spare | None) -> ParentProcess:
        key = (order.job.version.solver, spare.name if spare else None)
        if key in self._idle and self._idle[key].has_ended():
            self._idle.pop(key).close()
        parent = self._idle.pop(key, None)
        if parent is None:
            memory = psutil.virtual_memory()
            if self._idle and memory.available < _LEAST_FREE_MEMORY * memory.total:
                self._idle.popitem()[1].close()  # Solvers take turns, so the one that has just run is needed last.
            parent = self._start(order, lesson, spare)
        if parent.can_fork:
            self._idle[key] = parent
        return parent

    def _start(self, order: RunOrder, lesson: Lesson, spare: Spare | None) -> ParentProcess:
        experiment = self._experiment
        job = order.job
        libraries = experiment.shipment(job.member, job.instance).libraries
        warm_up = self._warm_up_request(order, spare) if spare else None
        briefing = Briefing(
            code=experiment.setup.code,
            solver=job.version.solver,
            pickled_table=experiment.setup.solvers[job.version.solver].pickled_table,
            budget=experiment.trial_budget,
            lesson=lesson._replace(modules=(*sorted(libraries), *lesson.modules)),
            warm_up=warm_up,
        )
        parent = ParentProcess(self._tree, order.cores, max(experiment.spec.budget.timeout, _LEAST_START_SECONDS))
        try:
            parent.prepare(briefing, warm_up.budget.memory if warm_up else None)
        except StartError, InputError:
            parent.close()
            raise
        finally:
            shutil.rmtree(self._folder, ignore_errors=True)
        if warm_up:
            self._lessons[job.version.solver] = parent.report.lesson
        return parent

    def _warm_up_request(self, order: RunOrder, spare: Spare) -> RunRequest:
        experiment = self._experiment
        instance = experiment.pool.load(spare.member, spare.name).instance
        sign = experiment.pool.sign(instance)
        budget = budget_for(experiment.spec.budget, instance, sign)
        start = pb.Start(seed=seed_for(0, spare.name, 0), instance=pb.Instance(sense=SENSES[sign]))
        Board.create(self._folder).close()
        return RunRequest(
            instance=experiment.shipment(spare.member, spare.name),
            params=order.job.version.params,
            start=start.SerializeToString(),
            budget=replace(budget, cpu_clock=False),
            awaits_ready=experiment.spec.budget.clock == "ready",
            folder=self._folder,
        )
