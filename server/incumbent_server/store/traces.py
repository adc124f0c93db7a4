"""Loads the traces of ended runs in blocks, and keeps the latest blocks in memory. An ended run never changes."""

import threading
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from incumbent_proto.errors import UnavailableError
from incumbent_server.arrays import Floats, Groups, Ints
from incumbent_server.store import events
from incumbent_server.store.database import Database
from incumbent_server.store.snapshot import RunColumns, Snapshot

ClockColumn = Literal["seconds", "evaluations"]
"""The seconds of a run that has `cpu_clock` are CPU time."""
Series = Literal["objective", "bound"]


class _Source(NamedTuple):
    """What a query reads, block by block."""

    experiment: str
    clock: ClockColumn
    series: Series


class Traces(NamedTuple):
    """Run r has the events `offsets[r] : offsets[r + 1]`. Their times never fall, and their costs always do."""

    offsets: Ints
    time: Floats
    """NaN in a run that did not report this clock."""
    cost: Floats
    """The objective times its sign. For bounds, minus the bound times the sign."""


class TraceCache:
    """It takes at most a fifth of the machine's memory.

    A block is kept with the numbers of its runs. Those are never used twice, so a block that has the same is current.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._room = database.memory // 4
        self._blocks: dict[tuple[_Source, int], tuple[Ints, Traces]] = {}
        """By source and index. The one that was used last stands last."""
        self._mutex = threading.Lock()

    def blocks(
        self, snapshot: Snapshot, wanted: RunColumns, clock: ClockColumn, series: Series = "objective"
    ) -> Iterator[tuple[Ints, Ints, Traces]]:
        """For each block with a wanted run: indexes into `wanted`, the same runs' indexes in the block, and the block.

        Blocks split the whole experiment, whatever is wanted, so every query shares them.
        """
        runs = snapshot.runs
        place = np.searchsorted(runs.number, wanted.number)
        order = np.argsort(place, kind="stable")
        place = place[order]
        source = _Source(snapshot.definition.name, clock, series)
        for index, block in enumerate(events.blocks(runs.events)):
            first, stop = np.searchsorted(place, [block.start, block.stop])
            if first < stop:
                traces = self._get(source, index, snapshot, runs.take(block))
                yield order[first:stop], place[first:stop] - block.start, traces

    def _get(self, source: _Source, index: int, snapshot: Snapshot, runs: RunColumns) -> Traces:
        key = (source, index)
        with self._mutex:
            if key in self._blocks:
                numbers, traces = self._blocks.pop(key)
                if np.array_equal(numbers, runs.number):
                    self._blocks[key] = (numbers, traces)
                    return traces
        traces = self._load(snapshot, runs, source.clock, source.series)
        with self._mutex:
            self._blocks[key] = (runs.number.copy(), traces)
            # A query reads its blocks in turn. If they pushed one another out, none would ever be found again.
            leaving = [other for other in self._blocks if other[0] != source] + [key]
            while self._bytes() > self._room:
                del self._blocks[leaving.pop(0)]
        return traces

    def _bytes(self) -> int:
        return sum(array.nbytes for _, traces in self._blocks.values() for array in traces)

    def _load(self, snapshot: Snapshot, runs: RunColumns, clock: ClockColumn, series: Series) -> Traces:
        with self._database.read() as session:
            sizes, found = events.read(session, runs.number, f"{clock}::DOUBLE AS time, {series}", f"{series} NOT NULL")
        time, value = found["time"].to_numpy(), found[series].to_numpy()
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
