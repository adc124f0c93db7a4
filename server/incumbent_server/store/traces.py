"""Loads the traces of ended runs in blocks, and keeps the latest blocks in memory. An ended run never changes."""

import threading
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from incumbent_proto.amounts import Clock
from incumbent_proto.errors import UnavailableError
from incumbent_server.arrays import Floats, Groups, Ints
from incumbent_server.store.database import Database
from incumbent_server.store.snapshot import Runs, Snapshot

_BLOCK_EVENTS = 1 << 20
_CACHE_BYTES = 384 << 20
Series = Literal["objective", "bound"]


class Traces(NamedTuple):
    """Run r has the events `offsets[r] : offsets[r + 1]`. Their times never fall, and their costs always do."""

    offsets: Ints
    time: Floats
    """NaN in a run that did not report this clock."""
    cost: Floats
    """The objective times its sign. For bounds, minus the bound times the sign."""


class TraceCache:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._blocks: dict[tuple[Clock, Series, bytes], Traces] = {}
        self._mutex = threading.Lock()

    def blocks(
        self, snapshot: Snapshot, wanted: Runs, clock: Clock, series: Series = "objective"
    ) -> Iterator[tuple[Ints, Ints, Traces]]:
        """For each block with a wanted run: indexes into `wanted`, the same runs' indexes in the block, and the block.

        Blocks split the whole experiment, whatever is wanted, so every query shares them and only the last one grows.
        """
        runs = snapshot.runs
        block = (np.cumsum(runs.events) - runs.events) // _BLOCK_EVENTS
        place = np.searchsorted(runs.number, wanted.number)
        order = np.argsort(place, kind="stable")
        for indexes in np.split(order, np.flatnonzero(np.diff(block[place[order]])) + 1) if len(order) else ():
            number = block[place[indexes[0]]]
            start, stop = np.searchsorted(block, [number, number + 1])
            yield indexes, place[indexes] - start, self._get(snapshot, runs.take(np.arange(start, stop)), clock, series)

    def _get(self, snapshot: Snapshot, runs: Runs, clock: Clock, series: Series) -> Traces:
        key = (clock, series, runs.number.tobytes())
        with self._mutex:
            traces = self._blocks.get(key)
        traces = traces or self._load(snapshot, runs, clock, series)
        with self._mutex:
            self._blocks.pop(key, None)
            self._blocks[key] = traces
            while sum(array.nbytes for block in self._blocks.values() for array in block) > _CACHE_BYTES:
                del self._blocks[next(iter(self._blocks))]
        return traces

    def _load(self, snapshot: Snapshot, runs: Runs, clock: Clock, series: Series) -> Traces:
        with self._database.read() as session:
            found = session.arrays(
                f"""SELECT number, coalesce({clock}::DOUBLE, 'nan') AS time, {series} AS value FROM events
                WHERE number BETWEEN {runs.number[0]} AND {runs.number[-1]} AND {series} IS NOT NULL"""
            )
        number, time, value = found["number"], found["time"], found["value"]
        # Runs that were written side by side are stored in alternating stretches.
        starts = np.flatnonzero(np.diff(number, prepend=-1))
        stretches, owner = Groups(time, np.append(starts, len(number))), number[starts]
        order = np.argsort(owner, kind="stable")
        order = order[np.isin(owner[order], runs.number)]
        if not np.array_equal(order, np.arange(len(owner))):
            time, value = stretches.take(order).values, stretches.like(value).take(order).values
        run = np.searchsorted(runs.number, owner[order])
        sizes = np.bincount(run, stretches.sizes[order], len(runs)).astype(np.int64)
        if series == "objective" and ((sizes == 0) & ~np.isnan(runs.objective)).any():
            raise UnavailableError("the store lost runs to a deletion while it was answering; ask again")

        times = Groups.of_sizes(time, sizes)
        if np.isnan(time).any():
            # An event that lacks this clock is known to have happened by the next one that has it, or by the end.
            known = np.where(np.isnan(time), getattr(runs, clock)[times.group], time)
            time = -Groups.of_sizes(-known[::-1], sizes[::-1]).running_max()[::-1]
            time[np.isinf(time)] = np.nan
        sign = snapshot.instances.sign[runs.instance] * (1 if series == "objective" else -1)
        return Traces(times.offsets, time, value if (sign > 0).all() else value * np.repeat(sign, sizes))
