"""The scale on which the values of different instances are put together."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

import numpy as np

from incumbent_server.arrays import Flags, Floats, Ints
from incumbent_server.stats.describe import primal_gaps

ScaleName = Literal["ratio", "gap", "primal gap", "none"]


class Best(Enum):
    """Where references come from, if not from one solver."""

    KNOWN = auto()
    FOUND = auto()
    SELECTED = auto()
    """The best value of the selected runs."""


@dataclass(frozen=True)
class Scale:
    """A question has one scale, from which its summary, its verdict and its curve all take their logarithms."""

    name: ScaleName
    sign: Floats
    """For each instance: 1 if lower raw values are better, and −1 if higher ones are."""
    shift: float
    reference: Floats
    """For each instance."""
    against: Best | str = Best.SELECTED
    """Text is a solver's label."""

    @classmethod
    def plain(cls, sign: Floats, shift: float) -> "Scale":
        return cls("none", sign, shift, reference=np.full(len(sign), np.nan))

    def apply(self, values: Floats, instance: Ints) -> Floats:
        """Scaled values are costs, whatever the sense. Where a ratio means nothing, it is NaN."""
        if self.name == "none":
            return values
        reference, sign = self.reference[instance], self.sign[instance]
        if self.name == "primal gap":
            return primal_gaps(values, reference)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            own, best = values + self.shift, reference + self.shift
            if self.name == "gap":
                scaled = 100 * sign * (values - reference) / np.abs(best) + 0.0  # Adding 0 turns −0 into 0.
            else:
                ratios = np.where(sign > 0, own / best, best / own)
                scaled = np.where((own > 0) & (best > 0), ratios, np.nan)
        return np.where(np.isinf(values), np.inf, scaled)

    @property
    def offset(self) -> float:
        """What is added before a logarithm is taken: the shift, unless `apply` has added it already."""
        return self.shift if self.name == "none" else 0

    @property
    def has_geomean(self) -> bool:
        """Whether positive values on this scale have a geometric mean that means something."""
        return self.name != "primal gap"

    def allows_logs(self, scaled: Floats) -> bool:
        """Whether these values can be averaged as logarithms. Gaps are differences, which are averaged as they are."""
        return self.name in ("ratio", "none") and not self.is_not_positive(scaled).any()

    def is_not_positive(self, scaled: Floats) -> Flags:
        """The values that rule out a geometric mean. A failure does not, since it just makes that infinite."""
        return np.isfinite(scaled) & (scaled + self.offset <= 0)

    def logs(self, scaled: Floats) -> Floats:
        """The logarithms whose mean gives a geometric mean or a ratio. They are not finite where there is none."""
        with np.errstate(divide="ignore", invalid="ignore"):
            logs: Floats = np.log(scaled + self.offset)
        return logs

    def around(self, geomean: Floats, radius: Floats) -> tuple[Floats, Floats]:
        """The interval around a geometric mean whose logarithm is known to within `radius`."""
        with np.errstate(over="ignore", invalid="ignore"):
            shifted = geomean + self.offset
            return geomean + shifted * np.expm1(-radius), geomean + shifted * np.expm1(radius)
