"""What a release has stored must open in every later one.

`python tests/test_stored.py` and `python tests/stored/make_study.py` add this version's samples. A released one never
changes.
"""

import hashlib
import json
import random
import tarfile
import tempfile
from importlib.metadata import version
from pathlib import Path
from unittest.mock import patch

import duckdb
import pytest

import incumbent
from incumbent.recording.budget import Budget
from incumbent.recording.journal import Journal
from incumbent.recording.run import Run
from incumbent_proto import pb
from support import Project, by, column, only, stop_server, trace, unpack

SAMPLES = Path(__file__).with_name("stored")
RELEASED = {
    "0.1.0-study.tar.xz": "411e2d14fddc228707cfb64818534265",
    "0.1.0.tar.xz": "b06cf003441e1da24b3a22f2a7ff415b",
}
TRACES = {"a": [(0.5, 7.25), (1.5, 1e-300)], "b": [(0.25, 9.0)]}


def make(folder):
    with incumbent.connect(folder / "store") as bench:
        known = incumbent.Instance(name="i", best_known=0, features={"size": 3})
        exp = bench.experiment("e", sense="min", instances=[known])
        for solver, events in TRACES.items():
            trace(exp, solver, "i", events, seed=2**64 - 1, budget="2s", version="v1")
        with exp.record("c", "i") as run:
            run.report(1, seconds=1, evaluations=5, bound=0.5, solution=[1, 2], status="optimal", absolute_gap=1)
        exp.export(folder / "archive")
    stop_server(folder / "store")
    start = pb.Start(experiment="e", solver={"name": "waiting"}, instance={"name": "i", "sense": pb.SENSE_MIN})
    with Run(journal := Journal(folder / "store" / "journal", "0" * 16), start, Budget()) as run:
        run.report(4, seconds=1)
    journal.close()


def test_released_samples_never_change():
    assert {name: hashlib.sha256((SAMPLES / name).read_bytes()).hexdigest()[:32] for name in RELEASED} == RELEASED


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("*[0-9].tar.xz")), ids=lambda path: path.name)
def test_a_store_its_journal_and_its_archive_open_whole(sample, own_store):
    unpack(sample, own_store.parent)
    with incumbent.connect(own_store) as bench:
        assert column(bench.experiment("e").events(solvers="waiting"), "objective") == [4]
        for exp in (bench.experiment("e"), bench.import_results(own_store.with_name("archive"), "restored")):
            runs = by(exp.runs(details=True, where="size=3"))
            for solver, events in TRACES.items():
                assert [(row["seconds"], row["objective"]) for row in exp.events(solvers=solver).rows] == events
                assert [runs[solver][key] for key in ("seed", "budget_seconds", "version")] == [2**64 - 1, 2, "v1"]
            proof = [runs["c"][key] for key in ("status", "bound", "evaluations", "solution")]
            assert proof == ["optimal", 0.5, 5, "[1,2]"]
            assert only(exp.sample(solvers="a", target="+1"))["value"] == 1.5
            assert column(exp.stream(1), "instance") == ["i"]


@pytest.fixture(params=sorted(SAMPLES.glob("*-study.tar.xz")), ids=lambda path: path.name)
def study(request, tmp_path):
    """The sample's folder as a project, and what its release listed. A token that a solver printed is now hidden."""
    unpack(request.param, tmp_path)
    text = (tmp_path / "listed.json").read_text()
    tokens = json.loads(text)["tokens"]
    experiments = json.loads(text.replace(tokens["write"], "inc_(hidden)"))["experiments"]
    yield Project(tmp_path, tmp_path / ".incumbent", ""), tokens, experiments
    stop_server(tmp_path / ".incumbent")


def assert_listed(exp, expected):
    found = {name: exp.sql(f"FROM {name} ORDER BY ALL") for name in ("instances", "solvers")}
    found |= {"runs": exp.runs(details=True), "events": exp.events(), "status": exp.status()}
    for name, rows in expected.items():
        earlier = [row for row in found[name].rows if row.get("solver") != "waiting"]
        earlier = [row for row in earlier if row.get("instance") not in ("long", "cut")]
        assert [{key: row[key] for key in rows[0]} for row in earlier] == rows, (exp.name, name)


def test_a_whole_study_and_its_backup_list_what_their_release_listed(study, own_store):
    project, _, experiments = study
    with incumbent.connect(project.folder / ".incumbent") as bench, incumbent.connect(own_store) as restored:
        restored.import_results(project.folder / "backup")
        for each in (bench, restored):
            for name, expected in experiments.items():
                assert_listed(each.experiment(name), expected)
            findings = by(each.experiment("planned").audit(), "check")
            assert "12 runs of search/skill=3" in findings["deleted runs"]["finding"]
            assert "from 12 to 16" in findings["plan raised"]["finding"]
            assert each.experiment("race").compare().method["anytime_valid"]


def test_large_solutions_survive_an_upgrade(own_store):
    unpack(SAMPLES / "0.1.0.tar.xz", own_store.parent)
    solution = "".join(random.Random(1).choices("aü€😀", k=700_000))
    with duckdb.connect(own_store / "store.duckdb") as database:
        database.execute("UPDATE runs SET solution = ?, log = 'short' WHERE solver = 'a'", [solution])
    with incumbent.connect(own_store) as bench:
        runs = by(bench.experiment("e").runs(details=True))
    assert [(runs[name]["solution"], runs[name]["log"]) for name in "ab"] == [(solution, "short"), (None, None)]


def test_an_unchanged_experiment_makes_no_run_after_an_upgrade(study):
    project, *_ = study
    assert "made 0 runs, and had 32" in project("run", "planned.toml", code=1).stderr
    project("run", "race.toml", "--until-decided")  # It stopped after 15 pairs, and a verdict now takes 30.
    runs = json.loads(project("runs", "race", "--json").stdout)["rows"]
    assert len({run["version"] for run in runs}) == 2 and all(run["counted"] for run in runs)
    assert "made 0 runs" in project("run", "race.toml", "--until-decided").stderr
    assert "made 2 runs" in project("run", "planned.toml", "--set", "design.runs=17", code=1).stderr


def test_what_waited_or_was_refused_is_delivered_after_an_upgrade(study):
    project, *_ = study
    with incumbent.connect(project.folder / ".incumbent") as bench:
        exp, gone = bench.experiment("recorded"), bench.experiment("gone", sense="min")
        assert column(exp.runs(solvers="waiting"), "status") == ["interrupted", "finished"]
        assert column(exp.events(solvers="waiting"), "objective") == 2 * [-step for step in range(3000)]
        assert "Nothing waits" in project("deliver", "--refused").stdout
        assert column(gone.sample(), "value") == [2]


def test_tokens_keep_their_roles_after_an_upgrade(study, serve):
    project, tokens, _ = study
    address = serve("--store", project.folder / ".incumbent").address
    roles = {row["name"]: row["role"] for row in json.loads(project("token", "list", "--json").stdout)["rows"]}
    assert roles == {"read": "read", "write": "write", "admin": "admin", "last": "write"}
    with pytest.raises(incumbent.AccessError, match="revoked"):
        incumbent.connect(address, token=tokens["revoked"])
    with incumbent.connect(address, token=tokens["write"]) as bench, pytest.raises(incumbent.AccessError):
        bench.experiment("race").delete()
    with incumbent.connect(address, token=tokens["admin"]) as bench:
        assert bench.experiment("race").delete() == 30


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as scratch,
        patch("incumbent.recording.journal.describe_process", lambda _: pb.Recorder()),
    ):
        make(root := Path(scratch))
        SAMPLES.mkdir(exist_ok=True)
        with tarfile.open(SAMPLES / f"{version('incumbent')}.tar.xz", "w:xz") as out:
            for path in sorted(path for kind in ("*.duckdb", "*.segment", "archive/*") for path in root.rglob(kind)):
                out.add(path, path.relative_to(root))


def test_a_budget_enters_the_checksum_of_an_imported_run_as_it_did_in_the_first_release():
    assert repr(Budget(10.0)) == "Budget(seconds=10.0, evaluations=None, target=None, threads=1, memory=None)"
