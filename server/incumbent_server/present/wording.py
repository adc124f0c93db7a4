"""Verdicts in words."""

import math
from collections import Counter
from collections.abc import Callable

import numpy as np

from incumbent_proto.text import count
from incumbent_server.present.answer import level, listing, number, p_value, percent
from incumbent_server.queries.contrasts import ANYTIME, Contrast
from incumbent_server.queries.pairing import Pair
from incumbent_server.queries.verdicts import Comparison
from incumbent_server.stats.design import fewest_pairs
from incumbent_server.values.layout import cell_sizes, design_text
from incumbent_server.values.measures import Values

_TESTS = {
    "sign": "sign test",
    "wilcoxon": "Wilcoxon signed-rank test",
    "mann-whitney": "Mann–Whitney test",
    "fisher": "Fisher test",
    "bootstrap": "bootstrap-t test",
    "permutation": "permutation test",
}


def scope(comparison: Comparison) -> str:
    return scope_of(comparison.pair, comparison.values)


def scope_of(pair: Pair, values: Values) -> str:
    if not pair.suite:
        return "on this class of instances"
    instances = len(set(values.selection.runs.instance[pair.a.values.astype(int)].tolist()))
    return "on this instance" if instances == 1 else f"on these {instances:,} instances"


def sentence(comparison: Comparison) -> str:
    a, b, main, where = comparison.a, comparison.b, comparison.main, scope(comparison)
    ahead = "a" if main.paired.estimate <= 0 else "b"
    if comparison.verdict == "equivalent" and (sized := comparison.sized):
        ahead = "a" if sized.paired.estimate <= 0 else "b"
        text = f"{a} and {b} are equivalent {where}, within {comparison.settings.margin}: "
        return text + f"{getattr(comparison, ahead)} {_has(comparison, sized, ahead)}"
    if comparison.verdict == "undecided":
        text = f"undecided between {a} and {b} {where}: {getattr(comparison, ahead)} {_has(comparison, main, ahead)}"
    else:
        ahead = main.leader
        winner, loser = (a, b) if ahead == "a" else (b, a)
        effect = _has(comparison, main, ahead).removeprefix("has ").replace("wins", "it wins", 1)
        against = (main.paired.estimate > 0) == (ahead == "a")
        text = (
            f"{winner} beats {loser} {where}{f' by the {_TESTS.get(main.test)}, but with' if against else ':'} {effect}"
        )
    if solved := comparison.solved:
        ahead = solved.leader if comparison.conflict else ahead
        which = "that both solved" if comparison.only_failures else "where both have positive values"
        text += f"{', but' if comparison.conflict else ';'} on the {count(len(solved.paired.a), 'instance')} {which}, "
        text += f"{getattr(comparison, ahead)} {_has(comparison, solved, ahead)}"
    if comparison.verdict == "undecided" and (more := comparison.more_needed()):
        unit = "run of each" if main.suite else "family" if main.paired.family is not None else "instance"
        plural = {"run of each": "runs of each", "family": "families"}.get(unit, "instances")
        text += f"; about {count(float(f'{more:.2g}'), f'more {unit}', f'more {plural}')} would settle it"
    return text


def overview(comparisons: list[Comparison]) -> str:
    """The headline of several rows."""
    names = {name for each in comparisons for name in (each.a, each.b)}
    wins = Counter(getattr(each, each.verdict[0]) for each in comparisons if each.verdict.endswith("_better"))
    repeated = len({(each.a, each.b) for each in comparisons}) < len(comparisons)
    for name, beaten in wins.items():
        if beaten == len(names) - 1 and not repeated:
            own = [each for each in comparisons if name in (each.a, each.b)]
            nearest = min(own, key=lambda each: (each.main.effect != "ratio", abs(each.main.paired.estimate)))
            others = "both" if beaten == 2 else f"all {beaten}"
            return f"{name} beats {others} other solvers. Nearest: {sentence(nearest)}"
    tally = Counter(each.verdict if "_" not in each.verdict else "decided" for each in comparisons)
    parts = [f"{tally[verdict]:,} {verdict}" for verdict in ("decided", "equivalent", "undecided") if tally[verdict]]
    where = scopes.pop() if len(scopes := set(map(scope, comparisons))) == 1 else "in their groups"
    where = "on single instances" if repeated and where == "on this instance" else where
    leaders = listing(f"{name} {won:,}" for name, won in wins.most_common())
    return f"of {len(comparisons):,} comparisons {where}, {listing(parts)}" + (f"; wins: {leaders}" if wins else "")


def details(comparisons: list[Comparison]) -> str:
    """The line under the headline."""
    first = comparisons[0]
    tests = listing(dict.fromkeys(test_name(each.main) for each in comparisons))
    if len(comparisons) > 1:
        correction = {"holm": "Holm's correction", "bonferroni": "Bonferroni's correction", "none": "no correction"}
        selection = first.values.selection
        design = design_text(cell_sizes(selection), len(selection.instances))
        tests += f", {correction[first.settings.correction]}"
        return f"{first.values.when} · {design} · {tests} · each interval is for one row"
    paired = first.main.paired
    d = paired.instance_differences * (-1 if first.verdict == "b_better" else 1)
    design = design_text(np.concatenate([paired.a.sizes, paired.b.sizes]), len(d))
    if first.anytime:
        design = count(len(d), "pair of runs", "pairs of runs")
    elif paired.family is not None:
        design += f", in {len(paired.differences):,} families"
    who = "" if first.verdict.endswith("_better") else f"{first.a} "
    record = f"{who}won {(d < 0).sum():,}, tied {(d == 0).sum():,}, lost {(d > 0).sum():,}"
    sided = "" if first.settings.alternative == "two-sided" else "one-sided "
    return f"{first.values.when} · {design} · {record} · {tests}, {sided}p = {p_value(first.p)}"


def test_name(contrast: Contrast) -> str:
    how = contrast.evidence.how
    if contrast.test in (ANYTIME, "welch"):
        return how if contrast.test == ANYTIME else "Welch's test"
    return f"exact {_TESTS[contrast.test]}" if how == "exact" else f"{_TESTS[contrast.test]} ({how})"


def out_of_reach(comparison: Comparison) -> str | None:
    """A note, if the design could not have reached significance whatever the runs had shown."""
    settings, main = comparison.settings, comparison.main
    rows = 1 if settings.correction == "none" else comparison.rows
    tail = settings.alpha / main.evidence.sides(settings.alternative) / rows
    if main.evidence.least <= tail * (1 + 1e-9) or comparison.verdict != "undecided":
        return None
    goal = f"{100 * settings.alpha:g}%" + (f" over {rows:,} comparisons" if rows > 1 else "")
    if not main.suite or main.test in ("sign", "wilcoxon"):
        unit = "instances" if main.paired.family is None else "families"
        return (
            f"This design cannot reach significance: {fewest_pairs(tail)} {unit} are the least that can reach {goal}."
        )
    runs = next(n for n in range(1, 99) if math.comb(2 * n, n) ** min(len(main.paired.a), 99) * tail >= 1)
    return (
        "This design cannot reach significance: "
        f"{runs} runs of each solver on each instance are the least that can reach {goal}."
    )


def _has(comparison: Comparison, contrast: Contrast, side: str) -> str:
    """Like "has 2.3% lower makespan (95% interval 1.6% to 3.0%)", from the point of view of one side."""
    settings, values, flip = comparison.settings, comparison.values, 1 if side == "a" else -1
    alternative = settings.alternative if contrast is comparison.main else "two-sided"
    points = [flip * x for x in (contrast.paired.estimate, *contrast.interval(settings.alpha, alternative))]
    show: Callable[[float], str] = number if contrast.effect == "difference" else percent
    if contrast.effect == "superiority":
        share, *ends = (0.5 - x for x in points)
        text = f"wins {percent(share)} of run pairs"
    else:
        better, rising = points[0] <= 0, values.direction < 0
        changes = [-x if rising else x for x in points]
        if contrast.effect == "ratio":
            changes = [contrast.shown(change) - 1 for change in changes]
        size, *ends = (change if better == rising else -change for change in changes)
        word = ("higher" if better == rising else "lower") if values.direction else "better" if better else "worse"
        text = f"has {show(size)} {word} {values.noun}" if points[0] else f"has the same {values.noun} on average"
        if not any(map(math.isfinite, points[1:])):
            return f"{text} (too few pairs for a {level(settings.alpha)} interval)"
    if alternative != "two-sided":
        bound, other = ends[::-1] if alternative == "better" else ends
        return (
            f"{text} (one-sided {level(settings.alpha)} bound: at {'least' if bound < other else 'most'} {show(bound)})"
        )
    return f"{text} ({level(settings.alpha)} interval {' to '.join(map(show, sorted(ends)))})"


def hits(values: Values) -> str:
    """What a headline on times ends with. Of many solvers it names those with the most and the fewest."""
    selection = values.selection
    made, hit = np.bincount(selection.solver), np.bincount(selection.solver, ~values.failed)
    tallies = [f"{label} {hit[s]:,.0f} of {made[s]:,}" for s, label in enumerate(selection.labels[: len(made)])]
    if len(tallies) <= 5:
        return f"; hits: {listing(tallies, 5)}"
    order = np.argsort(hit / np.maximum(made, 1), kind="stable")
    return f"; hits: from {tallies[order[0]]} to {tallies[order[-1]]}"
