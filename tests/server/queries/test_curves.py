import math
import random

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from support import INF, by, column, record, trace


@pytest.fixture(scope="module")
def traces():
    rng = random.Random(5)

    def one():
        times = [1, *sorted(rng.sample(range(2, 1000), 8))]
        return list(zip(times, sorted((100 + 10 ** rng.uniform(-3, 2) for _ in times), reverse=True), strict=True))

    return {f"i{k}": [one() for _ in range(1 + k % 3)] for k in range(12)}


@pytest.fixture(scope="module")
def filled(new, traces):
    exp = new()
    for k, (instance, runs) in enumerate(traces.items()):
        for events in runs:
            trace(
                exp,
                "s",
                instance,
                events,
                "evaluations",
                1000,
                budget="1000evals",
                best_known=100,
                features={"n": k % 2},
            )
    return exp


def best(events, at):
    return min(value for t, value in events if t <= at)


def over_instances(traces, function):
    return [np.mean([function(events) for events in runs]) for runs in traces.values()]


@pytest.mark.parametrize("statistic", ["geomean", "mean", "median"])
def test_progress_agrees_with_a_plain_loop(filled, traces, statistic):
    rows = filled.curves("progress", statistic=statistic).rows
    assert (len(rows), rows[0]["x"], rows[-1]["x"]) == (50, 1, 1000)
    for row in rows:
        ratios = over_instances(traces, lambda events: best(events, row["x"]) / 100)
        logs = over_instances(traces, lambda events: math.log(best(events, row["x"]) / 100))
        expected = {"geomean": math.exp(np.mean(logs)), "mean": np.mean(ratios), "median": np.median(ratios)}
        assert (row["y"], row["q1"]) == approx((expected[statistic], np.quantile(ratios, 0.25)))
        if statistic == "mean":
            assert row["high"] - row["y"] >= stats.t.ppf(0.975, 11) * stats.sem(ratios)


def test_the_ecdf_of_cocos_targets_agrees_with_a_plain_loop(filled, traces):
    targets = 100 + np.logspace(2, -8, 51)
    for row in filled.curves("ecdf", targets="coco", cuts=7).rows:
        assert row["y"] == approx(
            np.mean(over_instances(traces, lambda events: np.mean(best(events, row["x"]) <= targets)))
        )
        assert 0 <= row["low"] < row["y"] < row["high"] <= 1


def test_ert_agrees_with_a_plain_loop(filled, traces):
    rows = filled.curves("ert", per_instance=True).rows
    assert len(rows) == 12 * 50
    for row in rows:
        hits = [
            min((t for t, v in events if v <= 100 + row["x"] + 1e-4), default=None)
            for events in traces[row["instance"]]
        ]
        count = sum(hit is not None for hit in hits)
        assert row["y"] == approx(sum(hit or 1000 for hit in hits) / count if count else INF)


def test_attainment_is_the_quantile_of_runs_with_instances_weighing_the_same(filled, traces):
    for row in filled.curves("attainment", cuts="10evals,500evals", normalize="none").rows:
        pairs = [(best(events, row["x"]), 6 // len(runs)) for runs in traces.values() for events in runs]
        assert row["y"] == np.quantile(
            np.repeat(*map(list, zip(*pairs, strict=True))), row["level"], method="inverted_cdf"
        )


def test_scaling_is_the_summary_along_a_feature(filled):
    assert column(filled.curves("scaling", feature="n"), "y") == column(filled.summary(by="n"), "geomean")


def test_a_single_share_gets_the_clopper_pearson_interval(exp):
    for k in range(10):
        trace(exp, "s", f"i{k}", [(1, 5 - (k < 3))], budget="2s")
    (row,) = exp.curves("ecdf", target=4, cuts="1s").rows
    assert (row["y"], row["low"], row["high"]) == approx((0.3, *stats.binomtest(3, 10).proportion_ci()), abs=0.02)


def test_simulated_restarts_follow_the_geometric_distribution(exp):
    for k in range(100):
        trace(exp, "s", "i", [(10, k % 2)], "evaluations", 100, budget="100evals")
    rows = exp.curves("ecdf", target=0, restarts=True, cuts="10evals,110evals,210evals,9000evals").rows
    assert [row["y"] for row in rows] == approx([0.5, 0.75, 0.875, 1], abs=0.015)


def test_profiles_and_cactus_plots(exp):
    for solver, times in {"a": [1, 4, None, 2], "b": [2, 2, 3, 8]}.items():
        for k, at in enumerate(times):
            trace(exp, solver, f"i{k}", [(at, 0)] if at else [], length=10, budget="10s")
    points = [(row["solver"], row["x"], row["y"]) for row in exp.curves("profile", target=0).rows]
    assert points == [("a", 1, 0.5), ("a", 2, 0.75), ("a", 4, 0.75), ("b", 1, 0.5), ("b", 2, 0.75), ("b", 4, 1)]
    assert [(row["x"], row["y"]) for row in exp.curves("cactus", solvers="a").rows] == [(1, 1), (2, 2), (3, 4)]


def test_progress_shows_dual_bounds_and_scaled_budgets(exp):
    for size in (1, 10):
        with exp.record("s", f"i{size}", budget=f"{size}s", best_known=100) as run:
            run.report(200, bound=50, seconds=0.1 * size)
            run.report(100, bound=80, seconds=0.5 * size)
    answer = exp.curves(cuts=2)
    assert answer.method["x"] == "share of the budget"
    assert [(row["x"], row["y"], row["bound"]) for row in answer.rows] == [approx((0.1, 2, 0.5)), approx((1, 1, 0.8))]


@pytest.mark.parametrize("instances", [1, 12])
def test_crossing_curves_are_answered_in_spans(exp, instances):
    rng = random.Random(1)
    for k in range(12):
        for solver, events in {"quick": [(0.01, 200), (3, 150)], "steady": [(0.02, 300), (1, 110)]}.items():
            trace(exp, solver, f"i{k % instances}", [(t, v + rng.random()) for t, v in events], budget="10s")
    answer = exp.compare(over_time=True, cuts="0.01s,0.3s,1.1s,10s")
    assert answer.headline.endswith("quick leads until 0.3 s; steady leads from 1.1 s on")
    assert column(answer, "effect") == ["superiority", "ratio", "ratio", "ratio"]
    assert all(row["low"] <= row["estimate"] <= row["high"] < 1 or row["low"] > 1 for row in answer.rows[1:])
    assert len(exp.compare(over_time=True).rows) == 50


def test_the_test_over_time_agrees_with_enumeration(exp):
    rng = np.random.default_rng(3)
    a, b = 10 - rng.random((2, 7, 3)).cumsum(axis=2) + [[[0]], [[0.4]]]
    for solver, runs in (("a", a), ("b", b)):
        for k, values in enumerate(runs):
            trace(exp, solver, f"i{k}", enumerate(values, 1), budget="3s")
    d = np.log(a / b)
    signs = 1 - 2 * (np.arange(128)[:, None] >> np.arange(7) & 1)
    t = np.abs(signs @ d) / np.sqrt((d**2).sum(axis=0))
    expected = (t.max(axis=1)[:, None] >= t[0] - 1e-12).mean(axis=0)
    assert column(exp.compare(over_time=True, cuts="1s,2s,3s"), "p_adjusted") == approx(expected)


def test_ranks_name_groups_and_the_single_and_virtual_best(exp):
    record(exp, {"a": [1, 2.1] * 6, "b": [2, 1] * 6, "c": [3, 0.1 + 0.2 + 3] * 6, "d": [4, 3.3] * 6})
    answer = exp.rank()
    assert [(row["solver"], row["mean_rank"]) for row in answer.rows] == [
        ("a", 1.5),
        ("b", 1.5),
        ("c", 3.25),
        ("d", 3.75),
    ]
    assert by(answer)["a"]["group"] == by(answer)["b"]["group"] != by(answer)["c"]["group"]
    assert [answer.method[key] for key in ("single_best", "single_best_mean", "virtual_best_mean")] == ["b", 1.5, 1]


def test_the_band_of_many_targets_is_about_as_narrow_as_a_bootstrap_over_instances(exp):
    rng = np.random.default_rng(0)
    levels, cuts = np.arange(50, 0, -1), np.array([1, 2, 4, 8])
    times = np.exp(rng.normal(0, 0.4, (30, 1))) * np.geomspace(0.1, 30, 50)
    for k, own in enumerate(times):
        trace(exp, "s", f"i{k}", zip(own, levels, strict=True), budget="9s")
    answer = exp.curves("ecdf", targets=",".join(map(str, levels)), cuts="1s,2s,4s,8s")
    shares = (times[:, :, None] <= cuts).mean(axis=1)
    resampled = shares[rng.integers(30, size=(20_000, 30))].mean(axis=1)
    plain = np.ptp(np.quantile(resampled, [0.025, 0.975], axis=0), axis=0)
    widths = np.subtract(column(answer, "high"), column(answer, "low"))
    assert ((plain < widths) & (widths < 1.5 * plain)).all()


def test_instances_that_all_reach_every_target_do_not_show_that_the_next_will(exp):
    for k in range(12):
        trace(exp, "s", f"i{k}", [(1 + k / 100 + step / 10, 10 - step) for step in range(10)], budget="9s")
    answer = exp.curves("ecdf", targets=",".join(map(str, range(1, 11))), cuts="1.5s,9s")
    assert answer.rows[-1]["low"] == approx(stats.binomtest(12, 12).proportion_ci().low, abs=0.03)
