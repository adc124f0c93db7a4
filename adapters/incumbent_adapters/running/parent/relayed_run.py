"""The run that a Python solver sees. It tells the supervisor, which alone writes to the store's journal."""

import math
import pickle
import resource
import time
from multiprocessing.connection import Connection
from typing import Any, Literal

from incumbent import BudgetSpent, Run
from incumbent.recording.journal import Journal, Trace
from incumbent_adapters.running.parent.board import Board
from incumbent_adapters.running.parent.orders import Cue, RunRequest
from incumbent_proto import pb
from incumbent_proto.errors import DeliveryError

NoteKind = Literal["begun", "spent", "end"]
"""What the solver's process tells the supervisor beside its events. A note is a pickled pair of a kind and a value."""


class _RunJournal(Journal):
    """The journal of one run. If it cannot be written, the board says so, since the fault is not the solver's."""

    def __init__(self, request: RunRequest, board: Board) -> None:
        super().__init__(request.folder, "run", preface=False)
        self._board = board

    def message(self, payload: bytes) -> None:
        try:
            super().message(payload)
        except DeliveryError as error:
            self._board.fault = str(error)
            raise

    def open_frame(self, trace: Trace) -> int:
        try:
            return super().open_frame(trace)
        except DeliveryError as error:
            self._board.fault = str(error)
            raise


class _TreeClock:
    """The CPU time of the solver's processes in nanoseconds. That of the others is as of the supervisor's last look."""

    def __init__(self, board: Board) -> None:
        self._board = board

    def __call__(self) -> int:
        ended = resource.getrusage(resource.RUSAGE_CHILDREN)
        others = max(self._board.other_cpu_seconds, ended.ru_utime + ended.ru_stime)
        return time.process_time_ns() + int(others * 1e9)


class RelayedRun(Run):
    def __init__(self, request: RunRequest, line: Connection | None) -> None:
        """A warm-up has no `line` to the supervisor."""
        self._line = line
        self.board = Board(request.folder)
        self._awaits_ready = request.awaits_ready
        self._has_noted_spent = False
        clock = _TreeClock(self.board) if request.budget.cpu_clock else time.perf_counter_ns
        super().__init__(_RunJournal(request, self.board), pb.Start.FromString(request.start), request.budget, clock)

    def start_on_cue(self, cue: Cue) -> None:
        """Start the clock together with the supervisor's."""
        if self._line:
            self._line.send(cue)
            self._line.recv()
        super().start()

    def close(self) -> None:
        self._journal.close()
        self.board.close()

    def start(self) -> None:
        if self._awaits_ready:
            super().start()  # This refuses a start that comes too late, before the supervisor hears of it.
            self.start_on_cue(Cue.READY)

    def report(self, objective: Any = None, **more: Any) -> None:
        if self.budget.cpu_clock:
            more.pop("seconds", None)  # A solver's own times are not known to be CPU time.
        super().report(objective, **more)
        evaluations = self._tracker.reported_evaluations
        self.board.evaluations = evaluations
        if evaluations >= (self.budget.evaluations or math.inf):
            self._note_spent()

    def _begin(self, start: pb.Start) -> None:
        self._note("begun")  # This creates the journal's file before the clock starts.

    def _take_solution(self, objective: float | None, solution: bytes) -> None:
        self.solution_objective = objective
        try:
            self.board.write_solution(objective, solution)
        except OSError as error:
            self.board.fault = f"cannot write a solution to {self._journal.folder}: {error.strerror}"
            raise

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
