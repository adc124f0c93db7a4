"""Reads events run by run, and a block at a time, so that no query has to sort or hold them all."""

import numpy as np
import pyarrow as pa

from incumbent_server.arrays import Ints, spans
from incumbent_server.store.database import Session

BLOCK = 1 << 20
_COLUMNS = "seconds, evaluations, objective, bound"


def blocks(sizes: Ints, size: int | None = None) -> list[slice]:
    """Stretches of runs with about a block of events each, or whose `sizes` add up to about `size`.

    Further runs change only the last.
    """
    starts = np.flatnonzero(np.diff((np.cumsum(sizes) - sizes) // (size or BLOCK), prepend=-1)).tolist()
    return list(map(slice, starts, [*starts[1:], len(sizes)]))


def read(session: Session, numbers: Ints, columns: str = _COLUMNS, condition: str = "true") -> tuple[Ints, pa.Table]:
    """How many events each of these ascending runs has, and the events with their runs' `number`, in order."""
    first, last = numbers[[0, -1]] if len(numbers) else (1, 0)
    sql = f"SELECT number, {columns} FROM events WHERE number BETWEEN {first} AND {last} AND {condition}"
    # Runs that were written side by side are stored in alternating stretches. A join would not keep their order,
    # so other runs are dropped here.
    with session.stream(sql) as stream:
        batches, stretches = [], [np.empty((2, 0), np.int64)]
        for batch in stream:
            number = batch["number"].to_numpy()
            starts = np.flatnonzero(np.diff(number, prepend=-1))
            run, sizes = np.searchsorted(numbers, number[starts]), np.diff(starts, append=len(number))
            wanted = numbers[run] == number[starts]
            batches.append(batch if wanted.all() else batch.filter(np.repeat(wanted, sizes)))
            stretches.append(np.array([run[wanted], sizes[wanted]]))
        found, (run, sizes) = pa.Table.from_batches(batches, stream.schema), np.hstack(stretches)
    found = rearranged(found, sizes, np.argsort(run, kind="stable"))
    return np.bincount(run, sizes, len(numbers)).astype(np.int64), found


def rearranged(table: pa.Table, sizes: Ints, order: Ints) -> pa.Table:
    """With its stretches of rows in another order."""
    if (order[1:] > order[:-1]).all():
        return table
    return table.take(spans((np.cumsum(sizes) - sizes)[order], sizes[order]))
