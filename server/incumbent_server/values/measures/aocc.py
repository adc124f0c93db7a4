"""The area over the convergence curve, from 0 for a run that finds nothing to 1 for one that starts at the optimum."""

import numpy as np

from incumbent_server.arrays import Floats
from incumbent_server.values.measures.area import Area

_LOWEST, _HIGHEST = -8, 8
"""The powers of ten between which the distance to the reference is measured."""


class Aocc(Area):
    option = "aocc"
    name = "AOCC"
    is_share = True

    @staticmethod
    def height(cost: Floats, reference: Floats) -> Floats:
        heights = cost - reference  # The steps work in place, since a new array for each would take most of the time.
        np.clip(heights, 10.0**_LOWEST, 10.0**_HIGHEST, out=heights)
        np.log10(heights, out=heights)
        heights -= _LOWEST
        heights /= _HIGHEST - _LOWEST
        return heights

    @property
    def sign(self) -> Floats:
        return -super().sign

    def compute(self, cuts: Floats | None) -> Floats:
        under, ends = super().compute(cuts), self.ends(cuts)
        return 1 - np.divide(under, ends, out=np.ones_like(under), where=ends > 0)
