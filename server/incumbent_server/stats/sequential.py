"""Anytime-valid evidence: it keeps its error rate however often it is looked at, and whenever one stops."""

import math

import numpy as np

from incumbent_server.arrays import Floats
from incumbent_server.stats.evidence import Evidence, Limits, unbounded

FEWEST = 10
_PRIOR = 10.0
_STAKES = np.array([0.02, 0.1, 0.3, 0.6, 0.9])


def t_mixture(differences: Floats) -> Evidence:
    """The confidence sequence for a mean of Lai (1976) and Wang and Ramdas (2023). It assumes symmetric differences."""
    n, how = len(differences), "t-mixture confidence sequence"
    if n < FEWEST:
        return _evidence(0, 0, how, unbounded)
    scale = float(np.abs(differences).max()) or 1
    d, m = differences / scale, n + _PRIOR
    total, squares, mean, variance = float(d.sum()), float(d @ d), float(d.mean()), float(d.var())
    log_e = math.log(_PRIOR / m) / 2 - n / 2 * math.log1p(-total * total / (m * squares)) if squares else 0

    def limits(tail: float) -> tuple[float, float]:
        q = ((2 * tail) ** 2 * _PRIOR / m) ** (1 / n)
        if q * m <= _PRIOR:
            return unbounded(tail)
        radius = math.sqrt(variance * m * (1 - q) / (q * m - _PRIOR))
        return scale * (mean - radius), scale * (mean + radius)

    return _evidence(log_e, mean, how, limits)


def betting(differences: Floats) -> Evidence:
    """For differences within ±½: the wealth from fixed bets against each mean (Waudby-Smith and Ramdas 2024)."""
    scores, counts = np.unique(differences + 0.5, return_counts=True)
    mean = float(differences.mean()) + 0.5 if len(differences) else 0.5

    def log_wealth(m: float) -> float:
        bets = np.concatenate([_STAKES / m, -_STAKES / (1 - m)])
        return float(np.logaddexp.reduce(np.log1p(np.outer(bets, scores - m)) @ counts)) - math.log(len(bets))

    def end(outside: float, threshold: float) -> float:
        inside = min(max(mean, 1e-9), 1 - 1e-9)
        for _ in range(40 if abs(outside - inside) > 2e-9 else 0):
            middle = (inside + outside) / 2
            inside, outside = (middle, outside) if log_wealth(middle) < threshold else (inside, middle)
        return outside - 0.5

    def limits(tail: float) -> tuple[float, float]:
        return end(0, -math.log(2 * tail)), end(1, -math.log(2 * tail))

    return _evidence(log_wealth(0.5), mean - 0.5, "betting confidence sequence", limits)


def _evidence(log_e: float, direction: float, how: str, limits: Limits) -> Evidence:
    half = math.exp(-max(log_e, 0)) / 2
    return Evidence(half if direction < 0 else 1, half if direction > 0 else 1, how, limits, sided=False)
