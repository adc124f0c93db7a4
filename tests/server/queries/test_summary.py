import math
import random

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from oracles import weighted_t
from support import INF, column, only, record, trace

NINETEEN_RUNS = [1, 3, 4, 4, 4, 5, 6, 6, 6, 6, 7, 7, 9, 9, 9, 10, 11, 12, 14]


def plain(exp, runs, **options):
    return only(record(exp, {"s": runs}).summary(normalize="none", **options))


def test_statistics_over_the_runs_of_one_instance(exp):
    row = plain(exp, {"i": NINETEEN_RUNS})
    assert [row[name] for name in ("mean", "median", "sd", "q1", "q3")] == approx([7, 6, math.sqrt(11), 4.5, 9])
    assert (row["min"], row["max"], row["iqm"]) == (1, 14, approx(stats.trim_mean(NINETEEN_RUNS, 0.25)))


def test_an_outlier_moves_the_mean_and_not_the_median(exp):
    row = plain(exp, {"i": [*NINETEEN_RUNS[:-1], 10008]})
    assert (row["mean"], row["median"]) == (533, 6)


def test_instances_have_equal_weight(exp):
    row = plain(exp, {"i": [10] * 9, "j": [1000]})
    assert (row["geomean"], row["mean"], row["pooled_mean"]) == approx((100, 505, 109))


@pytest.mark.parametrize("runs", [[7] * 4, {"i": [7] * 4}])
def test_equal_values_give_exactly_that_value(exp, runs, shared_store):
    row = plain(exp, runs)
    assert (row["geomean"], row["low"], row["high"]) == (7, 7, 7)
    assert "Warning" not in (shared_store / "server.log").read_text()


def test_no_solution_is_the_worst_value(exp):
    row = plain(exp, {"i": [2, 8, None]})
    assert (row["median"], row["geomean"], row["failed"], row["q1"], row["q3"]) == (8, INF, 1, 5, INF)


def test_the_shifted_geometric_mean(exp):
    assert plain(exp, [0, 30, 80], shift=10)["geomean"] == approx(23.0193, abs=5e-5)
    assert only(exp.summary(normalize="none", floor=10))["geomean"] == approx(24000 ** (1 / 3))


def test_maximising_ranks_the_highest_first_and_a_failure_last(new):
    exp = record(new("max"), {"a": [2, 8], "b": [8, 32], "c": [64, None]})
    rows = exp.summary(normalize="none").rows
    assert [(row["solver"], row["geomean"], row["relative"]) for row in rows] == [
        ("b", approx(16), 1),
        ("a", approx(4), approx(4)),
        ("c", -INF, INF),
    ]
    assert [(row["solved"], row["geomean_solved"]) for row in rows] == [(1, 8), (1, 2), (1, 64)]


def test_the_interval_is_the_hull_of_students_and_the_bootstrap_t(exp):
    rng = np.random.default_rng(0)
    x = rng.lognormal(size=25)
    low, high = np.quantile(weighted_t(x, 200_000, rng), [0.025, 0.975])
    students = stats.t.ppf(0.975, 24)
    assert -low > 1.1 * students > high, "the values are skewed enough to tell the two apart"
    row = plain(exp, list(np.exp(x)))
    reach = np.log([row["geomean"] / row["low"], row["high"] / row["geomean"]]) / stats.sem(x)
    assert reach == approx([max(1.03 * high, students), -1.03 * low], rel=0.03)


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


def test_expected_running_time(exp):
    for events, length in (([(100, 1)], 400), ([(5, 9)], 200), ([(5, 9)], 1000)):
        trace(exp, "s", "i", events, "evaluations", length)
    assert only(exp.summary(target=1))["ert"] == 1300
    assert column(exp.curves("ert", targets="1,9"), "y") == [1300, 110 / 3]


def test_the_wide_table_has_a_last_row_of_means(exp):
    record(exp, {"a": {"i": [10, 12], "j": [22, 22]}, "b": {"i": [11, 15], "j": [20, 30]}})
    assert [list(row.values()) for row in exp.summary(wide=True, columns="best,gap").rows] == [
        ["i", 10, 10, 10, 11, 30],
        ["j", 20, 22, 10, 20, 25],
        ["mean", 15, 16, 10, 15.5, 27.5],
    ]


def test_one_outlier_among_near_ties_gives_an_interval_of_the_datas_size(exp):
    row = plain(exp, [1, 1, 1.0001, 1.0001, 1.0002, 1.0003, 9], statistic="mean")
    assert -1 < row["low"] < row["mean"] < row["high"] < 11


def test_each_statistic_says_what_it_is_over(exp):
    for k in range(9):
        record(exp, {"s": {f"i{k}": [1 if k else 901]}}, features={"function": min(k, 1)})
    answer = exp.summary(unit="function", statistic="median", normalize="none")
    assert (only(answer)["median"], only(answer)["families"]) == (451, 2)
    assert "over the means of families of instances, one for each function" in str(answer)


def test_the_wide_tables_gap_is_the_objectives_under_any_measure(exp):
    trace(exp, "a", "i", [(1, 104), (2, 102)], budget="9s", best_known=100)
    trace(exp, "b", "i", [(4, 101)], budget="9s", best_known=100)
    row = exp.summary(wide=True, columns="mean,gap", target="5%").rows[0]
    assert [row[name] for name in ("a mean", "a gap", "b mean", "b gap")] == [1, 2, 4, 1]
