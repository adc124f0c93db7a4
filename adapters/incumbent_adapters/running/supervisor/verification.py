"""Checks a run's final solution, outside the solver and off its clock."""

from typing import Any

from incumbent import Instance, Run
from incumbent.recording.reported import decode_solution
from incumbent_adapters.plugins import NoSolutionError, Problem, UnverifiableError
from incumbent_adapters.running.supervisor.prepared import PreparedExperiment
from incumbent_adapters.running.supervisor.solver_process import Testimony
from incumbent_proto import limits, pb
from incumbent_proto.statuses import UNREAD
from incumbent_proto.text import storable


def verify_solution(
    experiment: PreparedExperiment,
    instance: Instance,
    run: Run,
    testimony: Testimony,
    end: pb.End,
    *,
    was_stopped: bool,
) -> None:
    """Check the solution that was written, or else the one that was reported, and put the finding into `end`."""
    end.solution = testimony.written_solution or ""
    if testimony.written_fault:
        _leave_unverified(run, end, testimony.written_fault)
        return
    problem = experiment.pool.problem
    if not (problem and experiment.spec.instances.verify):
        return
    try:
        actual, is_written = _final_objective(problem, instance, run, testimony)
    except NoSolutionError:
        end.solution = ""
        if run.objective is not None:
            _leave_unverified(run, end, "it says that there is none")
        return
    except UnverifiableError as error:
        _leave_unverified(run, end, str(error))
        return
    except ValueError as error:
        _invalidate(end, f"its solution is infeasible: {error}")
        return
    if not is_written:
        end.solution = ""  # The run then stores the one that was reported.
    if actual is None:
        return
    if run.objective is None:
        run.report(actual)

    sign = experiment.pool.sign(instance)
    tolerance = experiment.spec.analysis.tolerance
    if tolerance is None:
        tolerance = limits.TOLERANCE

    def is_as_good_as(claim: float | None) -> bool:
        return claim is not None and sign * (actual - claim) <= tolerance * max(abs(claim), 1)

    end.verified = is_as_good_as(run.objective)
    # A solver that is stopped may have announced an improvement, and not yet handed over its solution.
    earlier_claim = testimony.previous_objective if is_written else run.solution_objective
    if not end.verified and not (was_stopped and is_as_good_as(earlier_claim)):
        _invalidate(end, f"it claimed {run.objective or 0:.15g}, but its solution gives {actual:.15g}")


def _final_objective(problem: Problem, instance: Instance, run: Run, testimony: Testimony) -> tuple[float | None, bool]:
    """Return the true objective of the final solution, if it is known, and whether that is the written solution."""
    if testimony.written_solution is not None:
        try:
            return _true_objective(problem, instance, testimony.written_solution), True
        except NoSolutionError:
            if run.solution is None:
                raise
    if run.solution is None:
        return None, False
    try:
        reported = decode_solution(run.solution)
    except ValueError as error:
        raise UnverifiableError(str(error)) from None
    return _true_objective(problem, instance, reported), False


def _true_objective(problem: Problem, instance: Instance, solution: Any) -> float | None:
    """Only a `ValueError` is a finding. A verifier that fails in another way has checked nothing."""
    try:
        actual = problem.verify(instance.data, solution)
        return None if actual is None else float(actual)
    except ValueError:
        raise
    except Exception as error:
        raise UnverifiableError(f"the verifier failed with {error!r}") from None


def _leave_unverified(run: Run, end: pb.End, cause: str) -> None:
    """Add the cause to the run's reason. What is there already, such as a crash, matters more and stays in front."""
    if run.objective is None and run.status in ("finished", "optimal"):
        # The solution was its only result, so the run looks worse than it may be.
        reason = f"{UNREAD}its solution, and it reported no objective: {cause}"
    else:
        reason = f"its solution was not verified: {cause}"
    end.reason = "; ".join(filter(None, [end.reason, storable(reason[:1000])]))


def _invalidate(end: pb.End, reason: str) -> None:
    end.status = pb.RUN_STATUS_INVALID
    end.reason = storable(reason[:1000])
