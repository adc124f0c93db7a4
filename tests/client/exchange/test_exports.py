import re
import subprocess
import threading

import pyarrow.parquet as pq
import pytest

import incumbent
from incumbent.exchange import archives
from support import by, column, only, record, trace

SOLVER = """
import random
def solve(instance, run, skill):
    rng, f = random.Random(run.seed), run.wrap(lambda x: x + 1)
    if (run.seed + skill) % 11 == 0:
        raise RuntimeError("bad luck")
    while True:
        f(rng.random() ** skill)
"""
TABLES = "[solvers.s]\npython = 'solver:solve'\ngrid = { skill = [1, 3] }"
QUERIES = [
    *((query, {}) for query in ("status", "events", "stream", "sample", "summary", "compare", "rank", "plan", "audit")),
    ("runs", {"details": True}),
    ("compare", {"over_time": True}),
    *(("curves", {"kind": kind}) for kind in ("progress", "ert", "ecdf", "attainment", "profile", "cactus")),
]


@pytest.fixture
def made(project, bench):
    project.write("solver.py", SOLVER)
    return bench.run(project.experiment(TABLES, "evaluations = 50", instances=8, more="[design]\nruns = 12"))


@pytest.fixture
def other(own_store):
    with incumbent.connect(own_store) as connection:
        yield connection


def answers(exp):
    return [getattr(exp, query)(**options).to_json() for query, options in QUERIES]


def test_an_archive_restores_every_answer(made, other, tmp_path):
    made.delete(run=made.runs().rows[0]["run"])
    made.bench.run(tmp_path / "experiment.toml")
    made.export(tmp_path / "out")
    assert "skill" in (tmp_path / "out/experiment.toml").read_text()
    for _ in range(2):
        assert answers(other.import_results(tmp_path / "out")) == answers(made)
    assert other.import_results(tmp_path / "out", "copy").summary().rows == made.summary().rows
    assert (
        len(other.import_results(tmp_path / "out", "copy").runs().rows)
        == len(other.run(tmp_path / "experiment.toml").runs().rows)
        == 24
    )


def test_the_commands_of_an_archives_readme_work(made, project):
    project("export", made.name, "out")
    project.folder /= "out"
    for command in re.findall(r"^incumbent (.*)", (project.folder / "README.md").read_text(), re.MULTILINE):
        project(*command.split())
    subprocess.run(["rm", "-r", project.folder.parent / "restored"], check=True)


def test_archives_from_separate_machines_merge_without_duplicates(bench, other, name, tmp_path):
    here, there = (each.experiment(name, sense="min") for each in (bench, other))
    record(here, {"s": {"i": [1, 2]}}).export(tmp_path / "here")
    record(there, {"s": {"i": [3]}}).export(tmp_path / "there")
    merged = bench.import_results([tmp_path / "there", tmp_path / "here"])
    assert [(row["repeat"], row["value"]) for row in merged.sample().rows] == [(1, 1), (2, 2), (3, 3)]
    record(other.experiment("max", sense="max"), {"s": [1]}).export(tmp_path / "max")
    with pytest.raises(incumbent.ConflictError, match="senses"):
        bench.import_results(tmp_path / "max", name)
    (tmp_path / "here/events.parquet").write_bytes(b"PAR1")
    with pytest.raises(incumbent.InputError, match="checksum"):
        other.import_results(tmp_path / "here")


def test_a_backup_is_consistent_while_runs_are_being_written(other, project, own_store, bench):
    names, stop = [f"{project.name}/../=1", f"{project.name}b"], threading.Event()

    def write():
        experiments = [other.experiment(name, sense="min") for name in names]
        while not stop.wait(0.001):
            for exp in experiments:
                trace(exp, "s", "i", [(n, -n) for n in range(20)])

    writer = threading.Thread(target=write)
    writer.start()
    while len(other.status().rows) < 2 or min(column(other.status(), "runs")) < 5:
        pass
    project("export", "--all", "backup", "--store", own_store)
    stop.set()
    writer.join()
    assert len(list(project.folder.glob(f"backup/*/{archives.MANIFEST}"))) == 2
    project("import", "backup")
    runs = [bench.experiment(name).runs().rows for name in names]
    assert len(runs[0]) - len(runs[1]) in (0, 1)
    assert len(bench.experiment(names[0]).events().rows) == 20 * len(runs[0]) > 0


def test_tables_are_exported_as_text_that_no_spreadsheet_runs(exp, tmp_path, bench):
    record(exp, {"=1+1": {"@x": [-1e-300]}})
    for file in ("out.csv", "out.parquet"):
        exp.export(tmp_path / file)
    assert (tmp_path / "out.csv").read_text().splitlines()[1].startswith("'=1+1,unversioned,'@x,1,,finished,-1e-300,")
    assert pq.read_table(tmp_path / "out.parquet").select(["solver", "objective"]).to_pylist() == [
        {"solver": "=1+1", "objective": -1e-300}
    ]
    with pytest.raises(incumbent.InputError, match="already there"):
        exp.export(tmp_path)


def test_deleting_asks_first_and_crashed_runs_are_made_again(made, project):
    crashed = len(made.runs(status="crashed").rows)
    for reply, code in (("", 1), ("y\n", 0)):
        with project.start("delete", made.name, "--status", "crashed", stdin=subprocess.PIPE) as process:
            assert "crashed run" in process.communicate(reply)[1]
        assert (process.returncode, len(made.runs().rows)) == (code, 24 - crashed * (not code))
    assert f"made {crashed} runs" in project.run(code=1).stderr
    assert "deleted runs" in by(made.audit(), "check")
    made.delete(solver="s/skill=1")
    assert column(made.status(), "solver") == ["s/skill=3"]
    project("delete", made.name, "--yes")
    assert made.name not in by(made.bench.status(), "experiment")


def test_a_late_journal_cannot_bring_a_run_back_but_an_import_can(exp, tmp_path):
    record(exp, {"s": [1]}).export(tmp_path / "out")
    with exp.record("s", "i000") as run:
        assert exp.delete(solver="s") == 2
        run.report(5)
    assert not exp.runs().rows
    with pytest.warns(match="had been deleted"):
        assert only(exp.bench.import_results(tmp_path / "out").sample())["value"] == 1


def test_replay_matches_or_says_where_it_differs(made, project):
    run = made.runs(status="finished").rows[0]["run"][:8]
    assert "the replay matches" in project("replay", "experiment.toml", run).stdout
    project.write("solver.py", SOLVER.replace("x + 1", "x + 2"))
    said = project("replay", "experiment.toml", run, code=1).stdout
    assert "first differs at improvement 1" in said
    assert "the file now gives" in said
    assert len(made.runs().rows) == 24


def test_a_replay_that_crashes_does_not_match(project):
    body = "def solve(instance, run):\n    run.report(9, evaluations=1)\n    {}\n"
    project.function(body.format("run.report(5, evaluations=7)"))
    project.run()
    project.write("solver.py", body.format("raise RuntimeError"))
    assert "ended as crashed" in project("replay", "experiment.toml", project.rows()[0]["run"], code=1).stdout
    assert project.json("sql", "SELECT sum(evaluations) AS total, 1.5 AS x FROM runs")["rows"] == [
        {"total": 7, "x": 1.5}
    ]
