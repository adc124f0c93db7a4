"""Where jobs run: in slots on this machine, or on a Dask cluster, in cluster.py."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from incumbent_adapters.running.job import EndedJob, Job
from incumbent_adapters.running.supervisor.orders import JournalAddress, RunOrder
from incumbent_adapters.running.supervisors import Supervisors

HEARTBEAT_SECONDS = 0.5


class Executor(Protocol):
    def run(self, jobs: Iterator[Job]) -> Iterator[list[EndedJob]]:
        """Make the runs, taking each job only when there is room for it, and yield them as they end.

        A list comes at least every `HEARTBEAT_SECONDS`, and is empty if no job has ended.
        """


class LocalSlots:
    """Runs `width` jobs at a time on this machine, each under a supervisor that writes to the journal."""

    def __init__(self, supervisors: Supervisors, journal: JournalAddress, width: int) -> None:
        self._supervisors = supervisors
        self._journal = journal
        self._width = width

    def run(self, jobs: Iterator[Job]) -> Iterator[list[EndedJob]]:
        self._fill(jobs)
        while self._supervisors.busy:
            yield self._supervisors.ended_jobs(HEARTBEAT_SECONDS)
            self._fill(jobs)

    def run_all(self, jobs: list[Job]) -> list[EndedJob]:
        return [each for ended in self.run(iter(jobs)) for each in ended]

    def _fill(self, jobs: Iterator[Job]) -> None:
        while self._supervisors.busy < self._width:
            job = next(jobs, None)
            if job is None:
                return
            self._supervisors.begin_run(RunOrder(job, self._journal))


def slots_that_fit(threads: int) -> int:
    """Return how many runs of so many threads fit on the real cores that this process may use."""
    import psutil

    cores = psutil.cpu_count(logical=False) or 1
    if sys.platform == "linux":
        cores = min(cores, len(os.sched_getaffinity(0)))
        with suppress(OSError, ValueError):
            quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
            cores = min(cores, quota // period)
    return max(1, cores // threads)
