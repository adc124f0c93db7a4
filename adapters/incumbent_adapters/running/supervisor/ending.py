"""Decides how a run ended, from what the solver said, what the referee did, and what the kernel measured."""

import signal

from incumbent import Run
from incumbent_adapters.running.supervisor.memory import memory_fault
from incumbent_adapters.running.supervisor.referee import Referee
from incumbent_adapters.running.supervisor.solver_process import Testimony
from incumbent_proto import limits, pb
from incumbent_proto.statuses import STATUS_NAMES
from incumbent_proto.text import storable

_LEAST_SHARE_TIMED = 1 / 3
"""A solver that ends sooner than this share of its budget is taken to have done all its work."""


def end_record(run: Run, testimony: Testimony, referee: Referee, exit_code: int | None) -> pb.End:
    """Bring the run's clocks and status up to its end, and return the record that closes it."""
    end = pb.End(
        cpu_seconds=referee.cpu_seconds,
        wall_seconds=referee.wall_seconds,
        peak_memory=referee.memory.peak(),
        reason=testimony.unread,
    )
    if testimony.end is not None:
        # Threads or exit handlers that linger after the solver has returned are not part of the run.
        _adopt(testimony.end, run)
        own_failure = testimony.end.reason
    else:
        run.report(seconds=max(referee.final_seconds, run.clock))
        end.killed = referee.killed
        # A program that is told to stop may end in any way. clasp, for one, can fault in its handler of SIGTERM.
        own_failure = "" if referee.stopped else _exit_failure(exit_code or 0, testimony.ok_exit_codes)
    if run.budget.is_far_exceeded(None, run.evaluations):
        end.killed = True
    if referee.loss:
        end.lost_seconds = referee.loss.seconds + referee.loss.asleep
        end.wall_seconds += referee.loss.asleep
        end.disturbed = _is_disturbed(run, end, was_killed=referee.killed)
    failure = referee.failure or own_failure or memory_fault(end.peak_memory, run.budget.memory)
    if failure:
        end.status = pb.RUN_STATUS_CRASHED
        end.reason = storable(failure)
    return end


def _is_disturbed(run: Run, end: pb.End, *, was_killed: bool) -> bool:
    if end.lost_seconds <= max(limits.LOST_SECONDS, limits.LOST_SHARE * end.wall_seconds):
        return False
    budget = run.budget
    if not (budget.cpu_clock and budget.seconds):
        return True
    # Lost time is not on the CPU clock. It matters only if the wall clock may have ended the run before its budget did,
    # which happens at the timeout, and to a solver that times itself.
    nearly_all = budget.seconds * (1 - limits.LOST_SHARE)
    is_done = run.status != "finished" or run.should_stop()
    may_have_timed_itself = end.wall_seconds >= _LEAST_SHARE_TIMED * budget.seconds
    return not is_done and end.cpu_seconds < nearly_all and (was_killed or may_have_timed_itself)


def _adopt(own_end: pb.End, run: Run) -> None:
    """Take over the solver's own account of its end."""
    run.status = STATUS_NAMES[own_end.status]
    run.gap, run.absolute_gap = own_end.gap, own_end.absolute_gap
    evaluations = own_end.evaluations if own_end.HasField("evaluations") else None
    run.report(seconds=max(own_end.seconds, run.clock), evaluations=evaluations)


def _exit_failure(code: int, ok_codes: tuple[int, ...]) -> str:
    """Return the failure that an exit code shows, if any. A negative code is a signal."""
    if code < 0:
        return f"it was killed by signal {-code} ({signal.strsignal(-code)})"
    if code == 0 or code in ok_codes:
        return ""
    return f"it exited with code {code}"
