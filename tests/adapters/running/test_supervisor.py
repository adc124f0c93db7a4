import json
import os
import signal
import subprocess
import sys

import psutil
import pytest

from support import alive, program, server_pid, wait_for


def say(value):
    return f"""echo '{{"objective": {value}}}'\n"""


def one(project, *arguments):
    (row,) = project.rows("runs", "--details", *arguments)
    return row


def pids(project, count):
    file = project.folder / "pids"
    wait_for(lambda: file.exists() and len(file.read_text().split()) >= count)
    return [int(pid) for pid in file.read_text().split()]


def test_a_segfault_costs_one_run(project):
    project.script(
        f'{say(50)}[ "$(cat "$1")" = 1 ] && echo "last words" >&2 && kill -SEGV $$\ntrue', "{instance}", instances=3
    )
    assert "signal 11" in project.run(code=1).stderr
    rows = project.rows("runs", "--details")
    assert [(row["status"], row["objective"]) for row in rows] == [("finished", 50), ("crashed", 50), ("finished", 50)]
    assert "last words" in rows[1]["log"]
    assert "made 0 runs" in project.run(code=1).stderr


def test_a_solver_that_ignores_sigterm_is_killed_with_its_detached_child(project):
    project.script(f"trap '' TERM\n{say(5)}setsid sleep 99 &\necho $$ $! > pids\nsleep 99", budget="seconds = 0.3")
    project.run()
    row = one(project)
    assert (row["status"], row["objective"]) == ("finished", 5)
    assert 1.3 <= row["seconds"] < 2.3
    assert not any(map(alive, pids(project, 2)))


def test_output_that_is_never_flushed_is_stamped_when_it_is_printed(project):
    source = r"""
        #include <stdio.h>
        #include <unistd.h>
        int main(void) {
            usleep(100000); printf("{\"objective\": 2}\n");
            usleep(400000); printf("{\"objective\": 1}\n");
            usleep(500000);
        }"""
    subprocess.run([program("cc"), "-o", project.folder / "solver", project.write("solver.c", source)], check=True)
    project.experiment("[solvers.s]\ncommand = './solver'")
    project.run()
    first, second = (row["seconds"] for row in project.rows("events"))
    assert 0.09 < first < 0.4 < 0.49 < second < 0.9 < one(project)["seconds"]


def test_a_paused_server_does_not_hold_up_the_solver(project, own_store):
    project.environment["INCUMBENT_STORE"] = str(own_store)
    body = """
        import pathlib, time
        def solve(instance, run):
            pathlib.Path("pids").write_text("0")
            while not pathlib.Path("paused").exists():
                time.sleep(0.01)
            start = time.perf_counter()
            for n in range(200_000):
                run.report(-n)
            pathlib.Path("done").write_text(str(time.perf_counter() - start))
        """
    project.function(body, "warm_up = false", budget="seconds = 60")
    with project.start("run", "experiment.toml") as runner:
        pids(project, 1)
        server = psutil.Process(server_pid(own_store))
        server.suspend()
        project.write("paused", "")
        took = float(wait_for(lambda: (done := project.folder / "done").exists() and done.read_text()))
        with pytest.raises(subprocess.TimeoutExpired):
            runner.wait(5)
        server.resume()
        runner.communicate()
    times = [
        float(line.split(",")[5]) for line in project("events", project.name, "--format", "csv").stdout.split()[1:]
    ]
    assert (runner.returncode, len(times)) == (0, 200_000)
    assert times[-1] - times[0] <= took


def test_arguments_reach_the_solver_unchanged(project):
    project.write("show.py", "import json, sys\nprint(json.dumps({'objective': 1, 'solution': sys.argv[1:]}))")
    path = project.write("instances/a b; $(x) {seed}.txt", "")
    command = f"""'''{sys.executable} show.py {{instance}} '{{"k": 1}}' -t={{seconds}} {{flag}} {{other}}'''"""
    project.experiment(f"[solvers.s]\ncommand = {command}\nparams = {{ flag = true }}", instances=0)
    project.run()
    row = one(project)
    assert json.loads(row["solution"]) == [str(path), '{"k": 1}', "-t=5", "true", "{other}"]
    assert row["instance"] == "a b; $(x) {seed}"


def test_a_silent_solver_is_shown_what_was_expected(project):
    project.script("echo 'best is 12'")
    message = project.run().stderr
    assert "best is 12" in message
    assert '{"objective": 1297}' in message
    assert (one(project)["status"], project.rows("sample")[0]["value"]) == ("finished", "inf")


def test_a_flood_of_noise_does_not_stay_in_memory(project):
    project.write(
        "noisy.py",
        """
        import os, sys
        print('{"objective": 9}', flush=True)
        for block in (b"noise \\xff\\xfe " * 7 + b"\\n", b"\\xc3" * 64):
            for _ in range(100):
                sys.stdout.buffer.write(block * (1_000_000 // len(block)))
        peak = next(line for line in open(f"/proc/{os.getppid()}/status") if line.startswith("VmHWM")).split()[1]
        print('\\n{"objective": 3, "evaluations": %s}' % peak)
        """,
    )
    project.experiment(f"[solvers.s]\ncommand = '{sys.executable} noisy.py'", budget="seconds = 150")
    project.run()
    first, last = project.rows("events")
    assert (first["objective"], last["objective"]) == (9, 3)
    assert last["evaluations"] < 150_000, "the supervisor's peak, in kB"


def test_an_only_result_just_after_the_budget_counts_as_late(project):
    project.script(f"sleep 0.25\n{say(7)}", "{seconds}", budget="seconds = 0.2")
    project.run()
    assert (one(project)["late"], project.rows("events")[0]["seconds"]) == (True, 0.2)
    assert [project.rows("sample", "--at", at)[0]["value"] for at in ("0.2s", "0.19s")] == [7, "inf"]
    assert project.rows("sample", "--target", "7")[0]["hit"] is False


@pytest.mark.parametrize(
    ("script", "objective"), [(f"{say(9)}sleep 0.4\n{say(7)}", 9), (f"sleep 0.4\n{say(7)}sleep 9", None)]
)
def test_other_results_after_the_budget_do_not_count(project, script, objective):
    project.script(script, "{seconds}", budget="seconds = 0.3\ngrace = 0.5")
    project.run()
    assert one(project)["objective"] == objective


@pytest.mark.parametrize("python", [None, "warm_up = false", "warm_up = true"])
def test_killing_the_runner_leaves_no_process(project, python):
    script = "setsid sleep 99 &\necho $$ $! $PPID >> pids\nsleep 99"
    if python:
        body = f"import os\ndef solve(instance, run):\n    os.system({script!r})"
        project.function(body, python, budget="seconds = 99")
    else:
        project.script(script, budget="seconds = 99")
    with project.start("run", "experiment.toml") as runner:
        started = pids(project, 3) + [
            child.pid for child in psutil.Process(runner.pid).children() if "incumbent_server" not in child.cmdline()
        ]
        runner.kill()
    wait_for(lambda: not any(map(alive, started)))
    assert one(project)["status"] == "interrupted"


def test_lines_end_at_cr_or_the_end_and_lose_their_colours(project):
    project.write(
        "solver.sh",
        r"printf 'best: \033[1;32m30\033[0m, at 1\rbest: 2e1, at 5\r\nbest: x, at 6\nbest: 10, at 9'; exit 10",
    )
    pattern = r"best: (?P<objective>\S+) at (?P<evaluations>\d+)"
    project.experiment(f"[solvers.s]\ncommand = 'sh solver.sh'\nprogress = '{pattern}'\nok_exit_codes = [10]")
    assert "could not read the line 'best: x, at 6'" in project.run().stderr
    assert [(row["evaluations"], row["objective"]) for row in project.rows("events")] == [(1, 30), (5, 20), (9, 10)]


@pytest.mark.parametrize("budget", ["evaluations = 5", "seconds = 99\ntarget = 3"])
def test_a_command_is_stopped_at_its_evaluations_or_its_target(project, budget):
    project.script("""echo '{"objective": 3, "evaluations": 5}'\nsleep 99""", budget=budget)
    project.run()
    assert (one(project)["status"], one(project)["objective"]) == ("finished", 3)


@pytest.mark.parametrize(
    ("statement", "budget", "status", "reason"),
    [
        ("raise KeyError('oops')", "seconds = 9", "crashed", "KeyError: 'oops'"),
        ("import ctypes; ctypes.string_at(0)", "seconds = 9", "crashed", "signal 11"),
        ("raise SystemExit(3)", "seconds = 9", "crashed", "sys.exit(3)"),
        ("raise SystemExit", "seconds = 9", "finished", ""),
        ("time.sleep(99)", "seconds = 0.1\ngrace = 0.1", "finished", ""),
        ("time.sleep(99)", "evaluations = 9\ntimeout = 0.3", "crashed", "budget.timeout"),
        ("run.report(4, evaluations=9); time.sleep(99)", "evaluations = 9\ngrace = 0.1", "finished", ""),
        ("x = b'x' * 400_000_000; time.sleep(99)", "seconds = 99\nmemory = '200MB'", "crashed", "budget.memory"),
        ("run.report(status='optimal')", "seconds = 9", "optimal", ""),
    ],
)
def test_however_a_python_solver_ends_its_incumbent_is_kept(project, statement, budget, status, reason):
    body = f"import time\ndef solve(instance, run):\n    run.report(4, solution=[1]); print('hello'); {statement}"
    project.function(body, budget=budget)
    project.run(code=status == "crashed")
    row = one(project)
    assert (row["status"], row["objective"], row["solution"]) == (status, 4, "[1]")
    assert reason in (row["reason"] or "")
    assert row["log"].startswith("hello")
    assert row["peak_memory"] > 1e6
    assert row["cpu_seconds"] > 0


@pytest.mark.parametrize("python", [False, True])
def test_the_clock_can_wait_until_the_solver_is_ready(project, python):
    budget = "seconds = 0.3\ngrace = 0\nclock = 'ready'"
    if python:
        body = "import time\ndef solve(instance, run):\n    f = run.wrap(float); time.sleep(0.6); run.start(); f(1)"
        project.function(body, budget=budget)
    else:
        project.script(f"""sleep 0.6\necho '{{"ready": true}}'\n{say(1)}""", budget=budget)
    project.run()
    assert (one(project)["objective"], one(project)["late"]) == (1, False)


def test_global_generators_are_seeded_for_each_run_and_the_environment_is_not_recorded(project):
    body = "import random, numpy\ndef solve(instance, run):\n    run.report(random.random() + numpy.random.rand())"
    project.function(body, more="[design]\nrepeats = 3")
    project.environment["SECRET"] = "hunter2"
    project.run()
    project.run("--set", f"name={project.name}-again")
    first = project.rows("runs", "--details")
    project.name += "-again"
    assert len({row["objective"] for row in first}) == 3
    assert [row["objective"] for row in first] == [row["objective"] for row in project.rows()]
    assert "hunter2" not in json.dumps(first)


def test_a_killed_supervisor_costs_one_run(project):
    project.script(
        f"[ -e pids ] || {{ echo $PPID $$ > pids; sleep 99; }}\n{say(1)}", instances=3, budget="seconds = 99"
    )
    with project.start("run", "experiment.toml", "--jobs", 1) as runner:
        supervisor, solver = pids(project, 2)
        os.kill(supervisor, signal.SIGKILL)
        runner.communicate()
    assert (runner.returncode, len(project.rows("sample"))) == (1, 2)
    wait_for(lambda: not alive(solver))
    assert "made 1 run" in project.run().stderr


def test_a_solver_that_closes_its_output_before_it_ends_has_not_crashed(project):
    project.script(f"{say(1)}exec <&- >&- 2>&-\nsleep 0.1")
    project.run()
    assert one(project)["status"] == "finished"


def test_a_killed_python_solver_keeps_its_evaluation_count(project):
    body = (
        "import time\ndef solve(instance, run):\n    [run.report(1, evaluations=n) for n in range(500)]; time.sleep(99)"
    )
    project.function(body, budget="seconds = 0.1\ngrace = 0.1")
    project.run()
    assert one(project)["evaluations"] == 499
