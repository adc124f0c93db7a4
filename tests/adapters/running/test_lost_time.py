"""Other work can only add to the time that a run loses, so these tests ask for no less than is certain."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil
import pytest

from incumbent_adapters.experiment.versions import SolverVersion
from incumbent_adapters.running.job import Job, Outcome
from incumbent_adapters.running.remakes import Remakes
from support import program, wait_for

SPIN = "import time\nwhile time.process_time() < {}: pass"
REPORT = """echo '{"objective": 1}'"""


@pytest.fixture
def project(project):
    """Runs can be disturbed here, and they all have the same one core."""
    del project.environment["PYTHONPATH"]
    project.command = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0))), *project.command]
    return project


@contextmanager
def rivals(count):
    """Other programs that never leave the project's core."""
    loop = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0))), "sh", "-c", "while :; do :; done"]
    started = [subprocess.Popen(loop, start_new_session=True) for _ in range(count)]
    try:
        yield
    finally:
        for process in started:
            process.kill()
            process.wait()


def attempts(project):
    return sorted(project.rows("runs", "--details"), key=lambda row: row["started"])


@pytest.mark.parametrize("stopped", ["solver", "solver and harness"])
@pytest.mark.parametrize("python", [False, True])
def test_a_run_that_was_suspended_is_made_again_and_the_better_result_does_not_count(project, python, stopped):
    if python:
        body = """
            import os, pathlib, time
            def solve(instance, run):
                if pathlib.Path("pid").exists():
                    return run.report(2)
                run.report(1)
                pathlib.Path("pid").write_text(str(os.getpid()))
                while not pathlib.Path("go").exists():
                    time.sleep(0.01)
            """
        project.function(body, "warm_up = false", budget="seconds = 60")
    else:
        again = """[ -e pid ] && echo '{"objective": 2}' && exit"""
        project.script(f"{again}\n{REPORT}\necho $$ > pid\nuntil [ -e go ]; do sleep 0.01; done", budget="seconds = 60")
    with project.start("run", "experiment.toml") as runner:
        solver = psutil.Process(int(wait_for(lambda: (file := project.folder / "pid").exists() and file.read_text())))
        processes = [solver] if stopped == "solver" else [solver, solver.parent(), psutil.Process(runner.pid)]
        for process in processes:
            process.send_signal(signal.SIGSTOP)
        time.sleep(2)
        project.write("go", "")
        for process in processes:
            process.send_signal(signal.SIGCONT)
        runner.communicate()
    first, *later = attempts(project)
    assert 1 < first["lost_seconds"] <= first["wall_seconds"]
    assert (first["objective"], first["disturbed"], first["counted"]) == (1, True, False)
    assert [row["objective"] for row in later if row["counted"]] == [2]


@pytest.mark.parametrize("processes", [1, 40])
def test_the_time_that_other_processes_take_is_lost(project, processes):
    step = f"{sys.executable} -S -c '{SPIN.format(0.5 / processes)}'"
    project.script(f"for _ in $(seq {processes}); do\n{step}\ndone\n{REPORT}", budget="evaluations = 1")
    with rivals(2):
        project.run()
    (row,) = attempts(project)  # On an evaluation budget it is not made again.
    assert row["disturbed"]
    # Two rivals leave it a third of the core at most, so it loses twice its CPU time or more.
    assert 1.2 * row["cpu_seconds"] < row["lost_seconds"] < row["wall_seconds"] - 0.5 * row["cpu_seconds"]


@pytest.mark.parametrize("work", ["sleep 1", f"for _ in 1 2 3 4; do {sys.executable} -c '{SPIN.format(0.3)}' & done"])
def test_sleeping_and_waiting_for_its_own_children_are_not_lost(project, work):
    project.script(f"{work}\nwait\n{REPORT}", budget="evaluations = 1")
    with rivals(1 if work == "sleep 1" else 0):
        project.run()
    (row,) = attempts(project)
    assert row["lost_seconds"] <= max(row["wall_seconds"] - max(row["cpu_seconds"], 1), 0) + 0.1


def test_a_machine_that_stays_busy_is_reported_and_does_not_triple_the_work(project):
    command = f"""{sys.executable} -S -c '{SPIN.format(0.1)}'\n{REPORT}"""
    project.write("solver.sh", f"#!/bin/sh\n{command}", executable=True)
    solvers = "[solvers.a]\ncommand = './solver.sh'\n[solvers.b]\ncommand = './solver.sh b'"
    project.experiment(solvers, budget="seconds = 60", instances=8)
    with rivals(2):
        done = project.run()
    assert "this machine stays busy" in done.stderr
    assert "disturbed" in project.json("compare")["headline"]
    rows = attempts(project)
    assert (len(rows), sum(row["counted"] for row in rows)) == (16 + 3, 16)
    refused = project("compare", project.name, "a", "b", "--require", "no-regression", code=None)
    assert refused.returncode
    assert "disturbed" in refused.stdout + refused.stderr
    assert "made 0 runs" in project.run().stderr
    assert "made 16 runs" in project.run("--retry").stderr


def test_a_run_is_made_at_most_three_times_and_the_least_disturbed_counts():
    job = Job(SolverVersion("s", "", {}, "", {}), None, "i", position=1, repeat=1, seed=1)
    outcomes = [
        Outcome(status, "", "", lost) for status, lost in (("finished", 0.5), ("crashed", 0.1), ("optimal", 0.2))
    ]
    remakes = Remakes()
    assert [remakes.final_outcome(job, outcome) for outcome in outcomes] == [None, None, outcomes[1]]


def test_a_budget_of_cpu_time_is_whole_on_a_busy_machine(project):
    body = """
        import time
        def solve(instance, run):
            began = time.process_time()
            while not run.should_stop():
                pass
            run.report(time.process_time() - began)
        """
    project.function(body, "warm_up = false", budget="cpu_seconds = 0.4")
    with rivals(2):
        project.run()
    (row,) = attempts(project)
    assert row["objective"] == pytest.approx(0.4, abs=0.05)
    assert row["wall_seconds"] > 0.7
    assert not row["disturbed"]


def test_a_solver_that_times_itself_by_the_wall_is_disturbed_under_a_budget_of_cpu_time(project):
    body = """
        import time
        def solve(instance, run):
            run.report(1)
            end = time.monotonic() + 0.6 * run.seconds_left()
            while time.monotonic() < end:
                pass
        """
    project.function(body, "warm_up = false", budget="cpu_seconds = 0.4")
    with rivals(2):
        project.run()
    assert [row["disturbed"] for row in attempts(project)] == [True] * 3


def test_runs_work_and_say_what_was_not_measured_where_the_system_does_not_tell(project):
    without_linux = """
        import os, pathlib, psutil, sys
        sys.platform = "freebsd"
        del os.sched_getaffinity, os.sched_setaffinity
        from incumbent_adapters.running.supervisor import kernel
        kernel.TELLS_OF_WAITING = kernel._LISTS_CHILDREN = False
        kernel._read = lambda path: b""
        """
    project.write("site/sitecustomize.py", without_linux)
    project("status")
    project.environment["PYTHONPATH"] = str(project.folder / "site")
    project.write("solver.py", "import time\ndef solve(instance, run):\n    time.sleep(0.1); run.report(1)")
    project.write("solver.sh", f"#!/bin/sh\nsleep 0.1\n{REPORT}", executable=True)
    project.experiment("[solvers.a]\npython = 'solver:solve'\n[solvers.b]\ncommand = './solver.sh'", instances=2)
    project.run()
    del project.environment["PYTHONPATH"]
    assert [(row["objective"], row["pinned"], row["lost_seconds"]) for row in attempts(project)] == [
        (1, False, None)
    ] * 4
    assert "measure" in " ".join(project.json("summary")["notes"])


@pytest.mark.parametrize(
    ("adapter", "problem", "params"),
    [
        ("cpsat", "jobshop", "jobs = 15, machines = 15"),
        ("ortools-routing", "tsp", ""),
        *((name, "mip", "items = 200, constraints = 30") for name in ("highs", "scip", "cbc")),
    ],
)
def test_adapters_spend_their_cpu_time_on_a_busy_machine_and_end_by_themselves(project, adapter, problem, params):
    if adapter == "cbc":
        program("cbc")
    experiment = f"""
        name = "{project.name}"
        instances = {{ problem = "{problem}", params = {{ {params} }} }}
        design = {{ runs = 1 }}
        budget = {{ cpu_seconds = 0.5, grace = 60 }}
        solvers.s = {{ adapter = "{adapter}", warm_up = false }}
        """
    project.write("experiment.toml", experiment)
    project("status")
    with rivals(1):
        project.run()
    (row,) = attempts(project)
    assert (row["status"], row["killed"], row["disturbed"]) == ("finished", False, False)
    assert 0.45 < row["cpu_seconds"] < 3


def test_a_timeout_that_other_work_has_caused_is_a_disturbed_run(project):
    project.script("while :; do :; done", budget="cpu_seconds = 0.9\nthreads = 2\ntimeout = 0.5")
    with rivals(2):
        project.run(code=1)
    assert [row["disturbed"] for row in attempts(project)] == [True] * 3
