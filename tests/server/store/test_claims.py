"""Proofs and bounds are held against what is known."""

import pytest

from support import by, column, only


def claim(exp, solver, objective=None, *, instance="x", best_known=None, seconds=1, **said):
    with exp.record(solver, instance, budget="9s", best_known=best_known) as run:
        run.report(objective, seconds=seconds, **said)


def statuses(exp):
    return {name: row["status"] for name, row in by(exp.runs()).items()}


@pytest.mark.parametrize("status", ["infeasible", "unbounded"])
@pytest.mark.parametrize("rival", [50, None])
def test_denying_an_optimum_that_the_table_has_is_invalid(exp, status, rival):
    for k in range(8):
        claim(exp, "liar", instance=f"i{k}", best_known=50, status=status, seconds=0.01)
        claim(exp, "honest", rival, instance=f"i{k}", status="optimal" if rival else None)
    answer = exp.compare("liar", "honest", target="optimal", require="better")
    assert statuses(exp)["liar"] == "invalid"
    assert (only(answer)["verdict"], answer.method["met"]) == ("b_better" if rival else "undecided", False)
    assert "liar gave wrong answers in 8 of 8 runs" in answer.headline


@pytest.mark.parametrize(
    ("known", "said", "is_wrong"),
    [
        (50, {"objective": 20, "status": "optimal"}, True),
        (50, {"objective": 49, "status": "optimal"}, True),
        (50, {"objective": 49, "status": "optimal", "gap": 0.03}, False),
        (50, {"objective": 49, "status": "optimal", "absolute_gap": 1}, False),
        (15.79, {"objective": 15.786, "status": "optimal"}, False),
        (15.79, {"objective": 15.77, "status": "optimal"}, True),
        (50, {"objective": 51, "status": "optimal"}, False),
        (50, {"status": "optimal"}, True),
        (50, {"objective": 20, "bound": 30}, True),
        (50, {"objective": 20, "bound": 50}, False),
    ],
)
@pytest.mark.parametrize(("sense", "sign"), [("max", 1), ("min", -1)])
def test_a_claim_past_the_best_known_value_is_no_proof_and_no_bound(new, sense, sign, known, said, is_wrong):
    exp = new(sense)
    claim(exp, "other", sign * 10, best_known=sign * known)
    claim(exp, "s", **{name: sign * value if name in ("objective", "bound") else value for name, value in said.items()})
    row, summary = by(exp.runs())["s"], exp.summary(target="optimal")
    assert ("s gave wrong answers in 1 of 1 run" in summary.headline) == is_wrong
    assert by(summary)["s"]["success_rate"] == ("status" in said and not is_wrong)
    assert (row["bound"] is not None) == ("bound" in said and not is_wrong)
    assert row["objective"] == (sign * said["objective"] if "objective" in said else None)
    if is_wrong:
        assert "bound" not in exp.curves().table.column_names
        assert not exp.compare("s", "other", require="no-regression").method["met"]


def test_the_table_is_suspect_where_all_provers_agree_against_it(new):
    exp = new("max")
    for solver in "ab":
        claim(exp, solver, 20, best_known=50, status="optimal")
    assert statuses(exp) == {"a": "optimal", "b": "optimal"}
    assert "the best-known value is suspect on 1 instance" in exp.summary(target="optimal").headline
    claim(exp, "c", 21)
    assert statuses(exp) == {"a": "finished", "b": "finished", "c": "finished"}


@pytest.mark.parametrize(
    "said",
    [
        {"status": "infeasible"},
        {"objective": 60, "status": "optimal"},
        {"objective": 70, "bound": 60},
        {"status": "unbounded"},
    ],
)
def test_runs_that_contradict_each_other_get_no_verdict_until_that_is_settled(exp, said):
    for k in range(9):
        claim(exp, "a", **(said if k == 0 else {"objective": 50, "status": "optimal"}), instance=f"i{k}", seconds=0.1)
        claim(exp, "b", 50, status="optimal", instance=f"i{k}")
    answer = exp.compare("a", "b", target="optimal", require="no-regression")
    assert (only(answer)["verdict"], answer.method["met"]) == ("undecided", False)
    assert "runs contradict each other on 1 instance" in answer.headline
    assert "doubtful proofs" in column(exp.audit(), "check")
    assert exp.compare("a", "b", target="optimal", require="better", where="instance!=i0").method["met"]
    claim(exp, "c", instance="i0", best_known=50)
    assert "a gave wrong answers in 1 of 9 runs" in exp.compare("a", "b", target="optimal").headline


def test_an_archive_holds_what_was_claimed_and_not_what_was_judged(bench, exp, name, tmp_path):
    claim(exp, "s", 80, best_known=50, bound=80, status="optimal")
    exp.export(tmp_path / "a.zip")
    copy = bench.import_results(tmp_path / "a.zip", name + "-copy")
    assert statuses(copy) == {"s": "finished"}
    claim(copy, "other", best_known=80)
    assert (statuses(copy)["s"], by(copy.runs())["s"]["bound"]) == ("optimal", 80)


def test_a_proof_of_the_best_known_value_stands_against_an_unverified_record(exp):
    for k in range(8):
        claim(exp, "a", 100, instance=f"i{k}", best_known=100, status="optimal")
        claim(exp, "b", 105, instance=f"i{k}")
        claim(exp, "c", 90, instance=f"i{k}")
    assert column(exp.compare(), "verdict") == ["a_better", "undecided", "undecided"]


@pytest.mark.parametrize(("said", "rival"), [("unbounded", None), ("invalid", "infeasible")])
def test_an_instance_that_is_left_out_hides_nothing_from_a_gate(bench, name, said, rival):
    table = {
        "solver": ["a", "b"] * 9,
        "instance": [k // 2 for k in range(18)],
        "objective": [None, None if rival else 2] + [1, 2] * 8,
        "status": [said, rival or "finished"] + ["finished"] * 16,
    }
    answer = bench.import_table(table, name, sense="min").compare("a", "b", require="better")
    assert (only(answer)["verdict"], answer.method["met"]) == ("a_better", False)
    assert "it leaves out 1 instance" in answer.headline
