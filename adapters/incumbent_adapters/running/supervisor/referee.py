"""Keeps a run's clocks, and holds its solver to the limits."""

import math
import os
import signal
from time import perf_counter
from typing import Literal

from incumbent import Run
from incumbent_adapters.experiment.spec import BudgetTable
from incumbent_adapters.running.supervisor import kernel
from incumbent_adapters.running.supervisor.lost_time import Loss, LostTime
from incumbent_adapters.running.supervisor.memory import MemoryGauge, memory_fault
from incumbent_adapters.running.supervisor.tree import ProcessTree

Limit = Literal["seconds", "evaluations", "target"]
_POLL_SECONDS = 0.05
_QUICK_POLL_SECONDS = 0.01
_CPU_PRECISION = 0.002


class Referee:
    """The clocks start when this is made, or under `budget.clock = "ready"` when the solver says that it is ready.

    At a limit, a solver that was not told of it gets SIGTERM. Any solver is killed a grace period later.
    """

    def __init__(
        self,
        run: Run,
        table: BudgetTable,
        tree: ProcessTree,
        *,
        known_limits: frozenset[Limit],
        forked_from: int | None,
        pinned_to: frozenset[int],
    ) -> None:
        self._run = run
        self._table = table
        self._tree = tree
        self._known_limits = known_limits
        self._pinned_to = pinned_to
        self._awaits_ready = table.clock == "ready"
        self._deadline = math.inf
        """When the grace period ends on the wall clock, once a limit has been reached."""
        self.stopped = False
        """Whether the harness ended the solver, so that its exit code says nothing."""
        self.killed = False
        """Whether the solver has had its last chance, and its processes are to be killed."""
        self.is_over = False
        """Whether it has been given up, or has said that it is done."""
        self.failure = ""
        self.memory = MemoryGauge(tree, forked_from)
        self.wall_seconds = 0.0
        self.cpu_seconds = 0.0
        self.loss: Loss | None = None
        """This and the two times are set when the clocks stop. It stays None where the system cannot measure it."""
        self._start_clocks()

    def wall(self) -> float:
        return perf_counter() - self._zero

    def now(self) -> float:
        """Return the time on the clock of the run's budget and trace."""
        if self._run.budget.cpu_clock:
            return self._tree.cpu_seconds(self._tree.processes()) - self._cpu_at_zero
        return self.wall()

    @property
    def final_seconds(self) -> float:
        """The time on that clock at which the process was seen to end, or was given up."""
        return self.cpu_seconds if self._run.budget.cpu_clock else self.wall_seconds

    def stop_clocks(self) -> None:
        self.wall_seconds = self.wall()
        processes = self._tree.processes()
        cpu_seconds = self._tree.cpu_seconds(processes)
        self.cpu_seconds = cpu_seconds - self._cpu_at_zero
        self.memory.sample(processes)
        if self._lost_time:
            self._lost_time.sample(processes, cpu_seconds)
            self.loss = self._lost_time.total(self.wall_seconds, cpu_seconds)

    def solver_is_ready(self) -> bool:
        """Start the clocks if they were waiting for this, and return whether they were."""
        if not self._awaits_ready:
            return False
        self._awaits_ready = False
        self._start_clocks()
        return True

    def solver_has_reported(self) -> None:
        # A solver that reports without having said that it is ready has been on the clock from its start.
        self._awaits_ready = False
        run = self._run
        if run.budget.evaluations and (run.evaluations or 0) >= run.budget.evaluations:
            self.limit_reached("evaluations", self.wall())
        elif run.reached_target():
            self.limit_reached("target", self.wall())

    def limit_reached(self, limit: Limit, at: float) -> None:
        """`at` is on the wall clock."""
        self._deadline = min(self._deadline, at + self._table.grace)
        if limit not in self._known_limits and not self.stopped:
            self.stopped = True
            self._tree.signal(signal.SIGTERM)

    def enforce_time(self) -> float:
        """Act on the limits of time, and return in how many seconds to do so again."""
        budget = self._run.budget
        if self._awaits_ready:
            pause = self._enforce_timeout("was not ready")
        elif budget.seconds is None:
            pause = self._enforce_timeout("did not spend its evaluations")
        elif budget.cpu_clock:
            pause = self._enforce_cpu_seconds(budget.seconds)
        else:
            pause = budget.seconds - self.wall()
            if pause <= 0:
                self.limit_reached("seconds", budget.seconds)
        if self._deadline < math.inf:
            pause = self._deadline - self.wall()
            if pause <= 0:
                self._kill(failure="")
        return 0 if self.killed else pause

    def woke(self, asked: float) -> None:
        """Note that the supervisor has waited for the solver, for at most so many seconds."""
        if self._lost_time:
            self._lost_time.woke(asked)

    def inspect(self) -> float:
        """Measure the solver's processes, act on the limit of memory, and return in how many seconds to do so again."""
        budget = self._run.budget
        processes = self._tree.processes()
        cpu_seconds = self._tree.cpu_seconds(processes)
        if self._lost_time:
            self._lost_time.sample(processes, cpu_seconds)
        if fault := memory_fault(self.memory.sample(processes), budget.memory):
            self._kill(fault)
        return self.poll_seconds(has_children=len(processes) > 1)

    def poll_seconds(self, *, has_children: bool = False) -> float:
        """Polling takes time from the solver, so it slows to a tenth of its rate unless something depends on it."""
        budget = self._run.budget
        if budget.cpu_clock and has_children:
            return _QUICK_POLL_SECONDS
        if budget.memory or budget.cpu_clock:
            return _POLL_SECONDS
        return _POLL_SECONDS * min(1 + self.wall(), 10)

    def _start_clocks(self) -> None:
        processes = [] if self._tree.first is None else self._tree.processes()
        self._tree.note_threads(process.pid for process in processes)
        self.memory.sample(processes)
        self._cpu_at_zero = self._tree.cpu_seconds(processes)
        self._lost_time = LostTime(self._tree, self._pinned_to, self._cpu_at_zero) if kernel.TELLS_OF_WAITING else None
        self._zero = perf_counter()

    def _enforce_timeout(self, fault: str) -> float:
        timeout = self._table.timeout
        left = timeout - self.wall()
        if left <= 0:
            self._kill(f"it {fault} within budget.timeout, {timeout:g} s")
        return left

    def _enforce_cpu_seconds(self, limit: float) -> float:
        if self._deadline < math.inf:
            return math.inf
        left = limit - self.now()
        if left <= 0:
            self.limit_reached("seconds", self.wall())
            return math.inf
        soonest_spent = left / (len(self._pinned_to) or os.cpu_count() or 1)
        return min(max(soonest_spent, _CPU_PRECISION), self._enforce_timeout("did not spend its CPU seconds"))

    def _kill(self, failure: str) -> None:
        self.stopped = True
        self.killed = True
        self.is_over = True
        self.failure = self.failure or failure
