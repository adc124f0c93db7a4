"""The one loop that launches a solver's process and follows it to its end."""

from time import monotonic

from incumbent_adapters.running.supervisor.referee import Referee
from incumbent_adapters.running.supervisor.solver_process import LaunchError, SolverProcess
from incumbent_adapters.running.supervisor.tree import ProcessTree


def watch(process: SolverProcess, referee: Referee, tree: ProcessTree) -> str:
    """Run the process until it ends or the referee gives it up, and return its log. Nothing of it is left running."""
    try:
        output = process.launch()
    except LaunchError as error:
        referee.failure = f"it could not be started: {error}"
        return ""
    next_poll = monotonic() + referee.poll_seconds()
    try:
        while tree.exit_code is None and not referee.is_over:
            pause = max(min(next_poll - monotonic(), referee.enforce_time()), 0)
            readable = tree.wait([*output.streams, *process.cues], pause)
            referee.woke(pause)
            for stream in readable:
                if stream in process.cues:
                    process.take_cue(referee)
                else:
                    process.read_lines(output.read(stream), referee)
            if monotonic() >= next_poll and tree.exit_code is None:
                next_poll = monotonic() + referee.inspect()
                process.poll(referee)
        referee.stop_clocks()
    finally:
        tree.kill()
        process.read_rest(output, referee)
        output.close()
    return output.tail
