"""The scale on which the values of different instances are put together."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

import numpy as np

from incumbent_server.arrays import Flags, Floats, Ints
from incumbent_server.stats.describe import geometric_means, rounding

ScaleName = Literal["ratio", "error", "gap", "none"]


class Best(Enum):
    """Where references come from, if not from one solver."""

    KNOWN = auto()
    FOUND = auto()
    SELECTED = auto()
    """The best value of the selected runs."""


@dataclass(frozen=True)
class Repairs:
    """What gives a ratio to each instance that has none. Each array is 0 for the others, which stay as they are."""

    shift: Floats
    """Where the reference is 0 and values are whole numbers, this is added to the sizes."""
    least: Floats
    """Where the reference is 0 otherwise, smaller sizes count as this."""
    knee: Floats
    """Where some values reach 0 or cross it, the ratio grows only linearly from this size on."""

    def apply(self, sizes: Floats, instance: Ints) -> Floats:
        least, knee = self.least[instance], self.knee[instance]
        sizes = sizes + self.shift[instance]
        sizes = np.where((sizes >= 0) & (sizes < least), least, sizes)
        return np.where((knee > 0) & (sizes < knee), knee * (knee / (2 * knee - sizes)), sizes)


@dataclass(frozen=True, kw_only=True)
class Scale:
    """A question has one scale, from which its summary, its verdict and its curve all take their logarithms.

    Ratios are between *sizes*: how far values are from 0, plus the shift. So −1000 has the size of 1000, and negating
    an objective changes no ratio.
    """

    name: ScaleName
    sign: Floats
    """For each instance: 1 if lower raw values are better, and −1 if higher ones are."""
    side: Floats
    """For each instance: 1 if its values are positive, −1 if they are negative, and 0 if they have no ratios."""
    orientation: int = 1
    """−1 if the values of all instances are negative."""
    shift: float
    floor: float | None
    """Smaller raw values are raised to this."""
    least: float = 0
    """Smaller sizes, or errors, count as this, since 0 has no logarithm."""
    reference: Floats
    """For each instance."""
    against: Best | str = Best.SELECTED
    """Text is a solver's label."""
    repairs: Repairs | None = None

    @classmethod
    def plain(cls, sign: Floats, shift: float, floor: float | None) -> Scale:
        no_reference = np.full(len(sign), np.nan)
        return cls(name="none", sign=sign, side=np.ones_like(sign), shift=shift, floor=floor, reference=no_reference)

    def apply(self, raw: Floats, instance: Ints) -> Floats:
        """Normalised values are costs, whatever the sense. Where a ratio means nothing, it is NaN."""
        values = floored(raw, self.floor)
        if self.name == "none":
            return values
        reference, sign, side = self.reference[instance], self.sign[instance], self.side[instance]
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            if self.name == "error":
                errors = sign * (values - reference)
                scaled = np.maximum(np.where(errors > rounding(reference), errors, 0), self.least)
            elif self.name == "gap":
                size = np.abs(reference + self.shift_on(np.sign(reference)))
                scaled = 100 * sign * (values - reference) / size + 0.0  # Adding 0 turns −0 into 0.
            else:
                own, best = self.sizes(values, side), self.sizes(reference, side)
                if self.repairs:
                    own, best = self.repairs.apply(own, instance), self.repairs.apply(best, instance)
                # An early value that is still on the wrong side of 0 is infinitely worse than the reference.
                ratios = np.where(sign * side > 0, own / best, best / np.maximum(own, 0))
                scaled = np.where((ratios > 0) & (side != 0), ratios, np.nan)
        return np.where(np.isinf(values), np.inf, scaled)

    def shift_on(self, side: Floats | int) -> Floats:
        """The shift moves negative values away from 0, whichever sign it is given with."""
        return np.where(np.less(side, 0), -abs(self.shift), self.shift)

    def sizes(self, values: Floats, side: Floats | int) -> Floats:
        """They are negative on the other side of 0."""
        sizes: Floats = side * (values + self.shift_on(side))
        return np.where(sizes >= 0, np.maximum(sizes, self.least), sizes) if self.least else sizes

    def is_across_zero(self, raw: Floats, instance: Ints) -> Flags:
        """The values that are so much worse than their reference that they are 0, or on the other side of it."""
        if self.repairs is None:
            return np.zeros(raw.shape, dtype=bool)
        sizes = self.sizes(floored(raw, self.floor), self.side[instance])
        is_across: Flags = (self.repairs.knee[instance] > 0) & (sizes <= 0) & np.isfinite(raw)
        return is_across

    def is_zero(self, values: Floats) -> Flags:
        """Whether values have no size, even with the shift."""
        is_zero: Flags = values + self.shift_on(np.sign(values)) == 0
        return is_zero

    @property
    def offset(self) -> float:
        """What is added to a scaled value's size before its logarithm is taken. Ratios and gaps have had the shift."""
        return self._side * float(self.shift_on(self._side)) if self.name in ("none", "error") else 0

    def allows_logs(self, scaled: Floats) -> bool:
        """Whether these values can be averaged as logarithms. Gaps are differences, which are averaged as they are."""
        return self.name != "gap" and not self.has_no_logarithm(scaled).any()

    def has_no_logarithm(self, scaled: Floats) -> Flags:
        """The values that rule out a geometric mean. A failure does not, since it just makes that infinite."""
        return np.isfinite(scaled) & (self._sizes_of_scaled(scaled) <= 0)

    def logs(self, scaled: Floats) -> Floats:
        """Logarithms that rise with the values. They are infinite where the values are, and NaN where there is none."""
        sizes = self._sizes_of_scaled(scaled)
        with np.errstate(divide="ignore", invalid="ignore"):
            logs = self._side * np.log(np.where(sizes > 0, sizes, np.nan))
        return np.where(np.isinf(scaled), scaled, logs)

    def from_logs(self, logs: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.where(np.isinf(logs), logs, self._side * (np.exp(self._side * logs) - self.offset))

    def geomeans(self, levels: Sequence[Ints], scaled: Floats) -> Floats:
        """The same as `from_logs` of nested means of `logs`, but exact where the values are all equal."""
        unshifted = self._sizes_of_scaled(scaled) if not self.offset else self._side * scaled
        return self._side * geometric_means(levels, unshifted, self.offset)

    def around(self, geomean: Floats, below: Floats, above: Floats) -> tuple[Floats, Floats]:
        """The interval around a geometric mean, from how far that of the mean of `logs` reaches on either side."""
        side = self._side
        with np.errstate(over="ignore", invalid="ignore"):
            shifted = geomean + side * self.offset
            low, high = (
                np.where(reach == 0, geomean, shifted * np.exp(side * reach) - side * self.offset)
                for reach in (-below, above)
            )
        return floored(low, self.floor if self.name == "none" else None), high

    @property
    def _side(self) -> int:
        """The side of 0 that scaled values are on."""
        return self.orientation if self.name == "none" else 1

    def _sizes_of_scaled(self, scaled: Floats) -> Floats:
        return self.sizes(scaled, self.orientation) if self.name == "none" else scaled + self.offset


def floored(values: Floats, floor: float | None) -> Floats:
    """Smaller values are raised to the floor. No solution stays infinite, also where that is −∞."""
    return values if floor is None else np.where(np.isinf(values), values, np.maximum(values, floor))
