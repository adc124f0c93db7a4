import math
import random
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import incumbent
from support import column, only, record, stop_server, wait_for


def incumbents(exp):
    return [(row["evaluations"], row["objective"]) for row in exp.events().rows]


def test_only_improvements_are_kept_and_every_call_is_counted(exp):
    with exp.record("s", "i") as run:
        f = run.wrap(lambda x: x)
        for value in (5, math.nan, 4, 4, 6):
            f(value)
    assert incumbents(exp) == [(1, 5), (3, 4)]
    assert only(exp.runs())["evaluations"] == 5


def test_the_caller_gets_back_what_the_function_returned(exp):
    values = [np.float32(4.5), np.array([4.0]), np.array([9.0]), np.int64(3), (2.0,), (7.0,), (1.5, np.ones(3))]
    with exp.record("s", "i") as run:
        f = run.wrap(lambda x: x)
        assert all(f(value) is value for value in values)
        with pytest.raises(incumbent.InputError, match="batch=True"):
            f(np.array([1.0, 2.0]))
    assert column(exp.events(), "objective") == [4.5, 4, 3, 2, 1.5]


def test_a_masked_value_is_no_incumbent(exp):
    with exp.record("s", "i") as run:
        f = run.wrap(lambda x: np.ma.masked_invalid(x).sum())
        f([3.0]), f([math.nan])
        run.report(np.ma.array(2)), run.report(np.ma.array([1], mask=[True]))
    assert column(exp.events(), "objective") == [3, 2]


def test_an_improvement_in_a_narrower_type_is_kept(exp):
    with exp.record("s", "i") as run:
        list(map(run.wrap(lambda x: x), [0.100000002, np.float32(0.1)]))
        for gap in (-1, math.nan, "1%"):
            with pytest.raises(incumbent.InputError, match="numbers from 0 up"):
                run.report(status="optimal", gap=gap)
    assert column(exp.events(), "objective") == [0.100000002, float(np.float32(0.1))]


def test_a_maximising_run_keeps_its_increases(new):
    exp = new("max")
    with exp.record("s", "i") as run:
        list(map(run.wrap(lambda x: x), (-7, -9, -2)))
    assert incumbents(exp) == [(1, -7), (3, -2)]


@pytest.mark.parametrize("wrapped", [True, False])
def test_a_run_is_as_long_as_its_last_evaluation(exp, wrapped):
    with exp.record("s", "i") as run:
        f = run.wrap(float) if wrapped else lambda value: run.report(value, evaluations=n)
        for n in range(1, 1001):
            f(-min(n, 40))
    assert (only(exp.runs())["evaluations"], incumbents(exp)[-1]) == (1000, (40, -40))


@pytest.mark.parametrize("size", [1, 13, 50])
def test_a_wrapped_function_ends_the_run_at_its_budget(exp, size):
    calls = []
    with exp.record("s", "i", budget="100evals") as run:
        f = run.wrap(lambda x: calls.append(1) or -x, batch=size > 1)
        for start in range(1, 131, size):
            try:  # noqa: SIM105
                f(np.arange(start, start + size) if size > 1 else start)
            except Exception:
                pass
    row = only(exp.runs())
    assert (row["status"], row["evaluations"], row["objective"], len(calls)) == ("finished", 100, -100, -(-100 // size))


def test_a_wrapped_function_ends_the_run_when_time_is_up(exp):
    with exp.record("s", "i", budget="0.05s") as run:
        f = run.wrap(lambda x: 1.0)
        while True:
            f(0)
    assert only(exp.runs())["seconds"] >= 0.05
    assert run.should_stop()


def test_a_wrapped_function_keeps_its_way_of_being_called(exp):
    def scaled(x, factor=1):
        return x * factor

    with exp.record("s", "i") as run:
        assert run.wrap(lambda value: value)(value=9) == 9
        assert run.wrap(scaled)(4, factor=2) == 8
        assert run.wrap(sum)([3, 4]) == 7
    assert incumbents(exp) == [(1, 9), (2, 8), (3, 7)]


def test_reports_carry_bounds_solutions_and_a_clock_of_their_own(exp):
    with exp.record("s", "i", seed=2**64 - 1, params={"t": 2}, version="1.0", features={"n": 3}) as run:
        solution = np.array([1, 2])
        run.report(9, seconds=100, bound=1, solution=solution)
        solution[0] = 7
        run.report(12, seconds=150, bound=0, solution=[0])
        run.report(seconds=200, bound=9, status="optimal")
        with pytest.raises(incumbent.InputError, match="cannot follow"):
            run.report(1, seconds=3)
    row = only(exp.runs(details=True, where="n=3"))
    assert (row["seconds"], row["status"], row["solution"], row["seed"]) == (200, "optimal", "[1,2]", 2**64 - 1)
    assert (row["params"], row["version"][:4]) == ('{"t": 2}', "1.0+")
    assert row["cpu"] and row["software"].startswith("python 3")
    assert [(e["seconds"], e["objective"], e["bound"]) for e in exp.events().rows] == [(100, 9, 1), (200, None, 9)]


@pytest.mark.parametrize(
    ("error", "status", "counted"), [(ZeroDivisionError, "crashed", True), (KeyboardInterrupt, "interrupted", False)]
)
def test_an_exception_keeps_the_last_incumbent(exp, error, status, counted):
    with pytest.raises(error), exp.record("s", "i") as run:
        run.report(5)
        raise error
    row = only(exp.runs())
    assert (row["status"], row["objective"], row["counted"]) == (status, 5, counted)
    with pytest.raises(incumbent.InputError, match="has ended"):
        run.report(1)


def test_a_repeated_seed_is_kept_but_not_counted(exp):
    record(exp, {"s": {"i": [5, 3]}}, seed=1)
    record(exp, {"s": {"i": [7, 8]}})
    with pytest.warns(UserWarning, match="kept but not counted"):
        assert column(exp.runs(), "counted") == [True, False, True, True]
    assert column(exp.sample(), "value") == [5, 7, 8]


def test_versions_are_never_pooled(exp):
    for value, version in ((1, "old"), (2, "new")):
        record(exp, {"s": [value]}, version=version)
    answer = exp.sample()
    assert column(answer, "value") == [2]
    assert "passed over old" in answer.notes[0]
    assert column(exp.sample(solvers="s@old"), "value") == column(exp.sample(solvers="s@previous"), "value") == [1]


def test_a_silent_run_counts_when_it_ends_even_after_the_server_has_gone(own_store):
    with incumbent.connect(own_store) as bench:
        exp = bench.experiment("e", sense="min")
        with exp.record("s", "i") as run:
            run.report(9)
            assert only(exp.runs())["status"] == "running"
            stop_server(own_store)
            assert only(exp.runs())["status"] == "running"
            run.report(4)
        assert (only(exp.sample())["value"], only(exp.runs())["events"]) == (4, 2)


def test_interleaved_runs_and_threads_keep_their_own_traces(exp):
    def work(k):
        rng, expected[k] = random.Random(k), []
        with exp.record("s", f"i{k}") as run:
            for n in range(1, 4000):
                value = rng.random() - n / 3
                run.report(value, evaluations=n)
                if not expected[k] or value < expected[k][-1]:
                    expected[k].append(value)
                if n % 500 == 0:
                    time.sleep(0.03)

    expected, threads = {}, [threading.Thread(target=work, args=(k,)) for k in range(4)]
    for step in ("start", "join"):
        for thread in threads:
            getattr(thread, step)()
    for k in range(4):
        assert column(exp.events(where=f"instance=i{k}"), "objective") == expected[k]


def test_what_a_killed_process_reported_is_delivered_by_the_next_connection(exp, shared_store):
    script = f"""
import incumbent, os
exp = incumbent.connect({str(shared_store)!r}).experiment({exp.name!r})
with exp.record("s", "whole") as run:
    run.report(1)
with exp.record("s", "half") as run:
    run.report(2)
    os.kill(os.getpid(), 9)
"""
    subprocess.run([sys.executable, "-c", script])
    rows = [(row["instance"], row["status"], row["objective"]) for row in exp.runs().rows]
    assert rows == [("half", "interrupted", 2), ("whole", "finished", 1)]
    assert column(exp.sample(), "instance") == ["whole"]


@pytest.mark.parametrize("how", ["inherits", "is sent a copy", "connects"])
def test_pool_workers_record(exp, shared_store, project, how):
    project.write(
        "pool.py",
        f"""
        import incumbent, multiprocessing

        def work(task):
            k, sent = task
            own = incumbent.connect().experiment({exp.name!r}) if {how == "connects"} else sent or exp
            with own.record("s", "i") as run:
                run.report(k)

        if __name__ == "__main__":
            with incumbent.connect() as bench:
                exp = bench.experiment({exp.name!r})
                with exp.record("s", "i") as run:
                    run.report(-1)
                    copied = {how == "is sent a copy"}
                    with multiprocessing.get_context("spawn" if copied else "fork").Pool(3) as pool:
                        pool.map(work, [(k, exp if copied else None) for k in range(30)])
                print(len(exp.sample().rows))
        """,
    )
    done = subprocess.run([sys.executable, "pool.py"], cwd=project.folder, env=project.environment, capture_output=True)
    assert (done.stdout, done.stderr) == (b"31\n", b"")
    assert sorted(column(exp.sample(), "value")) == list(range(-1, 30))
    assert column(exp.sample(), "repeat") == list(range(1, 32))


def test_large_things_arrive_whole(exp):
    with exp.record("s" * 30, "i") as run:
        for n in range(1_000_000):
            run.report(-n / 7, evaluations=n)
        run.report(solution="x" * 6_000_000)
    assert len(only(exp.runs(details=True))["solution"]) == 6_000_000
    answer = exp.events()
    assert len(answer.data) > 100_000_000
    assert np.array_equal(answer.table["objective"].to_numpy(), -np.arange(1_000_000) / 7)


def test_a_refused_run_is_set_aside_and_harms_no_other(own_store):
    with pytest.raises(incumbent.DeliveryError, match="sense of the instance"), pytest.warns(match="refused"):  # noqa: SIM117
        with incumbent.connect(own_store) as bench:
            exp = bench.experiment("e", sense="min")
            record(exp, {"good": [1]})
            record(bench.experiment("e"), {"bad": [2]}, sense="max")
            record(exp, {"good": [3]})
            assert column(exp.sample(), "value") == [1, 3]
    assert len(list(own_store.glob("journal/refused/*"))) == 1
    wait_for(lambda: not list(own_store.glob("journal/*.*")))


def test_threads_keep_a_solution_with_its_objective(exp):
    class Slow:
        """While this solution is being copied, another thread reports a better one."""

        def tolist(self):
            with ThreadPoolExecutor() as pool:
                pool.submit(run.report, 5, solution=[5]).result()
            return [10]

    with exp.record("s", "i") as run:
        run.report(10, solution=Slow())
    assert [only(exp.runs(details=True))[key] for key in ("objective", "solution", "reason")] == [5, "[5]", None]


def test_threads_of_a_solver_keep_a_solution_with_its_objective(project):
    project.function(
        """
        from concurrent.futures import ThreadPoolExecutor
        def solve(instance, run):
            class Slow:
                def tolist(self):
                    ThreadPoolExecutor().submit(run.report, 5, solution=[5]).result()
                    return [10]
            run.report(10, solution=Slow())
        """
    )
    project.run()
    assert [project.rows("runs", "--details")[0][key] for key in ("objective", "solution")] == [5, "[5]"]


def test_a_solution_of_another_objective_says_so(exp):
    with exp.record("s", "earlier") as run:
        run.report(10, solution=[10])
        run.report(5)
    with exp.record("s", "later", budget="1s") as run:
        run.report(10, seconds=0.5, solution=[10])
        run.report(5, seconds=1.05, solution=[5])
    earlier, later = column(exp.runs(), "reason")
    assert "earlier objective 10" in earlier
    assert "that of 5, which came after the budget" in later
