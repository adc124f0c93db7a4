"""Stored rows, as tables for people."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from incumbent_proto import views
from incumbent_proto.statuses import INCOMPLETE, RUNNING
from incumbent_server.arrays import Ints
from incumbent_server.store import events, texts
from incumbent_server.store.database import Session, listed
from incumbent_server.store.judging import JUDGED_RUNS, judging


def experiments(session: Session) -> pa.Table:
    return session.table(
        f"""SELECT experiment, if(any_value(e.sign) > 0, 'min', 'max') AS sense, count(DISTINCT solver) AS solvers,
            count(DISTINCT instance) AS instances, count(*) FILTER (status NOT IN {INCOMPLETE}) AS runs,
            count(*) FILTER (status = '{RUNNING}') AS running,
            strftime(make_timestamp((coalesce(max(started), any_value(created)) * 1e6)::BIGINT), '%Y-%m-%d %H:%MZ')
                AS latest
        FROM experiments e LEFT JOIN runs USING (experiment) GROUP BY experiment ORDER BY latest DESC, experiment"""
    )


def numbers(session: Session, name: str, prefix: str) -> list[int]:
    """Return the numbers of the runs whose id starts with the prefix."""
    sql = "SELECT number FROM runs WHERE experiment = $name AND starts_with(run, $prefix)"
    return [number for (number,) in session.rows(sql, name=name, prefix=prefix)]


def history(session: Session, name: str) -> list[tuple[str, str]]:
    """Return the kind and the detail of what was done to an experiment, in order."""
    return session.rows("SELECT kind, detail FROM history WHERE experiment = $name ORDER BY time", name=name)


def overloaded(session: Session, name: str, chosen: Ints) -> int:
    """Count the chosen runs that shared their machine with more work than it has cores."""
    ((count,),) = session.rows(
        """SELECT count(*) FROM runs JOIN recorders USING (recorder) WHERE experiment = $name
        AND number IN (FROM chosen) AND cores > 0 AND (jobs > cores OR load > 1.5 * cores + 1)""",
        name=name,
        chosen=listed(chosen, "int64"),
    )
    return int(count)


class Setting(NamedTuple):
    machines: list[str]
    interleaved: bool
    """Whether every solver had started before any had finished."""


def setting(session: Session, chosen: Ints) -> Setting:
    """Return where and in what order the chosen runs were made."""
    own = "FROM runs WHERE number IN (FROM chosen)"
    numbers = listed(chosen, "int64")
    machines = session.rows(
        f"""SELECT DISTINCT cpu || ' (' || os || ')' FROM recorders
        WHERE cpu != '' AND recorder IN (SELECT recorder {own}) ORDER BY 1""",
        chosen=numbers,
    )
    ((interleaved,),) = session.rows(
        f"""SELECT max(first) < min(last)
        FROM (SELECT min(started) AS first, max(started) AS last {own} GROUP BY solver, version)""",
        chosen=numbers,
    )
    return Setting([machine for (machine,) in machines], bool(interleaved))


def running(session: Session, name: str) -> pa.Table:
    """List the runs that are under way, and who makes them."""
    return session.table(
        f"""SELECT run, solver, instance, objective, user, host, token,
            strftime(make_timestamp((started * 1e6)::BIGINT), '%H:%M:%SZ') AS since
        FROM runs LEFT JOIN recorders USING (recorder)
        WHERE experiment = $name AND status = '{RUNNING}' ORDER BY started""",
        name=name,
    )


def runs(session: Session, name: str, chosen: Ints, *, details: bool) -> pa.Table:
    columns = list(views.RUN_COLUMNS)
    if details:
        columns += [*views.detail_columns(started=f"{views.STARTED}::TEXT || 'Z'"), "number"]
    found = session.table(
        f"""SELECT {", ".join(columns)}
        FROM {JUDGED_RUNS} r LEFT JOIN recorders USING (recorder) WHERE number IN (FROM chosen)
        ORDER BY solver, min(r.started) OVER (PARTITION BY solver, version), instance, repeat, r.started""",
        **judging(session, name),
        chosen=listed(chosen, "int64"),
    )
    if not details:
        return found
    for kind, column in texts.read(session, found["number"].to_numpy()).items():
        found = found.append_column(kind, column)
    return found.drop_columns("number")


def traces(session: Session, chosen: Ints, *, with_clock: bool) -> pa.Table:
    """List the events of the chosen runs, each with the names of its run, and perhaps with its `cpu_clock`."""
    runs = session.table(
        f"""SELECT number, run, solver, version, instance, repeat {", cpu_clock" if with_clock else ""}
        FROM runs WHERE number IN (FROM chosen) ORDER BY solver, version, instance, repeat, started""",
        chosen=listed(chosen, "int64"),
    )
    numbers = np.sort(runs["number"].to_numpy())
    sizes, found = events.read(session, numbers)
    order = np.searchsorted(numbers, runs["number"].to_numpy())
    names = runs.drop_columns("number").take(np.repeat(np.arange(len(runs)), sizes[order]))
    found = events.rearranged(found.drop_columns("number"), sizes, order)
    return pa.table([*names.columns, *found.columns], [*names.column_names, *found.column_names])
