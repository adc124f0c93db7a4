"""Arranges runs into the rows of an answer, so that the unit of evidence is the instance, or its family."""

from typing import Any

import numpy as np

from incumbent_proto import limits
from incumbent_proto.errors import InputError
from incumbent_server.arrays import Floats, Groups, Ints
from incumbent_server.stats.describe import nested_means
from incumbent_server.values import features
from incumbent_server.values.notes import Unit
from incumbent_server.values.options import Grouping
from incumbent_server.values.selection import RunSet


class Layout:
    """A row is a solver in a group. Its runs fall into cells, one for each instance, and its cells into units.

    With one family, the instances are the units. With one instance, the runs are.
    """

    def __init__(self, selection: RunSet, grouping: Grouping) -> None:
        self.selection, self.grouping = selection, grouping
        instance, known = selection.runs.instance, selection.snapshot.instances
        self.parts = features.partition(known, grouping.features)
        self.row_of_run, first_run = numbered(self.parts.part[instance], selection.solver)
        self.part_of_row = self.parts.part[instance[first_run]]
        self.solver_of_row = selection.solver[first_run]
        self.runs_in_row = np.bincount(self.row_of_run)
        self.instances_in_row = self._distinct(instance)

        family = features.families(known, grouping, selection.instances)[instance]
        cell_key = np.where(self.instances_in_row[self.row_of_run] > 1, instance, np.arange(len(instance)))
        unit_key = np.where(self._distinct(family)[self.row_of_run] > 1, family, cell_key)
        self.cell_of_run, run_of_cell = numbered(self.row_of_run, cell_key)
        self.unit_of_run, run_of_unit = numbered(self.row_of_run, unit_key)
        self.unit_of_cell = self.unit_of_run[run_of_cell]
        self.row_of_unit = self.row_of_run[run_of_unit]
        self.units_in_row = np.bincount(self.row_of_unit)

    def __len__(self) -> int:
        return len(self.runs_in_row)

    @property
    def levels(self) -> list[Ints]:
        """Runs into cells, cells into units, and units into rows."""
        return [self.cell_of_run, self.unit_of_cell, self.row_of_unit]

    @property
    def unit(self) -> Unit:
        if (self.instances_in_row == 1).all():
            return Unit("runs")
        if self.grouping.unit is None or (self.units_in_row == self.instances_in_row).all():
            return Unit("instances")
        return Unit("families", self.grouping.unit)

    def check_effort(self, resamples: int, points: int = 1) -> None:
        """Refuse more resampling than is done in about a minute. The costs are in values drawn, as measured."""
        sizes = self.units_in_row[self.units_in_row > 2]
        costs = sizes * points / 20 + 5 * points if points > 1 else np.minimum(sizes, 200) + 20
        if resamples * float(costs.sum()) > limits.RESAMPLED_VALUES:
            raise InputError(
                f"{resamples:,} resamples for each of {len(self):,} rows are past the limit; lower --resamples, "
                "or use --where"
            )

    def by_run(self, values: Floats) -> Groups:
        """For each row, the values of its runs."""
        return Groups.sorted(values, self.row_of_run, len(self))

    def by_unit(self, values: Floats) -> Groups:
        """For each row, the means of its units."""
        return Groups.sorted(nested_means([self.cell_of_run, self.unit_of_cell], values), self.row_of_unit, len(self))

    def members(self) -> list[Ints]:
        """For each row, the indexes of its runs."""
        return np.split(np.argsort(self.row_of_run, kind="stable"), np.cumsum(self.runs_in_row)[:-1])

    def unit_matrix(self, values: Floats) -> Floats:
        """The mean of each unit, for each column of a matrix with a row for each run."""
        for level in (self.cell_of_run, self.unit_of_cell):
            values = sum_by(level, values)
            if len(values) < len(level):
                values /= np.bincount(level)[:, None]
        return values

    def split(self, units: Floats) -> list[Floats]:
        """A matrix with a row for each unit, as one matrix for each row of the answer."""
        return np.split(units, np.cumsum(self.units_in_row)[:-1])

    def keys(self, rows: Ints) -> dict[str, list[Any]]:
        """The columns that say what each of these rows is about."""
        selection, solvers = self.selection, self.solver_of_row[rows].tolist()
        columns = {"solver": [selection.labels[solver] for solver in solvers]}
        if self.grouping.by_version:
            versions = [selection.snapshot.versions[selection.versions[solver]] for solver in solvers]
            columns = {"solver": [each.solver for each in versions], "version": [each.version for each in versions]}
        return with_features(self.parts.columns(self.part_of_row[rows]), columns)

    def _distinct(self, keys: Ints) -> Ints:
        """How many different keys the runs of each row have."""
        _, representatives = numbered(self.row_of_run, keys)
        return np.bincount(self.row_of_run[representatives])


def numbered(outer: Ints, inner: Ints) -> tuple[Ints, Ints]:
    """Number the distinct pairs in order. Returns each element's number, and an element for each number."""
    _, first, index = np.unique(outer * (inner.max(initial=0) + 1) + inner, return_index=True, return_inverse=True)
    return index, first


def sum_by(group: Ints, values: Floats) -> Floats:
    """The sums of a matrix's rows by group. Every group has a row."""
    sizes = np.bincount(group)
    if (group[1:] < group[:-1]).any():
        values = values[np.argsort(group, kind="stable")]
    if sizes.max() == 1:
        return values
    with np.errstate(invalid="ignore"):
        if sizes.min() == sizes.max():  # This is several times as fast.
            sums: Floats = values.reshape(len(sizes), -1, values.shape[1]).sum(axis=1)
            return sums
        return np.add.reduceat(values, np.cumsum(sizes) - sizes, axis=0)


def with_features(values: dict[str, Any], columns: dict[str, Any]) -> dict[str, Any]:
    """Features, and then columns. A feature gives way to a column of its name."""
    return {f"feature_{name}" if name in columns else name: value for name, value in values.items()} | columns
