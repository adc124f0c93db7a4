"""Quantiles and tails of the normal distribution and of Student's."""

import math
from statistics import NormalDist


def normal_quantile(tail: float) -> float:
    """Return the z that is exceeded with probability `tail`."""
    return -NormalDist().inv_cdf(tail)


def normal_tail(z: float) -> float:
    """Return the probability of exceeding z. Unlike 1 − Φ(z), this keeps its precision far out in the tail."""
    return math.erfc(z / math.sqrt(2)) / 2


def student_quantile(tail: float, df: float) -> float:
    """Return the t that is exceeded with probability `tail`."""
    from scipy.special import stdtrit

    return -float(stdtrit(df, tail))
