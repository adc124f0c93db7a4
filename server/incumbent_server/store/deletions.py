"""Removes runs, and keeps a record of having done so."""

import time
from collections.abc import Sequence

from incumbent_server.arrays import Ints
from incumbent_server.store.database import Session, listed


def delete(
    session: Session, name: str, chosen: Ints, versions: Sequence[tuple[str, str]] | None, record: tuple[str, str]
) -> None:
    """Delete runs, and forget `versions`, or with None the experiment. `record` is a description and a token's name."""
    numbers = listed(chosen, "int64")
    session.rows("INSERT INTO deleted SELECT experiment, run FROM runs WHERE number IN (FROM chosen)", chosen=numbers)
    for table in ("events", "texts", "runs"):
        session.rows(f"DELETE FROM {table} WHERE number IN (FROM chosen)", chosen=numbers)
    for solver, version in versions or ():
        sql = "DELETE FROM declarations WHERE (experiment, solver, version) = ($name, $solver, $version)"
        session.rows(sql, name=name, solver=solver, version=version)
    for table in ("experiments", "instances", "declarations", "stream") if versions is None else ():
        session.rows(f"DELETE FROM {table} WHERE experiment = $name", name=name)
    session.rows(
        "DELETE FROM history WHERE experiment = $name AND (kind = 'import' OR $whole AND kind = 'plan')",
        name=name,
        whole=versions is None,
    )
    session.insert("history", [(name, time.time(), "delete", *record)])
