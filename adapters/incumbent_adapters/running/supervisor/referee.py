"""Keeps a run's clock, and holds its solver to the limits."""

import math
import signal
from time import perf_counter_ns
from typing import Literal

from incumbent import Run
from incumbent_adapters.experiment.spec import BudgetTable
from incumbent_adapters.running.supervisor.tree import ProcessTree

Limit = Literal["seconds", "evaluations", "target"]


class Referee:
    """The clock starts when this is made, or under `budget.clock = "ready"` when the solver says that it is ready.

    At a limit, a solver that was not told of it gets SIGTERM. Any solver is killed a grace period later.
    """

    def __init__(self, run: Run, table: BudgetTable, tree: ProcessTree, known_limits: frozenset[Limit]) -> None:
        self._run = run
        self._table = table
        self._tree = tree
        self._known_limits = known_limits
        self._awaits_ready = table.clock == "ready"
        self._deadline = math.inf
        """When the grace period ends, once a limit has been reached."""
        self.stopped = False
        """Whether the harness ended the solver, so that its exit code says nothing."""
        self.killed = False
        """Whether the solver has had its last chance, and its processes are to be killed."""
        self.failure = ""
        self.final_seconds = 0.0
        """The time at which the process was seen to end, or was given up."""
        self._zero = perf_counter_ns()

    def now(self) -> float:
        return (perf_counter_ns() - self._zero) / 1e9

    def stop_clock(self) -> None:
        self.final_seconds = self.now()

    def solver_is_ready(self) -> bool:
        """Start the clock if it was waiting for this, and return whether it was."""
        if not self._awaits_ready:
            return False
        self._awaits_ready = False
        self._zero = perf_counter_ns()
        return True

    def solver_has_reported(self) -> None:
        # A solver that reports without having said that it is ready has been on the clock from its start.
        self._awaits_ready = False
        run = self._run
        if run.budget.evaluations and (run.evaluations or 0) >= run.budget.evaluations:
            self.limit_reached("evaluations", self.now())
        elif run.reached_target():
            self.limit_reached("target", self.now())

    def limit_reached(self, limit: Limit, at: float) -> None:
        self._deadline = min(self._deadline, at + self._table.grace)
        if limit not in self._known_limits and not self.stopped:
            self.stopped = True
            self._tree.signal(signal.SIGTERM)

    def enforce_time(self) -> float:
        """Act on the limits of time, and return the time at which to do so again."""
        now = self.now()
        timeout = self._table.timeout
        seconds = None if self._awaits_ready else self._run.budget.seconds
        if seconds is None and now >= timeout:
            fault = "was not ready" if self._awaits_ready else "did not spend its evaluations"
            self._kill(f"it {fault} within budget.timeout, {timeout:g} s")
        if seconds is not None and now >= seconds:
            self.limit_reached("seconds", seconds)
        if now >= self._deadline:
            self._kill(failure="")
        if self.killed:
            return now
        if self._deadline < math.inf:
            return self._deadline
        return seconds or timeout

    def enforce_memory(self) -> None:
        if fault := memory_fault(self._tree.sample_memory(), self._run.budget.memory):
            self._kill(fault)

    def _kill(self, failure: str) -> None:
        self.stopped = True
        self.killed = True
        self.failure = self.failure or failure


def memory_fault(used: int, limit: int | None) -> str:
    """Return the reason for failing a run that has used so many bytes, or nothing if it is within the limit."""
    if limit and used > limit:
        return f"it used {used / 1e6:,.0f} MB, and budget.memory is {limit / 1e6:,.0f} MB"
    return ""
