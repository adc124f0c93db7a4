"""Logs and solutions.

DuckDB reads and writes thousands of rows at once, however large they are. So texts stand apart from their runs, cut
into small parts, and the memory that a query takes does not depend on them.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from incumbent_proto import limits
from incumbent_proto.text import hide_tokens
from incumbent_server.arrays import Ints, spans
from incumbent_server.store.database import Session, listed

KINDS = ("log", "solution")
PART_BYTES = 512


class Texts(NamedTuple):
    number: int
    log: str | None
    solution: str | None


def add(session: Session, texts: Iterable[Texts]) -> None:
    numbers, kinds, contents = [], [], []
    for number, log, solution in texts:
        kept = (hide_tokens(log or "")[-limits.LOG_BYTES :], hide_tokens(solution or ""))
        for kind, text in zip(KINDS, kept, strict=True):
            if text:
                numbers.append(number)
                kinds.append(kind)
                contents.append(text.encode())
    if not contents:
        return
    sizes = np.array([len(content) for content in contents])
    counts = (sizes + PART_BYTES - 1) // PART_BYTES
    text_of_part = np.repeat(np.arange(len(contents)), counts)
    part = spans(np.zeros_like(counts), counts)
    starts = (np.cumsum(sizes) - sizes)[text_of_part] + PART_BYTES * part
    # The parts are offsets into the joined texts, so that no part becomes an object of its own.
    buffers = [None, pa.py_buffer(np.append(starts, sizes.sum())), pa.py_buffer(b"".join(contents))]
    columns = {
        "number": np.array(numbers)[text_of_part],
        "kind": pa.array(np.array(kinds, dtype=object)[text_of_part], pa.string()),
        "part": part,
        "data": pa.Array.from_buffers(pa.large_binary(), len(part), buffers),
    }
    session.add_arrow("texts", pa.table(columns))
    session.release_cache(int(sizes.sum()))


def sizes(session: Session, numbers: Ints) -> Ints:
    """Return about how many bytes the texts of each of these ascending runs take."""
    found = session.arrays(
        "SELECT number, count(*) AS parts FROM texts WHERE number IN (FROM chosen) GROUP BY number",
        chosen=listed(numbers, "int64"),
    )
    parts = np.zeros(len(numbers), dtype=np.int64)
    parts[np.searchsorted(numbers, found["number"])] = found["parts"]
    return PART_BYTES * parts


def read(session: Session, numbers: Ints) -> dict[str, pa.Array]:
    """Return the columns `log` and `solution` of these runs."""
    first, last = (numbers.min(), numbers.max()) if len(numbers) else (1, 0)
    found = session.table(
        f"""SELECT number, kind, list(data ORDER BY part) AS parts FROM texts
        WHERE number BETWEEN {first} AND {last} AND number IN (FROM chosen) GROUP BY number, kind""",
        chosen=listed(numbers, "int64"),
    )
    keys = zip(found["number"].to_pylist(), found["kind"].to_pylist(), strict=True)
    joined = {key: b"".join(parts.as_py()) for key, parts in zip(keys, found["parts"], strict=True)}
    return {
        kind: pa.array([joined.pop((number, kind), None) for number in numbers.tolist()], pa.string()) for kind in KINDS
    }
