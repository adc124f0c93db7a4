"""How a run was timed, which of its attempts counts, and what a runner is told to make."""

import csv
import itertools
import json
import math
from types import SimpleNamespace

import pytest
from pyarrow import parquet

import incumbent
from incumbent.exchange.tables import open_tables
from incumbent_proto import pb
from support import ROOT, column, only, unpack
from timed import Planned, losing

TIMING = {
    "cpu_clock": True,
    "retry": 2,
    "wall_seconds": 12.5,
    "lost_seconds": 1.5,
    "disturbed": True,
    "pinned": False,
    "warmed_up": True,
}
UNTIMED = dict.fromkeys(TIMING) | {"cpu_clock": False, "retry": 0, "disturbed": False}
CRASH = {"status": "crashed"}


@pytest.fixture
def plan(bench, name):
    return Planned(bench, name)


def timing(rows):
    return [{key: row[key] for key in TIMING} for row in rows]


def kept(response):
    assert response.HasField("protections")
    return response.protections.warm_up, response.protections.pin


def test_how_a_run_was_timed_is_listed_exported_and_restored(plan, tmp_path):
    plan.store(plan.attempt("a", **TIMING), plan.attempt("b"))
    for path in ("archive", "runs.csv", "runs.parquet"):
        plan.exp.export(tmp_path / path)
    restored = plan.bench.import_results(tmp_path / "archive", f"{plan.name}-restored")
    for exp in (plan.exp, restored):
        assert timing(exp.runs(details=True).rows) == [TIMING, UNTIMED]
        assert timing(exp.sql("FROM runs ORDER BY solver").rows) == [TIMING, UNTIMED]
    assert timing(parquet.read_table(tmp_path / "runs.parquet").to_pylist()) == [TIMING, UNTIMED]
    first, _ = timing(csv.DictReader((tmp_path / "runs.csv").read_text().splitlines()))
    assert {key: json.loads(text.lower()) for key, text in first.items()} == TIMING
    # The first release takes format 1 only, so it refuses this archive instead of dropping these columns.
    assert json.loads((tmp_path / "archive" / "incumbent-archive.json").read_text())["format"] == 2


def test_the_runs_of_the_first_release_say_nothing_of_their_timing(own_store):
    unpack(ROOT / "tests" / "stored" / "0.1.0.tar.xz", own_store.parent)
    with incumbent.connect(own_store) as bench:
        for exp in (bench.experiment("e"), bench.import_results(own_store.with_name("archive"), "restored")):
            assert timing(exp.runs(solvers=["a", "b"]).rows) == [UNTIMED, UNTIMED]


def test_sql_reads_the_tables_that_a_server_of_the_first_release_sends(tmp_path):
    unpack(ROOT / "tests" / "stored" / "0.1.0.tar.xz", tmp_path)

    def parts(_, request):
        return [pb.FilePart(name=name, data=(tmp_path / "archive" / name).read_bytes()) for name in request.files]

    old = SimpleNamespace(flush=lambda: None, channel=SimpleNamespace(parts=parts))
    with open_tables(old, "e", texts=True) as database:
        assert timing(database.sql("FROM runs").to_arrow_table().to_pylist()) == 3 * [UNTIMED]
        assert database.sql("SELECT DISTINCT cpu_clock FROM events").fetchall() == [(False,)]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"wall_seconds": -1}, "negative or not finite"),
        ({"wall_seconds": math.inf}, "negative or not finite"),
        ({"wall_seconds": 1, "lost_seconds": math.nan}, "negative or not finite"),
        ({"lost_seconds": 1}, "not its wall time"),
        ({"wall_seconds": 1, "disturbed": True}, "does not say how much"),
        (losing(1, wall=0), "does not say how much"),
        ({"retry": 2**32 - 1}, "retried 1,000,000 times at most"),
    ],
)
def test_timing_that_makes_no_sense_is_refused(plan, fields, message):
    (refusal,) = plan.refusals(plan.attempt("a", **fields), plan.attempt("b"))
    assert message in refusal
    assert column(plan.exp.runs(), "solver") == ["b"]


@pytest.mark.parametrize(
    ("attempts", "counts"),
    [
        ([{}, {}], 0),
        ([losing(1), {}, {}], 1),
        ([losing(1), CRASH], 1),
        ([losing(1) | CRASH, {}], 1),
        ([losing(3), losing(1) | CRASH, losing(2)], 1),
        ([losing(1, wall=2), losing(3, wall=10)], 1),
        ([losing(1), losing(1)], 0),
        ([losing(1), {"status": "interrupted"}], 0),
        ([{"wall_seconds": 10, "lost_seconds": 0.4}, {"wall_seconds": 10, "lost_seconds": 0}], 0),
        ([CRASH, {}], 0),
        ([CRASH, {"retry": 1}, {"retry": 2}], 1),
        ([CRASH, CRASH | {"retry": 1}], 1),
        ([CRASH, losing(5) | {"retry": 1}], 1),
        ([CRASH, losing(5) | {"retry": 1}, CRASH | {"retry": 1}], 2),
        ([CRASH, {"status": "interrupted", "retry": 1}], 0),
        ([{"status": "invalid"}, {"retry": 1}], 0),
        ([losing(5), {"retry": 1}], 0),
    ],
)
def test_which_attempt_counts_whatever_the_order_of_arrival(bench, name, attempts, counts):
    orders = list(itertools.permutations(range(len(attempts))))
    plan = Planned(bench, name, instances=len(orders))
    expected = set()
    for position, order in enumerate(orders, 1):
        reports = [plan.attempt("a", position, **fields) for fields in attempts]
        plan.store(*(reports[index] for index in order))
        expected.add(reports[counts].run)
    rows = plan.exp.runs().rows
    assert len(rows) == len(orders) * len(attempts)
    assert {row["run"] for row in rows if row["counted"]} == expected


def test_of_unplanned_runs_with_one_seed_the_earliest_counts(plan):
    reports = [plan.attempt(**losing(2) | CRASH), plan.attempt(), plan.attempt(retry=1)]
    for report in reports:
        report.start.position = 0
    plan.store(*reports)
    assert column(plan.exp.runs(), "counted") == [True, False, False]


def test_a_retry_asks_for_crashed_and_disturbed_runs(bench, name):
    plan = Planned(bench, name, instances=4)
    plan.store(
        plan.attempt("a", 1, **CRASH),
        plan.attempt("a", 1, retry=1, **CRASH | losing(2)),
        plan.attempt("b", 1, **losing(2)),
        plan.attempt("a", 2, **CRASH),
        plan.attempt("a", 2, retry=1, **losing(2)),
        plan.attempt("b", 2, status="invalid"),
        plan.attempt("a", 3, **CRASH),
        plan.attempt("a", 3, retry=1),
        plan.attempt("b", 3, **losing(2)),
        plan.attempt("b", 3),
        plan.attempt("a", 4),
    )

    def told(**fields):
        response = plan.declare(**fields)
        missing = [(place.position, list(place.solvers), list(place.retries)) for place in response.missing]
        return missing, response.done, response.failed

    assert told() == ([(4, [1], [])], 7, 2)
    assert told(retry=True) == ([(1, [0, 1], [2, 0]), (2, [0], [1]), (4, [1], [])], 4, 1)


@pytest.mark.parametrize(
    ("analysis", "missing"),
    [({}, 0), ({"at": "50evals"}, 0), ({"at": "50%"}, 0), ({"at": "2s"}, 1), ({"clock": "seconds"}, 1)],
)
def test_a_disturbed_run_on_evaluations_is_retried_only_for_a_question_about_time(bench, name, analysis, missing):
    plan = Planned(bench, name, solvers="a", **analysis)
    plan.add(budget_seconds=None, budget_evaluations=100, **losing(2))
    assert len(plan.declare(retry=True).missing) == missing


def test_an_experiment_keeps_the_protections_of_its_first_run(plan):
    assert kept(plan.declare({"pin": True})) == (False, True)
    plan.add(status="interrupted")
    assert kept(plan.declare({"warm_up": True})) == (True, False)
    plan.add()
    assert kept(plan.declare({"pin": True})) == (True, False)
    plan.bench.experiment(plan.name, instances=["i00"])
    assert kept(plan.declare({})) == (True, False)
    with pytest.raises(incumbent.ConflictError, match=r"with a warm-up and on any core.*upgrade"):
        plan.declare(None)


def test_an_experiment_that_an_old_runner_began_stays_unprotected(plan):
    assert kept(plan.declare(None)) == (False, False)
    plan.add()
    assert kept(plan.declare()) == kept(plan.declare(None)) == (False, False)


def test_an_experiment_of_the_first_release_stays_unprotected(tmp_path, own_store):
    unpack(ROOT / "tests" / "stored" / "0.1.0-study.tar.xz", tmp_path)
    with incumbent.connect(own_store) as bench:
        bench.import_results(tmp_path / "backup")

        def declare(**fixed):
            design = {"pool": ["x"], "runs": 1, "fixed": fixed}
            request = pb.DeclareRequest(experiment="planned", design=design, protections={"warm_up": True, "pin": True})
            return bench.channel.call("Declare", request)[0]

        assert kept(declare(**{"budget.cpu_seconds": "none"})) == (False, False)


def test_a_cpu_budget_cannot_join_runs_that_had_none(bench, name):
    plan = Planned(bench, name, fixed={"budget.seconds": "none", "budget.evaluations": "100"})
    plan.request.design.fixed["budget.cpu_seconds"] = "2"
    with pytest.raises(incumbent.ConflictError, match=r"budget\.cpu_seconds .* from none to 2"):
        plan.declare()


def test_protections_survive_an_archive_and_must_agree_in_a_merge(plan, tmp_path):
    bench = plan.bench
    plan.add()
    plan.exp.export(tmp_path / "archive")
    alike, unlike, empty = (Planned(bench, f"{plan.name}-{suffix}") for suffix in ("alike", "unlike", "empty"))
    alike.add("b")
    unlike.declare(None)
    unlike.add("b")
    empty.declare({})

    for target in (alike.name, empty.name, f"{plan.name}-new"):
        bench.import_results(tmp_path / "archive", target)
        plan.request.experiment = target
        assert kept(plan.declare({})) == (True, True)
    with pytest.raises(incumbent.ConflictError, match=r"with a warm-up and on cores of their own.*no warm-up"):
        bench.import_results(tmp_path / "archive", unlike.name)
    assert only(unlike.exp.runs())["solver"] == "b"
