"""Failures, misses, and unequal numbers of runs."""

import itertools

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import incumbent
from incumbent_server.arrays import Groups
from incumbent_server.stats import parametric, ranks, rates
from incumbent_server.stats.evidence import Paired
from support import by, column, only, record, trace

GATES = ("better", "no-regression", "not-worse")


def passed(exp, **options):
    return [gate for gate in GATES if exp.compare("a", "b", require=gate, margin="1%", **options).method["met"]]


def paired(a, b):
    return Paired(
        *(Groups.of_sizes(np.concatenate(side).astype(float), np.array([*map(len, side)])) for side in (a, b))
    )


def test_small_wins_do_not_outweigh_failures(exp):
    answer = record(exp, {"a": [999] * 28 + [None] * 12, "b": [1000] * 40}).compare("a", "b")
    assert only(answer)["verdict"] == "undecided"
    assert answer.headline.endswith("; but a failed in 12 of 40 runs")
    assert "a failed in 12 of 40 runs" in exp.summary().headline


@pytest.mark.parametrize("how", ["fails", "crashes"])
@pytest.mark.parametrize("instances", [1, 4])
def test_failing_on_a_few_instances_passes_no_gate(bench, name, how, instances):
    rows = [
        {"solver": solver, "instance": k, "run": run, "objective": 100, "status": "finished"}
        for solver, k, run in itertools.product("ab", range(34), range(10))
    ]
    for row in rows:
        if row["solver"] == "a" and row["instance"] < instances:
            row.update({"objective": None} if how == "fails" else {"status": "crashed"})
    table = {key: [row[key] for row in rows] for key in rows[0]}
    exp = bench.import_table(table, name, sense="min", missing="failed", failed="keep")
    assert passed(exp) == []
    assert only(exp.compare(margin="1%"))["verdict"] != "equivalent"


@pytest.mark.parametrize(("size", "is_shown"), [(40, False), (200, True)])
def test_an_excess_of_failures_must_be_shown_to_be_small(exp, size, is_shown):
    assert (stats.binomtest(2, size, alternative="less").proportion_ci().high < 0.1) == is_shown
    record(exp, {"a": [None] * 2 + [100] * (size - 2), "b": [100] * size})
    assert ("not-worse" in passed(exp)) == is_shown
    assert (only(exp.compare(margin="1%"))["verdict"] == "equivalent") == is_shown


@pytest.mark.parametrize(("of_a", "of_b", "level"), [(5, 0, 0.05), (4, 0, 0.05), (9, 2, 0.025), (10, 2, 0.025)])
def test_failures_share_alpha_with_the_values_where_both_solvers_fail(exp, of_a, of_b, level):
    record(exp, {"a": [None] * of_a + [100] * (60 - of_a), "b": [100] * (60 - of_b) + [None] * of_b})
    p = stats.binomtest(of_a, of_a + of_b, alternative="greater").pvalue
    assert exp.compare("a", "b", require="no-regression").method["met"] == (p > level)


def test_pairs_that_both_miss_are_no_evidence(exp):
    for k in range(40):
        for solver, value in (("a", 1000), ("b", 200)):
            trace(exp, solver, f"i{k}", [(1, value)], budget="9s", best_known=100)
    assert only(exp.compare(target="1%", margin="5%"))["verdict"] == "undecided"
    assert not exp.compare("a", "b", target="1%", margin="5%", require="not-worse").method["met"]
    with pytest.raises(incumbent.RefusedError, match="every run of a and of b failed"):
        exp.compare("a", "b", target="1%", require="no-regression")


def test_pairs_that_both_miss_do_not_dilute_a_loss(exp):
    for k in range(200):
        for solver, time in (("a", 1.2), ("b", 1)):
            trace(exp, solver, f"i{k}", [(time, 1 if k < 30 else 2)], budget="9s")
    assert only(exp.compare(target=1, margin="10%"))["verdict"] == "b_better"


def test_a_gate_that_cannot_fail_is_refused(exp):
    record(exp, {"a": [110] * 10, "b": [100] * 10})
    assert not exp.compare("a", "b", require="no-regression").method["met"]
    with pytest.raises(incumbent.RefusedError, match=r"cannot fail here: 10 pairs .* takes 11"):
        exp.compare("a", "b", require="no-regression", alpha=0.001)


def test_the_test_of_failure_rates_counts_every_way_to_deal_them():
    a, b = [[1, 1, 0], [1], [0, 0]], [[0], [0, 1, 0, 0], [1, 0]]
    deals = [[sum(own) for own in itertools.combinations(x + y, len(x))] for x, y in zip(a, b, strict=True)]
    assert rates.chance_of_excess(paired(a, b)) == approx(
        np.mean([sum(each) >= 3 for each in itertools.product(*deals)])
    )


def test_the_test_of_many_failures_is_close_to_fishers():
    a, b = [1] * 700 + [0] * 1300, [1] * 640 + [0] * 1360
    expected = stats.fisher_exact([[700, 1300], [640, 1360]], alternative="greater").pvalue
    assert rates.chance_of_excess(paired([a], [b])) == approx(expected, rel=0.02)


def test_superiority_with_unequal_counts_on_one_instance_is_brunner_and_munzels_test():
    a, b = [1, 2, 1, 1, 1, 1, 1, 1, 1, 1, 2, 4, 1, 1], [3, 3, 4, 3, 1, 2, 3, 1, 1, 5, 4]
    assert parametric.brunner_munzel(paired([a], [b]).ranked()).p("two-sided") == approx(
        stats.brunnermunzel(a, b).pvalue
    )


def test_ranks_are_the_mean_over_all_ways_to_take_one_run_of_each():
    runs = [[3, 1, np.inf], [3], [2, np.inf, np.inf, 5]]
    expected = np.mean([stats.rankdata(each) for each in itertools.product(*runs)], axis=0)
    solver = np.repeat([0, 1, 2], [3, 1, 4])
    twice = ranks.expected_ranks(np.tile(np.concatenate(runs), 2), np.repeat([0, 1], 8), np.tile(solver, 2))
    assert twice == approx(np.array([expected] * 2))


def test_failing_more_often_ranks_worse(exp):
    a = {f"i{k}": [2000] + [None] * 9 for k in range(8)}
    b = {f"i{k}": [1000] * 9 + [None] for k in range(8)}
    assert record(exp, {"a": a, "b": b}).rank().headline.startswith("b has the best mean rank")
    assert column(exp.summary(), "solver") == ["b", "a"]


def test_more_runs_solve_no_more_instances_in_a_cactus_or_a_profile(exp):
    for k in range(30):
        trace(exp, "once", f"i{k}", [(1, 1 if k % 10 < 3 else 2)], budget="9s", best_known=1)
        for run in range(10):
            trace(exp, "often", f"i{k}", [(1, 1 if run < 3 else 2)], budget="9s", best_known=1)
    assert {name: row["x"] for name, row in by(exp.curves("cactus")).items()} == {"once": 9, "often": 9}
    assert column(exp.curves("profile", target="0%"), "y") == approx([0.3, 0.3])


def test_one_run_against_many_of_a_copy_is_no_win_by_the_skew_of_their_differences(exp):
    """A single run fails in a fifth of its tries, so none of 7 does so a fifth of the time."""
    record(exp, {"a": [5] * 7, "b": {f"i{k:03}": [5] * 8 + [None] * 2 for k in range(7)}})
    answer = exp.compare("b", "a", require="no-regression")
    assert (only(answer)["p"], only(answer)["verdict"], answer.method["met"]) == (2 / 2**7, "undecided", True)
    assert "shuffling the runs does not confirm it" in str(answer)


def test_a_suite_with_a_single_run_among_unequal_counts_is_tested_on_its_instances(exp):
    a = {f"i{k}": [1, 9] if k else [1] for k in range(8)}
    answer = record(exp, {"a": a, "b": {name: list(range(20, 30)) for name in a}}).compare(scope="suite")
    assert (only(answer)["p"], only(answer)["pairs"]) == (2 / 2**8, 8)
    assert "a single run has no variance" in str(answer)


def test_a_few_failed_runs_do_not_take_their_instances_from_a_margin(exp):
    runs = {
        solver: {f"i{k}": [100] * 19 + [100 if (k + own) % 3 else None] for k in range(40)}
        for own, solver in enumerate("ab")
    }
    assert "not-worse" in passed(record(exp, runs))


def test_a_named_test_that_cannot_fail_is_refused_by_a_gate(exp):
    record(exp, {"a": {f"i{k}": [200] * 10 for k in range(4)}, "b": {f"i{k}": [100] * 10 for k in range(4)}})
    with pytest.raises(incumbent.RefusedError, match="cannot fail"):
        exp.compare("a", "b", scope="suite", test="sign", require="no-regression")


def test_two_runs_against_many_show_too_little_of_their_spread_to_win(exp):
    answer = record(exp, {"a": {"i": [1, 1.01]}, "b": {"i": list(range(20, 30))}}).compare()
    assert (only(answer)["verdict"], "6 runs of each solver" in answer.notes[0]) == ("undecided", True)


def test_shuffled_ranks_on_one_instance_are_kruskal_and_wallis_test():
    runs = [[3, 1, 4, 1], [5, 9], [2, 6, 5, 3, 5]]
    solver = np.repeat([0, 1, 2], [4, 2, 5])
    p = ranks.shuffled_ranks_p(np.concatenate(runs).astype(float), np.zeros_like(solver), solver)
    assert p == approx(stats.kruskal(*runs).pvalue)


@pytest.mark.parametrize("more", [{"a": [None], "b": [1000]}, {"a": [None], "b": [None]}, {"a": [999], "b": [None]}])
def test_a_failure_does_not_turn_many_tiny_wins_into_a_verdict(exp, more):
    record(exp, {"a": [999] * 35 + [3000] * 4 + more["a"], "b": [1000] * 39 + more["b"]})
    assert only(exp.compare())["verdict"] == "undecided"


@pytest.mark.parametrize(("value", "verdict"), [(999, "undecided"), (900, "a_better")])
def test_a_few_failures_are_weighed_against_the_gains(exp, value, verdict):
    assert only(record(exp, {"a": [value] * 38 + [None] * 2, "b": [1000] * 40}).compare())["verdict"] == verdict


def test_one_failed_run_does_not_hide_the_losses_of_its_instance(exp):
    a = {f"i{k}": [None] + [3000] * 9 if k < 30 else [1000] * 10 for k in range(60)}
    b = {f"i{k}": [None] + [1000] * 9 if k < 30 else [1000] * 10 for k in range(60)}
    assert passed(record(exp, {"a": a, "b": b})) == []
    assert only(exp.compare())["ratio_solved"] == approx(3**0.5)


def test_a_gate_needs_the_instances_that_the_rival_has_run(exp):
    record(exp, {"a": [900] * 35, "b": [1000] * 60})
    assert passed(exp) == []
    assert passed(exp, where="instance<i035") == list(GATES)


@pytest.mark.parametrize(("a", "b"), [(None, 0), (-1000, -1)])
def test_a_loss_counts_where_the_rival_is_at_zero_or_across_it(new, a, b):
    exp = record(new("max"), {"a": [a] * 20 + [100] * 40, "b": [b] * 20 + [100] * 40}, best_known=100)
    assert passed(exp) == []
    assert only(exp.compare(margin="1%"))["verdict"] == "b_better"


@pytest.mark.parametrize("error", [1, 0.5])
def test_a_solver_that_loses_nowhere_is_not_worse(exp, error):
    assert "not-worse" in passed(record(exp, {"a": [0] * 60, "b": [error] * 3 + [0] * 57}, best_known=0))


def test_gains_near_zero_do_not_hide_a_possible_loss_elsewhere(exp):
    record(exp, {"a": [1500.5] * 5 + [1000.5] * 40, "b": [1000.5] * 45}, best_known=1000.5)
    record(exp, {"a": {f"z{k}": [0] for k in range(15)}, "b": {f"z{k}": [1e-6] for k in range(15)}}, best_known=0)
    assert "not-worse" not in passed(exp)
    assert "but ratios rest on a shift or a floor on 15 instances" in exp.compare().headline
    with pytest.raises(incumbent.RefusedError, match="no reference for this --normalize"):
        passed(exp, normalize="gap")


def test_more_runs_on_an_easy_instance_do_not_lower_the_expected_running_time(exp):
    for solver, time, easy_runs in (("a", 1, 1), ("b", 2, 20)):
        trace(exp, solver, "hard", [(time, 5)], length=9, budget="9s")
        for _ in range(easy_runs):
            trace(exp, solver, "easy", [(time, 1)], length=9, budget="9s")
    for answer, name in ((exp.summary(target=1), "ert"), (exp.curves(kind="ert", target=1), "y")):
        assert {row["solver"]: row[name] for row in answer.rows} == approx({"a": 9 + 1, "b": 9 + 2})
        assert [row["success_rate"] for row in answer.rows] == [0.5, 0.5]
