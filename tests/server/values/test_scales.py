import numpy as np
import pytest
from pytest import approx
from scipy import stats

import incumbent
from support import by, column, only, record, trace


def test_the_geometric_mean_does_not_depend_on_the_baseline(exp):
    record(exp, {"A1": [10, 20, 40], "A2": [20, 40, 10], "A3": [40, 10, 20]})
    for baseline in ("A3", "A2", "A1"):
        answer = exp.summary(normalize=baseline, solvers="A1,A2,A3")
        assert column(answer, "geomean") == approx([1, 1, 1])
    rows = [by(answer)[name] for name in ("A1", "A2", "A3")]
    assert [row["mean"] for row in rows] == approx([1, 1.42, 1.67], abs=0.005)
    assert [row["median"] for row in rows] == [1, 2, 0.5]
    assert only(exp.summary(normalize="A1", solvers="A2"))["median"] == 2


def test_values_across_zero_from_the_reference_still_have_an_order(exp):
    answer = record(exp, {"a": [-50], "b": [-25], "c": [0], "d": [50]}, best_known=-50).summary()
    assert column(answer, "geomean") == approx([1, 2, 20, 120])
    assert "c had no ratio to the reference in 1 of 1 run and d in 1 of 1" in answer.headline
    assert column(exp.summary(normalize="best"), "mean") == [None] * 4
    assert column(exp.summary(normalize="gap"), "mean") == approx([0, 50, 100, 200])


@pytest.mark.parametrize(
    ("a", "b", "known"),
    [
        ([0] * 6 + [1300.5] * 54, [1000.5] * 60, None),
        ([-1] + [500] * 5 + [1000] * 34, [990] * 40, 1000),
        ({f"i{k}": [10.5] + [-20.5] * 4 for k in range(30)}, {f"i{k}": [10] * 5 for k in range(30)}, None),
    ],
)
def test_reaching_zero_or_crossing_it_wins_nothing(new, a, b, known):
    exp = record(new("max"), {"a": a, "b": b}, best_known=known)
    assert column(exp.summary(), "solver") == ["b", "a"]
    for gate in ("better", "not-worse"):
        assert not exp.compare("a", "b", require=gate, margin="1%").method["met"]


def test_one_reference_of_zero_leaves_the_other_instances_as_they_are(exp):
    record(exp, {"a": [2000.5] * 6 + [1000.5] * 34, "b": [1000.6] * 40}, best_known=1000.5)
    before = only(exp.compare())["estimate"]
    answer = record(exp, {"a": {"zero": [0]}, "b": {"zero": [0]}}, best_known=0).compare()
    assert (only(answer)["estimate"], only(answer)["verdict"]) == (approx(before ** (40 / 41)), "b_better")
    assert "with a shift of 1 where the reference is 0" in str(answer)


def test_huge_gains_at_zero_do_not_pay_for_a_loss_elsewhere(exp):
    record(exp, {"a": [110] * 30, "b": [100] * 30}, best_known=100)
    record(exp, {"a": {f"z{k}": [0] for k in range(12)}, "b": {f"z{k}": [0.5] for k in range(12)}}, best_known=0)
    for gate in ("better", "no-regression", "not-worse"):
        assert not exp.compare("a", "b", require=gate, margin="1%").method["met"]


@pytest.mark.parametrize("sense", ["min", "max"])
def test_a_best_known_value_of_zero_gives_errors_on_a_log_scale(new, sense):
    exp, sign = new(sense), 1 if sense == "min" else -1
    for k in range(12):
        for solver, error in (("fine", 1e-7), ("coarse", 1e3)):
            events = [(1, sign * 100 * error), (5, sign * error * 2 ** (k % 3 - 1))]
            trace(exp, solver, f"i{k}", events, budget="9s", best_known=0)
    summary = exp.summary()
    assert column(summary, "geomean") == approx([1e-7, 1e3])
    assert summary.headline.startswith("fine has the lowest geometric mean objective error")
    assert "with a floor of 1e-08" in str(summary)
    assert column(exp.curves(cuts="2s,9s"), "y") == approx([1e5, 1e3, 1e-5, 1e-7])
    assert exp.curves().chart.spec["layer"][0]["encoding"]["y"]["scale"]["type"] == "log"
    assert only(exp.compare("fine", "coarse"))["estimate"] == approx(1e-10)
    assert "10,000,000,000 times lower" in exp.compare().headline


def test_exact_hits_of_zero_get_a_floor_and_whole_numbers_a_shift(new):
    floats = record(new(), {"a": [0, 1e-4], "b": [0.5, 0.5]}, best_known=0).summary()
    assert (column(floats, "geomean"), floats.method["floor"]) == (approx([1e-6, 0.5]), 1e-8)
    whole = record(new(), {"a": [0, 3], "b": [8, 24]}, best_known=0).summary()
    assert (column(whole, "geomean"), whole.method["shift"]) == (approx([1, 14]), 1)
    tiny = record(new(), {"a": [1e-12] * 8, "b": [1e-10] * 8}, best_known=0)
    assert only(tiny.compare())["estimate"] == approx(0.01)


def test_a_solver_with_no_error_at_all_wins(exp):
    answer = record(exp, {"a": [0] * 8, "b": [3, 4] * 4}, best_known=0).compare()
    assert (only(answer)["verdict"], only(answer)["estimate"]) == ("a_better", 0)
    assert "that of a is 0 in every run" in answer.headline


@pytest.mark.parametrize("options", [{}, {"area": "primal"}, {"area": "aocc"}, {"normalize": "error"}])
def test_beating_the_reference_is_never_a_penalty(exp, options):
    for k in range(8):
        for solver, value in (("new", -1025), ("fair", -1010), ("old", -994)):
            trace(exp, solver, f"i{k}", [(1, value)], budget="9s", best_known=-1000)
    assert exp.summary(**options).headline.startswith("new has the")
    assert column(exp.summary(**options), "solver") == ["new", "fair", "old"]
    assert exp.compare(**options).headline.startswith("new beats both")


def test_errors_are_measured_in_every_query(exp):
    for k in range(1, 13):
        for solver, error in (("fine", 1e-7), ("coarse", 1e-2)):
            trace(exp, solver, f"i{k}", [(1, 100 * k + 1), (2, 100 * k + error)], budget="9s", best_known=100 * k)
    both = approx([1e-7, 1e-2], rel=1e-4)
    assert column(exp.summary(normalize="error"), "geomean") == both
    assert column(exp.rank(normalize="error"), "mean") == both
    assert column(exp.curves(normalize="error", cuts="9s"), "y")[::-1] == both
    assert column(exp.sample(normalize="error", where="instance=i1"), "value")[::-1] == both
    assert [exp.summary(wide=True, normalize="error").rows[0][f"{name} mean"] for name in ("fine", "coarse")] == both
    assert only(exp.compare("fine", "coarse", normalize="error"))["estimate"] == approx(1e-5, rel=1e-4)
    lead = exp.compare("fine", "coarse", normalize="error", over_time=True, cuts="9s")
    assert only(lead)["estimate"] == approx(1e-5, rel=1e-4)
    assert max(column(exp.curves("profile", normalize="error"), "x")) == approx(1e5, rel=1e-4)
    assert exp.curves("ert", normalize="error").method["targets"] == "distance"


@pytest.mark.parametrize(("sense", "sign", "words"), [("max", 1, "higher"), ("min", -1, "lower")])
def test_negating_the_objective_changes_no_verdict(new, sense, sign, words):
    exp = record(new(sense), {"a": [sign * 1001] * 28 + [sign * 700] * 12, "b": [sign * 1000] * 40})
    answer = exp.compare("a", "b", require="better")
    assert (only(answer)["verdict"], answer.method["met"]) == ("b_better", False)
    assert only(answer)["estimate"] == approx(1000 / (1001**0.7 * 700**0.3))
    assert f"11.2% {words} objective" in answer.headline


def test_a_shifted_verdict_is_the_ratio_of_the_shifted_means(exp):
    rng = np.random.default_rng(0)
    b = rng.uniform(0.5, 3, 40)
    a = b * rng.uniform(1.2, 1.4, 40)
    for solver, times in (("a", a), ("b", b)):
        for k, time in enumerate(times):
            trace(exp, solver, f"i{k}", [(time, 1)], budget="60s")
    answer = exp.compare("a", "b", target=1, shift=10, margin="5%", require="not-worse")
    row, ratio = only(answer), (stats.gmean(a + 10) - 10) / (stats.gmean(b + 10) - 10)
    assert (row["estimate"], row["verdict"], answer.method["met"]) == (approx(ratio), "b_better", False)
    drawn = rng.integers(40, size=(20_000, 40))
    resampled = (stats.gmean(a[drawn] + 10, axis=1) - 10) / (stats.gmean(b[drawn] + 10, axis=1) - 10)
    low, high = np.quantile(resampled, [0.025, 0.975])
    assert row["low"] < low < high < row["high"], "a bootstrap-t is wider than the plain percentiles"
    assert row["high"] - row["low"] < 1.15 * (high - low)
    assert "with a shift of 10" in str(answer)


def test_a_margin_in_percent_is_of_the_means_where_means_are_compared(exp):
    record(exp, {"a": [1.0] * 20 + [1100.0] * 20, "b": [1.1] * 20 + [1000.0] * 20})
    assert only(exp.compare(margin="5%"))["verdict"] == "equivalent"
    assert only(exp.compare(margin="5%", statistic="mean", normalize="none"))["verdict"] == "b_better"
    assert only(exp.compare(margin="11%", statistic="mean", normalize="none"))["verdict"] == "equivalent"


def test_a_margin_that_is_no_percentage_stays_in_the_objectives_units(exp):
    record(exp, {"a": [1010, 1011] * 20, "b": [1000] * 40})
    for options in ({"normalize": "gap"}, {"statistic": "mean"}):
        assert only(exp.compare(margin="5", **options))["verdict"] == "b_better"


def test_a_ratio_is_a_cost_in_either_sense(exp):
    record(exp, {"s": {"low": [102]}}, best_known=100)
    record(exp, {"s": {"high": [100]}}, best_known=102, sense="max")
    assert only(exp.summary())["geomean"] == approx(1.02)
    assert column(exp.sample(normalize="gap"), "value") == approx([200 / 102, 2])


def test_a_pair_has_the_ratio_of_the_summary_where_only_a_third_solver_finds_zero(exp):
    record(exp, {"a": [2] * 6 + [1020] * 30, "b": [6] * 6 + [1001] * 30, "c": [0] * 6 + [1000] * 30})
    figures = {name: row["geomean"] for name, row in by(exp.summary()).items()}
    assert only(exp.compare("a", "b"))["estimate"] == approx(figures["a"] / figures["b"])


def test_a_verdict_keeps_the_normalisation_that_was_asked_for(exp):
    for k in range(8):
        record(exp, {"a": {f"i{k}": [101]}, "b": {f"i{k}": [110]}}, best_known=100 if k else 0)
    assert only(exp.compare(normalize="best", floor=1))["estimate"] == approx(101 / 110)
    with pytest.raises(incumbent.NotFoundError, match="--normalize takes"):
        exp.compare(normalize="errors")


@pytest.mark.parametrize(("sense", "sign"), [("max", 1), ("min", -1)])
def test_a_shift_is_added_to_the_size_of_negative_values(new, sense, sign):
    a, b = np.array([1, 9.9] * 10), np.array([3, 9] * 10)
    exp = record(new(sense), {"a": list(sign * a), "b": list(sign * b)}, best_known=sign * 10)
    assert only(exp.compare(shift=10))["estimate"] == approx(stats.gmean((b + 10) / (a + 10)))
