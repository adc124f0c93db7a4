"""`delete`: which runs a request means."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from incumbent_proto import pb
from incumbent_proto.errors import ConflictError, InputError, NotFoundError
from incumbent_proto.messages import flatten
from incumbent_proto.text import count
from incumbent_server.queries.listings import AttemptOptions, attempts_of
from incumbent_server.store import Store, deletions
from incumbent_server.values.parsing import Given, parse
from incumbent_server.values.solvers import Solvers


@dataclass(frozen=True)
class Deletion:
    runs: dict[str, int]
    """Of each solver."""
    status: str | None
    experiment: str | None
    """Only if the whole of it goes."""


def delete(store: Store, request: pb.DeleteRequest, token: str, describe: Callable[[Deletion], str]) -> Deletion:
    """Nothing is deleted unless the request confirms the number of runs. The history keeps what `describe` says."""
    filters = _filters(request)
    options = parse(AttemptOptions, filters)
    takes_versions = filters.keys() == {"solvers"}
    with store.database.write() as session:  # So that no run arrives between choosing and deleting.
        session.changes()  # Until it is confirmed, a deletion changes nothing.
        snapshot = store.snapshot(request.experiment)
        solvers, runs = Solvers(snapshot), attempts_of(store, snapshot, options)
        if options.run is not None and len(runs) > 1:
            raise InputError(f"{options.run!r:.60} is the start of {len(runs):,} runs' ids; give more of the id")
        if not len(runs) and not request.whole and not takes_versions:
            raise NotFoundError("no run matches, so there is nothing to delete")
        tally = np.bincount(runs.version, minlength=len(snapshot.versions))
        deletion = Deletion(
            runs={name: int(tally[versions].sum()) for name, versions in solvers.history.items()},
            status=options.status,
            experiment=request.experiment if request.whole else None,
        )
        if not request.HasField("confirm"):
            return deletion
        if request.confirm != len(runs):
            raise ConflictError(f"{count(len(runs), 'run')} match now, and not {request.confirm:,}; ask again")
        named = solvers.every(solvers.labels(options.selecting.solvers)) if takes_versions else []
        forgotten = [(snapshot.versions[index].solver, snapshot.versions[index].version) for index in named]
        record = (describe(deletion), token)
        deletions.delete(session, request.experiment, runs.number, None if request.whole else forgotten, record)
    return deletion


def _filters(request: pb.DeleteRequest) -> Given:
    filters = {name: value for name, value in flatten(request).items() if name in ("solvers", "status", "run")}
    if request.whole and filters:
        raise InputError("`whole` deletes the experiment, so it takes no solver, status or run")
    if not request.whole and not filters:
        raise InputError(
            "the request names no solver, status or run; to delete the whole experiment, set `whole`, "
            "or upgrade Incumbent if it made this request"
        )
    return filters
