"""`--dask`: the same supervisors, on Dask's workers. They need the experiment's folder, but no route to the store."""

import os
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing, suppress
from itertools import groupby
from typing import Any

from incumbent.recording.journal import Journal
from incumbent.recording.reader import Drain, Events
from incumbent.recording.segments import recorder_of
from incumbent_adapters.running.slots import LOST, Slots
from incumbent_adapters.running.supervisor.orders import Job, Outcome, Setup
from incumbent_proto import pb, scratch
from incumbent_proto.errors import InputError, UnavailableError

Made = tuple[list[Outcome], list[bytes]]
"""The outcomes of a position's runs, and their journal."""


class Cluster:
    """A task is one position with all its solvers, so a machine hits all alike and a lost task leaves nothing."""

    def __init__(self, address: Any, setup: Setup, threads: int, journal: Journal) -> None:
        try:
            from distributed import Client

            self._client = Client(address, timeout=15, set_as_default=False)
        except ImportError:
            raise InputError("--dask needs Dask; get it with: pip install distributed") from None
        except (OSError, ValueError) as error:
            raise UnavailableError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        self._shared = (os.urandom(8).hex(), setup._replace(modules=[]), threads)
        self._journal = journal

    def run(self, jobs: Iterator[Job], width: int) -> Iterator[tuple[Job, Outcome] | None]:
        """As `Slots.run`, but as wide as the cluster is at each moment."""
        from distributed import KilledWorker

        positions, pending = (list(own) for _, own in groupby(jobs, lambda job: job.position)), dict[Any, list[Job]]()
        ended = threading.Event()
        while True:
            room = 2 * sum(self._client.nthreads().values()) or 8  # Waiting tasks are what makes a cluster grow.
            while len(pending) < room and (own := next(positions, None)):
                pending[future := self._client.submit(make, *self._shared, _Opaque(own), pure=False)] = own
                future.add_done_callback(lambda _: ended.set())
            if not pending:
                return
            ended.wait(0.5)
            ended.clear()
            for future in [future for future in pending if future.done()]:
                own = pending.pop(future)
                try:
                    outcomes, messages = future.result()
                except KilledWorker:
                    outcomes, messages = [LOST] * len(own), []
                except CancelledError:
                    raise UnavailableError(
                        "the Dask scheduler has gone; finished runs are kept, so run again"
                    ) from None
                for message in messages:
                    self._journal.message(message)
                self._journal.confirm()
                yield from zip(own, outcomes, strict=True)
            yield None

    def close(self) -> None:
        with suppress(Exception):  # Workers that cannot be reached end their supervisors when they end.
            self._client.run(leave, self._shared[0], on_error="ignore")
        self._client.close()


class _Opaque:
    """Dask looks for tasks inside lists and tuples."""

    def __init__(self, jobs: list[Job]) -> None:
        self.jobs = jobs


class _Bench:
    """One worker thread's supervisor, which lasts for an experiment so that solvers are imported once."""

    def __init__(self, setup: Setup, threads: int) -> None:
        self._stack = ExitStack()
        self.folder = self._stack.enter_context(scratch.folder())
        self.slots = self._stack.enter_context(closing(Slots(setup, threads)))
        self.drain = Drain(self.folder)

    def close(self) -> None:
        self._stack.close()


def make(key: str, setup: Setup, threads: int, given: _Opaque) -> Made:
    from distributed import get_worker

    worker = get_worker()
    if not setup.folder.is_dir():
        raise InputError(f"the worker {worker.address} cannot see {setup.folder}; workers need it at the same path")
    benches = vars(worker).setdefault("incumbent_benches", {})
    if (bench := benches.get(place := (key, threading.get_ident()))) is None:
        bench = benches[place] = _Bench(setup, threads)
    jobs = (job._replace(journal=(bench.folder, "worker", worker.state.nthreads)) for job in given.jobs)
    outcomes = [ended[1] for ended in bench.slots.run(jobs, 1) if ended]
    messages = []
    for item in bench.drain.items():
        if isinstance(item, Events):
            report = pb.RunReport(run=item.run, first=item.first, events=item.packed)
            item = pb.RecordRequest(reports=[report]).SerializeToString()
        messages.append(item)
    if LOST in outcomes:  # All its runs have ended, or never will.
        gone = list(map(recorder_of, bench.drain.readers))
        messages.append(pb.RecordRequest(gone=gone).SerializeToString())
    return outcomes, messages


def leave(key: str, dask_worker: Any) -> None:
    benches = vars(dask_worker).get("incumbent_benches", {})
    for place in [place for place in benches if place[0] == key]:
        benches.pop(place).close()
