"""Asks a query, and puts its result into words."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, get_type_hints

from incumbent_proto import pb
from incumbent_proto.errors import InputError, NotFoundError
from incumbent_proto.messages import flatten
from incumbent_server.present.answer import WordedAnswer
from incumbent_server.present.words import audit, compare, curves, listings, notes, over_time, plan, rank, summary
from incumbent_server.queries import deletion
from incumbent_server.queries.catalogue import query_for
from incumbent_server.store import Store
from incumbent_server.store import listings as stored
from incumbent_server.store.snapshot import Snapshot
from incumbent_server.values.notes import NotedError, NothingLeftError
from incumbent_server.values.parsing import Given

_WORDERS: list[Callable[[Any], WordedAnswer]] = [
    listings.status,
    listings.runs,
    listings.events,
    listings.stream,
    listings.sample,
    summary.summary,
    summary.wide_summary,
    compare.compare,
    over_time.over_time,
    rank.rank,
    plan.plan,
    audit.audit,
    curves.progress,
    curves.attainment,
    curves.ert,
    curves.ecdf,
    curves.profile,
    curves.cactus,
    curves.scaling,
]
_WORDER_OF = {get_type_hints(worder)["result"]: worder for worder in _WORDERS}
"""By the type of the result that it takes."""


class Answered(NamedTuple):
    result: object
    answer: WordedAnswer


def ask(store: Store, request: Any) -> WordedAnswer:
    rpc = request.DESCRIPTOR.name.removesuffix("Request")
    if rpc == "Status" and not request.experiment:
        return overview(store)
    return answered(store, store.snapshot(request.experiment), rpc, options_of(request)).answer


def options_of(request: Any) -> Given:
    return {name: value for name, value in flatten(request).items() if name not in ("experiment", "format")}


def answered(store: Store, snapshot: Snapshot, rpc: str, options: Given) -> Answered:
    try:
        result = query_for(rpc, options).ask(store, snapshot, options)
    except NothingLeftError as error:
        raise NotFoundError(f"no instance is left to answer about. {notes.sentence(error.note)}") from None
    except NotedError as error:
        raise InputError(notes.sentence(error.note)) from None
    worded = _WORDER_OF[type(result)](result)
    method = worded.method | {"query": rpc.lower(), "experiment": snapshot.definition.name}
    by_age = sorted(snapshot.versions, key=lambda version: version.first_declared)
    palette = list(dict.fromkeys(version.solver for version in by_age))
    return Answered(result, replace(worded, method=method, palette=palette))


def overview(store: Store) -> WordedAnswer:
    with store.database.read() as session:
        return listings.experiments(stored.experiments(session))


def delete(store: Store, request: pb.DeleteRequest, token: str) -> pb.DeleteResponse:
    deleted = deletion.delete(store, request, token, listings.deletion)
    return pb.DeleteResponse(runs=sum(deleted.runs.values()), description=listings.deletion(deleted))
