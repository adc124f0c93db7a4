from pytest import approx

from support import by, column, only, record


def test_the_geometric_mean_does_not_depend_on_the_baseline(exp):
    record(exp, {"A1": [10, 20, 40], "A2": [20, 40, 10], "A3": [40, 10, 20]})
    for baseline in ("A3", "A2", "A1"):
        answer = exp.summary(normalize=baseline, solvers="A1,A2,A3")
        assert column(answer, "geomean") == approx([1, 1, 1])
    rows = [by(answer)[name] for name in ("A1", "A2", "A3")]
    assert [row["mean"] for row in rows] == approx([1, 1.42, 1.67], abs=0.005)
    assert [row["median"] for row in rows] == [1, 2, 0.5]
    assert only(exp.summary(normalize="A1", solvers="A2"))["median"] == 2


def test_values_that_are_not_positive_fall_back_to_the_primal_gap(exp):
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
