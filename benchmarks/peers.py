# /// script
# requires-python = "==3.14.*"
# dependencies = [
#     "ioh==0.4.2", "iohinspector==0.0.8", "optuna>=5.1,<6", "grpcio", "protobuf", "rebench>=1.4,<2",
#     "rliable==1.2.0", "pandas<3", "scipy>=1.18,<1.19",
# ]
# ///
# rliable needs a version of arch that fails with pandas 3, and earlier pandas has no build for Python 3.15.
"""The peers' side of speed.py, in an environment of their own: peers.py CASE FOLDER prints figures and an answer."""

import json
import socket
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

import workloads
from workloads import peak_megabytes, timed


def ioh_problem(number=0):
    """Each instance is a function of its own, since the logger rewrites a function's whole index after each run."""
    import ioh

    return ioh.wrap_problem(workloads.first, f"first{number}", ioh.ProblemClass.REAL, dimension=1, lb=-1e9, ub=1e9)


def ioh_logger(scratch):
    import ioh

    return ioh.logger.Analyzer(root=str(scratch), folder_name="data")


def wrap(scratch, _):
    problem, logger = ioh_problem(), ioh_logger(scratch)
    problem.attach_logger(logger)
    return {"cost": workloads.added_nanoseconds(workloads.first, problem)}


def recording(scratch, instances, runs, length):
    points, problems = workloads.falling(length), [ioh_problem(k) for k in range(instances)]

    def work():
        logger = ioh_logger(scratch)
        for problem in problems:
            problem.attach_logger(logger)
            for _ in range(runs):
                for point in points:
                    problem(point)
                problem.reset()
            problem.detach_logger()
        logger.close()

    seconds, _ = timed(work)
    data = b"".join(file.read_bytes() for file in scratch.rglob("*.dat"))
    events = data.count(b"\n") - data.count(b"evaluations")
    return {"time": seconds, "bytes": sum(f.stat().st_size for f in scratch.rglob("*.*")) / events, "answer": [events]}


def long_runs(scratch, _):
    return recording(scratch, 1, 1000, 1000)


def short_runs(scratch, _):
    return recording(scratch, 100, 100, 10)


def remote(scratch, _):
    import optuna

    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    script = (
        f"import optuna.storages as s; s.run_grpc_proxy_server(s.get_storage('sqlite:///{scratch}/db'), "
        f"host='127.0.0.1', port={port})"
    )
    server = subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.DEVNULL)
    try:
        storage = optuna.storages.GrpcStorageProxy(host="127.0.0.1", port=port)
        storage.wait_server_ready(60)
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        study, points = optuna.create_study(storage=storage), workloads.falling(100)
        seconds, _ = timed(
            lambda: study.optimize(lambda t: [t.report(x, n) or x for n, (x,) in enumerate(points)][-1], 10)
        )
        return {"time": seconds, "answer": [sum(len(trial.intermediate_values) for trial in study.trials)]}
    finally:
        server.kill()


def echo(scratch, _):
    suite = {"gauge_adapter": "PlainSecondsLog", "command": "%(benchmark)s", "invocations": 300, "benchmarks": ["1"]}
    executors = {"echo": {"path": "/bin", "executable": "echo"}}
    config = {
        "benchmark_suites": {"s": suite},
        "executors": executors,
        "experiments": {"all": {"suites": ["s"], "executions": ["echo"]}},
    }
    (scratch / "r.conf").write_text(json.dumps({"default_data_file": "r.data", **config}))
    command = [Path(sys.executable).with_name("rebench"), "-D", "-R", "r.conf"]
    seconds, _ = timed(lambda: subprocess.run(command, cwd=scratch, check=True, capture_output=True))
    return {"time": seconds, "answer": [(scratch / "r.data").read_text().count("\ttotal\t")]}


def load(folder):
    import iohinspector

    def work():
        manager = iohinspector.DataManager()
        manager.add_folder(str(folder / "traces"))
        return manager.load(monotonic=True, include_meta_data=True)

    return timed(work)


def loading(_, folder):
    seconds, data = load(folder)
    return {"time": seconds, "answer": [data["data_id"].n_unique()]}


def analysis(folder, query, x, y):
    """The answer is one line of the result, as its x values and then its y values."""
    opening, data = load(folder)
    first, result = timed(lambda: query(data, 0))
    again, _ = timed(lambda: query(data, 1))
    line = result.filter(algorithm_name="s1", **{"function_id": 3} if "function_id" in result.columns else {}).sort(x)
    return {
        "first": opening + first,
        "again": again,
        "memory": peak_megabytes(),
        "x": line[x].to_list(),
        "answer": line[y].to_list(),
    }


EACH = {"free_vars": ["algorithm_name", "function_id"], "return_as_pandas": False}


def quality(_, folder):
    from iohinspector.metrics import aggregate_convergence

    return analysis(
        folder,
        lambda data, k: aggregate_convergence(data, eval_max=workloads.BUDGET >> k, **EACH),
        "evaluations",
        "mean",
    )


def ert(_, folder):
    from iohinspector.metrics import aggregate_running_time

    def query(data, k):
        return aggregate_running_time(data, f_min=10.0 ** (k - 3), f_max=100, eval_max=workloads.BUDGET, **EACH)

    return analysis(folder, query, "raw_y", "ERT")


def ecdf(_, folder):
    from iohinspector.metrics import get_data_ecdf

    def query(data, k):
        few = data.select("data_id", "algorithm_name", "evaluations", "raw_y")
        return get_data_ecdf(
            few, f_min=1e-8, f_max=100, eval_max=workloads.BUDGET >> k, turbo=True, return_as_pandas=False
        )

    return analysis(folder, query, "evaluations", "eaf")


def aocc(_, folder):
    from iohinspector.metrics import get_aocc, transform_fval

    return analysis(
        folder, lambda data, k: get_aocc(transform_fval(data), workloads.BUDGET >> k, **EACH), "function_id", "AOCC"
    )


def start(*_):
    return {"time": timed(lambda: subprocess.run([sys.executable, "-c", "import iohinspector"], check=True))[0]}


def permutation(*_):
    from scipy.stats import permutation_test

    a, b = workloads.scores(20, 1)[:, :, 0]
    options = {"permutation_type": "samples", "n_resamples": np.inf, "vectorized": True}
    seconds, result = timed(lambda: permutation_test((a - b,), np.mean, **options))
    return {"time": seconds, "answer": [result.pvalue]}


def bootstrap(*_):
    from scipy.stats import bootstrap

    values = workloads.scores(10_000, 1)[0, :, 0]
    seconds, result = timed(lambda: bootstrap((values,), np.mean, n_resamples=9999, method="percentile", rng=1))
    return {"time": seconds, "memory": peak_megabytes(), "answer": list(result.confidence_interval)}


def iqm(*_):
    from rliable import library, metrics

    scores = {"a": workloads.scores(26, 10)[0].T}
    seconds, (point, _) = timed(
        lambda: library.get_interval_estimates(scores, lambda x: np.array([metrics.aggregate_iqm(x)]), reps=50_000)
    )
    return {"time": seconds, "answer": point["a"].tolist()}


def improvement(*_):
    from rliable import library, metrics

    a, b = workloads.scores(26, 10)
    seconds, (point, _) = timed(
        lambda: library.get_interval_estimates({"pair": (b.T, a.T)}, metrics.probability_of_improvement, reps=2000)
    )
    return {"time": seconds, "answer": [float(point["pair"])]}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        print(json.dumps(globals()[sys.argv[1]](Path(temporary), Path(sys.argv[2]))))
