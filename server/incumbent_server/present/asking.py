"""Answers queries: runs are selected, traces become values, and values become statistics."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from incumbent_proto import pb
from incumbent_proto.messages import flatten
from incumbent_server.present.answer import Answer
from incumbent_server.queries import audit, compare, curves, listings, plan, rank, summary
from incumbent_server.store import Store
from incumbent_server.store.snapshot import Snapshot
from incumbent_server.values.settings import Settings, settle

QUERIES: dict[str, tuple[Callable[[Store, Snapshot, Any], Answer], type[Settings]]] = {
    "Status": (listings.status, Settings),
    "Runs": (listings.runs, listings.RunsSettings),
    "Events": (listings.events, listings.RunsSettings),
    "Stream": (listings.stream, listings.StreamSettings),
    "Sample": (listings.sample, listings.SampleSettings),
    "Summary": (summary.summary, summary.SummarySettings),
    "Compare": (compare.compare, compare.CompareSettings),
    "Rank": (rank.rank, Settings),
    "Plan": (plan.plan, plan.PlanSettings),
    "Curves": (curves.curves, curves.CurvesSettings),
    "Audit": (audit.audit, compare.CompareSettings),
}


def ask(store: Store, request: Any) -> Answer:
    query = request.DESCRIPTOR.name.removesuffix("Request")
    if query == "Status" and not request.experiment:
        return listings.overview(store)
    options = {name: value for name, value in flatten(request).items() if name not in ("experiment", "format")}
    return answer(store, store.snapshot(request.experiment), query, options)


def answer(store: Store, snapshot: Snapshot, query: str, options: dict[str, Any]) -> Answer:
    function, kind = QUERIES[query]
    result = function(store, snapshot, settle(kind, options, snapshot.definition.analysis))
    result.method.update(query=query.lower(), experiment=snapshot.definition.name)
    ordered = sorted(snapshot.versions, key=lambda version: version.first_declared)
    return replace(result, palette=list(dict.fromkeys(version.solver for version in ordered)))


def check_defaults(analysis: pb.Analysis) -> None:
    settle(Settings, flatten(analysis), {})
