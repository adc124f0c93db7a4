"""`--dask`: the same supervisors, on Dask's workers. They need the experiment's folder, but no route to the store."""

import os
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing, suppress
from itertools import groupby, islice
from typing import Any, NamedTuple

from incumbent.recording.journal import Journal
from incumbent.recording.reader import Drain, PackedEvents
from incumbent.recording.segments import recorder_of
from incumbent_adapters.running.cores import this_machine
from incumbent_adapters.running.executor import HEARTBEAT_SECONDS, LocalSlots
from incumbent_adapters.running.job import LOST, EndedJob, Fairness, Job, Outcome
from incumbent_adapters.running.supervisor.orders import JournalAddress, Setup
from incumbent_adapters.running.supervisors import Supervisors
from incumbent_proto import pb, scratch
from incumbent_proto.errors import InputError, UnavailableError

_TASKS_FOR_AN_EMPTY_CLUSTER = 8


class _Task:
    """The jobs of one position. It is no list or tuple, since Dask would look for tasks inside those."""

    def __init__(self, runner: str, setup: Setup, fairness: Fairness, jobs: list[Job], *, pin: bool) -> None:
        self.runner = runner
        self.setup = setup
        self.fairness = fairness
        self.pin = pin
        self.jobs = jobs


class _TaskResult(NamedTuple):
    outcomes: list[Outcome]
    messages: list[bytes]
    """What the runs wrote to the worker's journal, for the runner to write to its own."""


class Cluster:
    """An executor that is as wide as the cluster is at each moment.

    A task is one position with all its solvers, so a machine hits all alike and a lost task leaves nothing.
    """

    def __init__(self, address: Any, setup: Setup, journal: Journal, fairness: Fairness, *, pin: bool) -> None:
        try:
            from distributed import Client

            self._client = Client(address, timeout=15, set_as_default=False)
        except ImportError:
            raise InputError("--dask needs Dask; get it with: pip install distributed") from None
        except (OSError, ValueError) as error:
            raise UnavailableError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        self._runner = os.urandom(8).hex()
        self._setup = setup._replace(code=setup.code._replace(import_path=[]))
        self._fairness = fairness
        self._pin = pin
        self._journal = journal

    def run(self, jobs: Iterator[Job]) -> Iterator[list[EndedJob]]:
        positions = groupby(jobs, lambda job: job.position)
        tasks = (_Task(self._runner, self._setup, self._fairness, list(own), pin=self._pin) for _, own in positions)
        pending: dict[Any, _Task] = {}
        some_ended = threading.Event()
        while True:
            for task in islice(tasks, max(self._room() - len(pending), 0)):
                future = self._client.submit(_run_on_worker, task, pure=False)
                future.add_done_callback(lambda _: some_ended.set())
                pending[future] = task
            if not pending:
                return
            some_ended.wait(HEARTBEAT_SECONDS)
            some_ended.clear()
            done = [future for future in pending if future.done()]
            for future in done:
                yield self._collect(future, pending.pop(future))
            if not done:
                yield []

    def close(self) -> None:
        with suppress(Exception):  # Workers that cannot be reached end their supervisors when they end.
            self._client.run(_close_on_worker, self._runner, on_error="ignore")
        self._client.close()

    def _room(self) -> int:
        """Return how many tasks to have under way. It is more than can run, since waiting tasks make a cluster grow."""
        return 2 * sum(self._client.nthreads().values()) or _TASKS_FOR_AN_EMPTY_CLUSTER

    def _collect(self, future: Any, task: _Task) -> list[EndedJob]:
        from distributed import KilledWorker

        try:
            result: _TaskResult = future.result()
        except KilledWorker:
            result = _TaskResult([LOST] * len(task.jobs), messages=[])
        except CancelledError:
            raise UnavailableError("the Dask scheduler has gone; finished runs are kept, so run again") from None
        for message in result.messages:
            self._journal.message(message)
        self._journal.confirm()
        return [EndedJob(job, outcome) for job, outcome in zip(task.jobs, result.outcomes, strict=True)]


class _WorkerSlot:
    """One worker thread's supervisor and journal. They last for an experiment, so that solvers are imported once."""

    def __init__(self, task: _Task, worker_threads: int) -> None:
        with ExitStack() as stack:
            folder = stack.enter_context(scratch.folder())
            supervisors = stack.enter_context(closing(Supervisors(task.setup)))
            packages = supervisors.import_solvers().packages
            self._stack = stack.pop_all()
        journal = JournalAddress(folder, "worker", worker_threads, packages)
        cores = this_machine().claims(worker_threads, task.setup.threads) if task.pin else None
        self._slots = LocalSlots(supervisors, journal, task.fairness, cores, width=1)
        self._drain = Drain(folder)

    def run(self, jobs: list[Job]) -> _TaskResult:
        outcomes = [ended.outcome for ended in self._slots.run_all(jobs)]
        messages = [_as_message(item) for item in self._drain.items()]
        if LOST in outcomes:  # All the runs in this journal have ended, or never will.
            gone = list(map(recorder_of, self._drain.readers))
            messages.append(pb.RecordRequest(gone=gone).SerializeToString())
        return _TaskResult(outcomes, messages)

    def close(self) -> None:
        self._stack.close()


def _as_message(item: PackedEvents | bytes) -> bytes:
    if not isinstance(item, PackedEvents):
        return item
    report = pb.RunReport(run=item.run, first=item.first, events=item.packed)
    return pb.RecordRequest(reports=[report]).SerializeToString()


def _slots_of(worker: Any) -> dict[str, dict[int, _WorkerSlot]]:
    """Return the slots that a worker keeps between tasks, by runner and then by thread."""
    return vars(worker).setdefault("incumbent_slots", {})  # type: ignore[no-any-return]


def _run_on_worker(task: _Task) -> _TaskResult:
    from distributed import get_worker

    worker = get_worker()
    folder = task.setup.code.folder
    if not folder.is_dir():
        raise InputError(f"the worker {worker.address} cannot see {folder}; workers need it at the same path")
    slots = _slots_of(worker).setdefault(task.runner, {})
    thread = threading.get_ident()
    if thread not in slots:
        slots[thread] = _WorkerSlot(task, worker.state.nthreads)
    return slots[thread].run(task.jobs)


def _close_on_worker(runner: str, dask_worker: Any) -> None:
    for slot in _slots_of(dask_worker).pop(runner, {}).values():
        slot.close()
