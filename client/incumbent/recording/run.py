"""One attempt at a run, as its solver sees it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from time import perf_counter_ns, process_time
from types import TracebackType
from typing import Any, TypeVar, cast

from incumbent.recording.counter import BudgetSpent, Counter
from incumbent.recording.journal import Journal
from incumbent.recording.reported import as_float, decode_solution, encode_solution
from incumbent_proto import limits, pb
from incumbent_proto.errors import InputError
from incumbent_proto.messages import PROOFS, SIGNS, STATUSES, to_float
from incumbent_proto.text import brief

F = TypeVar("F", bound=Callable[..., Any])
_NAN, _INF, _MINUS_INF = math.nan, math.inf, -math.inf


@dataclass(frozen=True, slots=True)
class Budget:
    seconds: float | None = None
    evaluations: int | None = None
    target: float | None = None
    """The objective value at which to stop."""
    threads: int = 1
    memory: int | None = None
    """In bytes."""

    def is_far_exceeded(self, seconds: float | None, evaluations: int | None) -> bool:
        """By over a tenth, and over one unit. A result that comes later than that does not count even as late."""
        pairs = ((self.seconds, seconds), (self.evaluations, evaluations))
        return any(limit and length and length > limit + max(1, limit / 10) for limit, length in pairs)


class Run:
    """Keeps every improvement with its time and evaluation count. Threads may share it; processes may not."""

    def __init__(self, journal: Journal, start: pb.Start, budget: Budget) -> None:
        self.seed = start.seed if start.HasField("seed") else None
        self.budget = budget
        self.solution: bytes | None = None
        """The solution of the best objective that came with one, as JSON."""
        self.solution_objective: float | None = None
        """That objective. A solution that is reported by itself belongs to the incumbent."""
        self.status, self.gap, self.absolute_gap = "finished", 0.0, 0.0
        self._journal, self._trace = journal, journal.trace()
        self._sign = float(SIGNS[start.instance.sense])
        self._cost, self._bound = _INF, -_INF
        self._target = -_INF if budget.target is None else self._sign * budget.target
        self._seconds, self._own_clock = 0.0, False
        self._evaluations = _NAN
        self._counter: Counter | None = None
        self._begin(start)
        self._cpu, self._zero = process_time(), perf_counter_ns()

    @property
    def id(self) -> str:
        return self._trace.run

    @property
    def objective(self) -> float | None:
        """The best that has been reported."""
        return self._sign * self._cost if self._cost < _INF else None

    @property
    def seconds(self) -> float:
        return self._seconds if self._own_clock else (perf_counter_ns() - self._zero) / 1e9

    @property
    def clock(self) -> float:
        """The latest time that has been recorded."""
        return self._seconds

    @property
    def evaluations(self) -> int | None:
        counted = int(self._counter.limit) - self._counter.left() if self._counter else 0
        return max(int(self._evaluations), counted) if self._evaluations >= 0 else counted or None

    def start(self) -> None:
        """Start the clock now, leaving out the time taken to warm up."""
        if self._journal.count(self._trace):
            raise InputError("run.start() must come before the first report")
        self._zero = perf_counter_ns()
        if self._counter:
            self._counter.watch_clock()

    def seconds_left(self) -> float:
        return _INF if self.budget.seconds is None else max(self.budget.seconds - self.seconds, 0)

    def reached_target(self) -> bool:
        return self._cost <= self._target

    def should_stop(self) -> bool:
        """Whether the budget is spent, or the target reached."""
        seconds, evaluations = self.budget.seconds, self.budget.evaluations
        return (
            self.reached_target()
            or (seconds is not None and self.seconds >= seconds)
            or (evaluations is not None and (self.evaluations or 0) >= evaluations)
        )

    def report(
        self,
        objective: Any = None,
        *,
        evaluations: int | None = None,
        seconds: float | None = None,
        bound: float | None = None,
        solution: Any = None,
        status: str | None = None,
        gap: float = 0,
        absolute_gap: float = 0,
    ) -> None:
        """Report progress. Only an improvement is stored, but every report advances the run's length.

        `evaluations` and `seconds` count from the start of the run; once `seconds` is passed, it is the run's clock.
        `bound` is a dual bound. `solution` is text in the problem's format, or anything that JSON can hold.
        `status` claims a proof: "optimal", "infeasible" or "unbounded". It holds within the relative `gap` plus
        `absolute_gap`.
        """
        if type(given := objective) is not float:
            objective = as_float(objective)
        self._offer(objective, bound, evaluations, seconds)
        if solution is not None and given is None:
            self.keep(self.objective, encode_solution(solution))
        elif solution is not None and self._sign * objective == self._cost:
            self.keep(objective, encode_solution(solution))
        if status is not None:
            if status not in PROOFS:
                raise InputError(f"status claims a proof, one of {', '.join(PROOFS)}; not {status!r}")
            if not all(isinstance(each, Real) and to_float(each) >= 0 for each in (gap, absolute_gap)):
                raise InputError(
                    f"gap and absolute_gap are numbers from 0 up; not {gap!r:.30} and {absolute_gap!r:.30}"
                )
            self.status, self.gap, self.absolute_gap = status, float(gap), float(absolute_gap)

    def wrap(self, function: F, *, batch: bool = False, solution: bool = False) -> F:
        """The objective `function`, counting its evaluations and reporting its improvements.

        Once the budget is spent, calling it ends the run. With `batch`, each call returns many values.
        With `solution`, its first argument is kept as the solution.
        """
        if self._counter is None:
            self._counter = Counter(self)
        if batch and solution:
            raise InputError("a batch has no single solution; report it with run.report(objective, solution=…)")
        keep = (lambda x: x) if solution else None
        return cast(F, self._counter.wrap_batch(function) if batch else self._counter.wrap(function, keep))

    def keep(self, objective: float | None, solution: bytes) -> None:
        """Take JSON as the solution of an objective, unless another thread has already brought a better one."""
        with self._journal.mutex:
            kept = self.solution_objective
            if kept is None or (objective is not None and self._sign * objective <= self._sign * kept):
                self.solution, self.solution_objective = solution, objective

    def end(self, end: pb.End) -> None:
        """Write the end record. Leaving the `with` block does this."""
        self._journal.check(self._trace)
        if self._counter:
            self._counter.close()
        end.status = end.status or STATUSES[self.status]
        end.seconds, end.gap, end.absolute_gap = self.seconds, self.gap, self.absolute_gap
        if (evaluations := self.evaluations) is not None:
            end.evaluations = evaluations
        if self.solution is not None and not end.solution:
            solution = self.solution.decode()
            end.solution = decode_solution(self.solution) if solution[0] == '"' else solution
            if not end.reason and not end.verified and self.solution_objective not in (None, self.objective):
                end.reason = f"its solution was reported at the earlier objective {self.solution_objective:.15g}"
        with self._journal.mutex:
            self._trace.writer, end.events = "", self._journal.count(self._trace)
        self._finish(end)

    def __enter__(self) -> "Run":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> bool:
        spent = isinstance(error, BudgetSpent) and error.args[0] is self
        end = pb.End(cpu_seconds=process_time() - self._cpu)
        if self.budget.seconds or self.budget.evaluations:
            end.killed = self.budget.is_far_exceeded(self.seconds, self.evaluations)
        if isinstance(error, Exception):
            end.status = pb.RUN_STATUS_CRASHED
            end.reason = f"{type(error).__name__}: {error}"[:1000].encode(errors="replace").decode()
        elif error is not None and not spent:
            end.status = pb.RUN_STATUS_INTERRUPTED
        if error is None or self._trace.writer == self._journal.writer:
            self.end(end)
        return spent

    def _offer(self, objective: float, bound: float | None, evaluations: int | None, seconds: float | None) -> None:
        """Advance the clocks, and write an event if the objective or the bound improves."""
        cost, counted, journal = self._sign * objective, _NAN, self._journal
        for _ in journal.turns:
            break
        try:
            if evaluations is not None:
                counted = self._set_count(evaluations)
            if seconds is not None:
                self._set_clock(as_float(seconds))
            if bound is not None and self._bound < self._sign * (bound := as_float(bound)) < _INF:
                self._bound = self._sign * bound
                if not _MINUS_INF < cost < self._cost:
                    cost, objective = self._cost, _NAN
            elif cost < self._cost and cost > _MINUS_INF:
                bound = _NAN
            else:
                return
            if not self._own_clock:
                self._seconds = (perf_counter_ns() - self._zero) / 1e9
            if (counter := self._counter) is not None:
                left = counter.left
                counted = counter.limit - left()
                if self._evaluations > counted:  # A count that the solver has reported prevails if it is higher.
                    counted = self._evaluations
                if cost <= self._target:
                    counter.close()
            journal.event(self._trace, self._seconds, counted, objective, bound)
            self._cost = cost
        finally:
            journal.mutex.release()

    def _set_count(self, evaluations: int) -> float:
        if not evaluations <= self._evaluations:
            if not 0 <= evaluations <= limits.EVALUATIONS:
                raise InputError(f"evaluations must be a count, not {brief(evaluations)}")
            self._evaluations = evaluations
        return self._evaluations

    def _set_clock(self, seconds: float) -> None:
        if not self._seconds <= seconds < _INF:
            raise InputError(f"seconds counts from the start of the run, so {seconds!r} cannot follow {self._seconds}")
        self._seconds, self._own_clock = seconds, True

    def _begin(self, start: pb.Start) -> None:
        start.recorder = self._journal.writer
        self._journal.message(pb.RecordRequest(reports=[pb.RunReport(run=self.id, start=start)]).SerializeToString())

    def _spent(self) -> BudgetSpent:
        return BudgetSpent(self)

    def _finish(self, end: pb.End) -> None:
        self._journal.message(pb.RecordRequest(reports=[pb.RunReport(run=self.id, end=end)]).SerializeToString())
        self._journal.confirm_now_and_then()
