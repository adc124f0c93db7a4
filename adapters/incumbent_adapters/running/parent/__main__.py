"""Prepares one solver, and then gives its supervisor a process for each run."""

import ctypes
import gc
import os
import pickle
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from pathlib import Path
from typing import Any, NoReturn

from incumbent import Run
from incumbent_adapters.blame import blaming
from incumbent_adapters.experiment.functions import seed_libraries
from incumbent_adapters.plugins import Plugins, PythonSolver
from incumbent_adapters.running.parent import forking, users_code
from incumbent_adapters.running.parent.lessons import LoadedCode, learn, lesson_since
from incumbent_adapters.running.parent.orders import Briefing, Cue, Lesson, ParentReport, RunRequest
from incumbent_adapters.running.parent.relayed_run import RelayedRun
from incumbent_adapters.running.parent.shipping import unpack
from incumbent_adapters.running.parent.state import changes, current_state
from incumbent_adapters.running.parent.warm_up import warm_up
from incumbent_adapters.running.prctl import adopt_orphans, die_with_parent
from incumbent_proto.errors import Error


def main() -> NoReturn:
    die_with_parent()
    adopt_orphans()  # A helper that detaches itself is still seen as this process's own.
    orders = _connection(int(sys.argv.pop()))
    listener = orders
    pid = os.getpid()
    try:
        solver, report, code = _prepare(orders.recv())
        if os.getpid() != pid:  # A fork of the solver's own has returned from its warm-up.
            os._exit(0)
        orders.send(report)
        while True:
            listener = line = _connection(recv_handle(orders))
            if not report.can_fork or forking.fork_for_supervisor():
                orders.close()
                _make_run(solver, line, code, is_fork=report.can_fork)
            line.close()
    except Error as error:
        listener.send(error)
    except EOFError, ConnectionError:
        pass
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)  # An ordinary exit would wait for any threads that the user's modules have started.


def _connection(descriptor: int) -> Connection:
    os.set_inheritable(descriptor, False)
    return Connection(descriptor)


def _prepare(briefing: Briefing) -> tuple[PythonSolver, ParentReport, LoadedCode]:
    inputs = forking.open_inputs()
    users_code.enter(briefing.code)
    with blaming(f"solvers.{briefing.solver}", Exception):
        table = pickle.loads(briefing.pickled_table)
        if callable(table.python):
            users_code.name_for_pools(briefing.code)
        solver: PythonSolver = Plugins().find("solvers", table.plugin)(table)
        solver.check(table.params, briefing.budget)
    learn(briefing.lesson)
    lesson, changed = Lesson(), {}
    if briefing.warm_up:
        before = current_state(solver)
        modules = set(sys.modules)
        warm_up(_with_params(solver, briefing.warm_up), briefing.warm_up)
        lesson = lesson_since(modules)
        changed = changes(before, current_state(solver))
    _flush()
    gc.collect()
    can_fork = forking.can_fork(inputs)
    code = LoadedCode()
    gc.freeze()  # A collection in a fork would otherwise copy every page that holds an object, on the clock.
    return solver, ParentReport(can_fork, lesson, changed), code


def _with_params(solver: PythonSolver, request: RunRequest) -> Callable[[Any, Run], None]:
    return partial(solver.solve, **(solver.table.params | request.params))


def _make_run(solver: PythonSolver, line: Connection, code: LoadedCode, *, is_fork: bool) -> NoReturn:
    """Get ready off the clock, and solve when the supervisor says so."""
    if is_fork:
        os.setsid()
        die_with_parent()
    adopt_orphans(adopt=False)
    line.send(os.getpid())
    request: RunRequest = line.recv()
    instance = unpack(request.instance)
    run = RelayedRun(request, line)
    solve = _with_params(solver, request)
    del request
    seed_libraries(run.seed or 0)
    _forget_peak_memory()
    pid = os.getpid()
    code.mark()
    run.start_on_cue(Cue.LOADED)
    _solve(partial(solve, instance), run)
    _flush()
    if os.getpid() == pid:
        with suppress(OSError, EOFError):
            line.send(Cue.DONE_AFTER_LOADING if code.has_grown() else Cue.DONE)
            line.recv()  # The supervisor stops the clocks and then kills it, so giving back its memory is not timed.
    os._exit(0)


def _forget_peak_memory() -> None:
    """The warm-up and the instance's pickle are not the run's."""
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_bytes(b"5")


def _solve(solve: Callable[[Run], None], run: Run) -> None:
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


def _flush() -> None:
    """Write out what C libraries have buffered, which exiting at once would lose and a fork would repeat."""
    ctypes.CDLL(None).fflush(None)


def _print_from_the_solver_on(error: Exception) -> None:
    """Print a traceback without the harness's own frames at its top."""
    frames = error.__traceback__
    while frames and frames.tb_next and str(frames.tb_frame.f_globals.get("__package__")).startswith("incumbent_"):
        frames = frames.tb_next
    traceback.print_exception(type(error), error, frames)


if __name__ == "__main__":
    main()
