"""Runs of unequal budgets, and runs that stop at a target."""

import pytest

import incumbent
from support import by, column, only, trace


def full_study(exp, short=()):
    for k in range(12):
        trace(exp, "a", f"i{k}", [(0.5, 150), (30, 110)], budget="60s")
        trace(exp, "b", f"i{k}", [(0.5, 200), (30, 100)], budget="1s" if k in short else "60s")
    return exp


def test_a_trial_run_shortens_nothing(exp):
    full_study(exp)
    for k in range(10):
        trace(exp, "b", f"i{k}", [(0.5, 200)], budget="1s")
    answer = exp.compare("a", "b", require="no-regression")
    assert (only(answer)["verdict"], answer.method["met"], answer.method["cut"]) == ("b_better", False, "at 60 s")
    assert "not counted: 10 runs of b" in answer.notes[0]
    assert column(exp.summary(normalize="b"), "runs") == [12, 12]
    assert "unequal budgets" in column(exp.audit(), "check")


def test_longer_runs_of_one_solver_are_not_mixed_in(exp):
    trace(full_study(exp), "a", "i0", [(500, 90)], budget="600s")
    assert column(exp.summary(), "failed") == [0, 0]
    assert only(exp.sample(solvers="a", where="instance=i0"))["value"] == 90


def test_a_shortened_cut_is_in_the_headline_and_a_gate_needs_it_stated(exp):
    full_study(exp, short=range(10))
    for answer in (exp.compare(), exp.summary(), exp.rank(), exp.curves()):
        assert "runs are cut at 1 s, the shorter budget of b" in answer.headline
    with pytest.raises(incumbent.RefusedError, match="--at"):
        exp.compare("a", "b", require="better")
    assert exp.compare("a", "b", require="better", at="1s").method["met"]


def stopping_at(target, name, **analysis):
    def solver(evaluations, value):
        def solve(instance, run):
            run.report(200, evaluations=1)
            run.report(value, evaluations=evaluations)

        return solve

    return {
        "name": name,
        "instances": {"generate": lambda seed: incumbent.Instance(seed, best_known=100), "sense": "min"},
        "design": {"runs": 8},
        "budget": {"evaluations": 1000, "target": target},
        "solvers": {"fast": solver(30, 100.9), "slow": solver(900, 100.2)},
        "analysis": analysis,
    }


@pytest.mark.parametrize("target", ["1%", "+1", 101])
def test_runs_that_stop_at_a_target_are_measured_by_their_time_to_it(bench, name, target):
    exp = bench.run(stopping_at(target, name))
    assert exp.compare().headline.startswith("fast beats slow on this class of instances: 30 times lower evaluation")
    assert only(exp.compare(at="100%"))["ties"] == 8
    assert column(exp.curves(cuts="100%", normalize="none", statistic="mean"), "y") == [101, 101]
    assert column(exp.summary(area="primal"), "solver") == ["fast", "slow"]
    with pytest.raises(incumbent.InputError, match="stopped at the target"):
        exp.compare(target="0.5%")


def test_a_problems_shift_for_its_objective_does_not_reach_times(bench, name):
    def solve(instance, run):
        run.report(0, status="optimal")

    spec = {
        "name": name,
        "instances": {"problem": "maxsat", "params": {"variables": 3, "clauses": 2}},
        "design": {"runs": 2},
        "budget": {"seconds": 9},
        "solvers": {"s": solve},
    }
    assert "with a shift of 1" in str(bench.run(spec).summary())
    assert bench.run(spec | {"analysis": {"target": "optimal"}}).summary().method["shift"] == 0


def test_a_summary_of_times_has_the_budget_of_the_verdict(exp):
    full_study(exp, short=range(12))
    assert {name: row["par"] for name, row in by(exp.summary(target=120)).items()} == {"a": 2, "b": 2}
