"""Checks the laws of docs/methods.md on generated studies, for every query, measure and page that is registered.

    python benchmarks/laws.py [--studies 2000]

It prints each breach with its seed, and exits with 1 if there is any. The tests run a quick sample.
"""

import argparse
import math
import os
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
        for change, (stored, names) in changes.items():
            if change == "renaming" and (given.get("over_time") or given.get("kind") in ("cactus", "profile")):
                continue  # These draw at random, in the order of the names.
            if order_of(standings(answer)) != order_of(standings(stored.ask(rpc, **given)), names):
                yield f"{change} changes {rpc} {given}"
    yield from _scaling(store, study, original, options)

    known = [each.best_known for each in study.instances]
    has_fixed_references = None not in known and "beat the best-known" not in str(original.ask("Summary").notes)
    if len(study.solvers) > 2 and has_fixed_references:
        alone = store(study.only(("a", BEST)))
        with_third, without = (each.ask("Compare", a="a", b=BEST, **options) for each in (original, alone))
        if with_third.table["estimate"] != without.table["estimate"]:
            yield f"a third solver changes the estimate under {options}"


def _scaling(store, study, original, options):
    if options.get("area") == "aocc":
        return  # Its definition has distances in it.
    answer = original.ask("Compare", **options)
    if answer is None:
        return
    is_of_objectives = answer.method["measure"] == "quality"
    scaled = {name: 8 * answer.method[name] for name in ("shift", "floor") if answer.method[name] and is_of_objectives}
    if scaled:
        # A shift or floor that is given replaces all default ones, so both sides get theirs in that way.
        answer = original.ask("Compare", **options, **{name: value / 8 for name, value in scaled.items()})
    if standings(answer) != standings(store(study.times(8)).ask("Compare", **options, **scaled)):
        yield f"scaling changes the verdict under {options}"


def one_number(store, seed):
    """The verdict, the end of a curve and the report have the summary's figures."""
    stored = store(generate(seed))
    options, _ = questions(seed)
    options = options | [{}, {}, {"shift": 10.0}, {"statistic": "mean"}, {"normalize": "none"}][seed // 8 % 5]
    summary, verdicts = stored.ask("Summary", **options), stored.ask("Compare", **options)
    if summary is None or verdicts is None:
        return
    statistic = summary.method["statistic"]
    figures = {row["solver"]: row[statistic] for row in summary.table.to_pylist()}
    for row in verdicts.table.to_pylist():
        a, b = figures[row["a"]], figures[row["b"]]
        if row["effect"] == "superiority":
            if "than a summary does" not in str(verdicts.notes):
                yield f"superiority is not explained under {options}"
        elif not _is_effect_of(row, a, b, summary.method):
            yield f"the {row['effect']} {row['estimate']} is not that of the {statistic}s {a} and {b} under {options}"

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


def _is_effect_of(row, a, b, method):
    if row["effect"] == "difference":
        return method["statistic"] == "mean" and math.isclose(row["estimate"], a - b, abs_tol=1e-9 * abs(a) + 1e-15)
    if method["statistic"] != "geomean":
        return False
    if method["better"] == "mixed":
        return True  # The summary has no best, and says so.
    sign = -1 if method["better"] == "higher" else 1
    if a * b <= 0 or min(abs(a), abs(b)) < method["shift"]:
        return (row["estimate"] < 1) == (sign * a < sign * b) or is_close(a, b)
    return is_close(row["estimate"], (a / b) ** (sign if a > 0 else -sign))


def evidence(store, seed):
    """A copy that fails, crashes or lies on a third of the instances passes no gate, and the headline says why."""
    study = generate(seed, dominated=True).only([BEST])
    study = replace(study, runs=[run for run in study.runs if run.budget == BUDGET] * 4)
    spoiled = {each.name for each in study.instances[::3]}
    flaw, words = [
        ({"events": ()}, ("failed in", "hits")),
        ({"status": pb.RUN_STATUS_CRASHED}, ("crashed in",)),
        ({"events": (), "status": pb.RUN_STATUS_INFEASIBLE}, ("wrong answers", "contradict")),
    ][seed % 3]
    copies = [run._replace(solver="a", **(flaw if run.instance in spoiled else {})) for run in study.runs]
    stored = store(replace(study, runs=study.runs + copies))
    options, asked = questions(seed)
    if "target" in options:
        return  # Failing where the other misses too is no loss.
    for gate in GATES:
        for scope in ("class", "suite"):
            answer = stored.ask("Compare", a="a", b=BEST, require=gate, margin="50%", scope=scope, **options)
            if answer and (answer.method["met"] or "equivalent" in answer.table["verdict"].to_pylist()):
                yield f"{flaw} passes {gate} about a {scope} under {options}"
    for rpc, given in asked:
        answer = stored.ask(rpc, **given)
        shows_failures_itself = rpc == "Curves" and seed % 3 == 0
        if standings(answer) and not shows_failures_itself and not any(each in answer.headline for each in words):
            yield f"{rpc} {given} does not name {flaw}: {answer.headline}"


def claims(store, seed):
    """A solver that calls its first solution optimal, at once, earns no win where that contradicts another run."""
    study = generate(seed, dominated=True).only([BEST])
    honest = {run.instance: run for run in study.runs if run.events}
    signs = {each.name: each.sign for each in study.instances}
    lies = [
        Run("a", name, ((0.01, run.events[-1][1] + 1000 * signs[name]),), status=pb.RUN_STATUS_OPTIMAL)
        for name, run in honest.items()
    ]
    stored = store(replace(study, runs=[*honest.values(), *lies]))
    verdict = stored.ask("Compare", a="a", b=BEST, target="optimal", require="better")
    if verdict.method["met"] or verdict.table["verdict"].to_pylist() == ["a_better"]:
        yield f"false proofs win: {verdict.headline}"


def nothing_vanishes(store, seed):
    """Every run is in the summary, or in a note."""
    study = generate(seed)
    answer = store(study).ask("Summary", **questions(seed)[0])
    trials = sum(run.budget < BUDGET for run in study.runs)
    if sum(answer.table["runs"].to_pylist()) != len(study.runs) - trials:
        yield "runs are missing from the summary"
    if trials and not any(f"{trials} runs of {BEST}" in note for note in answer.notes):
        yield "trial runs are left out without a word"


LAWS = [dominance, mirror, one_number, evidence, claims, nothing_vanishes]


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
