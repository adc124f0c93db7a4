"""Times every query and command on inputs of awkward shapes, each also at a tenth of its size.

    python benchmarks/sweep.py [--huge] [--rounds N] [--warm GB] [SHAPE...]

For each shape it prints the time of each Python method and whole command, how that grew from the small input, and peak
memory. Each round starts with a new store, and a figure is the median of the rounds. Last comes what grew too fast.

Some virtual machines hand free memory back to their host within seconds, and then take far longer to touch it. That
falls on large inputs alone, whatever the program. `--warm` takes it out of the figures.
"""

import argparse
import os
import subprocess
import tempfile
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import numpy as np

import incumbent
from incumbent_proto import pb
from speed import COMMAND, opened
from workloads import peak_megabytes, timed

# Solvers, instances, runs on each, events in each; and which of the four is a tenth in the small input.
SHAPES = {
    "tiny": ((2, 10, 5, 10), 1),
    "typical": ((4, 25, 100, 1000), 2),
    "many instances": ((2, 100_000, 1, 10), 1),
    "many runs": ((2, 1, 10_000, 100), 2),
    "many solvers": ((200, 30, 1, 100), 0),
    "long run": ((1, 1, 1, 10_000_000), 3),
    "huge": ((4, 250, 100, 1000), 1),
}
MOST_GROWTH = 12
TWO = {"a": "s0", "b": "s1"}
QUERIES = [
    *((query, {}) for query in ("status", "runs", "sample", "summary", "compare", "rank", "plan", "audit")),
    ("stream", {}),
    ("events", {"where": "instance=i0", "solvers": "s0"}),
    ("sample", {"size": 1}),
    *(
        ("summary", {name: value})
        for name, value in (
            ("at", "50%"),
            ("target", "10%"),
            ("area", "primal"),
            ("area", "aocc"),
            ("statistic", "median"),
            ("statistic", "iqm"),
            ("per_instance", True),
            ("wide", True),
            ("by", "size"),
            ("unit", "size"),
        )
    ),
    *(
        ("compare", TWO | {name: value})
        for name, value in (
            ("scope", "suite"),
            ("effect", "superiority"),
            ("test", "bootstrap"),
            ("test", "wilcoxon"),
            ("test", "mann-whitney"),
            ("margin", "1%"),
            ("over_time", True),
        )
    ),
    *(("curves", {"kind": kind}) for kind in ("progress", "ert", "ecdf", "attainment", "profile", "cactus")),
    ("curves", {"kind": "ecdf", "restarts": True}),
    ("curves", {"kind": "scaling", "feature": "size"}),
    ("sql", {"query": "SELECT solver, count(*) FROM events GROUP BY ALL"}),
    ("report", {"path": "report.html"}),
    ("export", {"path": "archive"}),
    ("export", {"path": "runs.csv"}),
]


def batches(solvers, instances, runs, length):
    rng, batch, size = np.random.default_rng(5), pb.RecordRequest(), 0
    for number, (instance, solver, _) in enumerate(np.ndindex(instances, solvers, runs)):
        events = np.full((length, 4), np.nan)
        events[:, 1] = rng.integers(1, 100, length).cumsum()
        events[:, 0] = (events[:, 1] / (100 * length)).round(9)
        events[:, 2] = 100 + (200 + solver) * np.exp(-(rng.random(length) * 8 / length).cumsum())
        start = pb.Start(
            experiment="e", solver={"name": f"s{solver}"}, instance={"name": f"i{instance}"}, budget_seconds=1
        )
        for first in range(0, length, 200_000):
            part = batch.reports.add(
                run=str(number),
                first=first,
                events=events[first : first + 200_000].tobytes(),
                start=None if first else start,
            )
            if first + 200_000 >= length:
                part.end.events = length
            if (size := size + len(part.events) + 500) > 6e6:
                yield batch
                batch, size = pb.RecordRequest(), 0
    yield batch


def measure(folder, shape, warm):
    """For each piece of work: its seconds, and the peak memory of client and server while it ran."""
    figures = {}
    with opened(folder / "store") as (bench, peak):

        def note(title, work):
            np.ones(int(warm * 1e9), np.uint8)
            for pid in ("self", bench.channel.folder.read_address().pid):
                Path(f"/proc/{pid}/clear_refs").write_text("5")
            with suppress(incumbent.InputError):  # Not a question that this shape can answer, or past a limit.
                figures[title] = (timed(work)[0], peak_megabytes(), peak())

        known = [incumbent.Instance(name=f"i{k}", best_known=100, features={"size": k % 7}) for k in range(shape[1])]
        note("declare", lambda: bench.experiment("e", sense="min", instances=known))
        note("generate and record", lambda: bench.channel.stream("Record", batches(*shape)))
        exp = bench.experiment("e")
        for query, options in QUERIES:
            title = " ".join(
                [query, *(f"{name}={value}" for name, value in options.items() if name not in ("a", "b", "query"))]
            )
            given = options | ({"path": folder / options["path"]} if "path" in options else {})
            note(title, lambda query=query, given=given: getattr(exp, query)(**given))
        note("chart of progress", lambda: exp.curves().save(folder / "chart.pdf"))
        note("import of the archive", lambda: bench.import_results(folder / "archive", "copy"))
        note("delete", lambda: bench.experiment("copy").delete())
        figures["size of the report, MB"] = ((folder / "report.html").stat().st_size / 1e6, 0, 0)
    return figures


def commands(folder):
    """Whole commands, and a warm page of the dashboard with a cut that it has not seen."""
    store = ["--store", folder / "store"]
    with subprocess.Popen(
        [COMMAND, "dashboard", "--port", "0", *store], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        address, _, token = server.stdout.readline().split()[-1].partition("login?token=")
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for cut in (90, 80):
            request = urllib.request.Request(
                f"{address}experiment?name=e&at={cut}%25", headers={"Authorization": f"Bearer {token}"}
            )
            page = timed(lambda request=request: opener.open(request).read())[0]
        figures = {"dashboard page": (page, 0, 0)}
        for query in ("status", "runs", "sample", "summary", "compare", "rank", "plan", "curves", "audit"):
            began = time.perf_counter()
            if not subprocess.run(
                [COMMAND, query, "e", *store], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            ).returncode:
                figures[f"`incumbent {query}`"] = (time.perf_counter() - began, 0, 0)
        server.terminate()
    return figures


def medians(shape, arguments):
    taken = []
    for _ in range(arguments.rounds):
        with tempfile.TemporaryDirectory() as folder:
            taken.append(measure(Path(folder), shape, arguments.warm) | commands(Path(folder)))
    return {title: np.median([each[title] for each in taken], axis=0) for title in taken[0]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--huge", action="store_true", help="also 100 million events")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--warm", type=float, default=0, help="touch and free so many GB before each Python method")
    parser.add_argument("shapes", nargs="*", help=", ".join(SHAPES))
    arguments, steep = parser.parse_args(), []
    for name in arguments.shapes or [name for name in SHAPES if name != "huge" or arguments.huge]:
        shape, scaled = SHAPES[name]
        small = medians([size // 10 if axis == scaled else size for axis, size in enumerate(shape)], arguments)
        print("\n### {}: {:,} solvers × {:,} instances × {:,} runs × {:,} events\n".format(name, *shape))
        print("| Work | Seconds | Growth for 10× | Client, MB | Server, MB |\n| --- | ---: | ---: | ---: | ---: |")
        for title, (seconds, *memory) in medians(shape, arguments).items():
            growth = seconds / small[title][0] if title in small else 0
            cells = (
                f"{figure:,.{digits}f}" if figure else ""
                for figure, digits in zip((growth, *memory), (1, 0, 0), strict=True)
            )
            print(f"| {title} | {seconds:.3f} | {' | '.join(cells)} |", flush=True)
            if growth > MOST_GROWTH:
                steep.append(f"- {name}, {title}: {growth:.1f}×, to {seconds:.3f} s")
    print(f"\n### Growth over {MOST_GROWTH}×\n", *steep or ["None."], sep="\n")


if __name__ == "__main__":
    os.environ.pop("INCUMBENT_STORE", None)
    main()
