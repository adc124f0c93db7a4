"""`curves --kind scaling`: the summary's statistic along a feature."""

from dataclasses import dataclass, replace

import pyarrow as pa

from incumbent_proto.errors import InputError
from incumbent_proto.text import listing
from incumbent_server.queries.columns import table_of_columns
from incumbent_server.queries.curves.lines import Kind
from incumbent_server.queries.summary import SummaryOptions, SummaryResult, summary
from incumbent_server.store import Store
from incumbent_server.store.snapshot import Snapshot

_FROM_THE_SUMMARY = ("low", "high", "instances", "failed", "success_rate", "ert")


@dataclass(frozen=True, kw_only=True)
class ScalingOptions(SummaryOptions):
    query = "curves --kind scaling"
    leaves_out = ("wide",)
    kind: Kind = "scaling"
    feature: str | None = None


@dataclass(frozen=True)
class ScalingCurves:
    table: pa.Table
    summary: SummaryResult
    feature: str
    groups: list[str]
    """The columns of the other features, which give a panel each."""


def scaling(store: Store, snapshot: Snapshot, options: ScalingOptions) -> ScalingCurves:
    by = options.grouping.by
    feature = options.feature or (by[-1] if by else None)
    if feature is None:
        raise InputError(f"--kind scaling needs --feature, such as {listing(snapshot.instances.features) or 'a size'}")
    by = (*(name for name in by if name != feature), feature)
    summarised = summary(store, snapshot, replace(options, grouping=replace(options.grouping, by=by)))

    rows = summarised.table
    *groups, along = rows.column_names[: len(set(by) - {"version"})]
    keys = [name for name in (*groups, "solver", "version") if name in rows.column_names]
    columns = {
        **{name: rows[name] for name in keys},
        "x": rows[along],
        "y": rows[summarised.statistic],
        **{name: rows[name] for name in _FROM_THE_SUMMARY if name in rows.column_names},
    }
    table = table_of_columns(columns).sort_by([(name, "ascending") for name in (*keys, "x")])
    return ScalingCurves(table, summarised, feature, groups)
