"""`delete`: which runs a request means."""

import numpy as np

from incumbent_proto import pb
from incumbent_proto.errors import ConflictError, InputError, NotFoundError
from incumbent_proto.messages import flatten
from incumbent_proto.text import count
from incumbent_server.present.answer import listing
from incumbent_server.queries.listings import RunsSettings, attempts_of
from incumbent_server.store import Store, deletions
from incumbent_server.values.selection import Solvers
from incumbent_server.values.settings import settle


def delete(store: Store, request: pb.DeleteRequest, token: str) -> pb.DeleteResponse:
    options = {name: value for name, value in flatten(request).items() if name in ("solvers", "status", "run")}
    if request.whole and options:
        raise InputError("`whole` deletes the experiment, so it takes no solver, status or run")
    if not request.whole and not options:
        raise InputError(
            "the request names no solver, status or run; to delete the whole experiment, set `whole`, "
            "or upgrade Incumbent if it made this request"
        )
    settings = settle(RunsSettings, options, {})
    with store.database.write() as session:  # So that no run arrives between choosing and deleting.
        session.changes()  # Until it is confirmed, a deletion changes nothing.
        snapshot = store.snapshot(request.experiment)
        solvers, known, runs = Solvers(snapshot), snapshot.versions, attempts_of(store, snapshot, settings)
        labels = solvers.labels(settings.solvers)
        if settings.run is not None and len(runs) > 1:
            raise InputError(f"{settings.run!r:.60} is the start of {len(runs):,} runs' ids; give more of the id")
        whole_solvers = options.keys() == {"solvers"}
        if options and not whole_solvers and not len(runs):
            raise NotFoundError("no run matches, so there is nothing to delete")
        tally = np.bincount(runs.version, minlength=len(known))
        each = {name: int(tally[indexes].sum()) for name, indexes in solvers.history.items()}
        kind = f"{settings.status} run" if settings.status else "run"
        text = listing((f"{count(number, kind)} of {name}" for name, number in each.items() if number), 8) or "no runs"
        text = text if options else f"the whole experiment {request.experiment!r}, with {text}"
        if request.HasField("confirm"):
            if request.confirm != len(runs):
                raise ConflictError(f"{count(len(runs), 'run')} match now, and not {request.confirm:,}; ask again")
            forgotten = [known[index][:2] for index in solvers.every(labels)] if whole_solvers else []
            deletions.delete(session, request.experiment, runs.number, forgotten if options else None, (text, token))
    return pb.DeleteResponse(runs=len(runs), description=text)
