"""`sql`: the server never takes SQL, so the tables are fetched and queried here."""

import io
import json
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from incumbent.asking.answer import FORMATS, Answer
from incumbent.exchange.downloads import fetch
from incumbent_proto import limits, pb, scratch
from incumbent_proto.errors import InputError
from incumbent_proto.messages import to_scalars

if TYPE_CHECKING:
    from incumbent.connection.bench import Bench

_VIEWS = {
    "runs": """SELECT run, solver, version, instance, repeat, seed, status, objective, seconds, evaluations, events,
        bound, position, budget_seconds, budget_evaluations, counted, late, verified, killed, cpu_seconds,
        peak_memory, reason, params,
        make_timestamp((started * 1e6)::BIGINT) AS started, load, token, host, user, cpu, cores, os, jobs,
        git_commit, software, {texts} FROM stored_runs LEFT JOIN stored_recorders USING (recorder)""",
    "events": """SELECT run, solver, version, instance, repeat, e.file_row_number AS event,
        e.seconds, e.evaluations, e.objective, e.bound FROM stored_events e JOIN stored_runs USING (number)""",
    "solvers": """SELECT solver, version, any_value(params) AS params,
        row_number() OVER (PARTITION BY solver ORDER BY max(declared) DESC) = 1 AS latest FROM (
            SELECT solver, version, params, declared FROM stored_declarations UNION ALL
            SELECT solver, version, params, if(position IS NULL AND checksum IS NULL, started, 0) FROM stored_runs
        ) GROUP BY solver, version""",
}
_NOT_FETCHED = "the logs and solutions were not fetched"


@contextmanager
def tables(bench: "Bench", experiment: str, *, events: bool = True, texts: bool = False) -> Iterator[Any]:
    """A DuckDB connection with the experiment's documented tables, as they are at one moment.

    Without `texts`, a query that reads a log or a solution fails.
    """
    import duckdb

    names = ["runs", "recorders", "instances", "declarations", *["events"] * events]
    config: Any = {
        "autoinstall_known_extensions": False,
        "python_enable_replacements": False,
        "enable_external_file_cache": False,
    }
    lacking = f"error('{_NOT_FETCHED}')::TEXT"
    columns = "log, solution" if texts else f"{lacking} AS log, {lacking} AS solution"
    with scratch.folder() as folder, duckdb.connect(config=config | {"temp_directory": str(folder)}) as database:
        fetch(bench, experiment, lambda _: folder, [f"{name}.parquet" for name in names], texts=texts)
        for name in names:
            database.read_parquet(f"{folder}/{name}.parquet", file_row_number=True).create_view(f"stored_{name}")
        for name in _VIEWS.keys() & {*names, "solvers"}:
            database.sql(_VIEWS[name].format(texts=columns)).create_view(name)
        database.sql(_instances(database)).create_view("instances")
        yield database


def _result(bench: "Bench", experiment: str, query: str, *, texts: bool) -> Any:
    """Logs and solutions can be most of an experiment, so they are fetched only once a query has asked for them."""
    import duckdb

    events = bool(re.search(r"\b(events|show|information_schema)\b", query, re.IGNORECASE))
    try:
        # In the main thread, DuckDB would hold up Ctrl-C.
        with tables(bench, experiment, events=events, texts=texts) as database, ThreadPoolExecutor(1) as pool:
            answer = pool.submit(_execute, database, query)
            try:
                return answer.result()
            finally:
                while not answer.done():
                    database.interrupt()
                    wait([answer], 0.05)
    except duckdb.Error as error:
        if not texts and _NOT_FETCHED in str(error):
            return _result(bench, experiment, query, texts=True)
        raise InputError("\n".join(str(error).splitlines()[:2])) from None


def _execute(database: Any, query: str) -> Any:
    relation = database.sql(query)
    if relation is None:
        raise InputError("that statement gives no rows; the tables are a copy, so it changed nothing")
    return relation.query("answer", "FROM (FROM answer)").to_arrow_table()


def run_sql(bench: "Bench", experiment: str, query: str, format: str) -> Answer:
    import pyarrow as pa

    table = _result(bench, experiment, query, texts=bool(re.search(r"\b(log|solution)\b", query, re.IGNORECASE)))
    table = table.cast(pa.schema(field.with_type(_plain(field.type)) for field in table.schema), safe=False)
    data = io.BytesIO()
    with pa.ipc.new_stream(data, table.schema) as writer:
        writer.write_table(table)
    if data.tell() > limits.MESSAGE_BYTES - 4096:
        raise InputError(
            f"the result is past the limit of {limits.MESSAGE_BYTES >> 20} MiB; use LIMIT, or export an archive"
        )
    head = pb.Head(headline=f"{len(table):,} row{'s' * (len(table) != 1)}", method=to_scalars({"query": "sql"}))
    request = pb.RenderRequest(head=head, format=FORMATS[format], arrow=data.getvalue())
    return Answer(bench.channel, "Render", request)


def _plain(kind: Any) -> Any:
    """DuckDB's sums and literals are decimals, which JSON would get as text."""
    import pyarrow as pa

    return pa.float64() if pa.types.is_decimal(kind) else kind


def _instances(database: Any) -> str:
    """With a column for each feature."""
    kinds: dict[str, set[type]] = {}
    for (text,) in database.sql("SELECT DISTINCT features FROM stored_instances WHERE features IS NOT NULL").fetchall():
        for name, value in json.loads(text).items():
            kinds.setdefault(name, set()).update([type(value)] * (value is not None))
    columns = ["instance", "if(sign > 0, 'min', 'max') AS sense", "best_known", "features"]
    for name, found in sorted(kinds.items()):
        kind = (
            "BOOLEAN"
            if found == {bool}
            else "BIGINT"
            if found == {int}
            else "DOUBLE"
            if found <= {int, float}
            else "TEXT"
        )
        pointer = name.replace("~", "~0").replace("/", "~1").replace("'", "''")
        columns.append(f"""(features ->> '/{pointer}')::{kind} AS "{name.replace('"', '""') or "_"}" """)
    return f"SELECT {', '.join(columns)} FROM stored_instances"
