"""What is said of runs that fail, and what is done about them."""

import pytest

REPORT = """echo '{"objective": 1}'"""


def test_a_solver_whose_runs_all_crash_alike_stops_after_a_few(project):
    project.write("solver.py", "def solve(instance, run):\n    raise KeyError(f'no licence for {run.seed}')")
    project.write("sound.sh", f"#!/bin/sh\n{REPORT}", executable=True)
    project.experiment("[solvers.s]\npython = 'solver:solve'\n[solvers.sound]\ncommand = './sound.sh'", instances=20)
    message = project.run("--jobs", 1, code=1).stderr
    assert "s stops, since its first 5 runs all crashed alike: KeyError: 'no licence" in message
    assert [len(project.rows("runs", "--solvers", name)) for name in ("s", "sound")] == [5, 20]
    assert "made 15 runs" in project.run(code=1).stderr
    assert "made 20 runs" in project.run("--retry", code=1).stderr


def test_a_race_is_broken_off_when_a_solver_is_given_up(project):
    project.write("sound.sh", f"#!/bin/sh\n{REPORT}", executable=True)
    project.experiment("[solvers.s]\ncommand = 'false'\n[solvers.sound]\ncommand = './sound.sh'", instances=40)
    assert "The race is broken off" in project.run("--until-decided", "--jobs", 1, code=1).stderr
    assert len(project.rows()) <= 10


def test_a_solver_that_has_worked_once_makes_all_its_runs(project):
    project.script(f"[ -e worked ] && exit 1\ntouch worked\n{REPORT}", instances=10)
    assert "made 10 runs" in project.run("--jobs", 1, code=1).stderr


def test_retrying_makes_only_crashes_again_and_launders_none(project):
    project.write("base.sh", f"#!/bin/sh\n{REPORT}", executable=True)
    project.write("flaky.sh", f'#!/bin/sh\n[ "$(cat "$1")" -lt 10 ] && [ ! -e mended ] && exit 1\n{REPORT}', True)
    solvers = "[solvers.base]\ncommand = './base.sh'\n[solvers.flaky]\ncommand = './flaky.sh {instance}'"
    project.experiment(solvers, instances=30)
    project.run(code=1)
    project.run(code=1)
    assert "made 10 runs" in project.run("--retry", code=1).stderr
    project.write("mended", "")
    assert "made 10 runs" in project.run("--retry").stderr
    assert "made 0 runs" in project.run("--retry").stderr
    assert [row["value"] for row in project.rows("sample", "--solvers", "flaky")] == [1] * 30
    assert "crash" in " ".join(project.json("compare")["notes"])
    assert "crash" in project("audit", project.name, code=None).stdout
    gate = project("compare", project.name, "flaky", "base", "--require", "no-regression", code=None)
    assert gate.returncode
    assert "flaky crashes more often than base" in gate.stdout


def test_a_command_that_faults_as_it_is_stopped_has_not_crashed(project):
    project.script(f"trap 'kill -SEGV $$' TERM\n{REPORT}\nsleep 99", budget="seconds = 99\ntarget = 1")
    project.run()
    assert [(row["status"], row["objective"]) for row in project.rows()] == [("finished", 1)]


@pytest.mark.parametrize(
    ("statement", "reason"), [("pass", "it found no solution"), ("run.report(5, evaluations=1200)", "1,200")]
)
def test_a_run_without_a_result_says_what_happened(project, statement, reason):
    project.function(f"def solve(instance, run):\n    {statement}", budget="evaluations = 1000")
    project.run()
    (row,) = project.rows("runs", "--details")
    assert row["objective"] is None
    assert reason in row["reason"]
