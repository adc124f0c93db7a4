"""An experiment as Parquet files. They are made as they are sent, so an export needs no room on the store's disk."""

import io
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from incumbent_proto.errors import NotFoundError
from incumbent_proto.views import TIMING_COLUMNS
from incumbent_server.store import events, experiments, texts
from incumbent_server.store.database import Session
from incumbent_server.store.judging import JUDGED_RUNS, judging

ROW_GROUP = 122_880
"""This many rows make a row group in DuckDB too."""
_BLOCK_BYTES = 8 << 20
_RUN_BYTES = 100
"""About what a run takes without its log and its solution."""
_OWN = "WHERE experiment = $name"
_PLAIN_TABLES = {
    **{
        table: f"FROM {table} {_OWN}"
        for table in ("experiments", "instances", "declarations", "stream", "history", "deleted")
    },
    "recorders": f"FROM recorders WHERE recorder IN (SELECT recorder FROM runs {_OWN})",
}
FILES = {f"{table}.parquet": table for table in (*_PLAIN_TABLES, "runs", "events")}


def names(session: Session, name: str) -> list[str]:
    """Return the experiments to export: the one that is named, or all if the name is empty."""
    if name:
        return [experiments.definition(session, name).name]
    if found := session.rows("SELECT experiment FROM experiments ORDER BY 1"):
        return [name for (name,) in found]
    raise NotFoundError("the store has no experiments, so there is nothing to export")


def file(session: Session, name: str, table: str, *, with_texts: bool) -> Iterator[bytes]:
    """Return the parts of one table's file."""
    if table == "events":
        return _events(session, name)
    if table == "runs":
        return _runs(session, name, with_texts)
    whole = session.table(_PLAIN_TABLES[table], name=name)
    return _parquet(whole.schema, [whole])


def results(session: Session, name: str) -> pa.Table:
    """Return the runs that count, as a table that people can use as it is."""
    return session.table(
        f"""SELECT solver, version, instance, repeat, seed, status, objective, bound, best_known, seconds, evaluations,
            budget_seconds, budget_evaluations, late, verified, run AS id, {", ".join(TIMING_COLUMNS)}
        FROM {JUDGED_RUNS} JOIN instances USING (experiment, instance) WHERE counted ORDER BY ALL""",
        **judging(session, name),
    )


def _events(session: Session, name: str) -> Iterator[bytes]:
    runs = session.arrays(f"SELECT number, events FROM runs {_OWN} ORDER BY number", name=name)
    schema = session.table("FROM events LIMIT 0").schema
    encodings = {
        column.name: "DELTA_BINARY_PACKED" if column.type == pa.int64() else "BYTE_STREAM_SPLIT" for column in schema
    }
    blocks = (events.read(session, runs["number"][block])[1] for block in events.blocks(runs["events"]))
    return _parquet(schema, blocks, use_dictionary=False, column_encoding=encodings)


def _runs(session: Session, name: str, with_texts: bool) -> Iterator[bytes]:
    runs = session.table(
        f"""SELECT judged.* EXCLUDE (standing, counted, crashed_before, doubt) REPLACE (runs.bound AS bound),
            NULL::TEXT AS log, NULL::TEXT AS solution, counted,
            runs.status AS reported_status, runs.reason AS reported_reason
        FROM {JUDGED_RUNS} judged JOIN runs USING (number) ORDER BY number""",
        **judging(session, name),
    )
    numbers = runs["number"].to_numpy()
    sizes = texts.sizes(session, numbers) if with_texts else np.zeros_like(numbers)

    def with_its_texts(block: slice) -> pa.Table:
        part = runs[block]
        if sizes[block].any():
            for kind, column in texts.read(session, numbers[block]).items():
                part = part.set_column(part.column_names.index(kind), kind, column)
            session.release_cache(int(sizes[block].sum()))
        return part

    repetitive = [column for column in runs.column_names if column not in texts.KINDS]
    blocks = map(with_its_texts, events.blocks(sizes + _RUN_BYTES, _BLOCK_BYTES))
    return _parquet(runs.schema, blocks, use_dictionary=repetitive, write_statistics=repetitive)


def _parquet(schema: pa.Schema, blocks: Iterable[pa.Table], **options: Any) -> Iterator[bytes]:
    from pyarrow import parquet

    sink = _Sink()
    with parquet.ParquetWriter(sink, schema, compression="zstd", **options) as writer:
        for block in blocks:
            writer.write_table(block, ROW_GROUP)
            yield sink.take()
    yield sink.take()


class _Sink(io.RawIOBase):
    """A file that keeps only what has not been taken yet."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._parts.append(bytes(data))
        return len(self._parts[-1])

    def take(self) -> bytes:
        parts, self._parts = self._parts, []
        return b"".join(parts)
