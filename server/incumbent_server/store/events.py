"""Reads events run by run, and a block at a time, so that no query has to sort or hold them all."""

from itertools import pairwise

import numpy as np
import pyarrow as pa

from incumbent_server.arrays import Ints, spans
from incumbent_server.store.database import Session

BLOCK = 1 << 20
_COLUMNS = "seconds, evaluations, objective, bound"


def blocks(sizes: Ints, size: int | None = None) -> list[slice]:
    """Split runs into blocks whose `sizes` add up to about `size`, or by default to a block of events.

    Runs that are added at the end change only the last block, so the others can stay cached.
    """
    block_of_run = (np.cumsum(sizes) - sizes) // (size or BLOCK)
    starts = np.flatnonzero(np.diff(block_of_run, prepend=-1)).tolist()
    return [slice(start, stop) for start, stop in pairwise([*starts, len(sizes)])]


def read(session: Session, numbers: Ints, columns: str = _COLUMNS, condition: str = "true") -> tuple[Ints, pa.Table]:
    """Return how many events each of these ascending runs has, and the events in order, with their `number`."""
    first, last = numbers[[0, -1]] if len(numbers) else (1, 0)
    sql = f"SELECT number, {columns} FROM events WHERE number BETWEEN {first} AND {last} AND {condition}"
    # Runs that were written side by side are stored in alternating stretches. A join would not keep their order,
    # so other runs are dropped here.
    batches = []
    stretches = [np.empty((2, 0), np.int64)]  # Each stretch is a column: its run's index, and its size.
    with session.stream(sql) as stream:
        for batch in stream:
            number = batch["number"].to_numpy()
            starts = np.flatnonzero(np.diff(number, prepend=-1))
            sizes = np.diff(starts, append=len(number))
            run = np.searchsorted(numbers, number[starts])
            wanted = numbers[run] == number[starts]
            batches.append(batch if wanted.all() else batch.filter(np.repeat(wanted, sizes)))
            stretches.append(np.array([run[wanted], sizes[wanted]]))
        found = pa.Table.from_batches(batches, stream.schema)
    run, sizes = np.hstack(stretches)
    counts = np.bincount(run, weights=sizes, minlength=len(numbers)).astype(np.int64)
    return counts, rearranged(found, sizes, np.argsort(run, kind="stable"))


def rearranged(table: pa.Table, sizes: Ints, order: Ints) -> pa.Table:
    """Return the table with its stretches of rows, which have these sizes, in another order."""
    if (order[1:] > order[:-1]).all():
        return table
    return table.take(spans((np.cumsum(sizes) - sizes)[order], sizes[order]))
