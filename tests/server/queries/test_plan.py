import math

import numpy as np
from pytest import approx
from scipy import stats

from incumbent_server.arrays import Groups
from incumbent_server.stats.design import variances
from support import by, record


def test_the_variance_of_each_design(exp):
    record(exp, {"s": {"i": [9, 11], "j": [19, 21], "k": [28, 32]}})
    rows = by(exp.plan(runs=100, normalize="none"), "instances")
    assert (rows[1]["within"], rows[1]["across"]) == approx((4, 98))
    assert [(rows[k]["runs"], rows[k]["variance"]) for k in (100, 10, 1)] == [
        (1, approx(1.02)),
        (10, approx(9.84)),
        (100, approx(98.04)),
    ]
    best = exp.plan(runs=10, max_instances=7, normalize="none").rows[0]
    assert (best["instances"], best["variance"], best["pooled_variance"]) == approx(
        (7, 5.5 * 4 / 49 + 14, 0.4 + 0.16 * 98)
    )
    needed = exp.plan(precision=2).method["instances_for_precision"]
    assert needed == next(n for n in range(2, 999) if stats.t.ppf(0.975, n - 1) * math.sqrt(102 / n) <= 2)


def test_a_plan_sizes_a_comparison_from_paired_differences(exp):
    d = stats.zscore(np.random.default_rng(1).normal(size=30), ddof=1) * 5
    answer = record(exp, {"a": list(100 * np.arange(1, 31) + d), "b": list(100 * np.arange(1, 31))}).plan(difference=1)
    power = [stats.nct.sf(stats.t.ppf(0.975, n - 1), n - 1, 0.2 * math.sqrt(n)) for n in range(190, 210)]
    assert answer.method["instances_for_difference"] == 190 + np.searchsorted(power, 0.8)
    assert answer.rows[0]["within"] is None
    assert "design.repeats = 2" in answer.notes[0]


def test_unbalanced_variances_are_unbiased():
    rng, sizes = np.random.default_rng(2), np.array([1, 1, 2, 5, 9, 3])
    samples = (np.repeat(rng.normal(scale=2, size=6), sizes) + rng.normal(size=21) for _ in range(4000))
    found = np.mean([variances(Groups.of_sizes(sample, sizes))[:2] for sample in samples], axis=0)
    assert found == approx([1, 4], rel=0.04)


def test_families_are_sized_from_differences_that_are_paired_on_instances(exp):
    rng = np.random.default_rng(0)
    for k in range(60):
        time = 10 ** rng.uniform(0, 2)
        results = {solver: {f"i{k}": [time * rng.lognormal(0, 0.02)]} for solver in "ab"}
        record(exp, results, features={"family": k % 12})
    assert exp.plan(unit="family", difference="5%").method["instances_for_difference"] == 6
