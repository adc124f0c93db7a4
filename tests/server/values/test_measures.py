import random
from itertools import product

import numpy as np
import pytest
from pytest import approx

import incumbent
from support import INF, by, column, only, record, trace


def test_a_cut_takes_the_best_at_or_before_it(exp):
    trace(exp, "s", "i", [(10, 9), (50, 4)], "evaluations")
    assert [only(exp.sample(at=f"{n}evals"))["value"] for n in (9, 10, 49, 50)] == [INF, 9, 9, 4]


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
    record = np.minimum(costs[:, -1:], 10)  # Some runs beat the best-known value.
    with np.errstate(invalid="ignore"):
        gaps = np.where(costs == record, 0, (costs - record) / np.maximum(abs(costs), abs(record)))
    gaps[(np.sign(costs) != np.sign(record)) | np.isinf(costs)] = 1
    assert column(exp.sample(area="primal"), "value") == approx(gaps.sum(axis=1))
    heights = 1 - (np.log10(np.clip(costs - record, 1e-8, 1e8)) + 8) / 16
    assert column(exp.sample(area="aocc"), "value") == approx(heights.mean(axis=1))


def test_an_event_without_an_evaluation_count_is_placed_at_the_next_known_one(exp):
    with exp.record("s", "i") as run:
        run.report(evaluations=2)
        run.report(9)
        run.report(8, evaluations=10)
    assert [only(exp.sample(at=f"{n}evals"))["value"] for n in (9, 10)] == [INF, 8]


def test_a_hit_after_the_budget_is_a_miss(exp):
    for at in (4, 10.2):
        trace(exp, "s", "i", [(at, 1)], budget="10s")
    answer = exp.summary(target=1)
    assert (only(answer)["par"], only(answer)["success_rate"]) == (12, 0.5)
    assert "hits: s 1 of 2" in answer.headline
    trace(exp, "exact", "i", [(10, 1)], budget="10s")
    assert only(exp.sample(target=1, solvers="exact"))["value"] == 10


def test_the_primal_integral(exp):
    trace(exp, "s", "i", [(1, 200), (4, 125), (6, 100)], budget="10s", best_known=100)
    assert only(exp.summary(area="primal"))["mean"] == approx(2.9)
    assert [only(exp.sample(target=target))["value"] for target in ("25%", "24.9%", "+100", "optimal")] == [4, 6, 1, 20]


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


def test_an_area_is_refused_where_there_are_only_proofs(exp):
    with exp.record("s", "i") as run:
        run.report(status="infeasible")
    with pytest.raises(incumbent.InputError, match="no objectives"):
        exp.summary(area="primal")


def test_under_an_area_a_run_fails_if_it_has_no_solution_by_the_cut(exp):
    for at in (1, 3):
        trace(exp, "s", "i", [(at, 5)], budget="4s")
    assert [only(exp.summary(area="primal", at=at))["failed"] for at in ("0.5s", "2s", "4s")] == [2, 1, 0]


def test_ties_hold_in_curves_and_over_time(exp):
    for k in range(12):
        trace(exp, "a", f"i{k}", [(1, 100)], budget="4s")
        trace(exp, "b", f"i{k}", [(1, 100.001)], budget="4s")
    assert set(column(exp.compare(cuts="2s,4s"), "verdict")) == {"a_better"}
    assert set(column(exp.compare(cuts="2s,4s", ties=1e-4), "verdict")) == {"undecided"}
    assert column(exp.curves(cuts="2s,4s", ties=1e-4), "y") == [1, 1, 1, 1]


@pytest.mark.parametrize("sense", ["min", "max"])
@pytest.mark.parametrize(
    "options",
    [{}, {"ties": 0.1}, {"floor": 60}, {"shift": 10}, {"normalize": "none"}, {"normalize": "gap", "statistic": "mean"}],
    ids=str,
)
def test_a_summary_is_a_curve_with_one_cut(new, sense, options):
    exp, rng = new(sense), random.Random(4)
    for solver, k, _ in product("ab", range(5), range(2)):
        values = sorted((rng.uniform(50, 100) for _ in range(4)), reverse=sense == "min")
        best_known = 50 if sense == "min" else 100
        trace(exp, solver, f"i{k}", list(zip((1, 3, 5, 7), values, strict=True)), budget="8s", best_known=best_known)
    points = {(row["solver"], row["x"]): row["y"] for row in exp.curves(cuts="2s,6s", **options).rows}
    for at in (2, 6):
        for solver, row in by(exp.summary(at=f"{at}s", **options)).items():
            assert points[solver, at] == approx(row[options.get("statistic", "geomean")])
