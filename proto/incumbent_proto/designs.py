"""How small a design can be and still reach a one-sided p-value of `tail`. A runner warns of it, and answers say it."""

import math


def fewest_pairs(tail: float) -> int:
    """With fewer pairs than this, no test on their signs can reach `tail`."""
    return math.ceil(-math.log2(tail) - 1e-12)


def fewest_runs(tail: float, instances: int) -> int:
    """With fewer runs of each solver on each instance, no shuffling of them is rare enough."""
    instances = min(instances, 99)  # More change nothing, but would leave the range of floats.
    return next(runs for runs in range(1, 99) if math.comb(2 * runs, runs) ** instances * tail >= 1)
