"""`sample`: the value of each run."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pyarrow as pa
from msgspec import Meta

from incumbent_proto.errors import InputError
from incumbent_proto.text import count
from incumbent_server.arrays import Flags, Ints, places_within
from incumbent_server.queries.columns import table_of_columns
from incumbent_server.store import Store
from incumbent_server.store.snapshot import Snapshot
from incumbent_server.values import features
from incumbent_server.values.layout import numbered, with_features
from incumbent_server.values.normalising import normalised
from incumbent_server.values.options import ValueOptions
from incumbent_server.values.selection import RunSet, select
from incumbent_server.values.values import Values, final_values


@dataclass(frozen=True, kw_only=True)
class SampleOptions(ValueOptions):
    query = "sample"
    leaves_out = ("unit",)
    only_if_asked = ("normalize",)
    size: Annotated[int, Meta(ge=1)] | None = None
    seed: int = 1


@dataclass(frozen=True)
class SampleResult:
    table: pa.Table
    values: Values


def sample(store: Store, snapshot: Snapshot, options: SampleOptions) -> SampleResult:
    selection = select(snapshot, options)
    values = final_values(store.traces, selection.shared() if options.size else selection, options)
    values = normalised(store.traces, values, options)
    selection, runs = values.selection, values.selection.runs
    order = np.lexsort((runs.repeat, runs.instance, selection.solver))
    if options.size:
        order = order[_drawn(selection, order, options.size, options.seed)[order]]
    columns = {
        "solver": [selection.labels[solver] for solver in selection.solver[order].tolist()],
        "instance": selection.names(runs.instance[order]),
        "repeat": runs.repeat[order],
        "value": values.value[order],
    }
    if values.measure.has_goal:
        columns["hit"] = ~values.failed[order]
    parts = features.partition(snapshot.instances, options.grouping.features)
    keys = parts.columns(parts.part[runs.instance[order]])
    keys.pop("instance", None)
    return SampleResult(table_of_columns(with_features(keys, columns)), values)


def _drawn(selection: RunSet, order: Ints, size: int, seed: int) -> Flags:
    """`size` runs of each solver, in rounds over the instances, which are in the same random order for all.

    Random keys are assigned in `order`, so that the draw does not depend on the order in which the runs were stored.
    """
    made = np.bincount(selection.solver)
    fewest = int(made.min())
    if fewest < size:
        raise InputError(f"--size is {size:,}, but {selection.labels[made.argmin()]} has {count(fewest, 'run')}")
    rng, runs = np.random.default_rng(seed), selection.runs
    turn = rng.permutation(len(selection.snapshot.instances.names))[runs.instance]
    luck = np.empty(len(runs))
    luck[order] = rng.random(len(runs))
    cell, _ = numbered(selection.solver, runs.instance)
    round_of_run = places_within(cell, luck)
    return places_within(selection.solver, turn, round_of_run) < size
