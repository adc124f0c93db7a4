"""Follows one run: stamps what the solver reports, and holds it to its limits."""

import math
import signal
from collections.abc import Sequence
from time import perf_counter_ns

from incumbent import Run
from incumbent_adapters.experiment.spec import BudgetTable
from incumbent_adapters.plugins import CommandSolver
from incumbent_adapters.running.supervisor.forked import Forked
from incumbent_adapters.running.supervisor.output import Output
from incumbent_adapters.running.supervisor.processes import Tree
from incumbent_proto import limits, pb
from incumbent_proto.messages import UNREAD

_TICK = 0.05


class Watch:
    def __init__(
        self, run: Run, table: BudgetTable, tree: Tree, source: CommandSolver | Forked, told: set[str]
    ) -> None:
        """`told` are the limits that the solver knows of, at which it may end by itself within the grace period."""
        self._run, self._table, self._tree, self._source, self._told = run, table, tree, source, told
        self._waiting = table.clock == "ready"
        self._spent_at, self._asked = math.inf, False
        self._zero = perf_counter_ns()
        self.end: pb.End | None = None
        """What a Python solver said as it ended."""
        self.stopped = False
        """Whether the harness ended the solver, so that its exit code says nothing."""
        self.previous: float | None = None
        """The objective that a command announced before its best."""
        self.killed = False
        self.failure = self.unreadable = self.log = ""
        self.seconds = 0.0

    def follow(self, pid: int, streams: list[int]) -> None:
        tree, output, look = self._tree, Output(streams), _TICK
        tree.follow(pid)
        try:
            while tree.exit_code is None and not self.killed:
                ready = tree.wait(output.streams, min(look, self._enforce()) - self._now())
                for stream in ready:
                    self._hear(output.read(stream))
                if (now := self._now()) >= look and tree.exit_code is None:
                    self._hear_forked()
                    self._check_memory()
                    now = self._now()
                    look = now + _TICK * (1 if self._run.budget.memory else 1 + min(now, 9))
            self.seconds = self._now()
        finally:
            tree.kill()
            self._hear([*output.drain(), None], self.seconds)
            self._hear_forked()
            self.log = output.tail
            if output.overlong is not None and not isinstance(self._source, Forked):
                self.unreadable = (
                    f"{UNREAD}a line that is past the limit of {limits.SOLUTION_BYTES >> 20} MiB, "
                    f"and starts with {output.overlong!r}"
                )
            output.close()

    def _now(self) -> float:
        return (perf_counter_ns() - self._zero) / 1e9

    def _enforce(self) -> float:
        """Act on the limits, and return the time at which to look again."""
        now, seconds, table = self._now(), self._run.budget.seconds, self._table
        if self._waiting or seconds is None:
            if now >= table.timeout:
                waited = "was not ready" if self._waiting else "did not spend its evaluations"
                self._kill(f"it {waited} within budget.timeout, {table.timeout:g} s")
            seconds = None
        elif now >= seconds:
            self._spend("seconds", seconds)
        if now >= self._spent_at + table.grace:
            self._kill("")
        if self.killed:
            return now
        return self._spent_at + table.grace if self._spent_at < math.inf else seconds or table.timeout

    def _spend(self, limit: str, at: float) -> None:
        self._spent_at = min(self._spent_at, at)
        if limit not in self._told and not self.stopped:
            self.stopped = True
            self._tree.signal(signal.SIGTERM)

    def _kill(self, failure: str) -> None:
        self.stopped, self.killed, self.failure = True, True, self.failure or failure

    def _check_memory(self) -> None:
        used, limit = self._tree.sample_memory(), self._run.budget.memory
        if limit and used > limit:
            self._kill(f"it used {used / 1e6:,.0f} MB, and budget.memory is {limit / 1e6:,.0f} MB")

    def _ready(self) -> None:
        if self._waiting:
            self._waiting, self._zero = False, perf_counter_ns()

    def _reported(self) -> None:
        """A solver that reports without having said that it is ready has been on the clock from its start."""
        run, self._waiting = self._run, False
        if run.budget.evaluations and (run.evaluations or 0) >= run.budget.evaluations:
            self._spend("evaluations", self._now())
        elif run.reached_target():
            self._spend("target", self._now())

    def _hear(self, lines: Sequence[str | None], at: float | None = None) -> None:
        """None is the end of the output."""
        if isinstance(self._source, Forked):
            return
        now, parse = self._now() if at is None else at, self._source.parse
        for line in lines:
            try:
                if (said := self._source.finish() if line is None else parse(line)) is None:
                    continue
                if said.ready and self._waiting:
                    self._ready()
                    now = 0.0
                before = self._run.objective
                self._run.report(
                    said.objective,
                    seconds=now,
                    evaluations=said.evaluations,
                    bound=said.bound,
                    solution=said.solution,
                    status=said.status,
                    gap=said.gap,
                    absolute_gap=said.absolute_gap,
                )
                self.previous = self.previous if before == self._run.objective else before
                self._reported()
            except ValueError as error:
                self.unreadable = self.unreadable or f"{UNREAD}the line {line!r:.200}: {error}"

    def _hear_forked(self) -> None:
        if not isinstance(self._source, Forked):
            return
        for kind, value in self._source.notes():
            if kind == "event":
                seconds, evaluations, objective, bound = value
                self._run.report(
                    objective, seconds=seconds, evaluations=evaluations if evaluations >= 0 else None, bound=bound
                )
                self._reported()
            elif kind == "solution":
                self._run.keep(*value)
            elif kind == "ready":
                self._ready()
            elif kind == "spent":
                self._spend("evaluations", self._now())
            elif kind == "end":
                self.end = value
