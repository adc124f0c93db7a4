"""Runs a Python solver in a forked process, which passes its reports through a journal of its own."""

import ctypes
import math
import mmap
import os
import pickle
import signal
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Literal, NoReturn

from incumbent import Budget, BudgetSpent, Run
from incumbent.recording.journal import Journal
from incumbent.recording.reader import Drain, PackedEvents
from incumbent_adapters.experiment.functions import seed_libraries
from incumbent_adapters.running.supervisor.output import SolverOutput
from incumbent_adapters.running.supervisor.referee import Limit, Referee
from incumbent_adapters.running.supervisor.solver_process import Launched, Testimony
from incumbent_adapters.running.supervisor.tree import die_with_parent
from incumbent_proto import pb
from incumbent_proto.events import unpack_events

NoteKind = Literal["begun", "ready", "solution", "spent", "end"]
"""What the forked process tells the supervisor beside its events. A note is a pickled pair of a kind and a value."""


class PythonProcess:
    """A `SolverProcess` that calls `solve` in a fork of the supervisor, so that it imports nothing again."""

    known_limits: frozenset[Limit] = frozenset({"seconds", "evaluations", "target"})
    is_fork = True
    expected = "calls of run.report, or of a function from run.wrap"

    def __init__(
        self,
        solve: Callable[[Run], None],
        run: Run,
        *,
        start: pb.Start,
        folder: Path,
        awaits_ready: bool,
        runner_descriptor: int,
    ) -> None:
        self._solve = solve
        self._run = run
        self._start = start
        self._folder = folder
        self._awaits_ready = awaits_ready
        self._runner_descriptor = runner_descriptor
        self._drain = Drain(folder)
        self._shared_count = memoryview(mmap.mmap(-1, 8)).cast("d")
        """The solver's last count of evaluations, in shared memory so that it is known even after a kill."""
        self._end: pb.End | None = None

    def launch(self) -> Launched:
        output, their_output = os.pipe()
        pid = os.fork()
        if pid:
            os.close(their_output)
            return Launched(pid, [output])
        try:
            _leave_supervisor(their_output, to_close=[output, self._runner_descriptor])
            seed_libraries(self._start.seed)
            run = _ForkedRun(
                self._folder, self._start, self._run.budget, self._shared_count, awaits_ready=self._awaits_ready
            )
            _solve_and_exit(self._solve, run)
        finally:
            os._exit(1)

    def read_lines(self, lines: Iterable[str], referee: Referee) -> None:
        """What a Python solver prints is only its log."""

    def poll(self, referee: Referee) -> None:
        for item in self._drain.items():
            if isinstance(item, PackedEvents):
                self._take_events(item.packed, referee)
            else:
                kind, value = pickle.loads(item)
                self._take_note(kind, value, referee)

    def read_rest(self, output: SolverOutput, referee: Referee) -> None:
        self.read_lines(output.drain(), referee)
        self.poll(referee)

    def conclude(self) -> Testimony:
        count = self._shared_count[0]
        self._run.report(seconds=self._run.clock, evaluations=int(count) if count > 0 else None)
        return Testimony(end=self._end)

    def _take_events(self, packed: bytes, referee: Referee) -> None:
        for event in unpack_events(packed):
            evaluations: Any = event.evaluations if event.evaluations >= 0 else None
            self._run.report(event.objective, seconds=event.seconds, evaluations=evaluations, bound=event.bound)
            referee.solver_has_reported()

    def _take_note(self, kind: NoteKind, value: Any, referee: Referee) -> None:
        match kind:
            case "ready":
                referee.solver_is_ready()
            case "solution":
                objective, solution = value
                self._run.keep(objective, solution)
            case "spent":
                referee.limit_reached("evaluations", referee.now())
            case "end":
                self._end = pb.End.FromString(value)


class _ForkedRun(Run):
    """The run that the solver sees. It tells the supervisor, which alone writes to the store's journal."""

    def __init__(self, folder: Path, start: pb.Start, budget: Budget, shared_count: Any, *, awaits_ready: bool) -> None:
        self._shared_count = shared_count
        self._awaits_ready = awaits_ready
        self._has_noted_spent = False
        super().__init__(Journal(folder, "run", preface=False), start, budget)

    def start(self) -> None:
        if self._awaits_ready:
            super().start()
            self._note("ready")

    def report(self, objective: Any = None, **more: Any) -> None:
        super().report(objective, **more)
        evaluations = self._tracker.reported_evaluations
        self._shared_count[0] = evaluations
        if evaluations >= (self.budget.evaluations or math.inf):
            self._note_spent()

    def keep(self, objective: float | None, solution: bytes) -> None:
        self._note("solution", (objective, solution))

    def _begin(self, start: pb.Start) -> None:
        self._note("begun")  # This creates the journal's file before the clock starts.

    def _spent(self) -> BudgetSpent:
        self._note_spent()
        return super()._spent()

    def _finish(self, end: pb.End) -> None:
        self._note("end", end.SerializeToString())

    def _note_spent(self) -> None:
        if not self._has_noted_spent:
            self._has_noted_spent = True
            self._note("spent")

    def _note(self, kind: NoteKind, value: object = None) -> None:
        self._journal.message(pickle.dumps((kind, value)))


def _leave_supervisor(output: int, to_close: list[int]) -> None:
    """Give the forked process a session, signals and output of its own."""
    os.setsid()
    die_with_parent()
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGCHLD):
        signal.signal(number, signal.SIG_DFL)
    os.dup2(output, 1)
    os.dup2(output, 2)
    for descriptor in (output, *to_close):
        os.close(descriptor)


def _solve_and_exit(solve: Callable[[Run], None], run: Run) -> NoReturn:
    pid = os.getpid()
    try:
        with run:
            try:
                solve(run)
            except SystemExit as leaving:
                if os.getpid() == pid and leaving.code:
                    raise RuntimeError(f"the solver called sys.exit({leaving.code!r})") from None
            except (KeyboardInterrupt, GeneratorExit) as error:
                raise RuntimeError(f"the solver raised {type(error).__name__}") from error
    except Exception as error:
        _print_from_the_solver_on(error)
    ctypes.CDLL(None).fflush(None)  # Exiting at once would lose what C libraries have buffered.
    os._exit(0)


def _print_from_the_solver_on(error: Exception) -> None:
    """Print a traceback without the harness's own frames at its top."""
    frames = error.__traceback__
    while frames and frames.tb_next and frames.tb_frame.f_globals.get("__name__", "").startswith("incumbent_"):
        frames = frames.tb_next
    traceback.print_exception(type(error), error, frames)
