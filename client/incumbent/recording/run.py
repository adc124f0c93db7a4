"""One attempt at a run, as its solver sees it."""

import math
from collections.abc import Callable
from numbers import Real
from time import perf_counter_ns, process_time
from types import TracebackType
from typing import Any, cast

from incumbent.recording.budget import Budget, BudgetSpent
from incumbent.recording.hot_path import EvaluationCounter, Tracker
from incumbent.recording.journal import Journal
from incumbent.recording.reported import as_float, decode_solution, encode_solution
from incumbent_proto import pb
from incumbent_proto.errors import InputError
from incumbent_proto.messages import SIGNS, to_float
from incumbent_proto.statuses import PROOFS, STATUS_NUMBERS


class Run:
    """Keeps every improvement with its time and evaluation count. Threads may share it; processes may not."""

    warming_up = False
    """Whether this is a warm-up, of which nothing is stored."""

    def __init__(
        self, journal: Journal, start: pb.Start, budget: Budget, nanoseconds: Callable[[], int] = perf_counter_ns
    ) -> None:
        self.seed = start.seed if start.HasField("seed") else None
        self.budget = budget
        self.solution: bytes | None = None
        """The solution of the best objective that came with one, as JSON."""
        self.solution_objective: float | None = None
        """That objective. A solution that is reported by itself belongs to the incumbent."""
        self.status = "finished"
        self.gap = 0.0
        self.absolute_gap = 0.0
        self._journal = journal
        self._tracker = Tracker(journal, float(SIGNS[start.instance.sense]), budget.target, nanoseconds)
        self._trace = self._tracker.trace
        self._begin(start)
        self._cpu_at_start = process_time()
        self._tracker.start_clock()

    @property
    def id(self) -> str:
        return self._trace.run

    @property
    def objective(self) -> float | None:
        """The best objective that has been reported."""
        cost = self._tracker.cost
        return self._tracker.sign * cost if cost < math.inf else None

    @property
    def seconds(self) -> float:
        """The time since the start, or the last time that the solver has reported if it keeps a clock of its own."""
        return self._tracker.seconds()

    @property
    def clock(self) -> float:
        """The latest time that has been recorded."""
        return self._tracker.last_seconds

    @property
    def evaluations(self) -> int | None:
        """The calls of wrapped functions or the count that the solver has reported, whichever is higher."""
        counter = self._tracker.counter
        counted = counter.count() if counter else 0
        reported = self._tracker.reported_evaluations
        if math.isnan(reported):
            return counted or None
        return max(int(reported), counted)

    def start(self) -> None:
        """Start the clock now, leaving out the time taken to warm up."""
        if self._journal.count(self._trace):
            raise InputError("run.start() must come before the first report")
        self._tracker.start_clock()
        if self._tracker.counter:
            self._tracker.counter.watch_clock()

    def seconds_left(self) -> float:
        if self.budget.seconds is None:
            return math.inf
        return max(self.budget.seconds - self._tracker.seconds(), 0)

    def reached_target(self) -> bool:
        return self._tracker.cost <= self._tracker.target

    def should_stop(self) -> bool:
        """Whether the budget is spent, or the target reached."""
        budget = self.budget
        return (
            self.reached_target()
            or (budget.seconds is not None and self._tracker.seconds() >= budget.seconds)
            or (budget.evaluations is not None and (self.evaluations or 0) >= budget.evaluations)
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
        tracker = self._tracker
        value = objective if type(objective) is float else as_float(objective)
        tracker.offer(value, bound, evaluations, seconds)
        if solution is not None:
            if objective is None:
                self.keep(self.objective, encode_solution(solution))
            elif tracker.sign * value == tracker.cost:
                self.keep(value, encode_solution(solution))
        if status is not None:
            self._claim_proof(status, gap, absolute_gap)

    def wrap[F: Callable[..., Any]](self, function: F, *, batch: bool = False, solution: bool = False) -> F:
        """The objective `function`, counting its evaluations and reporting its improvements.

        Once the budget is spent, calling it ends the run. With `batch`, each call returns many values.
        With `solution`, its first argument is kept as the solution.
        """
        counter = self._tracker.counter
        if counter is None:
            counter = self._tracker.counter = EvaluationCounter(self._tracker, self.budget, self._spent)
        if batch and solution:
            raise InputError("a batch has no single solution; report it with run.report(objective, solution=…)")
        if batch:
            return cast(F, counter.wrap_batch(function))
        return cast(F, counter.wrap(function, self._report_with_solution if solution else None))

    def keep(self, objective: float | None, solution: bytes) -> None:
        """Take JSON as the solution of an objective, unless another thread has already brought a better one."""
        self._journal.cursor.with_mutex(self._keep_if_best, objective, solution)

    def end(self, end: pb.End) -> None:
        """Write the end record. Leaving the `with` block does this."""
        self._journal.check(self._trace)
        if self._tracker.counter:
            self._tracker.counter.close()
        end.status = end.status or STATUS_NUMBERS[self.status]
        end.seconds = self._tracker.seconds()
        end.gap, end.absolute_gap = self.gap, self.absolute_gap
        evaluations = self.evaluations
        if evaluations is not None:
            end.evaluations = evaluations
        if self.solution is not None and not end.solution:
            is_text = self.solution.startswith(b'"')
            end.solution = decode_solution(self.solution) if is_text else self.solution.decode()
            if not end.reason and not end.verified and self.solution_objective not in (None, self.objective):
                end.reason = f"its solution was reported at the earlier objective {self.solution_objective:.15g}"
        end.events = self._journal.end_trace(self._trace)
        self._finish(end)

    def __enter__(self) -> Run:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> bool:
        is_spent = isinstance(error, BudgetSpent) and error.args[0] is self
        end = pb.End(cpu_seconds=process_time() - self._cpu_at_start)
        if self.budget.seconds or self.budget.evaluations:
            end.killed = self.budget.is_far_exceeded(self.seconds, self.evaluations)
        if isinstance(error, Exception):
            end.status = pb.RUN_STATUS_CRASHED
            end.reason = f"{type(error).__name__}: {error}"[:1000].encode(errors="replace").decode()
        elif error is not None and not is_spent:
            end.status = pb.RUN_STATUS_INTERRUPTED
        # Ending a run that cannot be written to raises an error, which must not hide one that is on its way out.
        if error is None or self._trace.writer == self._journal.writer:
            self.end(end)
        return is_spent

    def _keep_if_best(self, objective: float | None, solution: bytes) -> None:
        sign = self._tracker.sign
        kept = self.solution_objective
        if kept is None or (objective is not None and sign * objective <= sign * kept):
            self._take_solution(objective, solution)

    def _report_with_solution(self, objective: float, solution: Any) -> None:
        self.report(objective, solution=solution)

    def _claim_proof(self, status: str, gap: float, absolute_gap: float) -> None:
        if status not in PROOFS:
            raise InputError(f"status claims a proof, one of {', '.join(PROOFS)}; not {status!r}")
        if not all(isinstance(each, Real) and to_float(each) >= 0 for each in (gap, absolute_gap)):
            raise InputError(f"gap and absolute_gap are numbers from 0 up; not {gap!r:.30} and {absolute_gap!r:.30}")
        self.status = status
        self.gap, self.absolute_gap = float(gap), float(absolute_gap)

    # A run in a solver's own process overrides what follows, so as to tell its supervisor and not a store.

    def _begin(self, start: pb.Start) -> None:
        start.recorder = self._journal.writer
        self._journal.message(pb.RecordRequest(reports=[pb.RunReport(run=self.id, start=start)]).SerializeToString())

    def _take_solution(self, objective: float | None, solution: bytes) -> None:
        self.solution, self.solution_objective = solution, objective

    def _spent(self) -> BudgetSpent:
        return BudgetSpent(self)

    def _finish(self, end: pb.End) -> None:
        self._journal.message(pb.RecordRequest(reports=[pb.RunReport(run=self.id, end=end)]).SerializeToString())
        self._journal.confirm_now_and_then()
