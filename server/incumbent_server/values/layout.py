"""Arranges runs into the rows of an answer, so that the unit of evidence is the instance, or its family."""

from typing import Any

import numpy as np

from incumbent_proto import limits
from incumbent_proto.errors import InputError
from incumbent_proto.text import count
from incumbent_server.arrays import Floats, Groups, Ints
from incumbent_server.stats.describe import nested_means
from incumbent_server.values import features
from incumbent_server.values.selection import Selection
from incumbent_server.values.settings import Settings, split


def numbered(outer: Ints, inner: Ints) -> tuple[Ints, Ints]:
    """Number the distinct pairs in order. Returns each element's number, and an element for each number."""
    _, first, index = np.unique(outer * (inner.max(initial=0) + 1) + inner, return_index=True, return_inverse=True)
    return index, first


class Layout:
    """A row is a solver in a group. Its runs fall into cells, one for each instance, and its cells into units.

    With one family, the instances are the units. With one instance, the runs are.
    """

    def __init__(self, selection: Selection, settings: Settings) -> None:
        self.selection, self._by_version = selection, "version" in split(settings.by)
        instance, known = selection.runs.instance, selection.snapshot.instances
        self.parts = features.groups(known, settings)
        self.row, first = numbered(self.parts.part[instance], selection.solver)
        self.part, self.solver = self.parts.part[instance[first]], selection.solver[first]
        self.runs = np.bincount(self.row)
        self.instances = self.distinct(instance)
        family = features.families(known, settings, selection.instances)[instance]
        cell_key = np.where(self.instances[self.row] > 1, instance, np.arange(len(instance)))
        unit_key = np.where(self.distinct(family)[self.row] > 1, family, cell_key)
        cell, cell_run = numbered(self.row, cell_key)
        self.unit, unit_run = numbered(self.row, unit_key)
        self.levels = [cell, self.unit[cell_run], self.row[unit_run]]
        """Runs into cells, cells into units, units into rows."""
        self.units = np.bincount(self.levels[2])
        self.unit_name = "instances" if settings.unit is None else f"values of {settings.unit}"
        if (self.instances == 1).all():
            self.unit_name = "runs"
        elif (self.units == self.instances).all():
            self.unit_name = "instances"

    def __len__(self) -> int:
        return len(self.runs)

    def check_effort(self, resamples: int, points: int = 1) -> None:
        """Refuse more resampling than is done in about a minute."""
        sizes = self.units[self.units > 2]
        drawn = resamples * float(
            (sizes * points / 20 + 5 * points if points > 1 else np.minimum(sizes, 200) + 20).sum()
        )
        if drawn > limits.RESAMPLED_VALUES:
            raise InputError(
                f"{resamples:,} resamples for each of {len(self):,} rows are past the limit; lower --resamples, "
                "or use --where"
            )

    def distinct(self, keys: Ints) -> Ints:
        """How many different keys the runs of each row have."""
        return np.bincount(self.row[numbered(self.row, keys)[1]])

    def by_run(self, values: Floats) -> Groups:
        return Groups.sorted(values, self.row, len(self))

    def by_unit(self, values: Floats) -> Groups:
        """For each row, the means of its units."""
        return Groups.sorted(nested_means(self.levels[:2], values), self.levels[2], len(self))

    def unit_matrix(self, values: Floats) -> Floats:
        """The mean of each unit, for each column of a matrix with a row for each run."""
        for level in self.levels[:2]:
            values = sum_by(level, values)
            if len(values) < len(level):
                values /= np.bincount(level)[:, None]
        return values

    def split(self, units: Floats) -> list[Floats]:
        """A matrix with a row for each unit, as one matrix for each row of the answer."""
        return np.split(units, np.cumsum(self.units)[:-1])

    def keys(self, rows: Ints | None = None) -> dict[str, list[Any]]:
        """The columns that say what each row is about."""
        rows = np.arange(len(self)) if rows is None else rows
        selection, solvers = self.selection, self.solver[rows].tolist()
        columns = {"solver": [selection.labels[solver] for solver in solvers]}
        if self._by_version:
            versions = [selection.snapshot.versions[selection.versions[solver]] for solver in solvers]
            columns = {"solver": [v.solver for v in versions], "version": [v.version for v in versions]}
        return with_features(self.parts.columns(self.part[rows]), columns)


def sum_by(group: Ints, values: Floats) -> Floats:
    """The sums of a matrix's rows by group. Every group has a row."""
    sizes = np.bincount(group)
    if (group[1:] < group[:-1]).any():
        values = values[np.argsort(group, kind="stable")]
    if sizes.max() == 1:
        return values
    with np.errstate(invalid="ignore"):
        if sizes.min() == sizes.max():  # Several times as fast.
            sums: Floats = values.reshape(len(sizes), -1, values.shape[1]).sum(axis=1)
            return sums
        return np.add.reduceat(values, np.cumsum(sizes) - sizes, axis=0)


def with_features(values: dict[str, Any], columns: dict[str, Any]) -> dict[str, Any]:
    """Features, and then columns. A feature gives way to a column of its name."""
    return {f"feature_{name}" if name in columns else name: value for name, value in values.items()} | columns


def design_text(sizes: Ints, instances: int) -> str:
    """Like "30 instances, one run each", from the number of runs in each cell."""
    low, high = int(sizes.min()), int(sizes.max())
    runs = f"{low} to {high} runs" if low < high else "one run" if low == 1 else count(low, "run")
    return f"{count(instances, 'instance')}, {runs} each"


def cell_sizes(selection: Selection) -> Ints:
    return np.bincount(numbered(selection.solver, selection.runs.instance)[0])
