"""For solvers whose own time limit is on the wall clock, which must not end a run whose budget is CPU time."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from incumbent import Run

_NO_LIMIT = 1e9
_LEAST_PAUSE = 0.005


def wall_limit(run: Run) -> float:
    """Return the seconds to give such a solver."""
    return _NO_LIMIT if run.budget.cpu_clock else run.seconds_left()


@contextmanager
def stopping_at_cpu_limit(run: Run, stop: Callable[[], object]) -> Iterator[None]:
    """Call `stop` from another thread, again and again, once a budget of CPU time is spent."""
    done = threading.Event()

    def watch() -> None:
        while not done.wait(max(run.seconds_left() / run.budget.threads, _LEAST_PAUSE)):
            if run.should_stop():
                stop()

    watcher = threading.Thread(target=watch, daemon=True)
    if run.budget.cpu_clock:
        watcher.start()
    try:
        yield
    finally:
        done.set()
