"""Which function answers a request, and which options it takes."""

from collections.abc import Callable
from typing import Any, NamedTuple

from incumbent_proto.errors import InputError
from incumbent_proto.text import listing
from incumbent_server.queries import audit, listings, plan, rank, sample, summary, wide
from incumbent_server.queries.comparing import compare, over_time
from incumbent_server.queries.curves import instances, quality, scaling, targets
from incumbent_server.store import Store
from incumbent_server.store.snapshot import Snapshot
from incumbent_server.values import measures
from incumbent_server.values.defaults import with_defaults, without_effect
from incumbent_server.values.options import Defaults
from incumbent_server.values.parsing import Given, Options, check_choice, flag, names_of, parse


class Query(NamedTuple):
    options: type[Options]
    function: Callable[[Store, Snapshot, Any], object]

    def ask(self, store: Store, snapshot: Snapshot, asked: Given) -> object:
        """The typed result."""
        if self in _CURVES.values():
            _check_kind_of_curve(self.options, asked)
        given = with_defaults(self.options, asked, snapshot)
        options = parse(self.options, given)
        if purposes := without_effect(self.options, given, snapshot):
            name, purpose = next(iter(purposes.items()))
            raise InputError(f"{flag(name)} would change nothing here, since it is for {purpose}")
        return self.function(store, snapshot, options)


_CURVES = {
    "progress": Query(quality.ProgressOptions, quality.progress),
    "ert": Query(targets.ErtOptions, targets.ert),
    "ecdf": Query(targets.EcdfOptions, targets.ecdf),
    "attainment": Query(quality.AttainmentOptions, quality.attainment),
    "profile": Query(instances.ProfileOptions, instances.profile),
    "cactus": Query(instances.CactusOptions, instances.cactus),
    "scaling": Query(scaling.ScalingOptions, scaling.scaling),
}
QUERIES = {
    "Status": Query(listings.StatusOptions, listings.status),
    "Runs": Query(listings.RunsOptions, listings.runs),
    "Events": Query(listings.EventsOptions, listings.events),
    "Stream": Query(listings.StreamOptions, listings.stream),
    "Sample": Query(sample.SampleOptions, sample.sample),
    "Summary": Query(summary.SummaryOptions, summary.summary),
    "Compare": Query(compare.CompareOptions, compare.compare),
    "Rank": Query(rank.RankOptions, rank.rank),
    "Plan": Query(plan.PlanOptions, plan.plan),
    "Curves": _CURVES["progress"],
    "Audit": Query(audit.AuditOptions, audit.audit),
}
"""By the name of its RPC."""
FORMS: list[tuple[str, Given]] = [
    *((rpc, {}) for rpc in QUERIES if rpc != "Curves"),
    ("Summary", {"wide": True}),
    ("Compare", {"over_time": True}),
    *(("Curves", {"kind": kind}) for kind in _CURVES),
]
"""Every query, as its RPC and the options that choose it. The laws are tested on each of these."""


def query_for(rpc: str, asked: Given) -> Query:
    """Some options choose another form of a query, which takes other options."""
    if rpc == "Summary" and (asked.get("wide") or asked.get("columns")):
        return Query(wide.WideOptions, wide.wide_summary)
    if rpc == "Compare" and (asked.get("over_time") or asked.get("cuts")):
        return Query(over_time.OverTimeOptions, over_time.over_time)
    if rpc == "Curves":
        kind = asked.get("kind", "progress")
        check_choice("kind", kind, tuple(_CURVES))
        return _CURVES[kind]
    return QUERIES[rpc]


def _check_kind_of_curve(own: type[Options], asked: Given) -> None:
    """Refuse an option that belongs to other kinds of curve, and name them."""
    for name in asked:
        kinds = [kind for kind, query in _CURVES.items() if name in names_of(query.options)]
        if kinds and name not in names_of(own) and name not in own.leaves_out:
            raise InputError(f"{flag(name)} is for --kind {listing(kinds, len(kinds))}")


def check_defaults(defaults: Given) -> None:
    """Refuse an experiment's defaults if any query would."""
    measures.check(parse(Defaults, defaults).measuring)
