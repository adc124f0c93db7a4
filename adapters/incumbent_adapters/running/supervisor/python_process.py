"""Runs a Python solver, which passes its reports through a journal of its own."""

import pickle
from collections.abc import Iterable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from incumbent import Run
from incumbent.recording.reader import Drain, PackedEvents
from incumbent_adapters.running.parent.board import Board
from incumbent_adapters.running.parent.orders import Cue
from incumbent_adapters.running.parent.relayed_run import NoteKind
from incumbent_adapters.running.supervisor.output import SolverOutput
from incumbent_adapters.running.supervisor.parent_process import ParentProcess
from incumbent_adapters.running.supervisor.referee import Limit, Referee
from incumbent_adapters.running.supervisor.solver_process import Testimony
from incumbent_adapters.running.supervisor.tree import ProcessTree
from incumbent_proto import pb
from incumbent_proto.errors import DeliveryError
from incumbent_proto.events import unpack_events


class PythonProcess:
    """A `SolverProcess` that its parent has made ready, with the solver imported and the instance loaded."""

    known_limits: frozenset[Limit] = frozenset({"seconds", "evaluations", "target"})
    expected = "calls of run.report, or of a function from run.wrap"

    def __init__(
        self, parent: ParentProcess, line: Connection, run: Run, *, board: Board, folder: Path, tree: ProcessTree
    ) -> None:
        self.forked_from = parent.pid if parent.can_fork else None
        self.cues = [line.fileno()]
        self.has_loaded_code = False
        """Whether the solver has imported or compiled during the run."""
        self._parent = parent
        self._line = line
        self._run = run
        self._board = board
        self._tree = tree
        self._drain = Drain(folder)
        self._end: pb.End | None = None

    def launch(self) -> SolverOutput:
        output = self._parent.output()
        self._say_go()
        return output

    def take_cue(self, referee: Referee) -> None:
        try:
            cue = self._line.recv()
        except EOFError, ConnectionError:
            self.cues = []
            return
        if cue is Cue.READY:
            referee.solver_is_ready()
            self._say_go()
        else:
            referee.is_over = True
            self.has_loaded_code = cue is Cue.DONE_AFTER_LOADING

    def read_lines(self, lines: Iterable[str], referee: Referee) -> None:
        """What a Python solver prints is only its log."""

    def poll(self, referee: Referee) -> None:
        self._share_cpu_seconds()
        self._read_journal(referee)

    def read_rest(self, output: SolverOutput, referee: Referee) -> None:
        output.drain()
        self._read_journal(referee)

    def conclude(self) -> Testimony:
        if self._board.fault:
            raise DeliveryError(self._board.fault)
        count = self._board.evaluations
        self._run.report(seconds=self._run.clock, evaluations=int(count) if count > 0 else None)
        if solution := self._board.read_solution():
            self._run.keep(*solution)
        return Testimony(end=self._end)

    def _say_go(self) -> None:
        self._share_cpu_seconds()
        with suppress(ConnectionError):  # A process that has ended is noticed by the tree.
            self._line.send(Cue.GO)

    def _share_cpu_seconds(self) -> None:
        """Tell the solver what its other processes had used when the referee last looked."""
        if self._run.budget.cpu_clock:
            self._board.other_cpu_seconds = max(self._board.other_cpu_seconds, self._tree.cpu_seconds_beside_first)

    def _read_journal(self, referee: Referee) -> None:
        for item in self._drain.items():
            if isinstance(item, PackedEvents):
                self._take_events(item.packed, referee)
            else:
                kind, value = pickle.loads(item)
                self._take_note(kind, value, referee)

    def _take_events(self, packed: bytes, referee: Referee) -> None:
        for event in unpack_events(packed):
            evaluations: Any = event.evaluations if event.evaluations >= 0 else None
            self._run.report(event.objective, seconds=event.seconds, evaluations=evaluations, bound=event.bound)
            referee.solver_has_reported()

    def _take_note(self, kind: NoteKind, value: Any, referee: Referee) -> None:
        match kind:
            case "spent":
                referee.limit_reached("evaluations", referee.wall())
            case "end":
                self._end = pb.End.FromString(value)
