"""The one loop that launches a solver's process and follows it to its end."""

from incumbent import Budget
from incumbent_adapters.running.supervisor.output import SolverOutput
from incumbent_adapters.running.supervisor.referee import Referee
from incumbent_adapters.running.supervisor.solver_process import LaunchError, SolverProcess
from incumbent_adapters.running.supervisor.tree import ProcessTree

_POLL_SECONDS = 0.05


def watch(process: SolverProcess, referee: Referee, tree: ProcessTree, budget: Budget) -> str:
    """Run the process until it ends or the referee gives it up, and return its log. Nothing of it is left running."""
    try:
        launched = process.launch()
    except LaunchError as error:
        tree.follow(None)
        referee.failure = f"it could not be started: {error}"
        return ""
    output = SolverOutput(launched.streams)
    tree.follow(launched.pid)
    next_poll = _POLL_SECONDS
    try:
        while tree.exit_code is None and not referee.killed:
            wake_at = min(next_poll, referee.enforce_time())
            for stream in tree.wait(output.streams, wake_at - referee.now()):
                process.read_lines(output.read(stream), referee)
            if referee.now() >= next_poll and tree.exit_code is None:
                process.poll(referee)
                referee.enforce_memory()
                next_poll = _next_poll(referee.now(), budget)
        referee.stop_clock()
    finally:
        tree.kill()
        process.read_rest(output, referee)
        output.close()
    return output.tail


def _next_poll(now: float, budget: Budget) -> float:
    """Polling takes time from the solver, so it slows to a tenth of its rate, unless there is memory to limit."""
    if budget.memory:
        return now + _POLL_SECONDS
    return now + _POLL_SECONDS * min(1 + now, 10)
