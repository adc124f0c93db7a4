"""`plan`: how many instances, and how many runs?"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from itertools import combinations
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
from msgspec import Meta

from incumbent_proto import limits
from incumbent_proto.errors import InputError
from incumbent_server.arrays import Floats, Groups, Ints
from incumbent_server.queries.columns import table_of_rows
from incumbent_server.stats import design
from incumbent_server.stats.design import Variances
from incumbent_server.store import Store
from incumbent_server.store.snapshot import Snapshot
from incumbent_server.values import features
from incumbent_server.values.normalising import for_averaging, normalised
from incumbent_server.values.notes import LeftOut, Note, Unit
from incumbent_server.values.options import Confidence, Size, ValueOptions
from incumbent_server.values.parsing import read_by
from incumbent_server.values.selection import select
from incumbent_server.values.values import Values, final_values

_Count = Annotated[int, Meta(ge=1, le=limits.POSITIONS)]
_LARGEST_VALUE = 1e100


@dataclass(frozen=True, kw_only=True)
class PlanOptions(ValueOptions):
    query = "plan"
    leaves_out = ("by", "per_instance", "resamples")
    hint = "a plan is computed, for the one class of instances that --where chooses"
    confidence: Confidence
    runs: _Count = 100
    max_instances: _Count | None = None
    precision: Size | None = read_by(lambda text, _: Size.of("precision", text))
    difference: Size | None = read_by(lambda text, _: Size.of("difference", text))

    def __post_init__(self) -> None:
        if self.precision and self.difference and self.precision.is_relative != self.difference.is_relative:
            raise InputError("give --precision and --difference both in percent, or both in the values' units")

    @property
    def size(self) -> Size | None:
        """Either of the two, to tell whether they are relative."""
        return self.precision or self.difference

    @property
    def most_instances(self) -> int:
        return min(self.runs, self.max_instances or self.runs)


class PlanCaveat(Enum):
    ONE_INSTANCE = auto()
    ONE_RUN_EACH = auto()
    NEGATIVE_VARIANCE = auto()
    TOO_FEW_TO_BE_HAD = auto()


class Need(NamedTuple):
    """What it takes to reach a precision, or to detect a difference."""

    aim: Literal["precision", "difference"]
    size: Size
    units: int
    seconds: float
    """Of all solvers together. NaN if some runs were not timed."""


@dataclass(frozen=True)
class PlanResult:
    table: pa.Table
    values: Values
    is_of_logarithms: bool
    unit: Unit
    needs: list[Need]
    options: PlanOptions
    notes: list[Note]


def plan(store: Store, snapshot: Snapshot, options: PlanOptions) -> PlanResult:
    values = _solved_values(store, snapshot, options)
    selection, alpha = values.selection, options.confidence.alpha
    numbers, is_of_logarithms = _additive(values, options.size)
    unit, unit_of_run = _units(values, options)
    units = int(unit_of_run.max()) + 1
    of_solver = [selection.solver == solver for solver in range(len(selection.labels))]
    runs = [Groups.sorted(numbers[own], unit_of_run[own], units) for own in of_solver]
    variances = list(map(design.variances, runs))
    seconds_for_a_unit = sum(float(np.mean(selection.runs.seconds[own])) for own in of_solver)

    needs = []
    more_columns: list[dict[str, int]] = [{} for _ in variances]
    if options.precision and units > 1:
        sizes = [
            design.size_for_precision(math.sqrt(each.total), options.precision.amount, alpha) for each in variances
        ]
        more_columns = [{"instances_for_precision": size} for size in sizes]
        needs.append(Need("precision", options.precision, max(sizes), max(sizes) * seconds_for_a_unit))
    if options.difference and units > 1:
        size = _pairs_needed(values, numbers, unit_of_run, options.difference.amount, alpha)
        needs.append(Need("difference", options.difference, size, size * seconds_for_a_unit))

    rows = [
        {"solver": label, **row, **more}
        for label, own, more in zip(selection.labels, variances, more_columns, strict=True)
        for row in _designs(own, options)
    ]
    notes = [*selection.notes, *_caveats(dict(zip(selection.labels, variances, strict=True)), units)]
    if any(need.units > (options.max_instances or math.inf) for need in needs):
        notes.append(Note(PlanCaveat.TOO_FEW_TO_BE_HAD, unit=unit))
    return PlanResult(
        table_of_rows(rows), values, is_of_logarithms, unit=unit, needs=needs, options=options, notes=notes
    )


def _solved_values(store: Store, snapshot: Snapshot, options: PlanOptions) -> Values:
    """An infinite value has no variance, so the instances that have one are left out."""
    values = final_values(store.traces, select(snapshot, options).shared(), options)
    selection, is_infinite = values.selection, np.isinf(values.raw)
    unsolved = np.bincount(selection.runs.instance, is_infinite, len(values.sign)) > 0
    failing = [selection.labels[solver] for solver in np.unique(selection.solver[is_infinite])]
    values = values.within(selection.without(unsolved, LeftOut.FAILED, failing))
    if options.size is None or options.size.is_relative:
        return for_averaging(store.traces, values, options, None)
    return normalised(store.traces, values, options)


def _additive(values: Values, size: Size | None) -> tuple[Floats, bool]:
    """The numbers whose variances count, and whether they are logarithms."""
    scale = values.scale
    takes_logarithms = scale.name == "ratio" or (scale.name == "error" if size is None else size.is_relative)
    if np.isnan(values.value).any() or (takes_logarithms and not scale.allows_logs(values.value)):
        raise InputError("percentages and ratios need positive values; try --shift, or an amount with --normalize none")
    if takes_logarithms and size is not None and not size.is_relative:
        raise InputError("values are ratios here, so give --precision and --difference in percent")
    numbers = scale.logs(values.value) if takes_logarithms else values.value
    if takes_logarithms and scale.offset:
        # A percentage is of the shifted geometric mean, which moves so much faster than the mean of the logarithms.
        average = abs(float(scale.from_logs(np.array(numbers.mean()))))
        numbers = numbers * (1 + scale.offset / average if average else 1)
    if np.abs(numbers).max() > _LARGEST_VALUE:
        raise InputError("some values are too large to have a variance; give sizes in percent")
    return numbers, takes_logarithms


def _units(values: Values, options: PlanOptions) -> tuple[Unit, Ints]:
    """What the units are, and each run's, counted from 0. With one family, the instances are the units."""
    selection, instance = values.selection, values.selection.runs.instance
    family = features.families(selection.snapshot.instances, options.grouping, selection.instances)[instance]
    units, unit_of_run = np.unique(family if len(np.unique(family)) > 1 else instance, return_inverse=True)
    are_instances = len(units) == len(selection.instances)
    return Unit("instances") if are_instances else Unit("families", options.grouping.unit), unit_of_run


def _designs(variances: Variances, options: PlanOptions) -> Iterator[dict[str, Any]]:
    """The ways to spend the runs. Where the variances cannot be separated, only the two extremes are known."""
    total, most = options.runs, options.most_instances
    counts = {most, 1}
    if not math.isnan(variances.within):
        counts.update(count for count in range(1, most) if total % count == 0)
    for instances in sorted(counts, reverse=True):
        variance = design.design_variance(variances, instances, total)
        yield {
            "within": variances.within,
            "across": max(variances.across, 0),
            "instances": instances,
            "runs": total / instances,
            "variance": variance,
            "error": math.sqrt(variance),
            "pooled_variance": design.design_variance(variances, instances, total, pooled=True),
        }


def _pairs_needed(values: Values, numbers: Floats, unit_of_run: Ints, difference: float, alpha: float) -> int:
    """For the pair of solvers whose paired differences vary most, at the level that all pairs must share.

    Runs are paired on instances first, since how hard an instance is affects both solvers alike.
    """
    selection = values.selection
    if len(selection.labels) < 2:
        raise InputError("--difference is sized from paired differences, so it needs runs of two solvers")
    _, first_run, instance = np.unique(selection.runs.instance, return_index=True, return_inverse=True)
    unit, costs = unit_of_run[first_run], numbers * values.sign[selection.runs.instance]
    means, hidden = [], []
    for solver in range(len(selection.labels)):
        is_own = selection.solver == solver
        runs = Groups.sorted(costs[is_own], instance[is_own], len(unit))
        means.append(runs.means())
        # A mean of several runs hides part of the variance that a single run has.
        hidden.append(np.nan_to_num(design.variances(runs).within) * (1 - float(np.mean(1 / runs.sizes))))

    def variance(a: int, b: int) -> float:
        differences = Groups.sorted(means[a] - means[b], unit, int(unit.max()) + 1)
        return float(design.variances(differences).total + hidden[a] + hidden[b])

    pairs = list(combinations(range(len(means)), 2))
    return design.size_for_power(math.sqrt(max(variance(*pair) for pair in pairs)), difference, alpha / 2 / len(pairs))


def _caveats(variances: dict[str, Variances], units: int) -> Iterator[Note]:
    if units < 2:
        yield Note(PlanCaveat.ONE_INSTANCE)
    if once := tuple(label for label, own in variances.items() if math.isnan(own.within)):
        yield Note(PlanCaveat.ONE_RUN_EACH, solvers=once)
    if negative := tuple(label for label, own in variances.items() if own.across < 0):
        yield Note(PlanCaveat.NEGATIVE_VARIANCE, solvers=negative)
