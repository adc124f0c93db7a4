"""A Python solver behaves as it does outside the harness, and its lazy start is off the clock."""

import json
import subprocess
import sys

import pytest

from support import alive, program

OUTSIDE = """
import json, solver

class Run:
    def report(self, objective):
        print(json.dumps(objective))

if __name__ == "__main__":
    solver.solve(solver.generate(0), Run())
"""
LIBRARIES = {
    "polars": """
        import polars as pl
        def work(n):
            frame = pl.DataFrame({"x": range(n)}).lazy().group_by(pl.col("x") % 7).agg(y=pl.col("x").sum())
            return frame.sort("y").collect()["y"][0]
        """,
    "numba": """
        import numba
        @numba.njit(parallel=True)
        def work(n):
            total = 0
            for k in numba.prange(n):
                total += k % 7
            return total
        """,
    "openmp": """
        import ctypes
        work = ctypes.CDLL("./sum.so").work
        """,
    "process pool": """
        import concurrent.futures, multiprocessing
        def remainder(k):
            return k % 7
        def work(n):
            if multiprocessing.current_process().name != "MainProcess":
                return 0
            with concurrent.futures.ProcessPoolExecutor(2) as pool:
                return sum(pool.map(remainder, range(n), chunksize=n // 4))
        """,
    "thread pool": """
        import concurrent.futures
        POOL = concurrent.futures.ThreadPoolExecutor(2)
        def work(n):
            return sum(POOL.map(sum, [range(n), range(7)]))
        """,
}
OPENMP = """
int work(int n) {
    int total = 0;
    #pragma omp parallel for reduction(+: total) num_threads(2)
    for (int k = 0; k < n; k++) total += k % 7;
    return total;
}
"""


def generated(project, body, budget, runs=3, keys=""):
    project.write("solver.py", body)
    project.write(
        "experiment.toml",
        f'name = "{project.name}"\n[instances]\ngenerate = "solver:generate"\nsense = "min"\n[design]\nruns = {runs}\n'
        f'[budget]\n{budget}\n[solvers.s]\npython = "solver:solve"\n{keys}',
    )


def objectives(project):
    return [row["objective"] for row in project.rows()]


@pytest.mark.parametrize("budget", ["seconds = 30", "evaluations = 10\ntimeout = 60"])
@pytest.mark.parametrize("library", LIBRARIES)
def test_a_library_that_the_generator_and_the_module_have_used_gives_the_same_result(project, library, budget):
    if library == "openmp":
        build = [program("cc"), "-fopenmp", "-shared", "-fPIC", "-o", "sum.so", project.write("sum.c", OPENMP)]
        subprocess.run(build, cwd=project.folder, check=True)
    at_import = "" if library == "process pool" else "work(1000)"
    body = f"""{LIBRARIES[library]}
        {at_import}
        def generate(seed):
            return 100_000 + (work(1000) > 0)
        def solve(instance, run):
            run.report(work(instance))
        """
    generated(project, body, f"{budget}\nthreads = 2", runs=2)
    script = project.write("outside.py", OUTSIDE)
    outside = subprocess.run([sys.executable, script], cwd=project.folder, capture_output=True, check=True)
    project.run()
    assert objectives(project) == [json.loads(outside.stdout)] * 2


@pytest.mark.parametrize("where", ["__main__", "module"])
def test_a_function_that_is_given_as_an_object_can_use_a_process_pool(project, where):
    body = """
        import multiprocessing, typing
        class Square(typing.NamedTuple):
            value: int
        OFFSET = None
        def prepare(offset):
            global OFFSET
            OFFSET = offset
        def square(k):
            return Square(k * k + OFFSET)
        def solve(instance, run):
            with multiprocessing.Pool(2, prepare, [100]) as pool:
                run.report(sum(each.value for each in pool.map(square, range(4))))
        """
    project.write("module.py", body)
    project.write("instances/i.txt", "")
    source = (project.folder / "module.py").read_text() if where == "__main__" else "from module import solve\n"
    experiment = {"name": project.name, "instances": {"files": "instances", "sense": "min"}}
    call = f"bench.run({experiment} | dict(budget=dict(evaluations=1, timeout=60), solvers=dict(s=solve)))"
    guarded = (
        f"if __name__ == '__main__':\n    import incumbent\n    with incumbent.connect() as bench:\n        {call}"
    )
    script = project.write("study.py", source + guarded)
    subprocess.run([sys.executable, script], cwd=project.folder, env=project.environment, check=True)
    assert objectives(project) == [0 + 1 + 4 + 9 + 400]


def test_a_helper_that_is_started_at_import_serves_every_run(project):
    body = """
        import subprocess
        HELPER = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)
        with open("pids", "a") as pids:
            print(HELPER.pid, file=pids)
        def ask(number):
            print(number, file=HELPER.stdin)
            return int(HELPER.stdout.readline())
        def generate(seed):
            return ask(7)
        def solve(instance, run):
            run.report(ask(instance))
        """
    generated(project, body, "seconds = 30")
    project.run("--jobs", 1)
    assert objectives(project) == [7, 7, 7]
    assert not any(alive(int(pid)) for pid in (project.folder / "pids").read_text().split())


def test_a_file_that_is_opened_at_import_is_whole_for_every_run(project):
    project.write("weights.txt", "12")
    body = "FILE = open('weights.txt')\ndef solve(instance, run):\n    run.report(int(FILE.read()))"
    project.function(body, budget="evaluations = 1", instances=3)
    project.run("--jobs", 1)
    assert objectives(project) == [12, 12, 12]


def test_neither_a_rival_nor_the_generator_has_touched_a_solver(project):
    project.write("rival.py", "import decimal\ndecimal.getcontext().prec = 3\ndef solve(instance, run): run.report(0)")
    body = """
        import decimal
        def generate(seed):
            decimal.getcontext().prec = 2
            return seed
        def solve(instance, run):
            run.report(decimal.getcontext().prec)
        """
    generated(project, body, "seconds = 30", runs=2, keys='[solvers.rival]\npython = "rival:solve"')
    project.run("--jobs", 1)
    assert [row["objective"] for row in project.rows("runs", "--solvers", "s")] == [28, 28]


def test_an_instance_that_cannot_be_pickled_reaches_the_solver(project):
    body = """
        import threading
        class Shop:
            def __init__(self):
                self.lock, self.size = threading.Lock(), 5
        def generate(seed):
            return Shop()
        def solve(instance, run):
            with instance.lock:
                run.report(instance.size)
        """
    generated(project, body, "seconds = 30")
    project.run()
    assert objectives(project) == [5, 5, 5]


LOADED = {
    "pymoo": """
        import sys
        from pymoo.algorithms.soo.nonconvex.de import DE
        from pymoo.optimize import minimize
        from pymoo.problems.functional import FunctionalProblem
        def solve(instance, run):
            before = len(sys.modules)
            minimize(FunctionalProblem(2, lambda x: x @ x, xl=-1, xu=1), DE(pop_size=10), ("n_gen", 3), seed=1)
            run.report(len(sys.modules) - before)
        """,
    "numba": """
        import numba
        @numba.njit
        def double(x):
            return 2 * x
        def solve(instance, run):
            before = len(double.signatures)
            double(1.5)
            run.report(len(double.signatures) - before)
        """,
}


@pytest.mark.parametrize(
    ("instances", "budget"), [(3, "seconds = 30"), (1, "seconds = 30"), (2, "seconds = 30\nevaluations = 9")]
)
@pytest.mark.parametrize("library", LOADED)
def test_no_run_imports_or_compiles(project, library, instances, budget):
    project.function(LOADED[library], budget=budget, instances=instances)
    project.run("--jobs", 1)
    assert objectives(project) == [0] * instances
    assert {row["warmed_up"] for row in project.rows("runs", "--details")} == {True}


@pytest.mark.parametrize("library", LOADED)
def test_the_warm_up_can_be_turned_off(project, library):
    project.function(LOADED[library], "warm_up = false", budget="seconds = 60")
    project.run()
    (row,) = project.rows("runs", "--details")
    assert row["objective"] > 0
    assert row["warmed_up"] is False


def test_a_warm_up_may_outlast_the_budget_and_still_reaches_the_main_loop(project):
    body = """
        import functools, time
        @functools.cache
        def compiled(name):
            time.sleep(1.5)
        def solve(instance, run):
            compiled("start")
            while not run.should_stop():
                compiled("step")
                return run.report(1)
        """
    project.function(body, budget="seconds = 1\ngrace = 0", instances=2)
    project.run("--jobs", 1)
    assert objectives(project) == [1, 1]


@pytest.mark.parametrize("contents", ["abc", "aab", "aa", "a"])
def test_no_run_inherits_a_warm_up_on_its_own_instance(project, contents):
    body = """
        SEEN = set()
        def solve(instance, run):
            run.report(int(instance.read_text() in SEEN))
            SEEN.add(instance.read_text())
        """
    project.function(body, instances=0, more="[design]\nrepeats = 2")
    for number, text in enumerate(contents):
        project.write(f"instances/{number}.txt", text)
    project.run("--jobs", 1)
    assert objectives(project) == [0] * 2 * len(contents)


@pytest.mark.parametrize("budget", ["evaluations = 5", "evaluations = 5\nseconds = 30"])
def test_results_on_an_evaluation_budget_owe_nothing_to_a_warm_up(project, budget):
    body = "import itertools\nCOUNT = itertools.count(1)\ndef solve(instance, run):\n    run.report(next(COUNT))"
    project.function(body, budget=budget, instances=3)
    project.run("--jobs", 1)
    assert objectives(project) == [1, 1, 1]


def test_a_solver_that_dies_in_its_warm_up_runs_cold_and_says_so(project):
    body = """
        import os
        def solve(instance, run):
            if run.budget.seconds < 30:
                os.abort()
            run.report(1)
        """
    project.function(body, budget="seconds = 30", instances=2)
    assert "s runs without a warm-up" in project.run().stderr
    assert [(row["objective"], row["warmed_up"]) for row in project.rows("runs", "--details")] == [(1, False)] * 2


def test_a_command_gets_no_warm_up(project):
    project.script("""echo call >> calls; echo '{"objective": 1}'""", instances=2)
    project.run()
    assert (project.folder / "calls").read_text().split() == ["call", "call"]
    assert "gets no warm-up" in project.run("--set", "solvers.s.warm_up=true", code=2).stderr


def test_the_libraries_of_a_solver_are_recorded(project):
    project.function("import cma\ndef solve(instance, run):\n    run.report(1)", budget="evaluations = 1")
    project.run()
    assert "cma 4." in project("sql", project.name, "SELECT software FROM stored_recorders", "--json").stdout


KEEPING = {
    "a global": "N = None\ndef size(path):\n    global N\n    N = N or len(path.read_text())\n    return N",
    "a default": "def size(path, kept={}):\n    return kept.setdefault(0, len(path.read_text()))",
    "a class": "class Kept: n = 0\ndef size(path):\n    Kept.n = Kept.n or len(path.read_text())\n    return Kept.n",
    "what cannot be pickled": (
        "import mmap\nKEPT = []\ndef size(path):\n    KEPT.append(mmap.mmap(-1, len(path.read_text())))\n"
        "    return len(KEPT[0])"
    ),
}


@pytest.mark.parametrize("place", KEEPING)
def test_what_a_solver_keeps_of_the_instance_of_its_warm_up_reaches_no_run(project, place):
    project.function(f"{KEEPING[place]}\ndef solve(instance, run):\n    run.report(size(instance))", instances=0)
    for text in ("a", "bb", "ccc"):
        project.write(f"instances/{text}.txt", text)
    project.run("--jobs", 1)
    assert {row["instance"]: row["objective"] for row in project.rows()} == {"a": 1, "bb": 2, "ccc": 3}


def test_a_run_inherits_what_any_warm_up_leaves_alike(project):
    body = """
        TABLE = None
        def solve(instance, run):
            global TABLE
            run.report(int(TABLE is None))
            TABLE = TABLE or [k * k for k in range(99)]
        """
    project.function(body, instances=3)
    project.run("--jobs", 1)
    assert objectives(project) == [0, 0, 0]


def test_work_that_a_warm_up_leaves_running_is_no_part_of_a_run(project):
    body = """
        import psutil, subprocess
        def solve(instance, run):
            run.report(len(psutil.Process().children()))
            subprocess.Popen("while :; do :; done", shell=True)
        """
    project.function(body, instances=2)
    project.run("--jobs", 1)
    assert objectives(project) == [0, 0]


def test_a_run_that_is_killed_as_it_starts_does_not_harm_the_next(project):
    body = "def solve(instance, run):\n    run.report(1)"
    project.function(body, "warm_up = false", budget="seconds = 1e-6\ngrace = 0", instances=20)
    project.run("--jobs", 1)
    assert {row["status"] for row in project.rows()} == {"finished"}


def test_a_process_that_dies_as_it_takes_a_large_instance_costs_one_run(project):
    body = """
        import os, signal
        FORKS = []
        def die_soon_in_a_run():
            FORKS.append(os.getpid())
            if len(FORKS) == 2:
                signal.setitimer(signal.ITIMER_REAL, 0.005)
        os.register_at_fork(after_in_child=die_soon_in_a_run)
        def generate(seed):
            return bytes(100_000_000)
        def solve(instance, run):
            while True:
                pass
        """
    generated(project, body, "evaluations = 1", runs=2)
    project.run(code=1)
    assert [row["status"] for row in project.rows()] == ["crashed"] * 2


def test_a_fork_that_the_system_refuses_is_no_crash(project):
    body = """
        import os
        def refuse():
            raise BlockingIOError
        os.fork = refuse
        def solve(instance, run):
            run.report(1)
        """
    project.function(body, budget="evaluations = 1")
    assert "no room for another process" in project.run(code=1).stderr
    assert [row["status"] for row in project.rows()] == ["interrupted"]


@pytest.mark.parametrize("budget", ["seconds = 60", "seconds = 60\nevaluations = 9"])
def test_numba_builds_in_the_globals_of_the_run_and_the_cost_is_pointed_out(project, budget):
    body = """
        import numba, numpy
        WEIGHTS = numpy.zeros(1)
        @numba.njit
        def total():
            return WEIGHTS[0]
        @numba.njit
        def cost():
            return total()
        def solve(instance, run):
            WEIGHTS[0] = 10 + int(instance.read_text())
            run.report(cost())
        """
    project.function(body, budget=budget, instances=2)
    assert "s imports or compiles during its runs" in project.run("--jobs", 1).stderr
    assert sorted(objectives(project)) == [10, 11]


@pytest.mark.parametrize("cache", ["cache", "lru_cache(maxsize=9)"])
@pytest.mark.parametrize(("argument", "entries"), [("instance.name", 0), ("'for all'", 1)])
def test_a_cache_is_inherited_only_if_it_holds_nothing_of_an_instance(project, cache, argument, entries):
    body = f"""
        import functools
        @functools.{cache}
        def table(name):
            return {{name: 1}}
        def solve(instance, run):
            run.report(table.cache_info().currsize)
            table({argument})
        """
    project.function(body, instances=2)
    project.run("--jobs", 1)
    assert objectives(project) == [entries] * 2


def test_a_warm_up_gets_past_a_long_construction_and_says_what_it_is(project):
    body = """
        import sys, time
        def solve(instance, run):
            time.sleep(0.7)
            if not run.should_stop():
                run.report(int("wave" not in sys.modules))
                import wave
            if not run.warming_up:
                open("results", "a").write("x")
        """
    project.function(body, budget="seconds = 30", instances=2)
    project.run("--jobs", 1)
    assert objectives(project) == [0, 0]
    assert (project.folder / "results").read_text() == "xx"
