"""Decides how a run ended, from what the solver said, what the referee did, and what the kernel measured."""

import signal

from incumbent import Run
from incumbent_adapters.running.supervisor.referee import Referee, memory_fault
from incumbent_adapters.running.supervisor.solver_process import Testimony
from incumbent_adapters.running.supervisor.tree import ProcessTree
from incumbent_proto import pb
from incumbent_proto.statuses import STATUS_NAMES
from incumbent_proto.text import storable


def end_record(run: Run, testimony: Testimony, referee: Referee, tree: ProcessTree, *, is_fork: bool) -> pb.End:
    """Bring the run's clocks and status up to its end, and return the record that closes it."""
    end = pb.End(cpu_seconds=tree.cpu_seconds, peak_memory=tree.peak_memory(is_fork=is_fork), reason=testimony.unread)
    if testimony.end is not None:
        # Threads or exit handlers that linger after the solver has returned are not part of the run.
        _adopt(testimony.end, run)
        own_failure = testimony.end.reason
    else:
        run.report(seconds=max(referee.final_seconds, run.clock))
        end.killed = referee.killed
        own_failure = _exit_failure(tree.exit_code or 0, testimony.ok_exit_codes, was_stopped=referee.stopped)
    if run.budget.is_far_exceeded(None, run.evaluations):
        end.killed = True
    failure = referee.failure or own_failure or memory_fault(end.peak_memory, run.budget.memory)
    if failure:
        end.status = pb.RUN_STATUS_CRASHED
        end.reason = storable(failure)
    return end


def _adopt(own_end: pb.End, run: Run) -> None:
    """Take over the solver's own account of its end."""
    run.status = STATUS_NAMES[own_end.status]
    run.gap, run.absolute_gap = own_end.gap, own_end.absolute_gap
    evaluations = own_end.evaluations if own_end.HasField("evaluations") else None
    run.report(seconds=max(own_end.seconds, run.clock), evaluations=evaluations)


def _exit_failure(code: int, ok_codes: tuple[int, ...], *, was_stopped: bool) -> str:
    """Return the failure that an exit code shows, if any. A negative code is a signal."""
    if code < 0:
        if was_stopped and -code in (signal.SIGTERM, signal.SIGKILL):
            return ""
        return f"it was killed by signal {-code} ({signal.strsignal(-code)})"
    if code == 0 or code in ok_codes or was_stopped:
        return ""
    return f"it exited with code {code}"
