"""Loads the traces of ended runs in blocks, and keeps the latest blocks in memory. An ended run never changes."""

import threading
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from incumbent_proto.amounts import Clock
from incumbent_proto.errors import UnavailableError
from incumbent_server.arrays import Floats, Groups, Ints
from incumbent_server.store import events
from incumbent_server.store.database import Database
from incumbent_server.store.snapshot import Runs, Snapshot

Series = Literal["objective", "bound"]
_Key = tuple[str, Clock, Series, int]
"""An experiment, what is read of it, and which block."""


class Traces(NamedTuple):
    """Run r has the events `offsets[r] : offsets[r + 1]`. Their times never fall, and their costs always do."""

    offsets: Ints
    time: Floats
    """NaN in a run that did not report this clock."""
    cost: Floats
    """The objective times its sign. For bounds, minus the bound times the sign."""


class TraceCache:
    """It takes at most a fifth of the machine's memory."""

    def __init__(self, database: Database) -> None:
        self._database, self._room = database, database.memory // 4
        self._blocks: dict[_Key, tuple[Ints, Traces]] = {}
        """With the numbers of their runs. The one that was used last stands last."""
        self._mutex = threading.Lock()

    def blocks(
        self, snapshot: Snapshot, wanted: Runs, clock: Clock, series: Series = "objective"
    ) -> Iterator[tuple[Ints, Ints, Traces]]:
        """For each block with a wanted run: indexes into `wanted`, the same runs' indexes in the block, and the block.

        Blocks split the whole experiment, whatever is wanted, so every query shares them.
        """
        runs = snapshot.runs
        place = np.searchsorted(runs.number, wanted.number)
        order = np.argsort(place, kind="stable")
        place = place[order]
        for index, block in enumerate(events.blocks(runs.events)):
            if len(indexes := order[inside := slice(*np.searchsorted(place, [block.start, block.stop]))]):
                key = (snapshot.definition.name, clock, series, index)
                yield indexes, place[inside] - block.start, self._get(key, snapshot, runs.take(block))

    def _get(self, key: _Key, snapshot: Snapshot, runs: Runs) -> Traces:
        with self._mutex:
            if (found := self._blocks.pop(key, None)) and np.array_equal(found[0], runs.number):
                self._blocks[key] = found
                return found[1]
        traces = self._load(snapshot, runs, key[1], key[2])
        with self._mutex:
            self._blocks[key] = runs.number.copy(), traces
            # A query reads its blocks in turn. If they pushed one another out, none would ever be found again.
            leaving = [*(other for other in self._blocks if other[:3] != key[:3]), key]
            while sum(array.nbytes for _, block in self._blocks.values() for array in block) > self._room:
                del self._blocks[leaving.pop(0)]
        return traces

    def _load(self, snapshot: Snapshot, runs: Runs, clock: Clock, series: Series) -> Traces:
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
