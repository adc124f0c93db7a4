import math
from itertools import product

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import incumbent
from incumbent_proto import pb
from incumbent_proto.events import EVENT
from support import column, corpus, only, record, trace


def compared(exp, a, b, **options):
    return only(record(exp, {"a": a, "b": b}).compare("a", "b", **options))


@pytest.mark.parametrize("size", [3, 12, 30, 70])
def test_equal_solvers_are_undecided(exp, size):
    values = [0.1 * k for k in range(1, size + 1)]
    row = compared(exp, values, values)
    assert (row["p"], row["estimate"], row["verdict"], row["ties"]) == (1, 1, "undecided", size)
    assert row["low"] <= 1 <= row["high"]


def test_five_instances_cannot_reach_significance(exp):
    answer = record(exp, {"a": [1, 2, 3, 4, 5], "b": [2, 3, 4, 5, 6]}).compare("a", "b")
    assert (only(answer)["verdict"], only(answer)["p"]) == ("undecided", 1 / 16)
    assert "6 instances are the least that can reach 5%" in answer.notes[0]
    assert "would settle it" in answer.headline


def test_one_failure_does_not_reverse_a_verdict(new):
    a, b = [999] * 70 + [1100] * 30, [1000] * 100
    assert compared(new(), a, b)["verdict"] == "b_better"
    answer = record(new(), {"a": [*a[:-1], None], "b": b}).compare("a", "b")
    assert (only(answer)["verdict"], only(answer)["effect"]) == ("undecided", "superiority")
    assert "but on the 99 instances that both solved, b has" in answer.headline


@pytest.mark.parametrize(("sense", "words"), [("min", "a beats b"), ("max", "b beats a")])
def test_the_verdict_reads_in_the_direction_of_the_objective(new, sense, words):
    answer = record(new(sense), {"a": [80] * 10, "b": [100] * 10}).compare()
    size = "20.0% lower" if sense == "min" else "25.0% higher"
    assert answer.headline.startswith(f"{words} on this class of instances: {size} objective (95% interval ")
    assert "10 instances, one run each · won 10, tied 0, lost 0 · exact permutation test, p = 0.002" in str(answer)
    assert only(answer)["estimate"] == approx(0.8 if sense == "min" else 1.25)


def test_ten_wins_of_ten_by_superiority(exp):
    row = compared(exp, [-1] * 10, [0] * 10, effect="superiority")
    assert (row["effect"], row["estimate"], row["low"], row["high"]) == ("superiority", 1, approx(0.66, abs=0.005), 1)


def test_all_pairs_get_holms_correction(exp):
    record(exp, {"a": [1] * 8, "b": [2] * 7 + [1], "c": [3] * 6 + [2, 1]})
    assert column(exp.compare(), "p") == [2 / 2**7, 2 / 2**7, 2 / 2**6]
    assert column(exp.compare(), "p_adjusted") == [6 / 2**7] * 3
    assert column(exp.compare(correction="bonferroni"), "verdict") == ["a_better", "a_better", "undecided"]
    assert [(row["a"], row["b"]) for row in exp.compare(baseline="b").rows] == [("a", "b"), ("c", "b")]


def test_repeated_runs_are_not_more_instances(exp):
    runs = {f"i{k}": [1 + n / 100 for n in range(10)] for k in range(4)}
    row = compared(exp, runs, {name: [2 * value for value in values] for name, values in runs.items()})
    assert (row["p"], row["low"], row["high"]) == (1 / 8, 0, math.inf)
    assert only(exp.compare(scope="suite"))["verdict"] == "a_better"


def test_unknown_names_get_a_suggestion(exp):
    record(exp, {"annealing": [1], "tabu": [2]})
    with pytest.raises(incumbent.NotFoundError, match="did you mean 'annealing'"):
        exp.compare("anealing", "tabu")


def test_the_sign_test(exp):
    row = compared(exp, [1] * 128 + [3] * 32, [2] * 160, test="sign", alternative="better")
    assert (row["p"], row["verdict"]) == (approx(4.211e-15, rel=1e-3), "a_better")


@pytest.mark.parametrize(
    ("a", "b", "options", "p"),
    [
        pytest.param(
            [2, 5, 6, 7, 9, 10],
            [1, 3, 4, 8],
            {"test": "permutation", "effect": "difference", "alternative": "worse"},
            27 / 210,
            id="T2",
        ),
        pytest.param([5, 6, 7, 8], [1, 2, 3, 4], {"test": "mann-whitney"}, 1 / 35, id="T3"),
        pytest.param(
            [1, 2, 2, 3, 3], [2, 3, 4, 4, 5, 5], {"test": "mann-whitney", "alternative": "better"}, 1 / 33, id="T4"
        ),
        pytest.param(
            [0.1, 0.2],
            [0.3, 0],
            {"test": "permutation", "effect": "difference", "alternative": "worse"},
            2 / 3,
            id="T7",
        ),
        pytest.param([1] * 9 + [5], [1] * 3 + [5] * 7, {"test": "fisher", "target": 1}, 83 / 4199, id="T8"),
    ],
)
def test_exact_tests_on_one_instance(exp, a, b, options, p):
    assert compared(exp, {"i": a}, {"i": b}, **options)["p"] == approx(p, rel=1e-12)


@pytest.mark.parametrize(
    ("differences", "alternative", "p"),
    [pytest.param([1, -1, 2, 3], "worse", 3 / 16, id="T5"), pytest.param(range(1, 61), "two-sided", 2**-59, id="T6")],
)
def test_wilcoxons_test(exp, differences, alternative, p):
    options = {"test": "wilcoxon", "effect": "difference", "alternative": alternative}
    assert compared(exp, [10 + d for d in differences], [10] * len(differences), **options)["p"] == approx(p, abs=0)


def test_runs_are_paired_by_instance_and_not_by_row(exp):
    a, b = {f"i{k}": [k] for k in range(1, 6)}, {f"i{k}": [7 - k] for k in (4, 2, 5, 1, 3)}
    assert compared(exp, a, b, effect="difference")["p"] == 5 / 8


def test_a_significant_but_tiny_difference_is_equivalence(new):
    b = [1000 + k for k in range(200)]
    a = [0.9999 * value for value in b]
    assert compared(new(), a, b, margin="0.5%")["verdict"] == "equivalent"
    assert compared(new(), a, b, margin="0.005%")["verdict"] == "a_better"
    assert compared(new(), a, b, margin="1")["verdict"] == "equivalent"
    assert compared(new(), a[:29], b[:29], margin="0.5%")["verdict"] == "a_better", "too few pairs"
    assert compared(new(), [None] * 5 + a[5:], b, margin="0.5%")["verdict"] != "equivalent", "a fails more often"


def test_unequal_run_counts_on_fixed_instances_use_welchs_test(exp):
    a, b = [1, 4, 2, 8], [5, 9, 7, 7, 30, 12]
    row = compared(exp, {"i": a}, {"i": b}, effect="difference")
    assert (row["test"], row["p"]) == ("welch", approx(stats.ttest_ind(a, b, equal_var=False).pvalue))


@pytest.mark.parametrize("scope", ["class", "suite"])
def test_the_bootstrap_is_close_to_students_test_on_normal_data(exp, scope):
    a, b = np.random.default_rng(1).normal([[10], [10.4]], size=(2, 60))
    runs = [list(side) if scope == "class" else {"i": list(side)} for side in (a, b)]
    expected = stats.ttest_rel(a, b) if scope == "class" else stats.ttest_ind(a, b)
    row = compared(exp, *runs, test="bootstrap", effect="difference")
    assert (row["p"], row["low"], row["high"]) == approx((expected.pvalue, *expected.confidence_interval()), abs=0.015)


def test_families_of_instances_count_once(exp):
    for k in range(40):
        record(exp, {"a": {f"i{k}": [1 + k / 100]}, "b": {f"i{k}": [2]}}, features={"family": k % 4, "big": k > 19})
    assert only(exp.compare(unit="family"))["p"] == 2 / 2**4
    assert only(exp.compare(unit="family", where="family=1"))["p"] == 2 / 2**10
    assert [(row["big"], row["p_adjusted"]) for row in exp.compare(by="big").rows] == [
        (False, 4 / 2**20),
        (True, 4 / 2**20),
    ]
    assert len(exp.compare(per_instance=True).rows) == 40
    means = [np.mean([1 + k / 100 for k in range(family, 40, 4)]) for family in range(4)]
    assert only(exp.summary(solvers="a", unit="family", normalize="none"))["sd"] == approx(np.std(means, ddof=1))


NOISE = [1000 + 7 * k % 5 for k in range(40)]


@pytest.mark.parametrize(
    ("new_values", "passes"),
    [
        ([990] * 40, {"better", "no-regression", "not-worse"}),
        ([1002] * 40, {"no-regression", "not-worse"}),
        ([1004] * 40, {"no-regression", "not-worse"}),
        ([800, 1250] * 20, {"no-regression"}),
        ([1020] * 40, set()),
        ([990] * 34 + [None] * 6, set()),
        ([999] * 28 + [1200] * 11 + [None], set()),
    ],
)
def test_gates_between_two_versions_of_a_solver(exp, new_values, passes):
    record(exp, {"s": NOISE}, version="main")
    record(exp, {"s": new_values}, version="branch")
    gates = ("better", "no-regression", "not-worse")
    assert {gate for gate in gates if exp.compare("s", "s@main", require=gate, margin="0.5%").method["met"]} == passes
    assert column(exp.summary(by="version"), "version") == ["main", "branch"]
    assert only(exp.compare(by="version"))["a"] == "s@branch"


def test_a_gate_is_an_exit_code(exp, project):
    record(exp, {"a": [1] * 9, "b": [2] * 9}).status()
    project("compare", exp.name, "a", "b", "--require", "better")
    assert (
        "b is shown to be worse" in project("compare", exp.name, "b", "a", "--require", "no-regression", code=3).stdout
    )
    assert "--margin" in project("compare", exp.name, "a", "b", "--require", "not-worse", code=2).stderr


def test_times_from_different_cpus_are_pointed_out_and_refused_by_a_gate(bench, exp):
    batch = pb.RecordRequest(recorders=[pb.Recorder(id=exp.name + cpu, cpu=cpu) for cpu in "ab"])
    for cpu, k in product("ab", range(8)):
        start = pb.Start(
            experiment=exp.name,
            solver={"name": cpu},
            instance={"name": str(k)},
            recorder=exp.name + cpu,
            budget_seconds=1,
        )
        batch.reports.add(
            run=f"{exp.name}{cpu}{k}", start=start, events=EVENT.pack(0, 0, ord(cpu), 0), end={"events": 1}
        )
    bench.channel.call("Record", batch)
    assert "different models of CPU" in exp.compare().headline
    with pytest.raises(incumbent.RefusedError, match="CPU"):
        exp.compare("a", "b", require="better")


T13 = {"a": [999] * 70 + [1100] * 30, "b": [1000] * 100}


def test_one_zero_does_not_reverse_a_verdict(exp):
    answer = record(exp, {solver: [*values, 0] for solver, values in T13.items()}).compare("a", "b", require="better")
    assert (only(answer)["verdict"], answer.method["met"]) == ("b_better", False)


def test_one_failure_does_not_reverse_a_lead_over_time(exp):
    record(exp, T13 | {"a": [*T13["a"][:-1], None]}, budget="9s")
    assert column(exp.compare(over_time=True, cuts="5s,9s"), "verdict") == ["undecided"] * 2


def test_ranks_do_not_crown_a_solver_that_loses_the_comparison(exp):
    answer = record(exp, T13).rank()
    assert "cannot be told apart" in answer.headline
    assert "b ranks no better than a, but beats it" in answer.notes[-1]


def test_failing_on_most_of_a_small_suite_is_no_equivalence(exp):
    record(
        exp, {"old": {f"i{k}": [5] * 30 for k in range(5)}, "new": {f"i{k}": [None if k else 5] * 30 for k in range(5)}}
    )
    answer = exp.compare("new", "old", scope="suite", margin="1%", require="not-worse")
    assert (only(answer)["verdict"], answer.method["met"]) == ("b_better", False)


def test_a_shorter_budget_is_no_advantage(exp):
    for solver, budget in (("short", "1s"), ("long", "100s")):
        for k in range(8):
            trace(exp, solver, f"i{k}", [(0.5, 5), (50, 4)], budget=budget, best_known=1)
    assert only(exp.compare(target="0%"))["p"] == 1
    with pytest.raises(incumbent.InputError, match="smaller budget"):
        exp.summary(solvers="long", normalize="short")


def test_a_one_sided_test_in_the_wrong_direction_promises_nothing(exp):
    headline = record(exp, {"a": [125] * 12, "b": [100] * 12}).compare("a", "b", alternative="better").headline
    assert headline.endswith("b has 20.0% lower objective (one-sided 95% bound: at most 20.0%)")


def test_a_history_of_versions_takes_no_second_solver(exp):
    with pytest.raises(incumbent.InputError, match="takes no B"):
        record(exp, {"a": [1], "b": [1]}).compare("a", "b", by="version")


@pytest.mark.parametrize("unit", ["instance", "run"])
def test_one_outlier_does_not_hide_a_loss_in_a_sample_too_large_to_permute(bench, name, unit):
    size = 21_000
    table = {"solver": ["a"] * size + ["b"] * size, "instance": ["i"] * 2 * size, unit: [*range(size)] * 2}
    exp = bench.import_table(table | {"objective": [1e6] * size + [2e6] + [1e6 + 1] * (size - 1)}, name, sense="min")
    answer = exp.compare("b", "a", require="no-regression")
    assert "approximation" in answer.method["computed"] and not answer.method["met"]
    assert only(answer)["verdict"] == "b_better"


def test_the_name_of_the_objective_cannot_garble_a_verdict(bench, exp):
    bench.channel.call("Declare", pb.DeclareRequest(experiment=exp.name, objective="twins"))
    headline = record(exp, {"a": [10] * 8, "b": [20] * 8}).compare("b", "a").headline
    assert headline.startswith("a beats b on this class of instances: 50.0% lower twins (")


def test_wilcoxons_test_is_on_the_differences_unless_ratios_are_asked_for(exp):
    b = [10 + k for k in range(12)] + [1000 + k for k in range(12)] + [500] * 50
    a = [value - 1 for value in b[:12]] + [value + 1 for value in b[12:24]] + b[24:]
    row = compared(exp, a, b, test="wilcoxon")
    assert (row["p"], row["verdict"]) == (stats.wilcoxon(a, b).pvalue, "undecided")
    assert only(exp.compare(test="wilcoxon", effect="ratio"))["verdict"] == "a_better"


def test_a_small_p_needs_the_interval_to_agree(exp):
    """The flips take the differences to be symmetric, and three losses among many gains show that they are not."""
    a, b = [98.0] * 57 + [110.0, 114.0, 118.0], [100.0] * 60
    answer = record(exp, {"a": a, "b": b}).compare("a", "b")
    row = only(answer)
    assert (row["p"] < 0.05, row["low"] < 1 < row["high"], row["verdict"]) == (True, True, "undecided")
    assert only(exp.compare(test="permutation"))["verdict"] == "a_better"
    assert not exp.compare("b", "a", require="no-regression").method["met"]


def test_one_huge_gain_does_not_undo_a_win(exp):
    row = compared(exp, [99] * 28 + [100.1, 0.001], [100] * 30)
    assert (row["verdict"], row["high"] < 1) == ("a_better", True)


def test_a_headline_names_the_leading_group(exp):
    record(exp, {"a": [1, 2] * 5, "b": [2, 1] * 5, "c": [3] * 10, "d": [4] * 10})
    assert exp.compare().headline == (
        "a and b lead on this class of instances, and none of them is shown to beat another; c and d are each beaten"
    )


def test_an_objective_named_like_a_verb_has_no_side_effect(bench, exp):
    bench.channel.call("Declare", pb.DeclareRequest(experiment=exp.name, objective="wins"))
    assert ": 50.0% lower wins (" in record(exp, {"a": [10] * 8, "b": [20] * 8}).compare().headline


def test_ties_hold_in_every_query(exp):
    for k in range(10):
        trace(exp, "a", f"i{k}", [(1, 1000)], budget="9s", best_known=1000)
        trace(exp, "b", f"i{k}", [(1, 1000.5)], budget="9s", best_known=1000)
    assert column(exp.compare(ties=0.01), "ties") == [10]
    assert column(exp.compare(ties=0.01, over_time=True, cuts="9s"), "verdict") == ["undecided"]
    assert column(exp.curves(ties=0.01, cuts="9s"), "y") == [1, 1]


def test_a_verdict_on_a_scenario_uses_the_fields_average(bench, name):
    exp = bench.import_results(corpus("results/aslib/SAT11-HAND"), name)
    figures = {row["solver"]: row["mean"] for row in exp.summary().rows}
    a, b = (next(solver for solver in figures if solver.startswith(start)) for start in ("MPhaseSAT_", "SAT09ref"))
    assert figures[b] == approx(25589.27, abs=0.005)
    row = only(exp.compare(a, b))
    assert (row["effect"], row["estimate"]) == ("difference", approx(figures[a] - figures[b]))
    assert row["verdict"] != "a_better"


def test_solvers_that_were_not_compared_are_not_called_equivalent(exp):
    record(exp, {"a": [1000] * 40, "b": [1008] * 40, "c": [992] * 40})
    assert exp.compare(baseline="a", margin="1%").headline.endswith("b is equivalent to a and c is equivalent to a")
