"""Measures false alarms and coverage of the default methods, through the functions that answer queries.

    python benchmarks/calibration.py [--trials 1000]

It prints the tables of docs/calibration.md. Everything is seeded.
"""

import argparse
import math
import os
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from types import SimpleNamespace

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
from scipy.stats import gamma, trim_mean

from incumbent_server.present import asking
from incumbent_server.queries.comparing.over_time import OverTimeOptions, max_t_over_cuts
from incumbent_server.queries.comparing.pairing import Pairing
from incumbent_server.queries.comparing.verdicts import Effects
from incumbent_server.stats import bands
from incumbent_server.stats.evidence import Effort
from incumbent_server.store.experiments import Definition
from incumbent_server.store.snapshot import Instances, RunColumns, Snapshot, Version
from incumbent_server.values.parsing import parse
from incumbent_server.values.selection import select
from incumbent_server.values.values import final_values

NO_STORE = SimpleNamespace(traces=None)
DESIGNS = [(6, 1), (10, 1), (10, 10), (30, 1), (30, 3), (200, 1)]
NOISE = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "heavy-tailed": lambda rng, shape: rng.standard_t(3, shape),
    "skewed": lambda rng, shape: rng.lognormal(size=shape) - math.exp(0.5),
    "tied": lambda rng, shape: rng.choice([-1.0, 0, 1], shape, p=[0.1, 0.8, 0.1]),
    "failing": lambda rng, shape: np.where(rng.random(shape) < 0.1, np.inf, rng.normal(size=shape)),
}
"""The distribution of instances and of runs, in units of 5% of the objective. Each has mean 0 where it is finite."""


def draw(rng, kind, solvers, instances, runs):
    """Objectives of copies of one solver: an effect of the instance, which they share, and the noise of each run."""
    shared = NOISE["normal" if kind == "failing" else kind](rng, (1, instances, 1))
    return np.exp(0.05 * (shared + NOISE[kind](rng, (solvers, instances, runs))))


def snapshot(values, *, racing=False):
    """An experiment from objectives by solver, instance and run. NaN is a run that was not made.

    When `racing`, it plans one run on each instance in turn, and stops once it is decided.
    """
    solver, instance, repeat = np.nonzero(~np.isnan(values))
    n, (solvers, instances, _) = len(solver), values.shape
    zeros, absent, no = np.zeros(n, dtype=int), np.full(n, np.nan), np.zeros(n, dtype=bool)
    objective = values[solver, instance, repeat]
    runs = RunColumns(
        number=np.arange(n),
        version=solver,
        instance=instance,
        repeat=repeat + 1,
        counted=~no,
        position=instance + 1 if racing else zeros,
        **dict.fromkeys(("status", "doubt", "events", "cpu"), zeros),
        **dict.fromkeys(("late", "verified", "unread"), no),
        **dict.fromkeys(("bound", "seconds", "evaluations", "budget_seconds", "budget_evaluations"), absent),
        objective=np.where(np.isinf(objective), np.nan, objective),
    )
    known = Instances([f"i{k}" for k in range(instances)], np.ones(instances), np.ones(instances), [None] * instances)
    plan = np.arange(1, instances + 1) if racing else zeros[:0]
    declared = {"params": None, "first_declared": 0, "age": 0, "planned": len(plan)}
    versions = [Version(f"s{k}", "1", stopping="racing" if racing else "", **declared) for k in range(solvers)]
    return Snapshot(Definition("calibration", 1, "objective", {}, None), known, versions, runs, plan)


def ask(values, query, *, racing=False, **options):
    return asking.answered(NO_STORE, snapshot(values, racing=racing), query, options).answer


def alarm(values, **options):
    return any(verdict != "undecided" for verdict in ask(values, "Compare", **options).table["verdict"].to_pylist())


def covers(answer, truth):
    """None where the answer gives no interval."""
    row = answer.table.to_pylist()[0]
    return None if row["low"] is None else row["low"] - 1e-12 <= truth <= row["high"] + 1e-12


@cache
def truth(kind, runs):
    values = draw(np.random.default_rng(0), kind, 1, 400_000, runs)[0]
    return {"geomean": 1, "median": np.median(values.mean(axis=1)), "iqm": trim_mean(values.ravel(), 0.25)}


def false_alarms(rng, kind, instances, runs):
    values = draw(rng, kind, 3, instances, runs)
    found = {
        "class": alarm(values[:2]),
        "3 solvers": alarm(values),
        "rank": ask(values, "Rank", test="mean-rank").method["p"] <= 0.05,
    }
    if runs > 1:
        found["suite"] = alarm(values[:2], scope="suite")
        values[0, :, 2:] = np.nan
        found["suite, 2 runs against all"] = alarm(values[:2], scope="suite")
    return found


def coverage(rng, kind, instances, runs):
    values = draw(rng, kind, 2, instances, runs)
    found = {
        name: covers(ask(values[:1], "Summary", statistic=name, normalize="none"), true)
        for name, true in truth(kind, runs).items()
    }
    found["superiority"] = covers(ask(values, "Compare", effect="superiority"), 0.5)
    if kind == "failing":
        return found | {"geomean": None}
    # Between copies the differences are symmetric, so the harder case is against a solver with little noise.
    unlike = np.exp(0.05 * NOISE[kind](rng, values.shape) * [[[1]], [[0.2]]])
    return found | {"ratio": covers(ask(unlike, "Compare"), 1)}


def ever_decided(values, **options):
    """Whether `compare`, asked after every position as a race asks it, ever tells any two solvers apart."""
    so_far = np.full(values.shape, np.nan)
    for position in range(values.shape[1]):
        so_far[:, position] = values[:, position]
        if alarm(so_far, racing=True, correction="bonferroni", **options):
            return True
    return False


def draw_race(rng, kind, solvers, instances):
    """One run on each instance. A kind that is no noise is normal, with failures from a third of the way."""
    if kind in NOISE:
        return draw(rng, kind, solvers, instances, 1)
    values = draw(rng, "normal", solvers, instances, 1)
    later = values[:, instances // 3 :]
    later[rng.random(later.shape) < 0.1] = np.inf
    return values


def looking(rng, kind, instances, _):
    values = draw_race(rng, kind, 4, instances)
    return {"peeking after every pair": ever_decided(values[:2]), "race of 4 solvers": ever_decided(values)}


def everywhere(rng, kind, instances, runs):
    """Curves of 30 cuts, whose neighbouring cuts are correlated. A failing run has no solution until a random cut."""
    noise = NOISE["normal" if kind == "failing" else kind](rng, (2 * instances * runs, 30))
    logs = 0.05 * noise.cumsum(axis=1) / np.sqrt(np.arange(1, 31))
    if kind == "failing":
        logs[np.arange(30) < rng.geometric(0.2, (len(logs), 1)) - 1] = np.inf
    options = parse(OverTimeOptions, {})
    selection = select(snapshot(np.ones((2, instances, runs))), options)
    pair = Pairing(final_values(None, selection, options), options).complete(0, 0, 1)
    result = max_t_over_cuts([Effects(pair, cut, cut, 1, Effort(1999, 1e6)) for cut in logs.T], 0.05, 9999)
    own = logs[: instances * runs]
    units = own.reshape(instances, runs, 30).mean(axis=1) if instances > 1 else own
    radii = bands.mean_radii(units, 0.05, 999)
    shares = (rng.random((len(units), 1)) < (chances := np.linspace(0.02, 0.98, 30))).astype(float)
    low, high = bands.share_band(shares, 0.05, 999)
    # Exponential steps towards 30 targets, in a budget that misses the hardest about half of the time.
    times = rng.exponential(size=(len(units), 30)).cumsum(axis=1)
    spent, hits = np.minimum(times, 30), (times <= 30).astype(float)
    steps = np.arange(1, 31)
    expected = 30 / gamma.cdf(30, steps) - 30 + steps * gamma.cdf(30, steps + 1) / gamma.cdf(30, steps)
    with np.errstate(divide="ignore"):
        missed = np.abs(np.log(spent.sum(axis=0) / hits.sum(axis=0) / expected)) > bands.ratio_radii(
            spent, hits, 0.05, 999
        )
    return {
        "false alarms over time": bool((result.p <= 0.05).any()),
        "progress band": None if np.isnan(radii).all() else not (np.abs(units.mean(axis=0)) > radii).any(),
        "ERT band": not missed.any() if kind == "normal" else None,
        "band of shares": bool(((low <= chances) & (chances <= high)).all()),
    }


STUDIES = {
    "False alarms between copies of one solver": (false_alarms, list(NOISE), DESIGNS),
    "Coverage of 95% intervals": (coverage, list(NOISE), DESIGNS),
    "False alarms when looking early": (looking, [*NOISE, "failing from a third of the way"], [(100, 1)]),
    "Looking at every cut": (everywhere, list(NOISE), [(10, 1), (30, 3), (1, 10)]),
}


def rates(study, kind, design, trials):
    """The share of trials in which each thing happened, among those in which it could."""
    rng = np.random.default_rng([*design, *kind.encode()])
    results = [study(rng, kind, *design) for _ in range(trials)]
    found = {name: [result[name] for result in results if result[name] is not None] for name in results[0]}
    return {name: float(np.mean(outcomes)) for name, outcomes in found.items() if outcomes}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    with ProcessPoolExecutor(arguments.jobs) as pool:
        for title, (study, kinds, designs) in STUDIES.items():
            futures = {
                (kind, design): pool.submit(rates, study, kind, design, arguments.trials)
                for kind in kinds
                for design in designs
            }
            cells = {key: future.result() for key, future in futures.items()}
            names = list(dict.fromkeys(name for cell in cells.values() for name in cell))
            print(
                f"### {title}\n\n| Values | Instances × runs | {' | '.join(names)} |\n| --- "
                f"|{' ---: |' * (len(names) + 1)}"
            )
            for (kind, (instances, runs)), cell in cells.items():
                figures = (f"{100 * cell[name]:.1f}" if name in cell else "" for name in names)
                print(f"| {kind} | {instances} × {runs} | {' | '.join(figures)} |")
            print(flush=True)


if __name__ == "__main__":
    main()
