"""The quantiles that every summary needs, without the cost of importing SciPy."""

import math
from functools import lru_cache
from statistics import NormalDist

import numpy as np


def normal_quantile(tail: float) -> float:
    """The z that is exceeded with probability `tail`."""
    return -NormalDist().inv_cdf(tail)


def normal_tail(z: float) -> float:
    return math.erfc(z / math.sqrt(2)) / 2


@lru_cache(maxsize=4096)
def student_quantile(tail: float, df: int) -> float:
    """The t that is exceeded with probability `tail`, by Newton's method on Abramowitz and Stegun 26.7.3 and 26.7.4."""
    odd = df % 2
    powers = np.arange(odd, df - 1, 2)
    weights = np.cumprod(np.concatenate([[1.0], (powers[:-1] + 1) / (powers[:-1] + 2)]))[: len(powers)]
    slope = 2 * math.exp(math.lgamma((df + 1) / 2) - math.lgamma(df / 2)) / math.sqrt(math.pi)
    angle = math.atan(normal_quantile(tail) / math.sqrt(df))
    for _ in range(200):
        series = math.sin(angle) * float(weights @ math.cos(angle) ** powers)
        inside = 2 / math.pi * (angle + series) if odd else series
        step = (1 - 2 * tail - inside) / (slope * math.cos(angle) ** (df - 1))
        angle += step
        if step < 1e-13 * angle:
            break
    return math.sqrt(df) * math.tan(angle)
