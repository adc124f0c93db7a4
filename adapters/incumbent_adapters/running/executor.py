"""Where jobs run: in slots on this machine, or on a Dask cluster, in cluster.py."""

import sys
import time
from collections import deque
from collections.abc import Iterator
from typing import Protocol

from incumbent_adapters.running.cores import UNPINNED, CoreLocks, HeldCores
from incumbent_adapters.running.job import EndedJob, Fairness, Job
from incumbent_adapters.running.remakes import Remakes
from incumbent_adapters.running.supervisor.orders import JournalAddress, RunOrder
from incumbent_adapters.running.supervisors import Supervisors

HEARTBEAT_SECONDS = 0.5
_SECONDS_BETWEEN_CLAIMS = 0.01
_SECONDS_BEFORE_TELLING = 2


class Executor(Protocol):
    def run(self, jobs: Iterator[Job]) -> Iterator[list[EndedJob]]:
        """Make the runs, taking each job only when there is room for it, and yield them as they end.

        A list comes at least every `HEARTBEAT_SECONDS`, and is empty if no job has ended.
        """


class LocalSlots:
    """Runs `width` jobs at a time on this machine, each under a supervisor that writes to the journal.

    A disturbed run is made again here, so that on a cluster it stays on the machine of its rivals.
    """

    def __init__(
        self,
        supervisors: Supervisors,
        journal: JournalAddress,
        fairness: Fairness,
        cores: CoreLocks | None,
        width: int,
    ) -> None:
        """Without `cores`, nothing is pinned."""
        self._supervisors = supervisors
        self._journal = journal
        self._fairness = fairness
        self._cores = cores
        self._width = width
        self._remakes = Remakes()
        self._waiting: deque[Job] = deque()
        """Jobs that have been taken, and wait for cores or for another attempt."""
        self._claims: dict[tuple[str, int], HeldCores] = {}
        self._last_busy = time.monotonic()
        self._has_told_of_waiting = False

    def run(self, jobs: Iterator[Job]) -> Iterator[list[EndedJob]]:
        try:
            self._fill(jobs)
            while self._supervisors.busy or self._waiting:
                self._tell_of_waiting()
                ended = self._supervisors.ended_jobs(_SECONDS_BETWEEN_CLAIMS if self._waiting else HEARTBEAT_SECONDS)
                yield [final for each in ended if (final := self._after_attempt(each))]
                self._fill(jobs)
        finally:
            self.release_cores()

    def run_all(self, jobs: list[Job]) -> list[EndedJob]:
        return [each for ended in self.run(iter(jobs)) for each in ended]

    def release_cores(self) -> None:
        while self._claims:
            self._claims.popitem()[1].release()
        if self._cores:
            self._cores.leave_line()

    def _fill(self, jobs: Iterator[Job]) -> None:
        while self._supervisors.busy < self._width:
            job = self._waiting.popleft() if self._waiting else next(jobs, None)
            if job is None:
                return
            claim = self._cores.claim() if self._cores else UNPINNED
            if claim is None:
                self._waiting.appendleft(job)
                return
            self._claims[job.key] = claim
            self._supervisors.begin_run(RunOrder(job, self._journal, self._fairness, claim.cpus))

    def _after_attempt(self, ended: EndedJob) -> EndedJob | None:
        """Free the job's cores, and return it unless it is to be made again."""
        job, outcome = ended
        claim = self._claims.pop(job.key)
        claim.release()
        self._last_busy = time.monotonic()
        if self._cores and outcome.disturbance:
            self._cores.avoid(claim.cpus)
        if not self._fairness.remake:
            return ended
        final = self._remakes.final_outcome(job, outcome)
        if final is None:
            self._waiting.append(job)
            return None
        return EndedJob(job, final)

    def _tell_of_waiting(self) -> None:
        is_stuck = not self._supervisors.busy and time.monotonic() - self._last_busy > _SECONDS_BEFORE_TELLING
        if is_stuck and not self._has_told_of_waiting:
            self._has_told_of_waiting = True
            print(
                "Waiting for cores that another runner has; --no-pin shares them instead.",
                file=sys.stderr,
            )
