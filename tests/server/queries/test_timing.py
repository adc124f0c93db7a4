"""Answers on the CPU clock, and what they say of disturbed, replaced and retried runs."""

import csv

import pytest

import incumbent
from support import INF, by, column, only
from timed import Planned, losing

CPU = {"cpu_clock": True}
COUNTED = {"budget_seconds": None, "budget_evaluations": 100, "evaluations": 100}
WAY_OUT = "`incumbent run --retry` on a quiet machine"


def filled(bench, name, *, instances=12, first=None, every=None, **options):
    """a beats b everywhere. `first` changes a's first run, and `every` all runs."""
    plan = Planned(bench, name, instances=instances, **options)
    for solver, best in (("a", 5), ("b", 7)):
        reports = []
        for position in plan.places:
            own = (first or {}) if (solver, position) == ("a", 1) else {}
            fields = {"events": [(1, 10, 9), (3, 30, best + position / 100)]} | (every or {}) | own
            reports.append(plan.attempt(solver, position, **fields))
        plan.store(*reports)
    return plan


def notes_with(answer, words):
    return [note for note in answer.notes if words in note]


def findings(exp, **options):
    return {row["check"]: row["finding"] for row in exp.audit(**options).rows}


def test_cuts_and_targets_of_cpu_traces_are_in_cpu_seconds(bench, name):
    exp = filled(bench, name, instances=1, every=CPU).exp
    for options in ({"at": "2s"}, {"at": "2", "clock": "cpu"}, {"at": "2000ms", "clock": "cpu"}, {"at": "20%"}):
        answer = exp.sample(**options)
        assert column(answer, "value") == [9, 9]
        assert answer.method["clock"] == "cpu" and "CPU seconds" in answer.method["cut"]
    assert exp.sample().method["cut"] == "at 10 CPU seconds"
    assert exp.sample(at="20evals").method["cut"] == "at 20 evaluations"
    times = exp.sample(target="6")
    assert column(times, "value") == [3, 20]
    assert (times.method["value"], times.method["cut"]) == ("CPU time", "CPU seconds to reach 6, PAR2")
    assert exp.curves(cuts="1s,2s").method["x"] == "CPU seconds"
    assert "CPU seconds" in exp.curves(kind="ert").method["y"]
    assert exp.summary(columns="cpu_seconds").rows[0]["a cpu_seconds"] == 10
    with pytest.raises(incumbent.InputError, match="beyond the budget of a on i00, 10 CPU seconds"):
        exp.summary(at="11s")


def test_wall_seconds_are_refused_on_cpu_traces(bench, name):
    exp = filled(bench, name, instances=1, every=CPU | {"wall_seconds": 12}).exp
    for options in ({}, {"at": "2s"}, {"target": "optimal"}):
        with pytest.raises(incumbent.InputError, match="traced in CPU seconds"):
            exp.summary(clock="seconds", **options)
    with pytest.raises(incumbent.InputError, match="traces in CPU seconds"):
        exp.events(clock="seconds")
    with pytest.raises(incumbent.InputError, match="no column 'seconds'"):
        exp.summary(columns="seconds")


def test_cpu_and_wall_traces_are_never_mixed(bench, name):
    plan = Planned(bench, name)
    plan.store(plan.attempt("a", **CPU), plan.attempt("b"))
    for ask in (
        plan.exp.summary,
        plan.exp.compare,
        plan.exp.curves,
        lambda: plan.exp.sample(solvers="a", normalize="b"),
    ):
        with pytest.raises(incumbent.InputError, match="a on i00 was timed in CPU seconds and one of b on i00 in wall"):
            ask()
    assert [plan.exp.sample(solvers=solver).method["clock"] for solver in "ab"] == ["cpu", "seconds"]
    events = plan.exp.events()
    assert (events.method["clock"], column(events, "cpu_clock")) == ("evaluations", [True, False])


def test_listings_and_exports_say_which_seconds_are_cpu_time(bench, name, tmp_path):
    exp = filled(bench, name, instances=1, every=CPU).exp
    assert "cpu_clock" in str(exp.runs()) and notes_with(exp.runs(), "CPU seconds")
    assert column(exp.sql("SELECT DISTINCT cpu_clock FROM events"), "cpu_clock") == [True]
    exp.export(tmp_path / "events.csv", events=True)
    rows = csv.DictReader((tmp_path / "events.csv").read_text().splitlines())
    assert [row["cpu_clock"].lower() for row in rows] == 4 * ["true"]
    assert "CPU seconds" in exp.events().chart.svg


@pytest.fixture
def proofs(bench, name):
    """Wall traces with a budget of 10 s on 4 threads."""
    plan = Planned(bench, name, solvers="abcde", fixed={"budget.threads": "4"})
    plan.store(
        plan.attempt("a", status="optimal", seconds=8, cpu_seconds=7),
        plan.attempt("b", status="optimal", seconds=9.9, cpu_seconds=39),
        plan.attempt("c", seconds=10, cpu_seconds=3),
        plan.attempt("d", status="optimal", seconds=10.5, cpu_seconds=11),
        plan.attempt("e", status="optimal", seconds=6, cpu_seconds=48),
    )
    return plan.exp


def test_the_cpu_time_to_a_proof_is_limited_by_what_the_threads_could_use(proofs):
    answer = proofs.sample(clock="cpu", target="optimal", par=1)
    assert column(answer, "value") == [7, 39, 40, 40, 40]
    assert notes_with(answer, "the wall budget times 4 threads")
    assert column(proofs.sample(clock="cpu", target="optimal"), "value") == [7, 39, 80, 80, 80]
    assert column(proofs.sample(clock="cpu", target="optimal", at="20s"), "value") == [7, 40, 40, 40, 40]
    assert "more CPU time than the limit in 1 run of e" in proofs.summary(clock="cpu", target="optimal").headline
    assert column(proofs.curves(kind="cactus", clock="cpu"), "y") == [7, 39]
    ecdf = proofs.curves(kind="ecdf", clock="cpu", target="optimal", cuts="8s,40s", solvers="a,b")
    assert (column(ecdf, "y"), ecdf.method["x"]) == ([1, 1, 0, 1], "CPU seconds")
    assert proofs.summary(wide=True, clock="cpu", target="optimal").rows[0]["b mean"] == 39


def test_without_a_time_budget_a_run_with_no_proof_takes_infinite_cpu_time(bench, name):
    plan = Planned(bench, name, solvers="abc")
    plan.store(
        plan.attempt("a", status="optimal", cpu_seconds=70, **COUNTED),
        plan.attempt("b", cpu_seconds=1, **COUNTED),
        plan.attempt("c", status="optimal", **COUNTED),
    )
    assert column(plan.exp.sample(solvers="a,b", clock="cpu", target="optimal"), "value") == [70, INF]
    with pytest.raises(incumbent.InputError, match="c on i00 did not report CPU seconds"):
        plan.exp.sample(clock="cpu", target="optimal")


@pytest.mark.parametrize(
    ("query", "options"),
    [
        ("summary", {}),
        ("summary", {"at": "2s"}),
        ("summary", {"target": "6"}),
        ("summary", {"area": "primal"}),
        ("summary", {"target": "optimal", "columns": "gap"}),
        ("compare", {"over_time": True}),
        ("curves", {}),
        ("curves", {"kind": "ert"}),
        ("curves", {"kind": "ecdf"}),
    ],
)
def test_wall_traces_give_nothing_else_in_cpu_time(proofs, query, options):
    with pytest.raises(incumbent.InputError, match="only the time to a proof"):
        getattr(proofs, query)(clock="cpu", **options)


def test_a_disturbed_run_counts_but_stands_in_the_headline_and_stops_a_gate(bench, name, tmp_path):
    plan = filled(bench, name, first=losing(2))
    exp = plan.exp
    assert column(exp.summary(), "runs") == [12, 12]
    assert f"other work disturbed 1 run of a (use {WAY_OUT})" in exp.compare().headline
    assert WAY_OUT in exp.report(tmp_path / "report.md").headline
    assert findings(exp)["disturbed runs"].startswith("1 run of a")
    assert "disturbed" not in exp.summary(solvers="b").headline
    with pytest.raises(incumbent.RefusedError, match=f"1 disturbed run of a.*{WAY_OUT}$"):
        exp.compare("a", "b", require="better")

    plan.add("a", 1)
    answer = exp.compare("a", "b", require="better")
    assert answer.method["met"] and "disturbed" not in answer.headline
    assert notes_with(answer, "replaced by another attempt: 1 run of a") and not notes_with(answer, "seed")
    found = findings(exp)
    assert "1 attempt of a" in found["replaced attempts"]
    assert not found.keys() & {"disturbed runs", "repeated seeds"}


def test_a_crash_in_a_replaced_attempt_is_named(bench, name):
    plan = filled(bench, name, first=losing(2) | {"status": "crashed"})
    plan.add("a", 1)
    assert notes_with(plan.exp.compare("a", "b"), "Crashed in a disturbed attempt")
    assert "1 disturbed attempt of a crashed" in findings(plan.exp)["replaced crashes"]


def test_on_an_evaluation_budget_a_disturbance_matters_only_to_questions_about_seconds(bench, name):
    exp = filled(bench, name, every=COUNTED, first=losing(2)).exp
    gate = exp.compare("a", "b", require="better")
    assert gate.method["met"] and "isturbed" not in f"{gate.headline} {gate.notes} {findings(exp)}"
    assert "disturbed" not in exp.curves().headline
    for answer in (
        exp.summary(at="2s"),
        exp.summary(target="6", clock="seconds"),
        exp.curves(cuts="1s,2s"),
        exp.curves(kind="ecdf", cuts="1s,2s"),
        exp.compare(cuts="1s,2s"),
    ):
        assert "disturbed 1 run of a" in answer.headline
        assert notes_with(answer, 'clock = "seconds" under [analysis]')
    with pytest.raises(incumbent.RefusedError, match=r"under \[analysis\]"):
        exp.compare("a", "b", require="better", at="3s")


@pytest.mark.parametrize(
    ("first", "options", "matters"),
    [
        ({"evaluations": 40}, {"at": "35evals"}, False),
        ({"evaluations": 40}, {"at": "50evals"}, True),
        ({"evaluations": 40}, {"clock": "evaluations"}, True),
        ({"evaluations": 100, "seconds": 4}, {"clock": "evaluations"}, False),
        ({"evaluations": 40, "status": "optimal", "seconds": 4}, {"at": "50evals"}, False),
        ({"evaluations": 40, "status": "optimal", "seconds": 4}, {"clock": "cpu", "target": "optimal"}, False),
        ({"evaluations": 40, "status": "optimal", "seconds": 11}, {"clock": "cpu", "target": "optimal"}, True),
        ({"evaluations": 40}, {"clock": "cpu", "target": "optimal"}, True),
    ],
)
def test_on_another_clock_a_disturbance_matters_if_time_cut_the_run_short(bench, name, first, options, matters):
    every = {"budget_evaluations": 100, "evaluations": 100, "cpu_seconds": 3}
    exp = filled(bench, name, instances=2, every=every, first=first | losing(2)).exp
    assert ("disturbed 1 run of a" in exp.summary(**options).headline) == matters


def test_retrying_launders_no_crash(bench, name, tmp_path):
    plan = Planned(bench, name, instances=12)
    for position in plan.places:
        plan.store(
            plan.attempt("a", position, events=(), status="crashed"),
            plan.attempt("a", position, events=[(1, 1, 5 + position / 100)], retry=1),
            plan.attempt("b", position, events=[(1, 1, 7)]),
        )
    exp = plan.exp
    answer = exp.compare("a", "b", require="better")
    assert only(answer)["verdict"] == "a_better"
    assert not answer.method["met"] and "a crashes more often than b" in str(answer)
    assert notes_with(answer, "replaced by a retry")[0].endswith("12 runs of a.") and not notes_with(answer, "seed")
    found = findings(exp)
    assert found["retried crashes"].startswith("12 attempts of a") and "repeated seeds" not in found
    assert by(exp.status())["a"]["runs"] == 12
    page = exp.report(tmp_path / "report.html").data.decode()
    assert "In 12 of them, another attempt counts instead" in page


def test_a_wrong_answer_is_named_and_fails_a_gate_even_once_it_is_replaced(bench, name):
    plan = filled(bench, name, first=losing(2) | {"status": "invalid"})
    plan.add("a", 1)
    answer = plan.exp.compare("a", "b", require="better")
    assert not answer.method["met"]
    assert "wrong answers in 1 replaced attempt of a" in answer.headline
    assert notes_with(answer, "wrong answer in an attempt that was then replaced")
    assert findings(plan.exp)["replaced wrong answers"].startswith("1 replaced attempt of a")


@pytest.mark.parametrize(
    ("field", "words", "check"),
    [("pinned", "no cores of their own", "unequal pinning"), ("warmed_up", "no warm-up", "unequal warm-up")],
)
def test_runs_that_are_compared_on_time_should_be_protected_alike(bench, name, field, words, check):
    def is_said(suffix, first, every, **options):
        exp = filled(bench, name + suffix, instances=2, first=first, every=every).exp
        notes = notes_with(exp.summary(**options), words)
        assert bool(notes) == (check in findings(exp, **options))
        return [note.rpartition(": ")[2] for note in notes]

    assert is_said("differ", {field: False}, {field: True}) == ["1 run of a."]
    assert is_said("alike", {}, {field: False}) == []
    assert is_said("absent", {field: None}, {field: True}) == []
    assert is_said("counted", {field: False}, COUNTED | {field: True}) == []
    assert is_said("timed", {field: False}, COUNTED | {field: True}, at="2s") == ["1 run of a."]


@pytest.mark.parametrize(
    ("every", "is_said"),
    [
        ({"wall_seconds": 10}, True),
        ({"wall_seconds": 10, "lost_seconds": 0}, False),
        ({"wall_seconds": 10} | COUNTED, False),
        ({}, False),
    ],
)
def test_a_note_says_where_lost_time_could_not_be_measured(bench, name, every, is_said):
    answer = filled(bench, name, instances=1, every=every).exp.summary()
    assert bool(notes_with(answer, "cannot measure the time lost")) == is_said


@pytest.mark.parametrize(
    ("fields", "took"),
    [
        (
            COUNTED | {"events": [(1, 1200, 5)], "budget_evaluations": 1000, "evaluations": 1200},
            "1,200 evaluations with a budget of 1,000 evaluations",
        ),
        ({"events": [(10.5, 1, 5)], "seconds": 11, "solution": "[1]"}, "11 s with a budget of 10 s"),
        (CPU | {"events": [(10.5, 1, 5)], "seconds": 11}, "11 CPU seconds with a budget of 10 CPU seconds"),
    ],
)
def test_a_run_whose_only_report_came_too_late_says_so(bench, name, fields, took):
    plan = Planned(bench, name)
    plan.store(plan.attempt("a", killed=True, **fields), plan.attempt("b", killed=True, reason="its own", **fields))
    runs = by(plan.exp.runs())
    assert runs["a"]["objective"] is None
    assert runs["a"]["reason"] == f"it reported 5 too late to count, and nothing in time: it took {took}"
    assert runs["b"]["reason"] == "its own"
