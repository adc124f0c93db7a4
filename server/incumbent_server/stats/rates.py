"""How often runs fail. Here a run's cost is 1 if it failed, and 0 if it did not."""

import math
from functools import lru_cache

import numpy as np

from incumbent_server.arrays import Floats
from incumbent_server.stats.distributions import normal_tail, student_quantile
from incumbent_server.stats.evidence import Paired
from incumbent_server.stats.parametric import standard_deviation
from incumbent_server.stats.permutation import shuffle_variance

_EXACT_FAILURES = 1000
"""Up to this many failures could fall to either solver, and the test is still exact."""


def chance_of_excess(failures: Paired) -> float:
    """Return the chance that a would have at least its failures, if each instance's fell on its runs at random.

    This is the exact form of the test of Cochran, Mantel and Haenszel. It holds for any numbers of runs.
    """
    of_a = failures.a.reduce(np.add)
    own_runs, runs = failures.a.sizes, failures.a.sizes + failures.b.sizes
    failed = (of_a + failures.b.reduce(np.add)).astype(int)
    telling = (failed > 0) & (failed < runs)
    observed, own_runs, runs, failed = round(of_a[telling].sum()), own_runs[telling], runs[telling], failed[telling]
    if failed.sum() > _EXACT_FAILURES:
        expected = failed * own_runs / runs
        variance = float((expected * (1 - own_runs / runs) * (runs - failed) / (runs - 1)).sum())
        return normal_tail((observed - float(expected.sum()) - 0.5) / math.sqrt(variance))
    chances: Floats = np.ones(1)
    for instance in zip(own_runs.tolist(), runs.tolist(), failed.tolist(), strict=True):
        chances = np.convolve(chances, _hypergeometric(*instance))
    return min(float(chances[observed:].sum()), 1.0)


def largest_excess(failures: Paired, alpha: float, *, suite: bool) -> float:
    """Return an upper bound for a's rate of failures less b's.

    It joins Student's bound with the rate that so many pairs would fail to show at all, as the square root of the sum
    of their squares. Where only a fails, that is close to the bound of Clopper and Pearson.
    """
    if suite:
        pairs = int(np.minimum(failures.a.sizes, failures.b.sizes).sum())
        error = math.sqrt(shuffle_variance(failures))
    else:
        pairs = len(failures.differences)
        error = standard_deviation(failures.differences) / math.sqrt(pairs)
    unseen = 1 - alpha ** (1 / pairs)
    return failures.estimate + math.hypot(student_quantile(alpha / 2, max(pairs - 1, 1)) * error, unseen)


@lru_cache(maxsize=1024)
def _hypergeometric(own_runs: int, runs: int, failed: int) -> Floats:
    """The chance that 0, 1, … of the failures are among a's runs."""
    ways = math.comb(runs, failed)
    return np.array([math.comb(own_runs, k) * math.comb(runs - own_runs, failed - k) / ways for k in range(failed + 1)])
