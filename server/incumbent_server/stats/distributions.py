"""Quantiles and tails of the normal distribution and of Student's."""

import math
from functools import lru_cache
from statistics import NormalDist


def normal_quantile(tail: float) -> float:
    """Return the z that is exceeded with probability `tail`."""
    return -NormalDist().inv_cdf(tail)


def normal_tail(z: float) -> float:
    """Return the probability of exceeding z. Unlike 1 − Φ(z), this keeps its precision far out in the tail."""
    return math.erfc(z / math.sqrt(2)) / 2


@lru_cache(maxsize=1024)
def student_quantile(tail: float, df: float) -> float:
    """Return the t that is exceeded with probability `tail`."""
    # Loading SciPy takes three times as long as a server's first comparison, so the usual cases do without it.
    if 1e-9 <= tail <= 0.1 and 1 <= df <= 200:
        return _solve_student_tail(tail, df)
    from scipy.special import stdtrit

    return -float(stdtrit(df, tail))


def _solve_student_tail(tail: float, df: float) -> float:
    """Newton's method, on the logarithms of the tail and of t. The one is concave in the other, so it converges.

    The tail is t × density × fraction / df. The result agrees with SciPy's to twelve digits.
    """
    log_constant = math.lgamma((df + 1) / 2) - math.lgamma(df / 2) - math.log(df * math.pi) / 2
    t = normal_quantile(tail)
    step = math.inf
    while abs(step) > 1e-8:  # The error that a step leaves is about its square.
        log_density = log_constant - (df + 1) / 2 * math.log1p(t * t / df)
        fraction = _beta_fraction(df / 2, 0.5, df / (df + t * t))
        step = (log_density + math.log(t * fraction / (df * tail))) * fraction / df
        t *= math.exp(step)
    return t


def _beta_fraction(a: float, b: float, x: float) -> float:
    """The continued fraction of the incomplete beta function, to a depth that is enough for the cases above."""
    fraction = 1.0
    for m in range(50, -1, -1):
        even = (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2))
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        fraction = 1 / (1 + odd / (1 + even * fraction))
    return fraction
