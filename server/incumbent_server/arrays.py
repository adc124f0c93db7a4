"""Names for the array types, and values that are laid out group after group."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
_PIECE = 1 << 16


def pieces(rows: int, columns: int, least: int = 1) -> Iterator[slice]:
    """Split the rows of a matrix into pieces that stay in the processor's cache, of at least `least` rows each."""
    step = max(least, _PIECE // max(columns, 1))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def piecewise(function: Callable[..., Floats], *matrices: NDArray[Any], columns: int = 0) -> Floats:
    """Apply a function of rows to the matrices a piece at a time, so that its temporaries stay small.

    The result has so many `columns`, or by default as many as the first matrix.
    """
    rows, width = matrices[0].shape
    result = np.empty((rows, columns or width))
    for piece in pieces(rows, width):
        result[piece] = function(*(matrix[piece] for matrix in matrices))
    return result


def product(counts: Ints, matrix: Floats) -> Floats:
    """Return `counts @ matrix`. The counts become floats a piece at a time, which saves memory."""
    parts = pieces(len(matrix), len(counts), least=256)
    return np.asarray(sum(counts[:, piece].astype(float) @ matrix[piece] for piece in parts))


def order_within(values: Floats, group: Ints) -> Ints:
    """Return the indexes that sort by group, and then by value."""
    sizes = np.bincount(group)
    if not len(sizes) or sizes.min() < sizes.max():
        return np.lexsort((values, group))
    order = np.argsort(group, kind="stable").reshape(len(sizes), -1)  # Groups of one size sort far faster, as rows.
    if order.shape[1] == 1:
        return order.ravel()
    return np.take_along_axis(order, np.argsort(values[order], axis=1), axis=1).ravel()


def extremes_within(group: Ints, function: np.ufunc, values: Floats) -> Floats:
    """Return, for each value, the least or the greatest in its group. `function` is `np.fmin` or `np.fmax`."""
    extremes = np.full(group.max(initial=0) + 1, np.nan)
    function.at(extremes, group, values)
    return extremes[group]


def places_within(group: Ints, *keys: Ints | Floats) -> Ints:
    """Return each element's place within its group, when that is sorted by the keys, last key first."""
    order = np.lexsort((*keys, group))
    place = np.empty_like(group)
    place[order] = np.arange(len(group)) - np.searchsorted(group[order], group[order])
    return place


def spans(starts: Ints, sizes: Ints) -> Ints:
    """Return the indexes in the ranges with these starts and sizes, one range after the other."""
    offsets: Ints = np.repeat(starts - np.cumsum(sizes) + sizes, sizes)
    return np.arange(len(offsets)) + offsets


@dataclass(frozen=True)
class Groups:
    """Group g is `values[offsets[g] : offsets[g + 1]]`."""

    values: Floats
    offsets: Ints

    @classmethod
    def of_sizes(cls, values: Floats, sizes: Ints) -> Groups:
        return cls(values, np.concatenate([[0], np.cumsum(sizes)]))

    @classmethod
    def sorted(cls, values: Floats, group: Ints, count: int) -> Groups:
        """Sort values into `count` groups, and within each, so that no result depends on the order of the rows."""
        return cls.of_sizes(values[order_within(values, group)], np.bincount(group, minlength=count))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, group: int) -> Floats:
        return self.values[self.offsets[group] : self.offsets[group + 1]]

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.offsets)

    @cached_property
    def group(self) -> Ints:
        """The group of each value."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def like(self, values: Floats) -> Groups:
        """Return other values in the same groups."""
        return Groups(values, self.offsets)

    def take(self, groups: Ints) -> Groups:
        sizes = self.sizes[groups]
        return Groups.of_sizes(self.values[spans(self.offsets[groups], sizes)], sizes)

    def reduce(self, function: np.ufunc, empty: float = np.nan) -> Floats:
        """Combine the values of each group. A group with no values gives `empty`."""
        filled = self.sizes > 0
        if len(self.values) == len(self) and filled.all():
            return self.values.astype(float)
        result = np.full(len(self), empty, dtype=float)
        if filled.any():
            with np.errstate(invalid="ignore", over="ignore"):
                result[filled] = function.reduceat(self.values, self.offsets[:-1][filled])
        return result

    def means(self) -> Floats:
        """Each mean is clipped to its group's range, so that the mean of equal values is exactly that value."""
        means = self.reduce(np.add) / np.maximum(self.sizes, 1)
        return np.clip(means, self.reduce(np.minimum), self.reduce(np.maximum))

    def variances(self) -> Floats:
        """The divisor is n − 1. A group with a single value, or with an infinite one, gives NaN."""
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            return self.like((self.values - self.means()[self.group]) ** 2).reduce(np.add) / (self.sizes - 1)

    def running_max(self) -> Floats:
        """The greatest value so far within each group. NaN counts as −∞."""
        rising = self.values[1:] >= self.values[:-1]
        borders = self.offsets[(self.offsets > 0) & (self.offsets < len(self.values))]
        rising[borders - 1] = True
        if rising.all():  # Clocks and incumbents usually are, so this saves most of the work of storing events.
            return np.fmax(self.values, -np.inf)
        # Complex numbers are ordered by their real part first, so one pass starts afresh at each group.
        keyed = np.empty(len(self.values), dtype=complex)
        keyed.real, keyed.imag = self.group, np.fmax(self.values, -np.inf)
        return np.maximum.accumulate(keyed, out=keyed).imag
