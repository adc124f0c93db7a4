import math
import random
from collections import Counter

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import incumbent
from incumbent_server.arrays import Groups
from incumbent_server.stats.design import variances
from support import INF, by, column, only, record, trace

V1 = [1, 3, 4, 4, 4, 5, 6, 6, 6, 6, 7, 7, 9, 9, 9, 10, 11, 12, 14]


def plain(exp, runs, **options):
    return only(record(exp, {"s": runs}).summary(normalize="none", **options))


def test_v1_statistics_over_the_runs_of_one_instance(exp):
    row = plain(exp, {"i": V1})
    assert [row[name] for name in ("mean", "median", "sd", "q1", "q3")] == approx([7, 6, math.sqrt(11), 4.5, 9])
    assert (row["min"], row["max"], row["iqm"]) == (1, 14, approx(stats.trim_mean(V1, 0.25)))


def test_v2_an_outlier_moves_the_mean_and_not_the_median(exp):
    row = plain(exp, {"i": [*V1[:-1], 10008]})
    assert (row["mean"], row["median"]) == (533, 6)


def test_v3_the_geometric_mean_does_not_depend_on_the_baseline(exp):
    record(exp, {"A1": [10, 20, 40], "A2": [20, 40, 10], "A3": [40, 10, 20]})
    for baseline in ("A3", "A2", "A1"):
        answer = exp.summary(normalize=baseline, solvers="A1,A2,A3")
        assert column(answer, "geomean") == approx([1, 1, 1])
    rows = [by(answer)[name] for name in ("A1", "A2", "A3")]
    assert [row["mean"] for row in rows] == approx([1, 1.42, 1.67], abs=0.005)
    assert [row["median"] for row in rows] == [1, 2, 0.5]
    assert only(exp.summary(normalize="A1", solvers="A2"))["median"] == 2


def test_v4_instances_have_equal_weight(exp):
    row = plain(exp, {"i": [10] * 9, "j": [1000]})
    assert (row["geomean"], row["mean"], row["pooled_mean"]) == approx((100, 505, 109))


@pytest.mark.parametrize("runs", [[7] * 4, {"i": [7] * 4}])
def test_v5_equal_values_give_exactly_that_value(exp, runs, shared_store):
    row = plain(exp, runs)
    assert (row["geomean"], row["low"], row["high"]) == (7, 7, 7)
    assert "Warning" not in (shared_store / "server.log").read_text()


def test_v6_no_solution_is_the_worst_value(exp):
    row = plain(exp, {"i": [2, 8, None]})
    assert (row["median"], row["geomean"], row["failed"], row["q1"], row["q3"]) == (8, INF, 1, 5, INF)


def test_v7_the_shifted_geometric_mean(exp):
    assert plain(exp, [0, 30, 80], shift=10)["geomean"] == approx(23.0193, abs=5e-5)
    assert only(exp.summary(normalize="none", floor=10))["geomean"] == approx(24000 ** (1 / 3))


def test_v8_a_cut_takes_the_best_at_or_before_it(exp):
    trace(exp, "s", "i", [(10, 9), (50, 4)], "evaluations")
    assert [only(exp.sample(at=f"{n}evals"))["value"] for n in (9, 10, 49, 50)] == [INF, 9, 9, 4]


def test_v13_values_that_are_not_positive_fall_back_to_the_primal_gap(exp):
    answer = record(exp, {"a": [-50], "b": [0]}, best_known=-50).summary()
    assert (column(answer, "geomean"), column(answer, "mean")) == ([None, None], [0, 1])
    assert "NaN" not in answer.to_json()
    assert "primal gap" in answer.notes[0]
    assert column(exp.summary(normalize="best"), "mean") == [None, None]
    assert column(exp.summary(normalize="gap"), "mean") == [0, 100]


def test_a_ratio_is_a_cost_in_either_sense(exp):
    record(exp, {"s": {"low": [102]}}, best_known=100)
    record(exp, {"s": {"high": [100]}}, best_known=102, sense="max")
    assert only(exp.summary())["geomean"] == approx(1.02)
    assert column(exp.sample(normalize="gap"), "value") == approx([200 / 102, 2])


def test_maximising_ranks_the_highest_first_and_a_failure_last(new):
    exp = record(new("max"), {"a": [2, 8], "b": [8, 32], "c": [64, None]})
    rows = exp.summary(normalize="none").rows
    assert [(row["solver"], row["geomean"], row["relative"]) for row in rows] == [
        ("b", approx(16), 1),
        ("a", approx(4), approx(4)),
        ("c", -INF, INF),
    ]
    assert [(row["solved"], row["geomean_solved"]) for row in rows] == [(1, 8), (1, 2), (1, 64)]


def test_what_is_left_out_is_counted(exp):
    record(exp, {"a": [1, 2, 3], "b": [2, 4]}, best_known=1.5)
    for solver in "ab":
        with exp.record(solver, "impossible") as run:
            run.report(status="infeasible")
    answer = exp.summary()
    assert column(answer, "instances") == [2, 2]
    assert all(
        text in " ".join(answer.notes) for text in ("not every solver", "proven infeasible", "a beat the best-known")
    )


def test_the_default_cut_is_the_smallest_budget(exp):
    trace(exp, "short", "i", [(1, 9)], budget="2s")
    trace(exp, "long", "i", [(0.5, 8), (3, 1)], budget="4s")
    assert {name: row["value"] for name, row in by(exp.sample()).items()} == {"short": 9, "long": 8}
    assert only(exp.sample(solvers="long"))["value"] == 1
    assert column(exp.sample(at="25%"), "value") == [8, INF]
    for at, message in (
        ("3s", "beyond the budget of short"),
        ("5evals", "did not report evaluations"),
        ("2", "like 2s"),
    ):
        with pytest.raises(incumbent.InputError, match=message):
            exp.sample(at=at)


@pytest.mark.parametrize("sense", ["min", "max"])
@pytest.mark.parametrize("clock", ["seconds", "evaluations"])
def test_cutting_agrees_with_a_plain_loop(new, sense, clock):
    exp, rng, sign = new(sense), random.Random(2), 1 if sense == "min" else -1
    traces = {}
    for k in range(40):
        times = sorted(rng.choices(range(1, 60), k=rng.choice([0, 1, 2, 7, 33])))
        traces[f"i{k:02}"] = events = [(t, sign * (rng.randint(20, 90) - t)) for t in times]
        trace(exp, "s", f"i{k:02}", events, clock, length=60, budget=f"60{clock}", best_known=sign * 10)

    def best(events, at):
        return min((sign * value for t, value in events if t <= at), default=INF)

    for at in (0, 1, 7, 30, 60):
        expected = [sign * best(events, at) for events in traces.values()]
        assert column(exp.sample(at=f"{at}{clock}"), "value") == expected
    for cost in (-20, 0, 15, 70):
        expected = [min((t for t, value in events if sign * value <= cost), default=180) for events in traces.values()]
        assert column(exp.sample(target=sign * cost, par=3), "value") == expected
    costs = np.array([[best(events, t) for t in range(60)] for events in traces.values()])
    with np.errstate(invalid="ignore"):
        gaps = np.where((costs < 0) | np.isinf(costs), 1, abs(costs - 10) / np.maximum(costs, 10))
    assert column(exp.sample(area="primal"), "value") == approx(gaps.sum(axis=1))
    heights = 1 - (np.log10(np.clip(costs - 10, 1e-8, 1e8)) + 8) / 16
    assert column(exp.sample(area="aocc"), "value") == approx(heights.mean(axis=1))


def test_an_event_without_an_evaluation_count_is_placed_at_the_next_known_one(exp):
    with exp.record("s", "i") as run:
        run.report(evaluations=2)
        run.report(9)
        run.report(8, evaluations=10)
    assert [only(exp.sample(at=f"{n}evals"))["value"] for n in (9, 10)] == [INF, 8]


def test_the_interval_is_the_symmetric_bootstrap_t(exp):
    rng = np.random.default_rng(0)
    x = rng.lognormal(size=25)
    resamples = rng.choice(x, (200_000, 25))
    t = abs(resamples.mean(axis=1) - x.mean()) / stats.sem(resamples, axis=1)
    radius = max(np.quantile(t, 0.95), stats.t.ppf(0.975, 24)) * stats.sem(x)
    row = plain(exp, list(np.exp(x)))
    assert np.log([row["geomean"] / row["low"], row["high"] / row["geomean"]]) == approx([radius] * 2, rel=0.04)


def test_the_order_of_recording_changes_nothing(new):
    rng = random.Random(3)
    runs = [(solver, f"i{k}", rng.lognormvariate(0, 1)) for solver in "ab" for k in range(45) for _ in range(3)]
    answers = []
    for _ in range(2):
        exp = new()
        for solver, instance, value in rng.sample(runs, len(runs)):
            record(exp, {solver: {instance: [value]}})
        answers.append(
            [exp.summary().rows, exp.summary(statistic="iqm").rows, exp.compare().rows, exp.compare(scope="suite").rows]
        )
    assert answers[0] == answers[1]


def test_v9_expected_running_time(exp):
    for events, length in (([(100, 1)], 400), ([(5, 9)], 200), ([(5, 9)], 1000)):
        trace(exp, "s", "i", events, "evaluations", length)
    assert only(exp.summary(target=1))["ert"] == 1300
    assert column(exp.curves("ert", targets="1,9"), "y") == [1300, 110 / 3]


def test_v10_a_hit_after_the_budget_is_a_miss(exp):
    for at in (4, 10.2):
        trace(exp, "s", "i", [(at, 1)], budget="10s")
    answer = exp.summary(target=1)
    assert (only(answer)["par"], only(answer)["success_rate"]) == (12, 0.5)
    assert "hits: s 1 of 2" in answer.headline
    trace(exp, "exact", "i", [(10, 1)], budget="10s")
    assert only(exp.sample(target=1, solvers="exact"))["value"] == 10


def test_v11_the_primal_integral(exp):
    trace(exp, "s", "i", [(1, 200), (4, 125), (6, 100)], budget="10s", best_known=100)
    assert only(exp.summary(area="primal"))["mean"] == approx(2.9)
    assert [only(exp.sample(target=target))["value"] for target in ("25%", "24.9%", "+100", "optimal")] == [4, 6, 1, 20]


def test_the_wide_table_has_a_last_row_of_means(exp):
    record(exp, {"a": {"i": [10, 12], "j": [22, 22]}, "b": {"i": [11, 15], "j": [20, 30]}})
    assert [list(row.values()) for row in exp.summary(wide=True, columns="best,gap").rows] == [
        ["i", 10, 10, 10, 11, 30],
        ["j", 20, 22, 10, 20, 25],
        ["mean", 15, 16, 10, 15.5, 27.5],
    ]


def test_a_sample_is_balanced_seeded_and_alike_for_all_solvers(exp):
    record(exp, {solver: {f"i{k}": range(5) for k in range(7)} for solver in "ab"})
    rows = exp.sample(size=10).rows
    a, b = (Counter(row["instance"] for row in rows if row["solver"] == solver) for solver in "ab")
    assert (a, sorted(a.values())) == (b, [1, 1, 1, 1, 2, 2, 2])
    assert rows == exp.sample(size=10).rows != exp.sample(size=10, seed=2).rows


def test_v12_the_variance_of_each_design(exp):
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


def test_an_evaluation_budget_that_cannot_be_checked_is_not_claimed(exp):
    answer = record(exp, {"s": [1]}, budget="3evals").summary()
    assert (answer.method["cut"], "reported no evaluations" in answer.notes[0]) == ("at the end of each run", True)
    trace(exp, "s", "i000", [(1, 9), (2, 8), (3, 7), (4, 6)], budget="3evals")
    with pytest.raises(incumbent.InputError, match="did not report evaluations"):
        exp.summary()


def test_a_result_far_past_the_budget_is_not_even_late(exp):
    for at in (10.9, 11.1):
        trace(exp, "s", "i", [(at, 1)], budget="10s")
    assert column(exp.sample(), "value") == [1, INF]


def test_an_old_versions_claim_of_unboundedness_hides_no_instance(exp):
    with exp.record("s", "i001", version="old") as run:
        run.report(status="unbounded")
    assert only(record(exp, {"s": [1, 2]}).summary())["instances"] == 2
