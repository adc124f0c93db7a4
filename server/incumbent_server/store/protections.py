"""An experiment keeps the protections that it began with, since runs with and without them do not compare."""

from incumbent_proto import pb
from incumbent_proto.errors import ConflictError
from incumbent_server.store.database import Session
from incumbent_server.store.stream import Design, Protections

_BEGUN = "position IS NOT NULL AND status != 'interrupted'"


def kept(session: Session, name: str, design: Design | None) -> Protections | None:
    """Return the protections of the experiment's planned runs, or None if it has none yet."""
    has_begun = session.rows(f"SELECT 1 FROM runs WHERE experiment = $name AND {_BEGUN} LIMIT 1", name=name)
    return design.protections if design and has_begun else None


def declared(session: Session, request: pb.DeclareRequest, old: Design | None) -> Protections:
    """Return the protections that hold after a request that has a design."""
    is_from_runner = bool(request.design.runs or request.design.repeats)
    if not is_from_runner and not request.HasField("protections"):
        return old.protections if old else Protections()
    found = kept(session, request.experiment, old)
    if found is None:
        return Protections(warm_up=request.protections.warm_up, pin=request.protections.pin)
    if found != Protections() and not request.HasField("protections"):
        raise ConflictError(
            f"the runs of the experiment {request.experiment!r} were made {_described(found)}, which this version of "
            "Incumbent cannot do, so its runs would not compare with them; upgrade Incumbent on this machine"
        )
    return found


def merged(session: Session, name: str, old: Design | None, given: Design) -> Protections:
    """Return the protections that hold once the archive in the views `given_…` has been merged."""
    found = kept(session, name, old)
    if found is None:
        return given.protections
    if found != given.protections and session.rows(f"SELECT 1 FROM given_runs WHERE {_BEGUN} LIMIT 1"):
        raise ConflictError(
            f"the archive's runs were made {_described(given.protections)}, and those of {name!r} "
            f"{_described(found)}, so they would not compare; import it under another name"
        )
    return found


def _described(protections: Protections) -> str:
    warm_up = "with a warm-up" if protections.warm_up else "with no warm-up"
    cores = "on cores of their own" if protections.pin else "on any core"
    return f"{warm_up} and {cores}"
