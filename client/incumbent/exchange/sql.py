"""`sql`: the server never takes SQL, so the tables are fetched and queried here."""

import io
import re
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TYPE_CHECKING, Any

from incumbent.asking.answer import FORMATS, Answer
from incumbent.exchange.tables import TEXTS_NOT_FETCHED, open_tables
from incumbent_proto import limits, pb
from incumbent_proto.errors import InputError
from incumbent_proto.messages import to_scalars
from incumbent_proto.text import count

if TYPE_CHECKING:
    from incumbent.bench import Bench

_HEAD_BYTES = 4096
"""The room that a message needs beside its table."""


def run_sql(bench: Bench, experiment: str, query: str, format: str) -> Answer:
    """Run the query here, and have the server put the result in the format, as it does for any answer."""
    names_texts = bool(re.search(r"\b(log|solution)\b", query, re.IGNORECASE))
    table = _without_decimals(_result(bench, experiment, query, texts=names_texts))
    head = pb.Head(headline=count(len(table), "row"), method=to_scalars({"query": "sql"}))
    request = pb.RenderRequest(head=head, format=FORMATS[format], arrow=_serialised(table))
    return Answer(bench.channel, "Render", request)


def _result(bench: Bench, experiment: str, query: str, *, texts: bool) -> Any:
    """The query's rows. Logs and solutions can be most of an experiment, so they are fetched only if it reads them."""
    import duckdb

    events = bool(re.search(r"\b(events|show|information_schema)\b", query, re.IGNORECASE))
    try:
        with open_tables(bench, experiment, events=events, texts=texts) as database:
            return _execute_interruptibly(database, query)
    except duckdb.Error as error:
        if not texts and TEXTS_NOT_FETCHED in str(error):
            return _result(bench, experiment, query, texts=True)
        raise InputError("\n".join(str(error).splitlines()[:2])) from None


def _execute_interruptibly(database: Any, query: str) -> Any:
    """Run the query in another thread, since in the main one DuckDB would hold up Ctrl-C."""
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(_execute, database, query)
        try:
            return future.result()
        finally:
            while not future.done():
                database.interrupt()
                wait([future], 0.05)


def _execute(database: Any, query: str) -> Any:
    relation = database.sql(query)
    if relation is None:
        raise InputError("that statement gives no rows; the tables are a copy, so it changed nothing")
    # As a subquery, the result gets a different name for each column.
    return relation.query("answer", "FROM (FROM answer)").to_arrow_table()


def _without_decimals(table: Any) -> Any:
    """The table with floats for decimals. DuckDB's sums and literals are decimals, which JSON would get as text."""
    import pyarrow as pa

    fields = [field.with_type(pa.float64()) if pa.types.is_decimal(field.type) else field for field in table.schema]
    return table.cast(pa.schema(fields), safe=False)


def _serialised(table: Any) -> bytes:
    import pyarrow as pa

    data = io.BytesIO()
    with pa.ipc.new_stream(data, table.schema) as writer:
        writer.write_table(table)
    if data.tell() > limits.MESSAGE_BYTES - _HEAD_BYTES:
        raise InputError(
            f"the result is past the limit of {limits.MESSAGE_BYTES >> 20} MiB; use LIMIT, or export an archive"
        )
    return data.getvalue()
