"""The primal integral (Berthold 2013)."""

from incumbent_server.arrays import Floats
from incumbent_server.stats.describe import primal_gaps
from incumbent_server.values.measures.area import Area


class PrimalIntegral(Area):
    option = "primal"
    name = "primal integral"

    @staticmethod
    def height(cost: Floats, reference: Floats) -> Floats:
        return primal_gaps(cost, reference)
