"""Removes runs, and keeps a record of having done so."""

from collections.abc import Sequence

from incumbent_server.arrays import Ints
from incumbent_server.store import history
from incumbent_server.store.database import Session, listed


def delete(
    session: Session, name: str, chosen: Ints, versions: Sequence[tuple[str, str]] | None, record: tuple[str, str]
) -> None:
    """Delete runs, and forget `versions`, or with None the experiment. `record` is a description and a token's name."""
    session.changes(name)
    numbers = listed(chosen, "int64")
    session.rows(
        "INSERT INTO deleted BY NAME SELECT experiment, run FROM runs WHERE number IN (FROM chosen)", chosen=numbers
    )
    for table in ("events", "texts", "runs"):
        session.rows(f"DELETE FROM {table} WHERE number IN (FROM chosen)", chosen=numbers)
    # Without the record of their import, the same files can be imported again.
    session.rows("DELETE FROM history WHERE experiment = $name AND kind = 'import'", name=name)
    if versions is None:
        for table in ("experiments", "instances", "declarations", "stream"):
            session.rows(f"DELETE FROM {table} WHERE experiment = $name", name=name)
        session.rows("DELETE FROM history WHERE experiment = $name AND kind = 'plan'", name=name)
    else:
        for solver, version in versions:
            sql = "DELETE FROM declarations WHERE (experiment, solver, version) = ($name, $solver, $version)"
            session.rows(sql, name=name, solver=solver, version=version)
    description, token = record
    history.add(session, name, "delete", description, token)
