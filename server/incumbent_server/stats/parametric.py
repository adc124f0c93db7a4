"""Tests that divide a difference by its standard error."""

import math

import numpy as np

from incumbent_server.arrays import Floats
from incumbent_server.stats import bootstrap
from incumbent_server.stats.evidence import Effort, Evidence, Paired, unbounded


def student(estimate: float, error: float, df: float, how: str, least: float) -> Evidence:
    """With no variance at all, the evidence is what complete separation would give by chance: `least`."""
    if not error > 0:
        below, above = (least if side > 0 else 1.0 for side in (-estimate, estimate))
        return Evidence(
            below, above, how, lambda tail: (estimate, estimate) if least <= tail else unbounded(tail), least
        )
    from scipy.special import stdtr, stdtrit

    def limits(tail: float) -> tuple[float, float]:
        radius = -float(stdtrit(df, tail)) * error
        return estimate - radius, estimate + radius

    return Evidence(float(stdtr(df, estimate / error)), float(stdtr(df, -estimate / error)), how, limits)


def paired_t(differences: Floats) -> Evidence:
    n = len(differences)
    error = standard_deviation(differences) / math.sqrt(n)
    return student(float(differences.mean()), error, n - 1, "t approximation", 0.5**n)


def welch(paired: Paired) -> Evidence:
    """Instances are fixed, so the variance is Σ(s²a/na + s²b/nb)/K², with Satterthwaite's degrees of freedom."""
    return student(paired.estimate, *_welch_error(paired), "Welch's approximation", least_by_shuffling(paired))


def bootstrap_class(paired: Paired, effort: Effort) -> Evidence:
    """The symmetric bootstrap-t over units."""
    d, n = paired.differences, len(paired.differences)
    if not (deviation := standard_deviation(d)):
        return paired_t(d)
    statistics = bootstrap.studentised(*bootstrap.resample(d / deviation, effort.draws))
    return _from_statistics(paired.estimate, deviation / math.sqrt(n), n - 1, statistics, effort)


def bootstrap_suite(paired: Paired, effort: Effort) -> Evidence:
    """The symmetric bootstrap-t over runs, resampled within each instance and solver."""
    error, df = _welch_error(paired)
    if not error or 200 * len(paired.a) * effort.draws > effort.values:
        return welch(paired)
    rng, means, errors = np.random.default_rng(3), np.zeros(effort.draws), np.zeros(effort.draws)
    for sign, side in ((1, paired.a), (-1, paired.b)):
        for instance in range(len(side)):
            mean, squared_error = bootstrap.resample(side[instance] / error, effort.draws)
            order = rng.permutation(effort.draws)  # Samples of one size share their resamples, so decouple them.
            means, errors = means + sign * mean[order], errors + squared_error[order]
    return _from_statistics(paired.estimate, error, max(int(df), 1), bootstrap.studentised(means, errors), effort)


def least_by_shuffling(paired: Paired) -> float:
    """The chance that shuffling runs within instances changes nothing."""
    sizes = zip(paired.a.sizes.tolist(), paired.b.sizes.tolist(), strict=True)
    return math.exp(sum(math.lgamma(a + 1) + math.lgamma(b + 1) - math.lgamma(a + b + 1) for a, b in sizes))


def standard_deviation(values: Floats) -> float:
    """0 for fewer than two values, and safe for values whose squares would leave the range of floats."""
    scale = float(np.ptp(values)) if len(values) else 0
    return scale and scale * float((values / scale).std(ddof=1))


def _welch_error(paired: Paired) -> tuple[float, float]:
    scale = max(float(np.abs(side.values).max()) for side in (paired.a, paired.b)) or 1
    sizes = np.concatenate([paired.a.sizes, paired.b.sizes])
    parts = np.concatenate([side.like(side.values / scale).variances() for side in (paired.a, paired.b)]) / sizes
    if not (total := float(parts.sum())):
        return 0.0, 1.0
    return scale * math.sqrt(total) / len(paired.a), 1 / float(((parts / total) ** 2 / (sizes - 1)).sum())


def _from_statistics(estimate: float, error: float, df: int, statistics: Floats, effort: Effort) -> Evidence:
    """As for intervals, Student's distribution stands in wherever it is the more cautious."""
    classic = student(estimate, error, df, "", 0)
    beyond = len(statistics) - int(np.searchsorted(statistics, abs(estimate) / error * (1 - 1e-12)))
    tail = max((beyond + 1) / (len(statistics) + 1) / 2, min(classic.below, classic.above))

    def limits(tail: float) -> tuple[float, float]:
        radius = error * bootstrap.critical_value(statistics, 2 * tail, df)
        return estimate - radius, estimate + radius

    below, above = (tail, 1 - tail) if estimate < 0 else (1 - tail, tail)
    return Evidence(below, above, f"{effort.draws:,} resamples", limits)
