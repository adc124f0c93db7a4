"""Runs a solver briefly without storing anything, so that its lazy imports and its compiling are off the clock."""

import math
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from typing import Any

from incumbent import Run
from incumbent_adapters.experiment.functions import seed_libraries
from incumbent_adapters.running.parent.orders import RunRequest
from incumbent_adapters.running.parent.relayed_run import RelayedRun
from incumbent_adapters.running.parent.shipping import unpack

_PASS_SECONDS = 0.5
_MOST_PASSES = 4
_LATE = 1.1
"""A pass that takes so many times its budget is late."""
_QUICKER = 0.8
"""A pass that takes less than this share of the time of the one before shows that the other was loading code."""
_OVERRUN_SECONDS = 1
"""A solver that does not mind its budget is stopped at its first report that comes so much too late."""
_SILENCE_BEFORE_A_RESULT = 20
_SILENCE_AFTER_A_RESULT = 5
"""A solver that does not report either is interrupted so many seconds after its budget, unless it is loading code."""
_SECONDS_TO_OBEY = 2
_CPU_SECONDS_WITHOUT_PYTHON = 30
_TICK_SECONDS = 0.1
_INTERRUPTION = signal.SIGVTALRM
"""Runtimes such as Java's and Julia's have their own uses for the more usual signals."""
_LOADERS = ("importlib._bootstrap", "numba.core", "jax._src.compiler", "torch._dynamo", "torch._inductor")


class _Interrupted(BaseException):
    """The warm-up has gone on for too long. It is no `Exception`, so a solver does not catch it by accident."""


class _WarmUpRun(RelayedRun):
    warming_up = True

    def report(self, objective: Any = None, **more: Any) -> None:
        super().report(objective, **more)
        is_overdue = self.seconds > (self.budget.seconds or 0) + _OVERRUN_SECONDS
        if is_overdue and threading.current_thread() is threading.main_thread():
            raise self._spent()


def warm_up(solve: Callable[[Any, Run], None], request: RunRequest) -> None:
    """Call the solver until it ends on time, since a pass that is late may never have reached its main loop.

    After a pass that may have been loading code, the next has the same budget. Otherwise it has enough to get further.
    """
    whole_budget = request.budget.seconds or _PASS_SECONDS
    budget = min(_PASS_SECONDS, whole_budget)
    previous = math.inf
    for _ in range(_MOST_PASSES):
        modules = len(sys.modules)
        try:
            seconds = _one_pass(solve, request._replace(budget=replace(request.budget, seconds=budget)))
        except _Interrupted:
            return
        if seconds < _LATE * budget:
            return
        has_loaded = len(sys.modules) > modules or seconds < _QUICKER * previous
        if not has_loaded:
            if budget == whole_budget:
                return
            budget = min(seconds + _PASS_SECONDS, whole_budget)
        previous = seconds


def _one_pass(solve: Callable[[Any, Run], None], request: RunRequest) -> float:
    """Return how long it took. If the solver fails, its real runs will show that."""
    instance = unpack(request.instance)
    began = time.monotonic()
    with closing(_WarmUpRun(request, line=None)) as run, suppress(Exception, SystemExit, KeyboardInterrupt):
        seed_libraries(run.seed or 0)
        with _interrupting_when_stuck(run), run:
            solve(instance, run)
    return time.monotonic() - began


@contextmanager
def _interrupting_when_stuck(run: Run) -> Iterator[None]:
    done = threading.Event()

    def interrupt(*_: object) -> None:
        if not done.is_set():
            raise _Interrupted

    watcher = threading.Thread(target=_watch, args=(run, done))
    earlier_handler = signal.signal(_INTERRUPTION, interrupt)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(_INTERRUPTION, earlier_handler or signal.SIG_DFL)


def _watch(run: Run, done: threading.Event) -> None:
    """Interrupt a solver that overruns, and end the process if that does not help.

    Time is counted in ticks, so that being suspended does not use it up.
    """
    main = threading.main_thread().ident
    assert main is not None
    overrun = -(run.budget.seconds or 0)
    while overrun < (_SILENCE_BEFORE_A_RESULT if run.objective is None else _SILENCE_AFTER_A_RESULT):
        # Compiled code may never let this thread run again. The kernel then ends the process.
        signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS_WITHOUT_PYTHON * run.budget.threads)
        if done.wait(_TICK_SECONDS):
            return
        if not _is_loading_code(main):
            overrun += _TICK_SECONDS
    signal.pthread_kill(main, _INTERRUPTION)
    if not done.wait(_SECONDS_TO_OBEY):
        signal.raise_signal(signal.SIGKILL)


def _is_loading_code(thread: int) -> bool:
    frames = traceback.walk_stack(sys._current_frames()[thread])
    return any(str(frame.f_globals.get("__name__")).startswith(_LOADERS) for frame, _ in frames)
