"""How much of a run's time went to other processes or to suspension."""

import os
import time
from typing import NamedTuple

import psutil

from incumbent_adapters.running.supervisor import kernel
from incumbent_adapters.running.supervisor.tree import ProcessTree

_STOPPED = (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
_LEAST_FREEZE = 0.02
"""A supervisor that wakes later than it asked to, by no more seconds than this, was not frozen."""
_MOST_WAITING_PER_SECOND = 4
"""A bound on the estimate for threads that were never seen, so that a solver that mostly sleeps loses nothing."""


class Loss(NamedTuple):
    seconds: float
    asleep: float
    """The further seconds for which the machine slept, which the run's own clocks leave out."""
    own_waiting: float
    """The seconds for which the solver's threads waited for one another's cores, which is not lost time."""


class LostTime:
    """Measures from the moment at which it is made. It needs `kernel.TELLS_OF_WAITING`.

    The kernel counts how long each thread has waited for a core, but not for whom. So waiting is lost time only as
    far as the run's cores were busy with something else.
    """

    def __init__(self, tree: ProcessTree, pinned_to: frozenset[int], cpu_seconds: float) -> None:
        self._tree = tree
        self._is_pinned = bool(pinned_to)
        self._cpus = pinned_to or frozenset(os.sched_getaffinity(0))
        self._cores_at_start = kernel.core_times(self._cpus)
        self._threads_at_start = self._thread_totals()
        self._cpu_at_start = cpu_seconds
        self._asleep_at_start = _machine_asleep()
        self._supervisor_waiting = kernel.own_waiting()
        self._began = time.monotonic()
        self._woke = self._began
        self._supervisor_cpu = time.thread_time()
        self._sampled = self._began
        self._active = cpu_seconds + self._threads_at_start.waiting
        """The seconds that the tree had spent on a core or waiting for one, at the last sample."""
        self._was_stopped = False
        self._suspended = 0.0
        self._frozen_since_sample = 0.0

    def woke(self, asked: float) -> None:
        """Note that the supervisor has waited for at most `asked` seconds. What froze it beyond that froze the run."""
        now, cpu = time.monotonic(), time.thread_time()
        frozen = (now - self._woke) - (cpu - self._supervisor_cpu) - asked
        self._woke, self._supervisor_cpu = now, cpu
        if frozen > _LEAST_FREEZE:
            waiting = kernel.own_waiting()
            self._frozen_since_sample += max(frozen - (waiting - self._supervisor_waiting), 0)
            self._supervisor_waiting = waiting

    def sample(self, processes: list[psutil.Process], cpu_seconds: float) -> None:
        self._tree.note_threads(process.pid for process in processes)
        now = time.monotonic()
        active = cpu_seconds + self._thread_totals().waiting
        is_stopped = any(kernel.status(process) in _STOPPED for process in processes)
        # A solver may stop some of its own processes, so only the time in which none of them ran counts.
        stopped = (now - self._sampled) - (active - self._active) if is_stopped or self._was_stopped else 0
        self._suspended += max(stopped, self._frozen_since_sample)
        self._frozen_since_sample = 0
        self._sampled, self._active, self._was_stopped = now, active, is_stopped
        if processes:
            self._supervisor_waiting = kernel.own_waiting()

    def total(self, wall: float, cpu_seconds: float) -> Loss:
        own = cpu_seconds - self._cpu_at_start
        cores = kernel.core_times(self._cpus)
        threads = self._thread_totals()
        capacity = (time.monotonic() - self._began) * len(self._cpus)
        others = max(capacity - (cores.idle - self._cores_at_start.idle) - own, 0)
        waiting = threads.waiting - self._threads_at_start.waiting
        wanted = waiting
        if self._is_pinned:
            unseen = max(own - (threads.running - self._threads_at_start.running), 0)
            wanted += _unseen_waiting(unseen, others, capacity)
            wanted += _share_of_stolen(cores.stolen - self._cores_at_start.stolen, own, others)
        taken = min(wanted, others)
        cores_in_use = max((own + taken) / wall, 1)
        asleep = max(round(_machine_asleep() - self._asleep_at_start, 1), 0)
        return Loss(min(taken / cores_in_use + self._suspended, wall), asleep, own_waiting=max(waiting - taken, 0))

    def _thread_totals(self) -> kernel.ThreadTimes:
        times = self._tree.threads.values()
        return kernel.ThreadTimes(sum(each.running for each in times), sum(each.waiting for each in times))


def _unseen_waiting(unseen: float, others: float, capacity: float) -> float:
    """Estimate the waiting of threads that came and went between samples, from the `unseen` seconds that they ran.

    Pinned threads cannot move away from other work, so they wait in proportion to its share of their cores.
    """
    return unseen * min(others / max(capacity - others, 1e-9), _MOST_WAITING_PER_SECOND)


def _share_of_stolen(stolen: float, own: float, others: float) -> float:
    """The host of a virtual machine takes time from all that runs on a core. `others` includes what it took."""
    return stolen * own / max(own + others - stolen, own, 1e-9)


def _machine_asleep() -> float:
    """Return for how many seconds the whole machine has been suspended, as a laptop is. Other clocks leave that out."""
    return time.clock_gettime(time.CLOCK_BOOTTIME) - time.monotonic()
