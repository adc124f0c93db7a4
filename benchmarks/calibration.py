"""Measures false alarms, power and coverage of the default methods, through the functions that answer queries.

    python benchmarks/calibration.py [--trials 500] [--populations FOLDER] [--only WORD]

It prints the tables of docs/calibration.md. Everything is seeded. The folder has a CSV file for each set of real
results, with a row for each instance, its number in the first column, and each solver's seconds in the others.
"""

import argparse
import math
import os
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
from scipy import stats

from incumbent_server.stats import bands
from simulated import ask, ask_of_curves, has_winner, passes, race, verdicts

UNIT = 0.05
"""Of the logarithm of the objective. Noise, gains and the margin are all of this size."""
NOISE = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "heavy-tailed": lambda rng, shape: rng.standard_t(3, shape),
    "skewed": lambda rng, shape: rng.lognormal(size=shape) - math.exp(0.5),
    "tied": lambda rng, shape: rng.choice([-1.0, 0, 1], shape, p=[0.1, 0.8, 0.1]),
    "failing": lambda rng, shape: np.where(rng.random(shape) < 0.1, np.inf, rng.normal(size=shape)),
    "tied and failing": lambda rng, shape: np.where(rng.random(shape) < 0.1, np.inf, 0.0),
}
"""Each has mean 0 where it is finite."""
UNLIKE = {
    "ten times the spread": lambda rng, shape: 2 * rng.normal(size=shape),
    "heavy-tailed": NOISE["heavy-tailed"],
    "skewed": NOISE["skewed"],
    "rare large losses": lambda rng, shape: np.where(rng.random(shape) < 0.1, 4.5, -0.5),
}
"""The noise of a solver whose rival has the same mean, and normal noise of 0.2."""
_PAIRS_OF_A_POPULATION = 6


def copies(rng, kind, solvers, instances, runs):
    """Objectives of copies of one solver: an effect of the instance, which they share, and the noise of each run."""
    shared = NOISE["normal" if "failing" in kind else kind](rng, (1, instances, 1))
    return np.exp(UNIT * (shared + NOISE[kind](rng, (solvers, instances, runs))))


def unlike(rng, kind, instances, runs):
    """Two solvers with one geometric mean. Real ones are two of a population, of which one is scaled to the other."""
    if kind == "real":
        pairs = real_pairs()
        logs = pairs[rng.integers(len(pairs))]
        return np.exp((logs - logs.mean(axis=1, keepdims=True))[:, rng.integers(logs.shape[1], size=instances), None])
    shape = (instances, runs)
    return np.exp(
        UNIT * (rng.normal(size=(instances, 1)) + np.array([UNLIKE[kind](rng, shape), 0.2 * rng.normal(size=shape)]))
    )


@cache
def real_pairs():
    """The logarithms of two solvers' times on all instances of a population, with a floor of 0.01 s."""
    rng, pairs = np.random.default_rng(0), []
    for file in sorted(Path(os.environ["POPULATIONS"]).glob("*.csv*")):
        logs = np.log(np.maximum(np.loadtxt(file, delimiter=",", skiprows=1)[:, 1:], 0.01)).T
        pairs += [logs[rng.choice(len(logs), 2, replace=False)] for _ in range(_PAIRS_OF_A_POPULATION)]
    return pairs


def first_times(values, factor):
    return values * np.array([factor, *[1] * (len(values) - 1)])[:, None, None]


def first_with(values, runs):
    """The first solver keeps only so many runs on each instance."""
    fewer = values.copy()
    fewer[0, :, runs:] = np.nan
    return fewer


def negated(outcome):
    return None if outcome is None else not outcome


def covers(answer, truth):
    """None where the answer gives no interval."""
    row = answer.table.to_pylist()[0]
    return None if row["low"] is None else row["low"] - 1e-12 <= truth <= row["high"] + 1e-12


def false_alarms(rng, kind, instances, runs):
    values = copies(rng, kind, 3, instances, runs)
    found = {
        "class": has_winner(values[:2]),
        "3 solvers": has_winner(values),
        "rank": ask(values, "Rank", test="mean-rank").method["p"] <= 0.05,
        "`no-regression` fails": negated(passes(values[:2], "no-regression")),
        "power": verdicts(first_times(values[:2], math.exp(-UNIT))) == ["a_better"],
    }
    return found | ({"suite": has_winner(values[:2], scope="suite")} if runs > 1 else {})


def unequal_counts(rng, kind, instances, runs):
    values = first_with(copies(rng, kind, 3, instances, runs), 1)
    gates = [passes(pair, "no-regression") for pair in (values[:2], values[1::-1])]
    return {
        "class": has_winner(values[:2]),
        "suite": has_winner(values[:2], scope="suite"),
        "rank": ask(values, "Rank", test="mean-rank").method["p"] <= 0.05,
        "`no-regression` fails the one run": negated(gates[0]),
        "and the ten": negated(gates[1]),
        "power": verdicts(first_times(values[:2], math.exp(-UNIT))) == ["a_better"],
    }


def unlike_solvers(rng, kind, instances, runs):
    values = unlike(rng, kind, instances, runs)
    gain = 0.5 if kind == "real" else math.exp(-UNIT)
    found = {
        "wrong winner": has_winner(values),
        "by p alone": has_winner(values, test="permutation"),
        "power": verdicts(first_times(values, gain)) == ["a_better"],
        "power by p alone": verdicts(first_times(values, gain), test="permutation") == ["a_better"],
    }
    return found | ({"suite": has_winner(values, scope="suite")} if runs > 1 else {})


def unlike_in_a_suite(rng, kind, instances, runs):
    values = first_with(unlike(rng, kind, instances, runs), 2)
    one_missing = values.copy()
    one_missing[0, 0, 1] = np.nan
    found = {
        "ratio": has_winner(values, scope="suite"),
        "one run missing": has_winner(one_missing, scope="suite"),
        "power": verdicts(first_times(values, math.exp(-UNIT)), scope="suite") == ["a_better"],
    }
    if kind in ("ten times the spread", "heavy-tailed"):  # Only symmetric noise wins half of the run pairs.
        found["superiority"] = has_winner(values, scope="suite", effect="superiority")
        found["and one run missing"] = has_winner(one_missing, scope="suite", effect="superiority")
    return found


def gates(rng, kind, instances, runs):
    """The first solver loses by just the margin, or not at all. If it fails, its loss is 10 more failures in 100."""
    size = math.log(2) if kind == "real" else UNIT
    margin = f"{100 * math.expm1(size)}%"
    if "failing" in kind:
        equal = copies(rng, "normal", 2, instances, runs)
        losing = equal.copy()
        shape = (instances, 1 if "instances" in kind else runs)
        losing[0] = np.where(rng.random(shape) < 0.1, np.inf, losing[0])
        equal = np.where(rng.random((2, *shape)) < 0.02, np.inf, equal)
    else:
        equal = unlike(rng, kind, instances, runs)
        losing = first_times(equal, math.exp(size))
    return {
        "equal: `better` passes": passes(equal, "better"),
        "equal: `no-regression` fails": negated(passes(equal, "no-regression")),
        "loss: `not-worse` passes": passes(losing, "not-worse", margin=margin),
        "loss: equivalent": verdicts(losing, margin=margin) == ["equivalent"],
        "power of `no-regression`": negated(passes(losing, "no-regression")),
        "power of `not-worse`": passes(equal, "not-worse", margin=margin),
    }


@cache
def truth(kind, runs):
    values = copies(np.random.default_rng(0), kind, 1, 400_000, runs)[0]
    return {"geomean": 1, "median": np.median(values.mean(axis=1)), "iqm": stats.trim_mean(values.ravel(), 0.25)}


def coverage(rng, kind, instances, runs):
    values = copies(rng, kind, 2, instances, runs)
    found = {
        name: covers(ask(values[:1], "Summary", statistic=name, normalize="none"), true)
        for name, true in truth(kind, runs).items()
    }
    found["superiority"] = covers(ask(values, "Compare", effect="superiority"), 0.5)
    return found | ({"geomean": None} if "failing" in kind else {})


def coverage_of_ratios(rng, kind, instances, _):
    """The rival has no noise, so that the log ratios have the shape that is named."""
    if kind == "real":
        values = unlike(rng, kind, instances, 1)
    else:
        values = np.exp(UNIT * NOISE[kind](rng, (2, instances, 1)) * [[[1]], [[0]]])
    # A true ratio of 1 would flatter the interval, which holds 1 whenever the test shows nothing.
    answer = ask(first_times(values, 100), "Compare")
    (row,) = answer.table.to_pylist()
    students = 2 * stats.t.ppf(0.975, instances - 1) * stats.sem(np.log(values[0] / values[1]).ravel())
    width = math.log(row["high"] / row["low"]) / students if students > 1e-9 else None
    of_shifted = covers(ask(values * [[[2]], [[1]]], "Compare", normalize="none", shift=10.0), shifted_ratio(kind))
    return {
        "coverage": covers(answer, 100),
        "width, in % of Student's": width,
        "with a shift of 10": None if kind == "real" else of_shifted,
    }


@cache
def shifted_ratio(kind):
    if kind == "real":
        return math.nan
    return stats.gmean(2 * np.exp(UNIT * NOISE[kind](np.random.default_rng(0), 4_000_000)) + 10) - 10


def racing(rng, kind, instances, _):
    if kind == "2% better, but 3× worse on a tenth":
        values = first_times(copies(rng, "normal", 1, instances, 1).repeat(2, axis=0), 0.98)
        values[0, rng.random(instances) < 0.1] *= 3 / 0.98
        return {"wrong winner": race(values)[0] == ["a_better"]}
    is_copy = kind.startswith("copies")
    values = copies(rng, kind.removeprefix("copies, "), 2, instances, 1) if is_copy else unlike(rng, kind, instances, 1)
    size = math.log(2) if kind == "real" else UNIT
    found, positions = race(first_times(values, math.exp(-size)))
    return {
        "wrong winner": race(values)[0] != ["undecided"],
        "wrongly equivalent": race(first_times(values, math.exp(size)), margin=f"{100 * math.expm1(size)}%")[0]
        == ["equivalent"],
        "power": found == ["a_better"],
        "its pairs, in % of the plan": positions / instances,
    }


def everywhere(rng, kind, instances, runs):
    """Curves of 20 cuts, whose neighbouring cuts are correlated. A failing run has no solution until a random cut."""
    steps = np.arange(1, 21)
    noise = NOISE["normal" if kind == "failing" else kind](rng, (2, instances, runs, 20))
    trend = 20.0 - steps  # It falls fast enough for the curves never to rise.
    curves = np.minimum.accumulate(np.exp(trend + UNIT * noise.cumsum(axis=3) / np.sqrt(steps)), axis=3)
    if kind == "failing":
        curves[steps < rng.geometric(0.3, (2, instances, runs, 1)).clip(max=20)] = np.inf
    alarms = ask_of_curves(curves, "Compare", over_time=True, resamples=1999).table["verdict"].to_pylist()
    rows = ask_of_curves(curves[:1], "Curves", normalize="none").table.to_pylist()
    inside = [row["low"] <= math.exp(y) <= row["high"] for row, y in zip(rows, trend, strict=True) if row["low"]]
    found = {"false alarms over time": set(alarms) != {"undecided"}, "progress band": all(inside) if inside else None}
    return found | (bands_of_targets(rng, instances if instances > 1 else runs) if kind == "normal" else {})


def bands_of_targets(rng, units):
    """Exponential steps towards 30 targets, in a budget that misses the hardest about half of the time."""
    times, steps = rng.exponential(size=(units, 30)).cumsum(axis=1), np.arange(1, 31)
    spent, hits = np.minimum(times, 30), (times <= 30).astype(float)
    chances = stats.gamma.cdf(30, steps)
    expected = 30 / chances - 30 + steps * stats.gamma.cdf(30, steps + 1) / chances
    with np.errstate(divide="ignore"):
        errors = np.abs(np.log(spent.sum(axis=0) / hits.sum(axis=0) / expected))
    found = {"ERT band": not (errors > bands.ratio_radii(spent, hits, 0.05, 999)).any()}
    cuts = np.geomspace(0.1, 60, 20)
    reached, true = times[:, :, None] <= cuts, stats.gamma.cdf(cuts, steps[:, None])
    for name, targets in (("band of one target", slice(4, 5)), ("band of 30 targets", slice(30))):
        low, high = bands.share_band(reached[:, targets].mean(axis=1), 0.05, 999)
        shares = true[targets].mean(axis=0)
        found[name] = bool(((low <= shares) & (shares <= high)).all())
    return found


def grid(kinds, designs):
    """Real results have one run on each instance."""
    return [(kind, design) for kind in kinds for design in designs if kind != "real" or design[1] == 1]


SIZES = [(10, 1), (30, 1), (100, 1)]
COPIES = [kind for kind in NOISE if kind != "tied and failing"]
RACES = [
    "copies, normal",
    "copies, failing",
    "skewed",
    "rare large losses",
    "real",
    "2% better, but 3× worse on a tenth",
]
STUDIES = {
    "False alarms between copies": (false_alarms, grid(COPIES, [(10, 1), (10, 10), (100, 1)]), 1),
    "Copies with one run against ten": (
        unequal_counts,
        grid(["normal", "skewed", "tied and failing"], [(10, 10), (30, 10)]),
        1,
    ),
    "Unlike solvers with equal means": (unlike_solvers, grid([*UNLIKE, "real"], [*SIZES, (10, 10)]), 1),
    "A suite with two runs against ten": (unlike_in_a_suite, grid(UNLIKE, [(1, 10), (10, 10), (30, 10)]), 1),
    "Gates and equivalence": (
        gates,
        grid([*UNLIKE, "real"], SIZES[1:]) + grid(["failing runs", "failing instances"], [(100, 1), (34, 10)]),
        1,
    ),
    "Races": (racing, grid(RACES, [(100, 1)]), 0.5),
    "Coverage of the ratio's interval": (coverage_of_ratios, grid(["normal", "skewed", "tied", "real"], SIZES), 8),
    "Coverage of other intervals": (coverage, grid(COPIES, [(10, 1), (30, 3), (100, 1)]), 1),
    "Looking at every cut": (everywhere, grid(COPIES, [(10, 1), (30, 3), (1, 10)]), 0.5),
}
"""Each has its function, its cells, and its share of the trials."""


def rates(study, kind, design, trials):
    """The mean of each outcome, over the trials in which there was one."""
    rng = np.random.default_rng([*design, *kind.encode()])
    results = [study(rng, kind, *design) for _ in range(trials)]
    found = {name: [result[name] for result in results if result[name] is not None] for name in results[0]}
    return {name: float(np.mean(outcomes)) for name, outcomes in found.items() if outcomes}


def print_table(title, cells):
    names = list(dict.fromkeys(name for cell in cells.values() for name in cell))
    print(f"### {title}\n\n| Values | Instances × runs | {' | '.join(names)} |\n| --- |{' ---: |' * (len(names) + 1)}")
    for (kind, (instances, runs)), cell in cells.items():
        figures = (f"{100 * cell[name]:.1f}" if name in cell else "" for name in names)
        print(f"| {kind} | {instances} × {runs} | {' | '.join(figures)} |")
    print(flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500)
    parser.add_argument("--populations", help="without it, the real results are left out")
    parser.add_argument("--only", default="", help="the tables with this in their title")
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    os.environ["POPULATIONS"] = arguments.populations or ""
    with ProcessPoolExecutor(arguments.jobs) as pool:
        for title, (study, cells, share) in STUDIES.items():
            if arguments.only in title:
                trials = round(share * arguments.trials)
                wanted = [cell for cell in cells if cell[0] != "real" or arguments.populations]
                futures = {cell: pool.submit(rates, study, *cell, trials) for cell in wanted}
                print_table(title, {cell: future.result() for cell, future in futures.items()})


if __name__ == "__main__":
    main()
