"""Times Incumbent beside its peers on the same work, checks that their answers agree, and prints the ratios.

    make benchmark [ARGS="--rounds 3 wrap ert"]

Our times go through the public interface, and recording ends at the server's acknowledgement. The peers run in an
environment of their own, which uv makes from the head of peers.py.
"""

import argparse
import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import incumbent
import workloads
from incumbent_proto import pb
from incumbent_proto.folder import Folder
from incumbent_proto.locks import is_held
from workloads import peak_megabytes, timed

COMMAND = Path(sys.executable).with_name("incumbent")


def stop(store):
    if address := (folder := Folder(store)).read_address():
        os.kill(address.pid, signal.SIGTERM)
    while is_held(folder.server_lock):
        time.sleep(0.01)


@contextmanager
def opened(store):
    """A connection to a server that has just started, and a function that gives that server's peak memory."""
    try:
        with incumbent.connect(store) as bench:
            yield bench, lambda: peak_megabytes(bench.channel.folder.read_address().pid)
    finally:
        stop(store)


def wrap(scratch, *_):
    with opened(scratch) as (bench, _), bench.experiment("e", sense="min").record("s", "i", budget="600s") as run:
        return {"cost": workloads.added_nanoseconds(workloads.first, run.wrap(workloads.first))}


def recording(scratch, instances, runs, length):
    points = workloads.falling(length)
    with opened(scratch) as (bench, _):

        def work():
            exp = bench.experiment("e", sense="min")
            for instance in map(str, range(instances)):
                for seed in range(runs):
                    with exp.record("s", instance, seed=seed) as run:
                        function = run.wrap(workloads.first)
                        for point in points:
                            function(point)
            bench.flush()
            return exp

        seconds, exp = timed(work)
        events = sum(exp.runs().table["events"].to_pylist())
    return {"time": seconds, "bytes": (scratch / "store.duckdb").stat().st_size / events, "answer": [events]}


def long_runs(scratch, *_):
    return recording(scratch, 1, 1000, 1000)


def short_runs(scratch, *_):
    return recording(scratch, 100, 100, 10)


def remote(scratch, *_):
    return recording(scratch, 1, 10, 100)


def ingest(scratch, *_):
    """Ten million events with both clocks and random objectives, in batches of 100 runs × 100 events."""
    rng, batches = np.random.default_rng(4), []
    for group in range(100):
        events = np.full((100, 1000, 4), np.nan)
        events[..., 0] = rng.integers(300, 3_000_000, (100, 1000)).cumsum(axis=1) / 1e9
        events[..., 1], events[..., 2] = (
            rng.integers(1, 200, (100, 1000)).cumsum(axis=1),
            1e4 - rng.random((100, 1000)).cumsum(axis=1),
        )
        start = pb.Start(experiment="e", solver={"name": "s"}, instance={"name": str(group)})
        for first in range(0, 1000, 100):
            parts = {0: {"start": start}, 900: {"end": pb.End(events=1000)}}.get(first, {})
            reports = [
                pb.RunReport(run=f"{group}-{k}", first=first, events=run[first : first + 100].tobytes(), **parts)
                for k, run in enumerate(events)
            ]
            batches.append(pb.RecordRequest(reports=reports))
    with opened(scratch) as (bench, peak):
        exp = bench.experiment("e", sense="min")
        seconds, _ = timed(lambda: bench.channel.stream("Record", batches))
        memory = peak()
        assert sum(exp.runs().table["events"].to_pylist()) == 10_000_000
    return {"rate": 10 / seconds, "memory": memory, "bytes": (scratch / "store.duckdb").stat().st_size / 1e7}


def command(scratch, *arguments):
    return timed(lambda: subprocess.run([COMMAND, *arguments], cwd=scratch, check=True, capture_output=True))


def echo(scratch, *_):
    (scratch / "i").touch()
    tables = (
        "[design]\nruns = 300\n[budget]\nseconds = 9\n[solvers.echo]\ncommand = '/bin/echo 1'\nprogress = "
        "'(?P<objective>1)'"
    )
    (scratch / "e.toml").write_text(f"name = 'e'\n[instances]\nfiles = 'i'\nsense = 'min'\n{tables}")
    seconds, _ = command(scratch, "run", "e.toml", "--jobs", "1")
    with opened(scratch / ".incumbent") as (bench, _):
        return {"time": seconds, "answer": [len(bench.experiment("e").sample().rows)]}


def loading(scratch, folder, _):
    with opened(scratch) as (bench, _):
        seconds, exp = timed(lambda: bench.import_results(folder / "traces", "e"))
        return {"time": seconds, "answer": [len(exp.sample().rows)]}


def analysis(folder, query, check):
    if not (folder / "store").exists():
        with opened(folder / "store") as (bench, _):
            names = [f"f{k + 1}-F-d2-i1" for k in range(workloads.INSTANCES)]
            bench.import_results(folder / "traces", "e", budget=f"{workloads.BUDGET}evals")
            bench.experiment("e", instances=[incumbent.Instance(name=name, best_known=0) for name in names])
    with opened(folder / "store") as (bench, peak):
        exp = bench.experiment("e")
        first, again = (timed(lambda k=k: query(exp, f"{100 >> k}%").table)[0] for k in range(2))
        return {"first": first, "again": again, "memory": peak(), "answer": check(exp)}


ONE = {"solvers": "s1", "where": "function=3"}


def quality(_, folder, peer):
    def check(exp):
        return (
            exp.curves(cuts=[f"{x}evals" for x in peer["x"]], normalize="none", statistic="mean", **ONE)
            .table["y"]
            .to_pylist()
        )

    return analysis(folder, lambda exp, at: exp.curves("progress", at=at, per_instance=True, normalize="none"), check)


def ert(_, folder, peer):
    targets = np.geomspace(1e-3, 100, 50).tolist()
    return analysis(
        folder,
        lambda exp, at: exp.curves("ert", at=at, targets=targets, per_instance=True),
        lambda exp: exp.curves("ert", targets=peer["x"], **ONE).table["y"].to_pylist(),
    )


def ecdf(_, folder, peer):
    return analysis(
        folder,
        lambda exp, at: exp.curves("ecdf", at=at, targets="coco"),
        lambda exp: (
            exp.curves("ecdf", cuts=[f"{x}evals" for x in peer["x"]], targets="coco", solvers="s1")
            .table["y"]
            .to_pylist()
        ),
    )


def aocc(_, folder, peer):
    return analysis(
        folder,
        lambda exp, at: exp.summary(area="aocc", at=at, per_instance=True),
        lambda exp: exp.summary(area="aocc", **ONE).table["mean"].to_pylist(),
    )


def start(_, folder, peer):
    if not (demo := folder / "demo").exists():
        demo.mkdir()
        command(demo, "demo")
    stop(demo / ".incumbent")
    cold, warm = (command(demo, "summary", "demo")[0] for _ in range(2))
    stop(demo / ".incumbent")
    return {"cold": cold, "warm": warm}


def statistic(scratch, scores, query, columns):
    solver, instance, run = np.indices(scores.shape).reshape(3, -1)
    table = {"solver": np.array(["a", "b"])[solver], "instance": instance, "run": run, "objective": scores.ravel()}
    with opened(scratch) as (bench, _):
        bench.import_table(table, "e", sense="min")
    with opened(scratch) as (bench, peak):
        exp = bench.experiment("e")
        seconds, rows = timed(lambda: query(exp).rows)
        return {"time": seconds, "memory": peak(), "answer": [rows[0][column] for column in columns]}


def permutation(scratch, *_):
    return statistic(scratch, workloads.scores(20, 1), lambda exp: exp.compare(effect="difference"), ["p"])


def bootstrap(scratch, *_):
    return statistic(
        scratch,
        workloads.scores(10_000, 1)[:1],
        lambda exp: exp.summary(normalize="none", statistic="mean"),
        ["low", "high"],
    )


def iqm(scratch, *_):
    return statistic(
        scratch,
        workloads.scores(26, 10)[:1],
        lambda exp: exp.summary(normalize="none", statistic="iqm", resamples=50_000),
        ["iqm"],
    )


def improvement(scratch, *_):
    return statistic(
        scratch, workloads.scores(26, 10), lambda exp: exp.compare("a", "b", effect="superiority"), ["estimate"]
    )


def first_and_again(what, first, again):
    return [
        (f"{what}, first", "first", "s", first),
        (f"{what}, again", "again", "s", again),
        (f"{what}, peak memory", "memory", "MB", 3),
    ]


# For each case: the peer, how closely answers must agree, and rows of (title, figure, unit, target ratio).
CASES = {
    wrap: ("ioh", 0, [("Cost added to a call of a wrapped function", "cost", "ns", 10)]),
    long_runs: (
        "ioh",
        0,
        [
            ("Recording 1,000 runs × 1,000 improvements", "time", "s", 3),
            ("Bytes for each of those events", "bytes", "B", 1.11),
        ],
    ),
    short_runs: ("ioh", 0, [("Recording 10,000 runs × 10 improvements", "time", "s", 2.5)]),
    remote: ("Optuna, gRPC", 0, [("Recording 10 runs × 100 improvements", "time", "s", None)]),
    ingest: (
        None,
        0,
        [
            ("Ingest from packed batches", "rate", "M events/s", 3),
            ("Its peak memory", "memory", "MB", 1000),
            ("Its bytes for each event", "bytes", "B", 16),
        ],
    ),
    echo: ("ReBench", 0, [("300 runs of /bin/echo, whole command, one job", "time", "s", 2)]),
    loading: ("iohinspector", 0, [("Importing 10 million events, against one load", "time", "s", 0.5)]),
    quality: ("iohinspector", 1e-9, first_and_again("Quality at 50 cuts", 10, 20)),
    ert: ("iohinspector", 1e-9, first_and_again("ERT at 50 targets", 10, 20)),
    ecdf: ("iohinspector", 0.02, first_and_again("ECDF", 4, 3)),  # Ours counts 51 targets, and theirs a continuum.
    aocc: ("iohinspector", 1e-4, first_and_again("AOCC", 20, 50)),
    start: (
        "import iohinspector",
        0,
        [
            ("`incumbent summary`, server not running", "cold", "s", 2),
            ("`incumbent summary`, server running", "warm", "s", 4),
        ],
    ),
    permutation: ("SciPy", 1e-9, [("Exact permutation test, 20 instances", "time", "s", 50)]),
    bootstrap: (
        "SciPy",
        1e-3,
        [("Bootstrap interval, 10,000 instances", "time", "s", 2), ("Its peak memory", "memory", "MB", 5)],
    ),
    iqm: ("rliable", 1e-9, [("IQM interval, 50,000 resamples", "time", "s", 10)]),
    improvement: ("rliable", 1e-9, [("Probability of improvement, with its interval", "time", "s", 100)]),
}


def one_round(case, folder):
    name, tolerance, _ = CASES[case]
    peer = {}
    if name:
        script = [os.environ.get("UV", "uv"), "run", "--quiet", "--script", Path(__file__).with_name("peers.py")]
        peer = json.loads(subprocess.check_output([*script, case.__name__, folder]).splitlines()[-1])
    (scratch := folder / "scratch").mkdir()
    ours = case(scratch, folder, peer)
    shutil.rmtree(scratch)
    if "answer" in peer:
        np.testing.assert_allclose(
            ours["answer"], peer["answer"], rtol=tolerance, atol=tolerance, err_msg=case.__name__
        )
    return ours, peer


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("cases", nargs="*", help=", ".join(case.__name__ for case in CASES))
    arguments = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Otherwise both sides would be timed compiling their sources.
    cases = [case for case in CASES if case.__name__ in arguments.cases or not arguments.cases]
    print(
        "| Work | Incumbent | Peer | Its figure | Ratio (range) | Target |\n| --- | ---: | --- | ---: | ---: | ---: |"
    )
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        if {loading, quality, ert, ecdf, aocc} & set(cases):
            workloads.write_traces(folder / "traces")
        for case in cases:
            rounds, (name, _, rows) = [one_round(case, folder) for _ in range(arguments.rounds)], CASES[case]
            for title, figure, unit, target in rows:
                ours = [each[figure] for each, _ in rounds]
                if not name:
                    print(
                        f"| {title} | {short(statistics.median(ours))} {unit} | | | | {target:,} {unit} |", flush=True
                    )
                    continue
                theirs = [peer.get(figure, peer.get("time")) for _, peer in rounds]
                ratios = [other / own for own, other in zip(ours, theirs, strict=True)]
                ratio = f"{short(statistics.median(ratios))}× ({short(min(ratios))}–{short(max(ratios))})"
                goal = "" if target is None else f"{target}×"
                if target is not None and statistics.median(ratios) < target:
                    goal += " **missed**"
                figures = (f"{short(statistics.median(each))} {unit}" for each in (ours, theirs))
                print(
                    "| {} | {} | {name} | {} | {ratio} | {goal} |".format(
                        title, *figures, name=name, ratio=ratio, goal=goal
                    ),
                    flush=True,
                )


def short(number):
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


if __name__ == "__main__":
    main()
