"""CPU time, memory and temporary files are the solver's own."""

import subprocess
import sys

import pytest

from support import program

WORK = """
import subprocess, sys, time
def work(seconds):
    subprocess.run([sys.executable, "-S", "-c", f"import time\\nwhile time.process_time() < {seconds}: pass"])
"""


def one(project, *arguments):
    (row,) = project.rows("runs", "--details", *arguments)
    return row


@pytest.mark.parametrize("python", [False, True])
def test_the_cpu_clock_counts_children_and_leaves_out_sleep(project, python):
    steps = "time.sleep(1.5); report(3); work(0.4); report(2); work(99); report(1)"
    budget = "cpu_seconds = 1\ngrace = 0.1"
    if python:
        body = f"{WORK}def solve(instance, run):\n    report = run.report; {steps}"
        project.function(body, "warm_up = false", budget=budget)
    else:
        report = "def report(value):\n    print('{\"objective\": %s}' % value, flush=True); time.sleep(0.3)"
        project.write("solver.py", f"{WORK}{report}\n{steps}")
        project.experiment(f"[solvers.s]\ncommand = '{sys.executable} -S solver.py'", budget=budget)
    project.run()
    first, second = project.rows("events")
    assert (first["objective"], second["objective"]) == (3, 2)
    assert first["seconds"] < 0.35
    assert 0.37 < second["seconds"] - first["seconds"] < 0.7
    row = one(project)
    assert row["status"] == "finished"
    assert 1 <= row["cpu_seconds"] < row["wall_seconds"] - 1
    assert project.rows("sample", "--clock", "cpu", "--at", "0.36s")[0]["value"] == 3


def test_children_that_nobody_waits_for_are_on_the_cpu_clock(project):
    body = f"{WORK}import signal\ndef solve(instance, run):\n    signal.signal(signal.SIGCHLD, signal.SIG_IGN)\n"
    project.function(f"{body}    work(0.5); work(0.5); run.report(1)", "warm_up = false", budget="cpu_seconds = 9")
    project.run()
    assert one(project)["cpu_seconds"] > 0.6


def test_the_timeout_stands_behind_a_budget_of_cpu_time(project):
    project.script("sleep 99", budget="cpu_seconds = 0.2\ntimeout = 0.5")
    assert "did not spend its CPU seconds within budget.timeout" in project.run(code=1).stderr


@pytest.mark.parametrize(
    ("budget", "message"),
    [("cpu_seconds = 1\nseconds = 1", "not both"), ("cpu_seconds = 7200", "cannot be spent within budget.timeout")],
)
def test_a_budget_of_cpu_time_that_cannot_hold_is_refused(project, budget, message):
    project.script("true", budget=budget)
    assert message in project.run(code=2).stderr


def test_a_rival_and_the_generator_are_not_charged_to_a_solver(project):
    project.write("big.py", "DATA = b'x' * 320_000_000\ndef solve(instance, run): run.report(1)\ngenerate = int")
    project.write("small.py", "import time\ndef solve(instance, run):\n    time.sleep(0.2); run.report(1)")
    project.write(
        "experiment.toml",
        f"""
        name = "{project.name}"
        instances = {{ generate = "big:generate", sense = "min" }}
        design = {{ runs = 1 }}
        budget = {{ seconds = 30, memory = "300MB" }}
        solvers = {{ big = {{ python = "big:solve" }}, small = {{ python = "small:solve" }} }}
        """,
    )
    project.run("--jobs", 1, code=1)
    big, small = (one(project, "--solvers", name) for name in ("big", "small"))
    assert (big["status"], small["status"]) == ("crashed", "finished")
    assert small["peak_memory"] < 100e6 < 320e6 < big["peak_memory"]


@pytest.mark.parametrize(("own", "status"), [(0, "finished"), (60_000_000, "crashed")])
def test_pages_that_a_pool_shares_count_once(project, own, status):
    body = f"""
        import multiprocessing, time
        SHARED = b"x" * 100_000_000
        def work(_):
            own = b"y" * {own}
            time.sleep({30 if own else 1})
            return SHARED.count(b"x")
        def solve(instance, run):
            with multiprocessing.get_context("fork").Pool(4) as pool:
                run.report(sum(pool.map(work, range(4), 1)))
        """
    project.function(body, "warm_up = false", budget="seconds = 60\nmemory = '300MB'")
    project.run(code=status == "crashed")
    row = one(project)
    assert row["status"] == status
    assert row["peak_memory"] > 100e6


def with_small_tmpdir(project, fill):
    """Run the project's commands with a temporary folder of 12 MB, after the shell command `fill`."""
    (project.folder / "tmp").mkdir()
    project("status")
    project.environment["TMPDIR"] = str(project.folder / "tmp")
    prepare = f'mount -t tmpfs -o size=12m tmpfs "$TMPDIR" && {fill}; exec "$@"'
    private = [program("unshare"), "--map-root-user", "--mount"]
    if subprocess.run([*private, "true"], check=False).returncode:
        pytest.skip("this user may not mount a file system")
    project.command = [*private, "sh", "-c", prepare, "sh", *project.command]


FILL = 'cat /dev/zero > "$TMPDIR/full" 2> /dev/null'


@pytest.mark.parametrize("when", ["before", "in a Python solver", "in a command"])
def test_a_full_temporary_folder_interrupts_and_is_no_crash(project, when):
    if when == "in a command":
        project.script(f"{FILL}; exit 1", instances=4)
    else:
        body = f"""
            import os
            def solve(instance, run):
                os.system({FILL!r})
                try:
                    for k in range(100_000):
                        run.report(-k)
                except Exception:
                    pass
            """
        project.function(body, "warm_up = false", instances=4)
    plain = project.command
    with_small_tmpdir(project, 'head -c 12550000 /dev/zero > "$TMPDIR/full"' if when == "before" else "true")
    assert "No space left on device" in project.run("--jobs", 1, code=1).stderr
    project.command = plain
    row = one(project)
    assert row["status"] == "interrupted"
    assert "No space left on device" in row["reason"]


def test_only_the_last_solution_takes_room(project):
    body = """
        def solve(instance, run):
            for k in range(100, 0, -1):
                run.report(k, solution=str(k % 10) * 2_000_000)
        """
    project.function(body, budget="seconds = 60")
    with_small_tmpdir(project, "true")
    project.run()
    row = one(project)
    assert (row["objective"], row["solution"] == "1" * 2_000_000) == (1, True)


def test_cpu_seconds_stay_so_in_a_table_that_is_imported_again(project):
    project.script("""echo '{"objective": 1}'""", budget="cpu_seconds = 5", instances=2)
    project.run()
    project("export", project.name, "events.csv")
    project.name += "-again"
    project("import", "events.csv", "--experiment", project.name, "--sense", "min")
    assert [row["cpu_clock"] for row in project.rows("runs", "--details")] == [True, True]
    project.write("typed.csv", "solver,instance,objective,seconds,cpu_clock\na,i,3,1.5,wahr")
    assert "write true or false" in project("import", "typed.csv", "-e", "typed", "--sense", "min", code=2).stderr


def test_pages_that_a_run_has_overwritten_count_once(project):
    body = """
        import multiprocessing, time, numpy
        DATA = numpy.ones(150_000_000, "u1")
        def solve(instance, run):
            DATA[:] = 2
            with multiprocessing.get_context("fork").Pool(2) as pool:
                pool.map(time.sleep, [1, 1], 1)
            run.report(1)
        """
    project.function(body, budget="evaluations = 9\nmemory = '280MB'")
    project.run()
    assert one(project)["peak_memory"] > 150e6


def test_cpu_time_is_from_when_a_solver_is_ready_until_it_returns(project):
    body = """
        import threading, time
        DATA = b"x" * 600_000_000
        threading.Thread(target=time.sleep, args=[999], daemon=True).start()
        def solve(instance, run):
            end = time.process_time() + 0.4
            while time.process_time() < end:
                pass
            run.start()
            run.report(1, status="optimal")
        """
    project.function(body, "warm_up = false", budget="seconds = 60\nclock = 'ready'", instances=3)
    project.run()
    assert min(row["cpu_seconds"] for row in project.rows()) < 0.02
    assert max(row["cpu_seconds"] for row in project.rows()) < 0.3


def test_a_solver_cannot_pass_its_own_times_off_as_cpu_time(project):
    project.function("def solve(instance, run):\n    run.report(1, seconds=4)", budget="cpu_seconds = 5")
    project.run()
    assert project.rows("events")[0]["seconds"] < 1
    assert one(project)["cpu_seconds"] < 1
