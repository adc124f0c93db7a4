"""Anytime-valid evidence: it keeps its error rate however often it is looked at, and whenever one stops.

Each method gives an e-value. By Ville's inequality, the chance that it ever reaches 1/α between equal solvers is at
most α, so its reciprocal is a two-sided p-value. The interval holds the means that it does not reject.
"""

import math

import numpy as np

from incumbent_server.arrays import Floats
from incumbent_server.stats.evidence import Evidence, Limits, unbounded

FEWEST = 10
"""The t-mixture needs so many differences."""
_PRIOR_PRECISION = 10.0
"""Of the normal prior on the mean in standard deviations. It suits effects of about a third of one."""
_STAKES = np.array([0.02, 0.1, 0.3, 0.6, 0.9])
"""The shares of its wealth that each bettor risks on one difference."""


def t_mixture(differences: Floats) -> Evidence:
    """The confidence sequence for a mean of Lai (1976) and Wang and Ramdas (2023). It assumes symmetric differences.

    With c as the prior's precision, the e-value is √(c/(n + c)) · (1 − (Σd)²/((n + c)·Σd²))^(−n/2).
    """
    how = "t-mixture confidence sequence"
    n, c = len(differences), _PRIOR_PRECISION
    if n < FEWEST:
        return too_early(how)
    scale = float(np.abs(differences).max()) or 1  # Squares of the values themselves might leave the range of floats.
    d = differences / scale
    mean, variance = float(d.mean()), float(d.var())
    log_e = 0.0
    if d.any():
        explained = float(d.sum()) ** 2 / ((n + c) * float(d @ d))
        log_e = math.log(c / (n + c)) / 2 - n / 2 * math.log1p(-explained)

    def limits(tail: float) -> tuple[float, float]:
        alpha = 2 * tail
        q = (alpha**2 * c / (n + c)) ** (1 / n)
        if q * (n + c) <= c:
            return unbounded(tail)
        radius = math.sqrt(variance * (n + c) * (1 - q) / (q * (n + c) - c))
        return scale * (mean - radius), scale * (mean + radius)

    return _evidence(log_e=log_e, direction=mean, how=how, limits=limits)


def betting(differences: Floats) -> Evidence:
    """The mean wealth of bettors who stake fixed shares against a mean (Waudby-Smith and Ramdas 2024).

    It assumes only that the differences are within ±½ and have one mean.
    """
    scores, counts = np.unique(differences + 0.5, return_counts=True)
    mean_score = float(differences.mean()) + 0.5 if len(differences) else 0.5

    def log_wealth(mean: float) -> float:
        bets = np.concatenate([_STAKES / mean, -_STAKES / (1 - mean)])
        each_bettor = np.log1p(np.outer(bets, scores - mean)) @ counts
        return float(np.logaddexp.reduce(each_bettor)) - math.log(len(bets))

    def last_accepted(edge: float, threshold: float) -> float:
        """Wealth is convex in the mean and at most 1 at the observed one, so it meets the threshold once at most."""
        from scipy.optimize import brentq

        # The bets against a mean of exactly 0 or 1 are infinite.
        inner = min(max(mean_score, 1e-9), 1 - 1e-9)
        outer = min(max(edge, 1e-12), 1 - 1e-12)
        if abs(edge - inner) <= 2e-9 or log_wealth(outer) < threshold:
            return edge
        if log_wealth(inner) >= threshold:
            return inner
        return float(brentq(lambda mean: log_wealth(mean) - threshold, inner, outer))

    def limits(tail: float) -> tuple[float, float]:
        threshold = -math.log(2 * tail)
        return last_accepted(0, threshold) - 0.5, last_accepted(1, threshold) - 0.5

    how = "betting confidence sequence"
    return _evidence(log_e=log_wealth(0.5), direction=mean_score - 0.5, how=how, limits=limits)


def too_early(how: str) -> Evidence:
    """No differences could show anything yet."""
    return Evidence(1, 1, how, unbounded, least=1, sided=False)


def _evidence(*, log_e: float, direction: float, how: str, limits: Limits) -> Evidence:
    half_p = math.exp(-max(log_e, 0)) / 2
    below = half_p if direction < 0 else 1
    above = half_p if direction > 0 else 1
    return Evidence(below, above, how, limits, sided=False)
