"""A copy of an experiment in DuckDB, as the documented tables `runs`, `events`, `instances` and `solvers`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from incumbent.exchange.downloads import fetch
from incumbent_proto import scratch, views
from incumbent_proto.events import EVENT_FIELDS

if TYPE_CHECKING:
    from incumbent.bench import Bench

TEXTS_NOT_FETCHED = "the logs and solutions were not fetched"
_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "python_enable_replacements": False,
    "enable_external_file_cache": False,
}
_EVENTS = f"""SELECT run, solver, version, instance, repeat, e.file_row_number AS event,
    {", ".join(f"e.{field}" for field in EVENT_FIELDS)}, cpu_clock
    FROM stored_events e JOIN timed_runs USING (number)"""
_SOLVERS = f"""SELECT solver, version, params, age = 0 AS latest
    FROM ({views.versions_query("stored_declarations", "stored_runs")})"""


@contextmanager
def open_tables(bench: Bench, experiment: str, *, events: bool = True, texts: bool = False) -> Iterator[Any]:
    """A DuckDB connection with the experiment's tables, as they are at one moment.

    Without `events` there is no such table. Without `texts`, reading a log or a solution fails with TEXTS_NOT_FETCHED.
    """
    import duckdb

    names = ["runs", "recorders", "instances", "declarations"]
    if events:
        names.append("events")
    with scratch.folder() as folder, duckdb.connect(config=_CONFIG | {"temp_directory": str(folder)}) as database:
        fetch(bench, experiment, lambda _: folder, [f"{name}.parquet" for name in names], texts=texts)
        for name in names:
            database.read_parquet(f"{folder}/{name}.parquet", file_row_number=True).create_view(f"stored_{name}")
        database.sql(_timed_runs_query(database)).create_view("timed_runs")
        database.sql(_runs_query(texts=texts)).create_view("runs")
        database.sql(_SOLVERS).create_view("solvers")
        database.sql(_instances_query(database)).create_view("instances")
        if events:
            database.sql(_EVENTS).create_view("events")
        yield database


def _timed_runs_query(database: Any) -> str:
    """The stored runs, with the columns that an older server does not send."""
    stored = database.view("stored_runs").columns
    absent = [f"{value} AS {name}" for name, value in views.TIMING_COLUMNS.items() if name not in stored]
    return f"SELECT {', '.join(['*', *absent])} FROM stored_runs"


def _runs_query(*, texts: bool) -> str:
    columns = [*views.RUN_COLUMNS, *views.detail_columns()]
    for name in ("log", "solution"):
        columns.append(name if texts else f"error('{TEXTS_NOT_FETCHED}')::TEXT AS {name}")
    return f"SELECT {', '.join(columns)} FROM timed_runs LEFT JOIN stored_recorders USING (recorder)"


def _instances_query(database: Any) -> str:
    """The instances, with a column for each feature."""
    columns = ["instance", "if(sign > 0, 'min', 'max') AS sense", "best_known", "features"]
    for name, types in sorted(_feature_types(database).items()):
        pointer = name.replace("~", "~0").replace("/", "~1").replace("'", "''")
        identifier = name.replace('"', '""') or "_"
        columns.append(f"""(features ->> '/{pointer}')::{_sql_type(types)} AS "{identifier}" """)
    return f"SELECT {', '.join(columns)} FROM stored_instances"


def _feature_types(database: Any) -> dict[str, set[type]]:
    """For each feature, the types of the values that it takes."""
    found: dict[str, set[type]] = {}
    for (text,) in database.sql("SELECT DISTINCT features FROM stored_instances WHERE features IS NOT NULL").fetchall():
        for name, value in json.loads(text).items():
            types = found.setdefault(name, set())
            if value is not None:
                types.add(type(value))
    return found


def _sql_type(types: set[type]) -> str:
    if types == {bool}:
        return "BOOLEAN"
    if types == {int}:
        return "BIGINT"
    if types <= {int, float}:
        return "DOUBLE"
    return "TEXT"
