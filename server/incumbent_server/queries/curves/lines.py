"""What the kinds of curve have in common."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from incumbent_proto import limits
from incumbent_proto.errors import InputError
from incumbent_server.arrays import Floats
from incumbent_server.queries.columns import table_of_columns
from incumbent_server.stats import bands
from incumbent_server.store.snapshot import Snapshot
from incumbent_server.values.layout import Layout, with_features
from incumbent_server.values.options import Confidence, Resamples, ValueOptions
from incumbent_server.values.selection import RunSet, select

Kind = Literal["progress", "ert", "ecdf", "attainment", "profile", "cactus", "scaling"]


@dataclass(frozen=True, kw_only=True)
class BandConfidence(Confidence):
    """A band costs as much as an interval at each of its points, so it draws fewer resamples."""

    resamples: Resamples = 999


@dataclass(frozen=True, kw_only=True)
class CurveOptions(ValueOptions):
    only_if_asked = ("resamples",)
    confidence: BandConfidence
    kind: Kind = "progress"


@dataclass(frozen=True)
class Lines:
    """A line for each row of a layout."""

    table: pa.Table
    layout: Layout
    options: CurveOptions


def runs_for(snapshot: Snapshot, options: CurveOptions) -> RunSet:
    selection = select(snapshot, options)
    return selection if options.grouping.per_instance else selection.shared()


def lines_of(layout: Layout, options: CurveOptions, columns: dict[str, Any]) -> Lines:
    """Each column has an array for each line."""
    sizes = [len(line) for line in columns["y"]]
    if sum(sizes) > limits.ROWS:
        raise InputError(f"that is {sum(sizes):,} points, and the limit is {limits.ROWS:,}")
    joined = dict.fromkeys(("x", "y", "low", "high"), np.full(sum(sizes), np.nan))
    joined |= {name: np.concatenate(list(column)) for name, column in columns.items()}
    rows = np.arange(len(layout))
    keys = table_of_columns(layout.keys(rows)).take(np.repeat(rows, sizes))
    table = table_of_columns(with_features(dict(zip(keys.column_names, keys.columns, strict=True)), joined))
    return Lines(table, layout, options)


def lines_of_shares(layout: Layout, options: CurveOptions, x: Floats, units: list[Floats]) -> Lines:
    """For each line, `units` has a matrix with each unit's share at each x."""
    alpha, resamples = options.confidence.alpha, options.confidence.resamples
    layout.check_effort(resamples, len(x))
    low, high = zip(*(bands.share_band(each, alpha, resamples) for each in units), strict=True)
    shares = [each.mean(axis=0) for each in units]
    return lines_of(layout, options, {"x": [x] * len(units), "y": shares, "low": low, "high": high})
