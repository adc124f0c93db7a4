"""Runs a Python solver in a forked process, which passes its reports through a journal of its own."""

import ctypes
import mmap
import os
import pickle
import random
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn

from incumbent import Budget, BudgetSpent, Run
from incumbent.recording.journal import Journal
from incumbent.recording.reader import Drain, Events
from incumbent_adapters.running.supervisor import processes
from incumbent_proto import pb
from incumbent_proto.messages import EVENT

Note = tuple[str, Any]
"""One of ("event", its four numbers), ("solution", an objective and JSON), ("ready", None), ("spent", None) and
("end", a `pb.End`)."""


def seed_libraries(seed: int) -> None:
    """Forked processes would otherwise all draw the same numbers from the global generators."""
    random.seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed)


class _ForkedRun(Run):
    def __init__(self, folder: Path, start: pb.Start, budget: Budget, count: Any, *, waits: bool) -> None:
        self._count, self._waits, self._told = count, waits, False
        super().__init__(Journal(folder, "run", preface=False), start, budget)

    def start(self) -> None:
        if self._waits:
            super().start()
            self._note("ready")

    def report(self, objective: Any = None, **more: Any) -> None:
        super().report(objective, **more)
        self._count[0] = evaluations = self._tracker.reported_evaluations
        if evaluations >= (self.budget.evaluations or float("inf")):
            self._spent()

    def keep(self, objective: float | None, solution: bytes) -> None:
        self._note("solution", (objective, solution))

    def _begin(self, start: pb.Start) -> None:
        self._note("begun")  # Creates the journal before the clock starts.

    def _spent(self) -> BudgetSpent:
        if not self._told:
            self._told = True
            self._note("spent")
        return super()._spent()

    def _finish(self, end: pb.End) -> None:
        self._note("end", end.SerializeToString())

    def _note(self, kind: str, value: object = None) -> None:
        self._journal.message(pickle.dumps((kind, value)))


class Forked:
    def __init__(self, folder: Path) -> None:
        self._folder, self._drain = folder, Drain(folder)
        self._count = memoryview(mmap.mmap(-1, 8)).cast("d")

    @property
    def evaluations(self) -> int | None:
        """The last count that the solver reported, which is known even if it was killed."""
        return int(self._count[0]) if self._count[0] > 0 else None

    def start(
        self, solve: Callable[[Run], None], start: pb.Start, budget: Budget, runner: int, *, waits: bool
    ) -> tuple[int, list[int]]:
        """Returns the process id, and the stream of what the solver prints."""
        output, inside = os.pipe()
        if pid := os.fork():
            os.close(inside)
            return pid, [output]
        try:
            os.setsid()
            processes.prctl(processes.PR_SET_PDEATHSIG, signal.SIGKILL)
            signal.set_wakeup_fd(-1)
            for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGCHLD):
                signal.signal(number, signal.SIG_DFL)
            os.dup2(inside, 1)
            os.dup2(inside, 2)
            for descriptor in (output, inside, runner):
                os.close(descriptor)
            seed_libraries(start.seed)
            _solve(solve, _ForkedRun(self._folder, start, budget, self._count, waits=waits))
        finally:
            os._exit(1)

    def notes(self) -> Iterator[Note]:
        """What the solver has reported since the last call."""
        for item in self._drain.items():
            if isinstance(item, Events):
                yield from (("event", event) for event in EVENT.iter_unpack(item.packed))
            else:
                kind, value = pickle.loads(item)
                yield kind, pb.End.FromString(value) if kind == "end" else value


def _solve(solve: Callable[[Run], None], run: Run) -> NoReturn:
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
        frames = error.__traceback__
        while frames and frames.tb_next and frames.tb_frame.f_globals.get("__name__", "").startswith("incumbent_"):
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
    ctypes.CDLL(None).fflush(None)
    os._exit(0)
