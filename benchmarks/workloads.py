"""The work that Incumbent and its peers are both given. It needs only NumPy."""

import json
import time

import numpy as np

SOLVERS, INSTANCES, RUNS, IMPROVEMENTS, BUDGET = 4, 25, 100, 1000, 100_000
CALLS = 1_000_000


def first(x):
    return x[0]


def added_nanoseconds(bare, wrapped):
    """What wrapping adds to a call that does not improve."""

    def loop(function):
        x, began = [1.0], time.perf_counter()
        for _ in range(CALLS):
            function(x)
        return time.perf_counter() - began

    return (min(loop(wrapped) for _ in range(3)) - min(loop(bare) for _ in range(3))) / CALLS * 1e9


def falling(length):
    """Points of which each is an improvement."""
    return [[value] for value in (1000 - np.random.default_rng(1).random(length).cumsum()).tolist()]


def write_traces(folder):
    """Ten million improvements, in IOHprofiler's layout."""
    rng = np.random.default_rng(2)
    for solver in range(SOLVERS):
        for function in range(1, INSTANCES + 1):
            path, listed = f"data_f{function}/IOHprofiler_f{function}_DIM2.dat", []
            (folder / f"s{solver}" / path).parent.mkdir(parents=True)
            with (folder / f"s{solver}" / path).open("w") as file:
                for _ in range(RUNS):
                    counts = np.sort(rng.choice(BUDGET - 2, IMPROVEMENTS - 1, replace=False)) + 2
                    values = (10 ** (3 - rng.uniform(0.001, 0.012 + 0.001 * solver, IMPROVEMENTS).cumsum())).round(10)
                    lines = zip([1, *counts.tolist(), BUDGET], [*values.tolist(), values[-1]], strict=True)
                    file.write("evaluations raw_y\n" + "".join(f"{count} {value:.10f}\n" for count, value in lines))
                    listed.append(
                        {"instance": 1, "evals": BUDGET, "best": {"evals": int(counts[-1]), "y": values[-1], "x": []}}
                    )
            index = {"version": "0.3.17", "suite": "unknown_suite", "function_id": function, "function_name": "F"}
            index |= {"maximization": False, "algorithm": {"name": f"s{solver}", "info": ""}}
            index |= {
                "attributes": ["evaluations", "raw_y"],
                "scenarios": [{"dimension": 2, "path": path, "runs": listed}],
            }
            (folder / f"s{solver}" / f"IOHprofiler_f{function}_F.json").write_text(json.dumps(index))


def scores(instances, runs):
    """Two solvers' results, by solver, instance and run."""
    rng = np.random.default_rng(3)
    return 10 + rng.normal(size=(1, instances, 1)) + rng.normal(size=(2, instances, runs)) + [[[0]], [[0.4]]]


def timed(function):
    began = time.perf_counter()
    result = function()
    return time.perf_counter() - began, result


def peak_megabytes(pid="self"):
    with open(f"/proc/{pid}/status") as status:  # noqa: PTH123
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) * 1024 / 1e6
