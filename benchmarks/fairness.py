"""Compares one executable with itself many times, with and without pinning and remaking, and prints a table.

python benchmarks/fairness.py [--comparisons 100]

Any winner is a wrong one. The program does a fixed amount of work and then reaches its target, so the measure is time.
"""

import argparse
import multiprocessing
import os
import random
import statistics
import subprocess
import tempfile
import time
from contextlib import chdir, contextmanager, nullcontext, redirect_stderr
from io import StringIO
from pathlib import Path
from unittest.mock import patch

import incumbent

INSTANCES = 10
RUN_SECONDS = 0.1
BURST_SECONDS, PAUSE_SECONDS = 0.2, 1.0
NEVER_DISTURBED = Path(__file__).parent.parent / "tests" / "undisturbed"
PROGRAM = r"""
#include <stdio.h>
#include <stdlib.h>
int main(int count, char **words) {
    volatile unsigned long state = 1;
    for (long step = atol(words[1]); step > 0; step--) state = state * 6364136223846793005UL + 1;
    puts("{\"objective\": 0}");
}
"""


def build():
    """Compile the program, and return the command at which it takes about RUN_SECONDS."""
    subprocess.run(["cc", "-O1", "-o", "work", "-x", "c", "-"], input=PROGRAM, text=True, check=True)
    steps, began = 200_000_000, time.perf_counter()
    subprocess.run(["./work", str(steps)], stdout=subprocess.DEVNULL, check=True)
    return f"./work {int(steps * RUN_SECONDS / (time.perf_counter() - began))}"


def burst_now_and_then(seed):
    """Work and rest for random times. Processes with the same seed do so together."""
    os.setsid()  # Linux shares a core out among sessions, and another program would have its own.
    draws, until = random.Random(seed), time.monotonic()
    while True:
        until += draws.expovariate(1 / PAUSE_SECONDS)
        time.sleep(max(until - time.monotonic(), 0))
        until += draws.expovariate(1 / BURST_SECONDS)
        while time.monotonic() < until:
            pass


@contextmanager
def bursts():
    workers = [multiprocessing.Process(target=burst_now_and_then, args=[1]) for _ in range(2 * os.process_cpu_count())]
    for worker in workers:
        worker.start()
    try:
        yield
    finally:
        for worker in workers:
            worker.kill()


def compare_once(bench, name, command, protected):
    """Return whether a winner is named, the interval's width, the attempts for each run, and if any stays disturbed."""
    experiment = {
        "name": name,
        "instances": {"files": "instances", "sense": "min"},
        "budget": {"seconds": 60, "target": 0},
        "solvers": {"a": {"command": command}, "b": {"command": command}},
    }
    unprotected = nullcontext() if protected else patch.dict(os.environ, PYTHONPATH=str(NEVER_DISTURBED))
    with unprotected, redirect_stderr(StringIO()):
        study = bench.run(experiment, pin=protected, progress=False)
    (row,) = study.compare().rows
    runs = study.runs(details=True).rows
    is_flagged = any(run["counted"] and run["disturbed"] for run in runs)
    return row["verdict"] != "undecided", row["high"] / row["low"] - 1, len(runs) / (2 * INSTANCES), is_flagged


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--comparisons", type=int, default=100, help="for each row")
    count = parser.parse_args().comparisons
    print("| Machine | Protections | Winners named | Median width of the interval | Attempts for a run | Flagged |")
    print("| --- | --- | ---: | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder, chdir(folder), incumbent.connect(folder + "/store") as bench:
        command = build()
        Path("instances").mkdir()
        for number in range(INSTANCES):
            Path(f"instances/{number}.txt").write_text(str(number))
        for machine, other_work in (("Idle", nullcontext), ("Bursts", bursts)):
            results = {False: [], True: []}
            with other_work():
                for number in range(count):
                    for protected, own in results.items():  # They take turns, so that drift hits both alike.
                        own.append(compare_once(bench, f"{machine}-{protected}-{number}", command, protected))
            for protected, own in results.items():
                winners, widths, attempts, flagged = zip(*own, strict=True)
                print(
                    f"| {machine} | {'with' if protected else 'without'} | {sum(winners)} of {count} "
                    f"| {statistics.median(widths):.1%} | {statistics.mean(attempts):.2f} | {sum(flagged)} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
