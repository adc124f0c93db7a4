import math
import os
import random

import numpy as np
import pytest
from pytest import approx

import incumbent
from incumbent_proto.seeds import seed_for
from oracles import bayes_factor
from support import by, column, only


def noisy(name, mean, deviation=1.0):
    return lambda instance, run: run.report(mean + random.Random(f"{name}{run.seed}").gauss(0, deviation))


def experiment(name, solvers, runs=100, **more):
    instances = {"generate": lambda seed: seed, "sense": "min"}
    return {
        "name": name,
        "instances": instances,
        "design": {"runs": runs},
        "budget": {"seconds": 9},
        "solvers": solvers,
    } | more


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_solvers_two_standard_deviations_apart_are_decided_as_soon_as_a_class_can_be(bench, name, seed):
    spec = experiment(name, {"a": noisy("a", 100), "b": noisy("b", 102)}, design={"runs": 100, "seed": seed})
    exp = bench.run(spec, until_decided=True, jobs=2)
    positions = column(exp.runs(), "position")
    answer = exp.compare("a", "b", require="better")
    assert 30 <= max(positions) <= 33
    assert (answer.method["met"], "anytime-valid" in answer.headline) == (True, True)
    assert len(bench.run(spec, until_decided=True).runs().rows) == len(positions)
    assert only(bench.run(spec).compare())["test"] == "permutation"


def test_a_beaten_solver_stops_and_the_rest_end_as_equivalent(bench, name):
    solvers = {"a": noisy("a", 1000), "b": noisy("b", 1000), "slow": noisy("c", 1100)}
    exp = bench.run(
        experiment(name, solvers, 500, analysis={"baseline": "slow"}), until_decided=True, margin="1%", jobs=1
    )
    assert {label: row["runs"] for label, row in by(exp.status()).items()} == {
        "a": approx(61, abs=1),
        "b": approx(61, abs=1),
        "slow": approx(30, abs=1),
    }
    assert column(exp.compare(baseline="", margin="1%"), "verdict") == ["equivalent", "a_better", "a_better"]
    assert exp.compare().method["margin"] is None, "the margin of one race is no default"


def test_a_finite_pool_ends_the_evidence_about_the_class(project):
    project.write("s.py", "import random\ndef solve(instance, run, mean):\n    run.report(mean + random.random())")
    project.experiment(
        "[solvers.s]\npython = 's:solve'\ngrid = { mean = [1, 5] }", instances=4, more="[design]\nruns = 60"
    )
    assert "all are run once" in project.run("--until-decided").stderr
    assert len(project.rows()) == 8
    assert "Decided" in project.run("--until-decided", "--set", "analysis.scope=suite").stderr
    assert len(project.rows()) < 40


def test_an_unfinished_experiment_uses_the_complete_prefix_and_the_t_mixture(bench, name):
    def stops(instance, run):
        if run.seed == lost:
            os.kill(os.getppid(), 9)
        noisy("b", 101)(instance, run)

    lost = seed_for(1, "lambda-0033", 1)
    exp = bench.run(experiment(name, {"a": noisy("a", 100), "b": stops}, 36))
    a, b = (np.log(column(exp.sample(solvers=solver), "value")[:32]) for solver in "ab")
    row = only(exp.compare())
    assert (row["pairs"], row["p"]) == approx((32, min(1, 1 / bayes_factor(a - b))))
    assert [bayes_factor(a - b - math.log(row[end])) for end in ("low", "high")] == approx([20, 20])
    assert exp.compare(over_time=True).method["anytime_valid"]
    with pytest.raises(incumbent.RefusedError, match="finished"):
        exp.compare("a", "b", require="no-regression")


def test_after_a_failure_the_evidence_is_a_bet_on_superiority(bench, name):
    solvers = {"a": noisy("a", 100), "b": lambda instance, run: None}
    exp = bench.run(experiment(name, solvers, analysis={"scope": "suite"}), until_decided=True, jobs=1)
    row = only(exp.compare())
    wealth = [np.mean([(1 + sign * f) ** n for f in (0.02, 0.1, 0.3, 0.6, 0.9) for sign in (1, -1)]) for n in range(20)]
    assert (row["effect"], row["pairs"]) == ("superiority", next(n for n, each in enumerate(wealth) if each >= 20))
    assert (row["p"], row["low"] > 0.5) == (approx(1 / wealth[row["pairs"]]), True)


def test_a_race_on_too_few_instances_to_stop_early_is_a_fixed_design(bench, name):
    exp = bench.run(experiment(name, {"a": noisy("a", 100), "b": noisy("b", 110)}, 12), until_decided=True)
    assert (only(exp.compare())["verdict"], only(exp.compare())["p"]) == ("a_better", 2 / 2**12)


def test_a_verdict_after_a_raised_plan_says_so(bench, name):
    solvers = {"a": noisy("a", 100), "b": noisy("b", 110)}
    assert "`run --until-decided`" in bench.run(experiment(name, solvers, 4)).compare().headline
    assert "the plan was raised after results were in" in bench.run(experiment(name, solvers, 8)).compare().headline
    assert "raised" not in bench.run(experiment(name, solvers, 50), until_decided=True).compare().headline


def test_a_design_that_can_show_nothing_is_named_before_it_is_run(project):
    project.write("s.py", "def solve(instance, run, value):\n    run.report(value)")
    project.experiment("[solvers.s]\npython = 's:solve'\ngrid = { value = [1, 5] }", instances=10)
    assert "cannot show a difference" not in project.run().stderr
    said = project.run("--set", "analysis.alpha=0.001", "--set", f"name={project.name}-strict").stderr
    assert said.startswith("warning: this design cannot show a difference at α = 0.001, which takes 11 ")
