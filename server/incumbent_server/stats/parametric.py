"""Tests that divide a difference by its standard error."""

import math
from dataclasses import replace

import numpy as np

from incumbent_server.arrays import Floats
from incumbent_server.stats import bootstrap
from incumbent_server.stats.describe import midranks
from incumbent_server.stats.distributions import student_quantile
from incumbent_server.stats.evidence import Effort, Evidence, Paired, unbounded


def student(estimate: float, error: float, df: float, how: str, least: float) -> Evidence:
    """Student's test and interval, which assume that the estimate is normal."""
    if not error > 0:
        return _without_variance(estimate, how, least)
    from scipy.special import stdtr

    def limits(tail: float) -> tuple[float, float]:
        radius = student_quantile(tail, df) * error
        return estimate - radius, estimate + radius

    t = estimate / error
    return Evidence(float(stdtr(df, t)), float(stdtr(df, -t)), how, limits)


def _without_variance(estimate: float, how: str, least: float) -> Evidence:
    """With no variance at all, the evidence is what complete separation would give by chance, which is `least`."""

    def limits(tail: float) -> tuple[float, float]:
        return (estimate, estimate) if least <= tail else unbounded(tail)

    below = least if estimate < 0 else 1.0
    above = least if estimate > 0 else 1.0
    return Evidence(below, above, how, limits, least)


def paired_t(differences: Floats) -> Evidence:
    n = len(differences)
    error = standard_deviation(differences) / math.sqrt(n)
    return student(float(differences.mean()), error, df=n - 1, how="t approximation", least=0.5**n)


def welch(paired: Paired) -> Evidence:
    """Instances are fixed, so the variance is Σ(s²a/na + s²b/nb)/K², with Satterthwaite's degrees of freedom."""
    error, df = _welch_error(paired)
    return student(paired.estimate, error, df=df, how="Welch's approximation", least=least_by_shuffling(paired))


def guarded_welch(paired: Paired) -> Evidence:
    """Welch's test, bounded by the chance of heads in as many tosses of a coin as there are pairs of runs.

    However unlike the spreads, that is the chance that all runs of one solver are better by luck. So few runs can
    show no more, and where that happens, one far-off run cannot hide it.
    """
    chance = _all_heads(paired)
    evidence = replace(welch(paired), least=chance)
    if not paired.is_separated:
        return evidence
    if paired.estimate < 0:
        return replace(evidence, below=min(evidence.below, chance))
    return replace(evidence, above=min(evidence.above, chance))


def _all_heads(paired: Paired) -> float:
    return 0.5 ** int(np.minimum(paired.a.sizes, paired.b.sizes).sum())


def brunner_munzel(ranked: Paired) -> Evidence:
    """The test of superiority that allows unlike spreads (Brunner and Munzel 2000), summed over fixed instances.

    It is Welch's test on each run's place among the rival's runs. A few runs can all fall on one side by luck, and then
    show no variance, so a p-value is never below that of as many tosses of a coin as there are pairs of runs.
    """
    pooled_sizes = ranked.a.sizes + ranked.b.sizes
    places = []
    for own, rival in ((ranked.a, ranked.b), (ranked.b, ranked.a)):
        among_rivals = own.values * pooled_sizes[own.group] - midranks(own.values, own.group)
        places.append(own.like(np.round(2 * among_rivals) / 2 / rival.sizes[own.group]))
    error, df = _welch_error(Paired(places[0], places[1]))
    least = _all_heads(ranked)
    evidence = student(ranked.estimate, error, df=df, how="Brunner and Munzel's approximation", least=least)
    return replace(evidence, below=max(evidence.below, least), above=max(evidence.above, least), least=least)


def bootstrap_class(paired: Paired, effort: Effort) -> Evidence:
    """The symmetric bootstrap-t (Hall 1988) over units, which it assumes to be independent."""
    differences = paired.differences
    n = len(differences)
    deviation = standard_deviation(differences)
    if not deviation:
        return paired_t(differences)
    statistics = bootstrap.studentised(*bootstrap.resample(differences / deviation, effort.draws))
    return _from_statistics(statistics, paired.estimate, error=deviation / math.sqrt(n), df=n - 1, draws=effort.draws)


def bootstrap_suite(paired: Paired, effort: Effort) -> Evidence:
    """The symmetric bootstrap-t over runs, resampled within each instance and solver."""
    error, df = _welch_error(paired)
    if not error or 200 * len(paired.a) * effort.draws > effort.values:
        return welch(paired)
    rng = np.random.default_rng(3)
    means, squared_errors = np.zeros(effort.draws), np.zeros(effort.draws)
    for sign, side in ((1, paired.a), (-1, paired.b)):
        for instance in range(len(side)):
            mean, squared_error = bootstrap.resample(side[instance] / error, effort.draws)
            order = rng.permutation(effort.draws)  # Samples of one size share their resamples, so decouple them.
            means += sign * mean[order]
            squared_errors += squared_error[order]
    statistics = bootstrap.studentised(means, squared_errors)
    return _from_statistics(statistics, paired.estimate, error=error, df=max(int(df), 1), draws=effort.draws)


def least_by_shuffling(paired: Paired) -> float:
    """Return the chance that shuffling runs within instances changes nothing, which is the smallest p-value."""
    sizes = zip(paired.a.sizes.tolist(), paired.b.sizes.tolist(), strict=True)
    return math.exp(sum(math.lgamma(a + 1) + math.lgamma(b + 1) - math.lgamma(a + b + 1) for a, b in sizes))


def standard_deviation(values: Floats) -> float:
    """It is 0 for fewer than two values, and safe for values whose squares would leave the range of floats."""
    scale = float(np.ptp(values)) if len(values) else 0.0
    if not scale:
        return 0.0
    return scale * float((values / scale).std(ddof=1))


def _welch_error(paired: Paired) -> tuple[float, float]:
    """Return the standard error of the mean difference, and Satterthwaite's degrees of freedom."""
    scale = float(np.abs(paired.pooled_costs).max()) or 1
    sizes = np.concatenate([paired.a.sizes, paired.b.sizes])
    variances = np.concatenate([side.like(side.values / scale).variances() for side in (paired.a, paired.b)])
    parts = variances / sizes
    total = float(parts.sum())
    if not total:
        return 0.0, 1.0
    df = 1 / float(((parts / total) ** 2 / (sizes - 1)).sum())
    return scale * math.sqrt(total) / len(paired.a), df


def _from_statistics(statistics: Floats, estimate: float, *, error: float, df: int, draws: int) -> Evidence:
    """Judge the estimate by the |t| of resamples, or by Student's distribution where that is more cautious."""
    statistics = np.sort(np.abs(statistics))
    classic = student(estimate, error, df=df, how="", least=0)
    beyond = len(statistics) - int(np.searchsorted(statistics, abs(estimate) / error * (1 - 1e-12)))
    tail = max((beyond + 1) / (len(statistics) + 1) / 2, min(classic.below, classic.above))

    def limits(tail: float) -> tuple[float, float]:
        radius = error * bootstrap.critical_value(statistics, 2 * tail, student_quantile(tail, df))
        return estimate - radius, estimate + radius

    below, above = (tail, 1 - tail) if estimate < 0 else (1 - tail, tail)
    return Evidence(below, above, f"{draws:,} resamples", limits)
