"""Checks a run's final solution, outside the solver and off its clock."""

from incumbent import Instance, Run
from incumbent.recording.reported import decode_solution
from incumbent_adapters.running.supervisor.prepared import PreparedExperiment
from incumbent_adapters.running.supervisor.solver_process import Testimony
from incumbent_proto import limits, pb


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
    written = testimony.written_solution
    end.solution = written or ""
    problem = experiment.pool.problem
    has_solution = written is not None or run.solution is not None
    if not (problem and experiment.spec.instances.verify and has_solution):
        return
    try:
        solution = decode_solution(run.solution or b"") if written is None else written
        actual = problem.verify(instance.data, solution)
    except ValueError as error:
        _invalidate(end, f"its solution is infeasible: {error}")
        return
    except (TypeError, LookupError, ArithmeticError, AttributeError) as error:
        _invalidate(end, f"its solution made the verifier fail: {error!r}")
        return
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
    earlier_claim = run.solution_objective if written is None else testimony.previous_objective
    if not end.verified and not (was_stopped and is_as_good_as(earlier_claim)):
        _invalidate(end, f"it claimed {run.objective or 0:.15g}, but its solution gives {actual:.15g}")


def _invalidate(end: pb.End, reason: str) -> None:
    end.status = pb.RUN_STATUS_INVALID
    end.reason = reason[:1000]
