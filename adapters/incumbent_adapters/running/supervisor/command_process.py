"""Runs a command, whose reports are the lines that it prints."""

import errno
import fcntl
import os
import struct
import termios
from collections.abc import Iterable, Mapping
from copy import copy
from pathlib import Path
from typing import Any

from incumbent import Run
from incumbent_adapters.experiment.pool import LoadedInstance
from incumbent_adapters.plugins import CommandSolver, NoSolutionError, Problem, Progress
from incumbent_adapters.running.supervisor.command_line import FileToWrite, fill_in, instance_file, placeholders_in
from incumbent_adapters.running.supervisor.output import SolverOutput
from incumbent_adapters.running.supervisor.referee import Limit, Referee
from incumbent_adapters.running.supervisor.solver_process import LaunchError, Testimony
from incumbent_adapters.running.supervisor.tree import ProcessTree
from incumbent_proto import limits
from incumbent_proto.statuses import UNREAD

_LIMITS_WITH_PLACEHOLDERS: tuple[Limit, ...] = ("seconds", "evaluations")
_FAULTS_OF_THE_MACHINE = (errno.EAGAIN, errno.ENOMEM, errno.EMFILE, errno.ENFILE, errno.ENOSPC)
_TERMINAL_ROWS, _TERMINAL_COLUMNS = 50, 10_000


class CommandProcess:
    """A `SolverProcess`. Making it builds the command line and writes the instance, before the clock starts."""

    forked_from: int | None = None

    def __init__(
        self,
        solver: CommandSolver,
        run: Run,
        *,
        params: Mapping[str, Any],
        loaded: LoadedInstance,
        problem: Problem | None,
        folder: Path,
        tree: ProcessTree,
        cores: frozenset[int],
    ) -> None:
        self._solver = copy(solver)  # What the adapter assigns to itself lasts for this run.
        self.cues: list[int] = []
        self._run = run
        self._tree = tree
        self._cores = cores
        self._solution_file = folder / "solution"
        self._previous_objective: float | None = None
        self._unread = ""

        words = self._solver.command(loaded.instance.data, params, run.budget)
        used = placeholders_in(words)
        values = {
            **params,
            "seed": run.seed,
            "seconds": run.budget.seconds,
            "evaluations": run.budget.evaluations,
            "threads": run.budget.threads,
            "solution": self._solution_file,
        }
        if "instance" in used:
            values["instance"] = _on_disk(instance_file(self._solver, loaded, problem), folder)
        if "solution" in used:
            folder.mkdir(exist_ok=True)
        self._arguments = fill_in(words, values)
        self.known_limits = frozenset(limit for limit in _LIMITS_WITH_PLACEHOLDERS if limit in used)

    @property
    def expected(self) -> str:
        return self._solver.expected

    def launch(self) -> SolverOutput:
        try:
            return _spawn(self._arguments, self._tree, self._cores)
        except (OSError, ValueError) as error:
            if getattr(error, "errno", None) in _FAULTS_OF_THE_MACHINE:
                raise
            raise LaunchError(error) from None

    def take_cue(self, referee: Referee) -> None:
        """A command has no cues."""

    def read_lines(self, lines: Iterable[str], referee: Referee) -> None:
        if lines:
            self._parse(lines, max(referee.now(), self._run.clock), referee)

    def poll(self, referee: Referee) -> None:
        """A command reports only by printing."""

    def read_rest(self, output: SolverOutput, referee: Referee) -> None:
        self._parse([*output.drain(), None], max(referee.final_seconds, self._run.clock), referee)
        if output.overlong is not None:
            self._unread = (
                f"{UNREAD}a line that is past the limit of {limits.SOLUTION_BYTES >> 20} MiB, "
                f"and starts with {output.overlong!r}"
            )

    def conclude(self) -> Testimony:
        written = None
        fault = ""
        try:
            written = self._written_solution()
        except NoSolutionError:
            pass
        except Exception as error:  # An adapter may meet any bytes here, such as half a file.
            fault = str(error) if isinstance(error, ValueError) else repr(error)
        return Testimony(
            ok_exit_codes=(*self._solver.ok_exit_codes, *self._solver.table.ok_exit_codes),
            unread=self._unread,
            written_solution=written,
            written_fault=fault,
            previous_objective=self._previous_objective,
        )

    def _parse(self, lines: Iterable[str | None], seconds: float, referee: Referee) -> None:
        """Report lines that arrived together, at one time. None stands for the end of the output."""
        for line in lines:
            try:
                progress = self._solver.finish() if line is None else self._solver.parse(line)
                if progress is None:
                    continue
                if progress.ready and referee.solver_is_ready():
                    seconds = 0.0
                self._report(progress, seconds)
                referee.solver_has_reported()
            except ValueError as error:
                self._unread = self._unread or f"{UNREAD}the line {line!r:.200}: {error}"

    def _report(self, progress: Progress, seconds: float) -> None:
        before = self._run.objective
        self._run.report(
            progress.objective,
            seconds=seconds,
            evaluations=progress.evaluations,
            bound=progress.bound,
            solution=progress.solution,
            status=progress.status,
            gap=progress.gap,
            absolute_gap=progress.absolute_gap,
        )
        if self._run.objective != before:
            self._previous_objective = before

    def _written_solution(self) -> str | None:
        size = self._solution_file.stat().st_size if self._solution_file.is_file() else 0
        if size == 0:
            return None
        if size <= limits.SOLUTION_BYTES:
            solution = self._solver.solution(self._solution_file)
            if not solution or len(solution.encode()) <= limits.SOLUTION_BYTES:
                return solution
        too_large = f"{UNREAD}its solution, which is past the limit of {limits.SOLUTION_BYTES >> 20} MiB"
        self._unread = self._unread or too_large
        return None


def _on_disk(file: Path | FileToWrite, folder: Path) -> Path:
    if isinstance(file, Path):
        return file
    folder.mkdir()
    path = folder / f"instance{file.extension}"
    path.write_bytes(file.contents)
    return path


def _spawn(arguments: list[str], tree: ProcessTree, cores: frozenset[int]) -> SolverOutput:
    """Start a command whose output is a terminal, because programs hold back what they print to a pipe."""
    terminal, their_terminal = os.openpty()
    errors, their_errors = os.pipe()
    try:
        _pass_output_unchanged(their_terminal)
        tree.start(arguments, cores, output=their_terminal, errors=their_errors)
    except BaseException:
        os.close(terminal)
        os.close(errors)
        raise
    finally:
        os.close(their_terminal)
        os.close(their_errors)
    return SolverOutput([terminal, errors])


def _pass_output_unchanged(terminal: int) -> None:
    """Make a terminal so wide that programs do not wrap their lines, and keep it from translating line ends."""
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", _TERMINAL_ROWS, _TERMINAL_COLUMNS, 0, 0))
    input_modes, output_modes, *others = termios.tcgetattr(terminal)
    termios.tcsetattr(terminal, termios.TCSANOW, [input_modes, output_modes & ~termios.OPOST, *others])
