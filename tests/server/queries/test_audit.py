import random

import pytest

import incumbent
from incumbent_proto import pb
from incumbent_proto.events import EVENT
from support import column, record, trace

RNG = random.Random(1)
GOOD, BAD = ([RNG.uniform(low, low + 5) for _ in range(20)] for low in (100, 120))


def raw(exp, solver, recorder, **end):
    start = pb.Start(
        experiment=exp.name, solver={"name": solver}, instance={"name": "x"}, recorder=recorder.id, budget_seconds=1
    )
    report = pb.RunReport(
        run=exp.name + solver, start=start, events=EVENT.pack(0, 0, 100, 0), end=pb.End(events=1, **end)
    )
    exp.bench.channel.call("Record", pb.RecordRequest(recorders=[recorder], reports=[report]))


def machines(exp, *described, **end):
    for solver, each in zip("ab", described, strict=True):
        raw(exp, solver, pb.Recorder(id=exp.name + solver, cores=2, **each), **end if solver == "a" else {})


def repeats(exp, values, **options):
    record(exp, {"a": {"x": values}, "b": {"x": [110, 111]}}, **options)


@pytest.mark.filterwarnings("ignore:.*kept but not counted")
@pytest.mark.parametrize(
    ("spoil", "found"),
    [
        (lambda exp: None, set()),
        (
            lambda exp: [record(exp, {s: {"x": [1]}}, budget=f"{n}s") for s, n in (("a", 8), ("b", 9))],
            {"unequal budgets"},
        ),
        (lambda exp: record(exp, {"a": [99]}), {"unequal run counts"}),
        (lambda exp: repeats(exp, [1, 2], seed=1), {"repeated seeds"}),
        (lambda exp: repeats(exp, [100, 100]), {"seed ignored"}),
        (lambda exp: machines(exp, {"cpu": "x"}, {"cpu": "y"}), {"mixed hardware"}),
        (lambda exp: machines(exp, {"jobs": 3}, {"jobs": 2}), {"overloaded machine"}),
        (lambda exp: machines(exp, {}, {}, status=pb.RUN_STATUS_CRASHED), {"crashed runs"}),
        (lambda exp: machines(exp, {}, {}, status=pb.RUN_STATUS_INVALID), {"invalid runs"}),
        (lambda exp: machines(exp, {}, {}, verified=True), {"unverified runs"}),
        (lambda exp: [record(exp, {"a": GOOD}, params={"t": t}) for t in (1, 2)], {"unequal tuning"}),
        (lambda exp: record(exp, {"c": BAD}).delete(solver="c"), {"deleted runs"}),
        (lambda exp: record(exp, {"c": [1.0001 * value for value in GOOD]}), {"tiny difference"}),
    ],
)
def test_each_fault_is_found_alone(exp, spoil, found):
    spoil(record(exp, {"a": GOOD, "b": BAD}))
    answer = exp.audit()
    assert set(column(answer, "check")) == found
    assert all(advice in str(answer) for advice in column(answer, "advice"))


def test_few_instances_and_a_verdict_that_rests_on_one(exp):
    assert column(record(exp, {"a": GOOD[:6], "b": BAD[:6]}).audit(), "check") == [
        "few instances",
        "rests on one instance",
    ]


def test_a_winner_that_changes_with_the_cut(exp):
    for k, value in enumerate(GOOD):
        trace(exp, "a", f"i{k}", [(0.1, value + 50)], budget="9s")
        trace(exp, "b", f"i{k}", [(0.1, value + 99), (2, value)], budget="9s")
    assert column(exp.audit(), "check") == ["winner changes"]


def test_a_raised_plan_and_missing_runs(project, bench):
    file = project.function("def solve(instance, run):\n    run.report(run.seed)", instances=10)
    bench.run(file)
    exp = bench.run(file, set={"design.runs": 12})
    exp.delete(run=exp.runs().rows[0]["run"])
    assert {"plan raised", "missing runs"} <= set(column(exp.audit(), "check"))


@pytest.mark.parametrize(("sense", "bound", "false"), [("min", 9, False), ("min", 11, True), ("max", 9, True)])
def test_a_bound_that_a_solution_beats_is_pointed_out(new, sense, bound, false):
    exp = record(new(sense), {"a": {"x": [10]}})
    with exp.record("b", "x") as run:
        run.report(bound=bound)
    assert ("false bounds" in column(exp.audit(), "check")) == false


def test_a_claim_of_infeasibility_beside_a_solution_is_pointed_out(exp):
    with record(exp, {"a": {"x": [10]}}).record("b", "x") as run:
        run.report(status="infeasible")
    assert "doubtful proofs" in column(exp.audit(), "check")


@pytest.mark.parametrize(("margin", "is_tiny"), [("5", False), ("25", True), ("19%", False), ("21%", True)])
def test_a_difference_is_tiny_by_the_margins_own_kind(exp, margin, is_tiny):
    record(exp, {"a": [100] * 12, "b": [120] * 12})
    assert ("tiny difference" in str(exp.audit(margin=margin))) == is_tiny


@pytest.mark.parametrize("options", [{"baseline": "nope"}, {"at": "99s"}, {"normalize": "gap", "at": "5evals"}])
def test_a_mistake_in_the_options_is_an_error_and_no_clean_bill(exp, options):
    for solver in "ab":
        trace(exp, solver, "i", [(1, 5)], budget="9s")
    with pytest.raises(incumbent.InputError):
        exp.audit(**options)


def test_verdicts_that_cannot_be_checked_are_a_finding(exp):
    answer = record(exp, {"a": [None, *GOOD[1:]], "b": BAD}).audit(effect="ratio")
    assert column(answer, "check") == ["verdicts not checked"]
