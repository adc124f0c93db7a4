"""Checks the laws of docs/methods.md on generated studies, for every query, measure and page that is registered.

    python benchmarks/laws.py [--studies 2000]

It prints each breach with its seed, and exits with 1 if there is any. The tests run a quick sample.
"""

import argparse
import math
import os
import re
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np

from incumbent_proto import pb
from incumbent_server.present import report
from incumbent_server.queries.catalogue import FORMS, query_for
from incumbent_server.values import measures
from incumbent_server.values.parsing import names_of
from studies import BEST, BUDGET, Run, generate, new_store

MEASURES = [{}, {}, {}, {"normalize": "error"}, {"at": "50%"}, *measures.choices()]
"""The objective by default stands here several times, since most questions are about it."""
AVERAGES = [
    *({}, {"shift": 10.0}, {"statistic": "mean"}, {"normalize": "none"}, {"normalize": "none", "shift": 10.0}),
    *({"normalize": "gap"}, {"normalize": "best", "floor": 1.0}, {}, {}),
]
"""Their number shares no factor with that of the measures, so that seeds meet every combination."""
GATES = ("better", "no-regression", "not-worse")


def questions(seed):
    """The options of one measure, and every query that takes them."""
    options = MEASURES[seed % len(MEASURES)] | ({"unit": "family"} if seed % 5 == 0 else {})
    quick = {"resamples": 199, "cuts": ["4"], "feature": "half"}
    found = []
    for rpc, form in FORMS:
        taken = names_of(query_for(rpc, form).options)
        if "at" in taken and taken >= options.keys() - {"unit"}:
            found.append((rpc, form | {name: value for name, value in (quick | options).items() if name in taken}))
    return options, found


def standings(answer):
    """What an answer says about who is better: a cost for each solver in each place, or else its verdicts.

    It goes by the answer's columns, so that a new query that has them is covered. None if it has none of them.
    """
    if answer is None:
        return None
    rows, method = answer.table.to_pylist(), answer.method
    names = answer.table.column_names
    if "verdict" in names:
        winners = {"a_better": "a", "b_better": "b"}
        return {
            (frozenset((row["a"], row["b"])), round(row.get("x", 0), 9)): row.get(winners.get(row["verdict"]))
            for row in rows
        }
    column = next((name for name in ("mean_rank", "y", method.get("statistic")) if name in names), None)
    if column is None or (method.get("better") == "mixed" and column != "mean_rank"):
        return None
    sign = -1 if method.get("better") == "higher" and column != "mean_rank" else 1
    costs = {}
    for row in rows:
        if row[column] is not None:
            costs.setdefault((row.get("x"), row.get("level")), {})[row["solver"]] = sign * row[column]
    return costs


def is_close(a, b):
    return a == b or math.isclose(a, b, rel_tol=1e-6, abs_tol=1e-12)


def dominance(store, seed):
    """A solver that is better in every run leads in every summary, curve and rank, and wins every verdict."""
    stored = store(generate(seed, dominated=True))
    options, asked = questions(seed)
    # All can miss a target, and a primal gap is 1 for all that are across 0, so on those measures ties remain.
    is_strict = not options.keys() & {"target", "area"}
    for rpc, given in asked:
        answer = stored.ask(rpc, **given)
        if answer is None and not options.keys() & {"target", "area"} and rpc != "Plan":
            yield f"{rpc} {given} is refused"
        for place, found in (standings(answer) or {}).items():
            if isinstance(found, dict):
                own = found.pop(BEST, math.inf)
                is_final = place[0] is None or (given.get("kind") == "progress" and place[0] == BUDGET)
                if any(own > cost and not is_close(own, cost) for cost in found.values()):
                    yield f"{rpc} {given}: {BEST} is behind at {place}"
                if is_strict and is_final and own in found.values():
                    yield f"{rpc} {given}: {BEST} only ties"
            elif BEST in place[0] and found != BEST and (found or (is_strict and not place[1])):
                yield f"{rpc} {given}: the verdict on {set(place[0])} is {found}"


def order_of(found, names=None):
    """Standings without their sizes, under the solvers' first names. Curves keep only their order along x."""
    names = names or {}
    if found is None:
        return None
    orders = []
    for place, each in found.items():
        if isinstance(each, dict):
            ahead = {(a, b) for a in each for b in each if each[a] < each[b] and not is_close(each[a], each[b])}
            orders.append(sorted((names.get(a, a), names.get(b, b)) for a, b in ahead))
        else:
            orders.append([sorted(names.get(name, name) for name in place[0]), place[1], names.get(each, each) or ""])
    return sorted(orders, key=repr)


def mirror(store, seed):
    """Negating, scaling, renaming and the order of recording change no standing, nor does a third solver a pair's."""
    study, rng = generate(seed), np.random.default_rng(seed)
    original = store(study)
    options, asked = questions(seed)
    solvers = {"a": "y", BEST: "x", "z": "w"}
    instances = {each.name: f"j{99 - place}" for place, each in enumerate(study.instances)}
    changes = {
        "negating": (store(study.times(-1)), {}),
        "shuffling": (store(study.shuffled(rng)), {}),
        "renaming": (store(study.renamed(solvers, instances)), {new: old for old, new in solvers.items()}),
    }
    for rpc, given in asked:
        answer = original.ask(rpc, **given)
        if answer is not None and standings(answer) is None:
            continue
        for change, (stored, names) in changes.items():
            if change == "renaming" and (given.get("over_time") or given.get("kind") in ("cactus", "profile")):
                continue  # These draw at random, in the order of the names.
            if order_of(standings(answer)) != order_of(standings(stored.ask(rpc, **given)), names):
                yield f"{change} changes {rpc} {given}"
    yield from _scaling(store, study, original, options)
    negated, _ = changes["negating"]
    for more in ({}, {"shift": 100.0}, {"margin": "30%", "scope": "suite"}):
        if "shift" in more and _crosses_zero(study):
            continue  # There a shift has to be negated too, and elsewhere that would subtract it.
        if not _have_same_effects(
            original.ask("Compare", **options, **more), negated.ask("Compare", **options, **more)
        ):
            yield f"negating changes the effect under {options | more}"

    known = [each.best_known for each in study.instances]
    has_fixed_references = None not in known and "beat the best-known" not in str(original.ask("Summary").notes)
    if len(study.solvers) > 2 and has_fixed_references:
        alone = store(study.only(("a", BEST)))
        with_third, without = (each.ask("Compare", a="a", b=BEST, **options) for each in (original, alone))
        # A record that is within the tolerance of the best-known value still moves the reference by that much.
        if not math.isclose(with_third.table["estimate"][0].as_py(), without.table["estimate"][0].as_py()):
            yield f"a third solver changes the estimate under {options}"


def _crosses_zero(study):
    values = {each.name: [] if each.best_known is None else [each.best_known] for each in study.instances}
    for run in study.runs:
        values[run.instance] += [value for _, value in run.events[1:]]
    return any(min(own, default=0) < 0 < max(own, default=0) for own in values.values())


def _have_same_effects(first, second):
    if first is None or second is None:
        return first is second
    rows = zip(first.table.to_pylist(), second.table.to_pylist(), strict=True)
    return all(a["verdict"] == b["verdict"] and is_close(abs(a["estimate"]), abs(b["estimate"])) for a, b in rows)


def _scaling(store, study, original, options):
    if options.get("area") == "aocc":
        return  # Its definition has distances in it.
    answer = original.ask("Compare", **options)
    if answer is None:
        return
    is_of_objectives = answer.method["measure"] == "quality"
    scaled = {name: 8 * answer.method[name] for name in ("shift", "floor") if answer.method[name] and is_of_objectives}
    if "where the reference is 0" in answer.method["description"]:
        return  # No option scales the shift or floor of single instances.
    if scaled:
        # A shift or floor that is given replaces all default ones, so both sides get theirs in that way.
        answer = original.ask("Compare", **options, **{name: value / 8 for name, value in scaled.items()})
    if standings(answer) != standings(store(study.times(8)).ask("Compare", **options, **scaled)):
        yield f"scaling changes the verdict under {options}"


def one_number(store, seed):
    """The verdict, the end of a curve and the report have the summary's figures."""
    stored = store(generate(seed))
    options, _ = questions(seed)
    options = options | AVERAGES[seed % len(AVERAGES)]
    summary, verdicts = stored.ask("Summary", **options), stored.ask("Compare", **options)
    if summary is None or verdicts is None:
        return
    statistic = summary.method["statistic"]
    figures = {row["solver"]: row[statistic] for row in summary.table.to_pylist()}
    raw = stored.ask("Sample", **{name: options[name] for name in options.keys() & {"at", "target", "area"}})
    finite = [value for value in raw.table["value"].to_pylist() if math.isfinite(value)]
    has_both_signs = min(finite) < 0 < max(finite)
    for row in verdicts.table.to_pylist():
        a, b = figures[row["a"]], figures[row["b"]]
        if row["effect"] == "superiority":
            if "than a summary does" not in str(verdicts.notes):
                yield f"superiority is not explained under {options}"
        elif not _is_effect_of(row, a, b, summary.method | {"has_both_signs": has_both_signs}):
            yield f"the {row['effect']} {row['estimate']} is not that of the {statistic}s {a} and {b} under {options}"

    pair = stored.ask("Compare", a="a", b=BEST, **options)
    (named,), among_all = pair.table.to_pylist(), verdicts.table.to_pylist()[0]
    # A third solver's zero or change of sign can put all three on another scale, which each answer then states.
    is_on_one_scale = all(pair.method[key] == verdicts.method[key] for key in ("scale", "shift", "floor"))
    is_on_one_scale &= _zero_references(pair) == _zero_references(verdicts)
    if (
        is_on_one_scale
        and named["effect"] == among_all["effect"] != "difference"
        and not is_close(named["estimate"], among_all["estimate"])
    ):
        yield f"naming a pair changes its estimate under {options}"

    curve = stored.ask("Curves", cuts=["2"], **options)
    for row in curve.table.slice(1).to_pylist()[::2] if curve else ():
        if None not in (row["y"], figures[row["solver"]]) and not is_close(row["y"], figures[row["solver"]]):
            yield f"the curve of {row['solver']} ends at {row['y']}, not {figures[row['solver']]}, under {options}"
    over_time = stored.ask("Compare", over_time=True, cuts=["2"], **options)
    for last, row in zip(
        over_time.table.to_pylist()[1::2] if over_time else (), verdicts.table.to_pylist(), strict=False
    ):
        if not is_close(last["estimate"], row["estimate"]):
            yield f"the lead over time ends at {last['estimate']}, not {row['estimate']}, under {options}"

    page = report.ReportBuilder(stored.store, stored.snapshot, options)
    page.add_verdict()
    on_page = {section.title: section.answer for section in page.finish()}
    if on_page["Summary"].table != summary.table or standings(on_page["Verdict"]) != standings(verdicts):
        yield f"the report differs from its queries under {options}"


def _zero_references(answer):
    return [note for note in answer.notes if "is 0, so ratios there rest on" in note]


def _is_effect_of(row, a, b, method):
    if row["effect"] == "difference":
        return method["statistic"] == "mean" and math.isclose(row["estimate"], a - b, abs_tol=1e-9 * abs(a) + 1e-15)
    if method["statistic"] != "geomean":
        return False
    if method["better"] == "mixed":
        return True  # The summary has no best, and says so.
    sign = -1 if method["better"] == "higher" else 1
    if a is None or b is None:
        return True  # The summary says that there are no ratios to these references.
    is_across_zero = method["scale"] == "none" and method["shift"] and method["has_both_signs"]
    if a * b <= 0 or is_across_zero:
        return (row["estimate"] < 1) == (sign * a < sign * b) or is_close(a, b)
    return is_close(row["estimate"], (a / b) ** (sign if a > 0 else -sign))


FLAWS = [
    ({"events": ()}, "failed in"),
    ({"status": pb.RUN_STATUS_CRASHED}, "crashed in"),
    ({"status": pb.RUN_STATUS_INVALID}, "wrong answers"),
]


def evidence(store, seed):
    """A solver that would pass every gate passes none if it fails, crashes or lies on 4 of 34 instances."""
    study = generate(seed, dominated=True, size=34, is_tidy=True).only(["a", BEST])
    options, asked = questions(seed)
    options.pop("unit", None)
    if "target" in options:
        return  # Failing where the other misses too is no loss.
    flaw, words = FLAWS[seed % len(FLAWS)]
    spoiled = {each.name for each in study.instances[::9]}
    runs = [run._replace(**flaw) if run.solver == BEST and run.instance in spoiled else run for run in study.runs]
    sound, flawed = store(study), store(replace(study, runs=runs))
    for gate in GATES:
        question = {"a": BEST, "b": "a", "require": gate, **options} | ({"margin": "1%"} if gate == "not-worse" else {})
        if not sound.ask("Compare", **question).method["met"] and "area" not in options:
            yield f"the better solver fails {gate} under {options}"
        if flawed.ask("Compare", **question).method["met"]:
            yield f"{flaw} passes {gate} under {options}"
    for rpc, given in asked:
        answer = flawed.ask(rpc, **given)
        shows_failures_itself = rpc == "Curves" and "events" in flaw
        if standings(answer) and not shows_failures_itself and words not in answer.headline:
            yield f"{rpc} {given} does not name {flaw}: {answer.headline}"


def claims(store, seed):
    """One false claim costs a solver every gate, whatever refutes it, and every headline names it."""
    study = generate(seed, dominated=True, is_tidy=True).only(["a", BEST])
    first = study.instances[0]
    honest = next(run for run in study.runs if run.solver == "a")
    worse = ((0.01, honest.events[-1][1] + 1000 * first.sign),)
    lie = [
        Run(BEST, first.name, worse, status=pb.RUN_STATUS_OPTIMAL),
        Run(BEST, first.name, (), status=pb.RUN_STATUS_INFEASIBLE),
    ][seed % 2]
    stored = store(replace(study, runs=[*study.runs, honest._replace(verified=seed % 3 == 0), lie]))
    options, asked = questions(seed)
    for gate in GATES:
        if stored.ask("Compare", a=BEST, b="a", require=gate, margin="1%", **options).method["met"]:
            yield f"{lie} passes {gate} under {options}"
    if any(stored.ask("Summary", target="optimal").table["success_rate"].to_pylist()) and first.best_known is not None:
        yield f"{lie} counts as a proof"
    for rpc, given in asked:
        answer = stored.ask(rpc, **given)
        if standings(answer) and "wrong answers" not in answer.headline and "contradict" not in answer.headline:
            yield f"{rpc} {given} does not name {lie}: {answer.headline}"


def no_gain_from_failing(store, seed):
    """Many tiny wins and a few large losses are no win, also once a run of either solver fails, or both on one."""
    study = generate(seed, dominated=True, size=40, is_tidy=True).only([BEST])
    signs = {each.name: each.sign for each in study.instances}
    lost = {each.name for each in study.instances[::8]}
    runs = []
    for run in study.runs:
        _, value = run.events[-1]
        size, sign = abs(value) + 1, signs[run.instance]
        own = value + sign * size * (0.9 if run.instance in lost else 0.099)
        runs += [
            run._replace(events=((1.0, value + sign * size / 10),)),
            run._replace(solver="a", events=((1.0, own),)),
        ]
    failing = [{1}, {0}, set(range(6))][seed % 3]
    runs = [run._replace(events=()) if place in failing else run for place, run in enumerate(runs)]
    answer = store(replace(study, runs=runs)).ask("Compare", a="a", b=BEST, require="better")
    if answer.method["met"]:
        yield f"a failure makes a win: {answer.headline}"


def nothing_vanishes(store, seed):
    """Every run is in the summary, or in a note."""
    study = generate(seed)
    answer = store(study).ask("Summary", **questions(seed)[0])
    trials = sum(run.budget < BUDGET for run in study.runs)
    if sum(answer.table["runs"].to_pylist()) != len(study.runs) - trials:
        yield "runs are missing from the summary"
    if trials and not any(f"{trials} runs of {BEST}" in note for note in answer.notes):
        yield "trial runs are left out without a word"


def fair_clock(store, seed):
    """CPU traces give the same figures, in their own words. A disturbed run changes none, but no gate trusts it."""
    study = generate(seed, dominated=True, is_tidy=True)
    on_wall = store(study)
    on_cpu = store(replace(study, runs=[run._replace(cpu_clock=True) for run in study.runs]))
    first, *others = study.runs
    disturbed = store(replace(study, runs=[first._replace(disturbed=True), *others]))
    options, asked = questions(seed)
    for rpc, given in asked:
        answer = on_wall.ask(rpc, **given)
        if not standings(answer):
            continue
        of_cpu, of_disturbed = on_cpu.ask(rpc, **given), disturbed.ask(rpc, **given)
        if not standings(answer) == standings(of_cpu) == standings(of_disturbed):
            yield f"how the runs were timed changes {rpc} {given}"
        words = f"{of_cpu.headline} {of_cpu.method}"
        if "CPU seconds" not in words or re.search(r"(?<!CPU )\bseconds|\d s\b", words):
            yield f"{rpc} {given} does not say CPU seconds: {words}"
        if "disturbed" not in of_disturbed.headline:
            yield f"{rpc} {given} does not name a disturbed run: {of_disturbed.headline}"
    for gate in GATES:
        if disturbed.ask("Compare", a=BEST, b=first.solver, require=gate, margin="1%", **options):
            yield f"{gate} judges a disturbed run under {options}"


LAWS = [dominance, mirror, one_number, evidence, claims, no_gain_from_failing, nothing_vanishes, fair_clock]


def breaches(laws, seeds):
    with new_store() as store:
        return [(law.__name__, seed, breach) for seed in seeds for law in laws for breach in law(store, seed)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=2000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.first + arguments.studies)
    found = Counter()
    with ProcessPoolExecutor(arguments.jobs) as pool:
        for future in [pool.submit(breaches, LAWS, seeds[start : start + 20]) for start in range(0, len(seeds), 20)]:
            for law, seed, breach in future.result():
                found[law] += 1
                print(f"{law}, seed {seed}: {breach}", flush=True)
    for law in LAWS:
        print(f"{law.__name__}: {found[law.__name__]} breaches in {len(seeds):,} studies")
    raise SystemExit(bool(found))


if __name__ == "__main__":
    main()
