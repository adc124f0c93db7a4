"""The words of `compare`."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from incumbent_proto.text import count, listing
from incumbent_server.present.answer import WordedAnswer
from incumbent_server.present.numbers import p_value
from incumbent_server.present.words import notes, values, verdicts
from incumbent_server.queries.comparing.compare import Comparisons
from incumbent_server.queries.comparing.comparison import Comparison
from incumbent_server.queries.comparing.contrasts import Side, wins_ties_losses
from incumbent_server.queries.comparing.verdicts import Verdict
from incumbent_server.stats.design import fewest_pairs

ANYTIME_MARK = " [anytime-valid]"
_CORRECTIONS = {"holm": "Holm's correction", "bonferroni": "Bonferroni's correction", "none": "no correction"}
_ROWS_WITH_NOTES = 20


def compare(result: Comparisons) -> WordedAnswer:
    rows = result.rows
    headline = verdicts.sentence(rows[0]) if len(rows) == 1 else _overview(rows)
    headline += values.hits(result.values)
    if result.values.selection.looks_early:
        headline += ANYTIME_MARK
    if result.has_mixed_hardware:
        headline += values.MIXED_HARDWARE
    method = _method(result)
    p_column = "p" if len(rows) == 1 else "p_adjusted"
    shown = [*method["groups"], "a", "b", "effect", "estimate", "low", "high", p_column, "verdict"]
    all_notes = [*notes.sentences(result.values.selection.notes), *dict.fromkeys(_notes(result))]
    return WordedAnswer(headline, result.table, method, all_notes, shown)


def names_of_tests(result: Comparisons) -> str:
    return listing(dict.fromkeys(verdicts.name_of_test(each.main) for each in result.rows))


def is_about_suite(result: Comparisons) -> bool:
    return all(each.pair.is_suite for each in result.rows)


def _method(result: Comparisons) -> dict[str, Any]:
    rows, options, testing = result.rows, result.options, result.options.testing
    method: dict[str, Any] = values.method_of(result.values) | {
        "description": _details_of_one(result) if len(rows) == 1 else _details_of_many(result),
        "scope": "suite" if is_about_suite(result) else "class",
        "test": listing(dict.fromkeys(each.main.test for each in rows)),
        "test_name": names_of_tests(result),
        "computed": listing(dict.fromkeys(each.main.evidence.how for each in rows)),
        "exact": all(each.main.evidence.how == "exact" for each in rows),
        "anytime_valid": result.values.selection.looks_early,
        "alternative": testing.alternative,
        "alpha": options.confidence.alpha,
        "correction": testing.correction,
        "margin": testing.margin.text if testing.margin else None,
        "unit": options.grouping.unit,
        "groups": result.table.column_names[: len(options.grouping.features)],
    }
    if options.require:
        reasons = listing(dict.fromkeys(notes.sentences(result.objections)))
        outcome = f"is not met: {reasons}" if reasons else "is met"
        method["description"] += f"\n--require {options.require} {outcome}"
        method |= {"require": options.require, "met": not reasons}
    return method


def _overview(rows: list[Comparison]) -> str:
    """The headline of several rows."""
    solvers = {label for each in rows for label in each.pair.labels}
    wins = Counter(each.pair.labels[each.verdict.winner] for each in rows if each.verdict.winner is not None)
    has_groups = len({each.pair.labels for each in rows}) < len(rows)
    for solver, beaten in wins.items():
        if beaten == len(solvers) - 1 and not has_groups:
            own = [each for each in rows if solver in each.pair.labels]
            nearest = min(own, key=lambda each: (each.main.effect != "ratio", abs(each.main.paired.estimate)))
            others = "both" if beaten == 2 else f"all {beaten}"
            return f"{solver} beats {others} other solvers. Nearest: {verdicts.sentence(nearest)}"

    tally = Counter(each.verdict for each in rows)
    outcomes = {"decided": wins.total(), "equivalent": tally[Verdict.EQUIVALENT], "undecided": tally[Verdict.UNDECIDED]}
    scopes = {verdicts.scope(each.pair) for each in rows}
    where = scopes.pop() if len(scopes) == 1 else "in their groups"
    if has_groups and all(each.pair.is_suite and len(np.unique(each.pair.instances)) == 1 for each in rows):
        where = "on single instances"
    counts = listing(f"{number:,} {outcome}" for outcome, number in outcomes.items() if number)
    leaders = listing(f"{solver} {won:,}" for solver, won in wins.most_common())
    return f"of {len(rows):,} comparisons {where}, {counts}" + (f"; wins: {leaders}" if wins else "")


def _details_of_many(result: Comparisons) -> str:
    tests = f"{names_of_tests(result)}, {_CORRECTIONS[result.options.testing.correction]}"
    design = values.design_of(result.values.selection)
    return " · ".join([values.when(result.values), design, tests, "each interval is for one row"])


def _details_of_one(result: Comparisons) -> str:
    (comparison,) = result.rows
    paired, winner = comparison.main.paired, comparison.verdict.winner
    if result.values.selection.looks_early:
        design = count(len(paired.a), "pair of runs", "pairs of runs")
    else:
        design = values.design(np.concatenate([paired.a.sizes, paired.b.sizes]), len(paired.a))
        if paired.family is not None:
            design += f", in {len(paired.differences):,} families"
    side = Side.A if winner is None else winner
    wins, ties, losses = wins_ties_losses(paired.instance_differences * side.sign)
    record = f"won {wins:,}, tied {ties:,}, lost {losses:,}"
    if winner is None:
        record = f"{comparison.pair.labels[Side.A]} {record}"
    p = "p" if comparison.testing.alternative == "two-sided" else "one-sided p"
    test = f"{names_of_tests(result)}, {p} = {p_value(comparison.p)}"
    return " · ".join([values.when(result.values), design, record, test])


def _notes(result: Comparisons) -> Iterator[str]:
    rows, testing, looks_early = result.rows, result.options.testing, result.values.selection.looks_early
    yield from (_out_of_reach(each) for each in rows if each.is_out_of_reach)
    if looks_early:
        instead = f", and not --test {testing.test}" if testing.test else ""
        yield (
            "The plan is unfinished or stops when decided, so the test holds however often you look. It uses the "
            f"stream as far as both solvers have completed it{instead}."
        )
    if testing.effect is None and any(each.main.effect == "superiority" for each in rows):
        yield "Some values are infinite, zero or negative, so the effect is the share of run pairs that a wins."
    if testing.test in ("sign", "wilcoxon", "mann-whitney", "fisher") and not looks_early:
        yield "This test has no interval for the effect, so the interval is the permutation test's."
    if testing.test in ("sign", "wilcoxon"):
        zeros = sum(int((each.main.paired.differences == 0).sum()) for each in rows)
        if zeros:
            yield f"Differences of zero that the test dropped: {zeros:,}."
    for each in rows[:_ROWS_WITH_NOTES]:
        if each.is_opposed and len(rows) > 1:
            yield f"The two effects disagree: {verdicts.sentence(each)}."
        if testing.margin and each.obstacle:
            yield f"Equivalence cannot be shown: {notes.sentence(each.obstacle)}."


def _out_of_reach(comparison: Comparison) -> str:
    main, tail = comparison.main, comparison.tail
    goal = f"{100 * comparison.alpha:g}%"
    sharing = comparison.testing.correction_divisor(comparison.comparison_count)
    if sharing > 1:
        goal += f" over {sharing:,} comparisons"
    if main.is_suite and main.test not in ("sign", "wilcoxon"):
        least = f"{comparison.fewest_runs} runs of each solver on each instance"
    else:
        least = f"{fewest_pairs(tail)} {'instances' if main.paired.family is None else 'families'}"
    return f"This design cannot reach significance: {least} are the least that can reach {goal}."
