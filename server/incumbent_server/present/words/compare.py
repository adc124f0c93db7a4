"""The words of `compare`."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from incumbent_proto import limits
from incumbent_proto.designs import fewest_pairs, fewest_runs
from incumbent_proto.text import count, listing
from incumbent_server.present.answer import WordedAnswer
from incumbent_server.present.numbers import p_value
from incumbent_server.present.words import notes, reservations, values, verdicts
from incumbent_server.queries.comparing.compare import Comparisons
from incumbent_server.queries.comparing.comparison import Comparison
from incumbent_server.queries.comparing.contrasts import Side, wins_ties_losses
from incumbent_server.queries.comparing.verdicts import Opposition, Verdict
from incumbent_server.stats.sequential import FEWEST

ANYTIME_MARK = " [anytime-valid]"
_CORRECTIONS = {"holm": "Holm's correction", "bonferroni": "Bonferroni's correction", "none": "no correction"}
_ROWS_WITH_NOTES = 20
_MOST_NAMES = 6


def compare(result: Comparisons) -> WordedAnswer:
    rows = result.rows
    headline = verdicts.sentence(rows[0]) if len(rows) == 1 else _overview(rows)
    headline += values.hits(result.values)
    if result.values.selection.looks_early:
        headline += ANYTIME_MARK
    headline += reservations.against(result.values, has_mixed_hardware=result.has_mixed_hardware)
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
    has_groups = len({each.pair.labels for each in rows}) < len(rows)
    scopes = {verdicts.scope(each.pair) for each in rows}
    where = scopes.pop() if len(scopes) == 1 else "in their groups"
    if not has_groups:
        return _standings(rows, where)
    if all(each.pair.is_suite and len(np.unique(each.pair.instances)) == 1 for each in rows):
        where = "on single instances"
    wins = Counter(each.pair.labels[each.verdict.winner] for each in rows if each.verdict.winner is not None)
    tally = Counter(each.verdict for each in rows)
    outcomes = [f"{solver} wins {won:,}" for solver, won in wins.most_common()]
    for verdict in (Verdict.EQUIVALENT, Verdict.UNDECIDED):
        if tally[verdict]:
            outcomes.append(f"{count(tally[verdict], 'is', 'are')} {verdict}")
    return f"of {len(rows):,} comparisons {where}, {listing(outcomes, _MOST_NAMES)}"


def _standings(rows: list[Comparison], where: str) -> str:
    """Who beats all the others, or else who is not beaten."""
    solvers = list(dict.fromkeys(label for each in rows for label in each.pair.labels))
    beats: dict[str, list[str]] = {solver: [] for solver in solvers}
    for each in rows:
        if (winner := each.verdict.winner) is not None:
            beats[each.pair.labels[winner]].append(each.pair.labels[winner.other])
    for solver, beaten in beats.items():
        if len(beaten) == len(solvers) - 1:
            own = [each for each in rows if solver in each.pair.labels]
            nearest = min(own, key=lambda each: (each.main.effect != "ratio", abs(each.main.estimate)))
            others = "both" if len(beaten) == 2 else f"all {len(beaten)}"
            return f"{solver} beats {others} other solvers. Nearest: {verdicts.sentence(nearest)}"

    are_all_pairs = len(rows) == len(solvers) * (len(solvers) - 1) / 2
    if all(each.verdict is Verdict.EQUIVALENT for each in rows):
        if are_all_pairs:
            return f"{listing(solvers, _MOST_NAMES)} are equivalent {where}"
        return f"{where}, {listing(' is equivalent to '.join(each.pair.labels) for each in rows)}"
    losers = {loser for beaten in beats.values() for loser in beaten}
    if not losers and not are_all_pairs:
        return f"{where}, there is no winner between {listing(' and '.join(each.pair.labels) for each in rows)}"
    if not losers:
        return f"none of {listing(solvers, _MOST_NAMES)} is shown to beat another {where}"
    if not are_all_pairs:
        # Solvers that were not compared with each other make no group.
        wins = [f"{solver} beats {listing(beaten)}" for solver, beaten in beats.items() if beaten]
        undecided = sum(each.verdict.winner is None for each in rows)
        rest = f"; {count(undecided, 'comparison has', 'comparisons have')} no winner" if undecided else ""
        return f"{where}, {'; '.join(wins[:_MOST_NAMES])}{' and so on' if len(wins) > _MOST_NAMES else ''}{rest}"
    leaders = sorted(set(solvers) - losers, key=lambda solver: (-len(beats[solver]), solvers.index(solver)))
    if not leaders:
        return f"no solver leads {where}: each of the {len(solvers):,} is beaten by another"
    others = listing((solver for solver in solvers if solver in losers), _MOST_NAMES)
    rest = f"{others} {'is' if len(losers) == 1 else 'are each'} beaten"
    if len(leaders) == 1:
        return f"{leaders[0]} leads {where}, as the only solver that none beats, though it does not beat all; {rest}"
    return f"{listing(leaders, _MOST_NAMES)} lead {where}, and none of them is shown to beat another; {rest}"


def _details_of_many(result: Comparisons) -> str:
    tests = f"{names_of_tests(result)}, {_CORRECTIONS[result.options.testing.correction]}"
    design = values.design_of(result.values.selection)
    return " · ".join([values.setting(result.values), design, tests, "each interval is for one row"])


def _details_of_one(result: Comparisons) -> str:
    (comparison,) = result.rows
    paired, winner = comparison.main.paired, comparison.verdict.winner
    if result.values.selection.looks_early:
        design = count(len(paired.a), "pair of runs", "pairs of runs")
    else:
        design = values.design(np.concatenate([paired.a.sizes, paired.b.sizes]), len(paired.a))
        if paired.family is not None:
            design += f", in {len(paired.differences):,} families"
    design += values.where(result.values.selection)
    side = Side.A if winner is None else winner
    wins, ties, losses = wins_ties_losses(paired.instance_differences * side.sign)
    record = f"won {wins:,}, tied {ties:,}, lost {losses:,}"
    if winner is None:
        record = f"{comparison.pair.labels[Side.A]} {record}"
    p = "p" if comparison.testing.alternative == "two-sided" else "one-sided p"
    test = f"{names_of_tests(result)}, {p} = {p_value(comparison.p)}"
    return " · ".join([values.setting(result.values), design, record, test])


def _notes(result: Comparisons) -> Iterator[str]:
    rows, testing, looks_early = result.rows, result.options.testing, result.values.selection.looks_early
    yield from (_out_of_reach(each) for each in rows if each.is_out_of_reach)
    costs = rows[0].effects.costs
    if testing.margin and not testing.margin.is_relative and costs.values.scale.name != costs.margin_values.scale.name:
        yield "The margin is in the measure's own units. With --effect difference, it is in those of --normalize."
    if looks_early:
        instead = f", and not --test {testing.test}" if testing.test else ""
        yield (
            "The plan is unfinished or stops when decided, so the test holds however often you look. It uses the "
            f"stream as far as both solvers have completed it{instead}."
        )
    if testing.effect is None and any(each.main.effect == "superiority" for each in rows):
        yield _why_superiority(result)
    if any(each.main.is_suite and not each.main.is_on_runs for each in rows):
        yield (
            "The numbers of runs differ, and a single run has no variance to allow for that, so the test is on "
            "instances. Make 2 runs of each solver on each."
        )
    if testing.test in ("sign", "wilcoxon", "mann-whitney", "fisher") and not looks_early:
        yield "This test has no interval for the effect, so the interval is the default test's."
    if testing.test in ("sign", "wilcoxon"):
        zeros = sum(int((each.main.paired.differences == 0).sum()) for each in rows)
        if zeros:
            yield f"Differences of zero that the test dropped: {zeros:,}."
    for each in rows[:_ROWS_WITH_NOTES]:
        if each.opposition not in (None, Opposition.DISPUTE) and len(rows) > 1:
            yield f"A lead is opposed: {verdicts.sentence(each)}."
        if each.is_unconfirmed and each.verdict is Verdict.UNDECIDED and not each.is_out_of_reach:
            yield _unconfirmed(each)
        if testing.margin and each.obstacle:
            yield f"Equivalence cannot be shown: {notes.sentence(each.obstacle)}."


def _why_superiority(result: Comparisons) -> str:
    cause = "Some values are infinite or have no ratio"
    if result.options.statistic in ("median", "iqm"):
        cause = f"The {values.STATISTICS[result.options.statistic]} is asked for"
    return (
        f"{cause}, so the effect is the share of run pairs that a wins. That ignores by how much, so it can favour "
        "another solver than a summary does."
    )


def _unconfirmed(comparison: Comparison) -> str:
    cause = "a few large losses leave the mean in doubt, as the interval shows"
    if not comparison.main.survives_shuffling(comparison.tail):
        cause = "the numbers of runs differ, and shuffling the runs does not confirm it"
    return f"The p-value of {' and '.join(comparison.pair.labels)} is small, but {cause}."


def _out_of_reach(comparison: Comparison) -> str:
    main, tail = comparison.main, comparison.tail
    if comparison.pair.selection.looks_early:
        fewest = FEWEST if main.is_suite else limits.PAIRS_TO_STOP_EARLY
        return f"It is too early for a verdict, which takes at least {fewest} pairs."
    goal = f"{100 * comparison.alpha:g}%"
    sharing = comparison.testing.correction_divisor(comparison.comparison_count)
    if sharing > 1:
        goal += f" over {sharing:,} comparisons"
    if main.test in ("welch", "brunner-munzel") and not main.is_named:
        least = f"where their numbers differ, {fewest_pairs(tail)} runs of each solver"
    elif main.is_on_runs and main.test not in ("sign", "wilcoxon"):
        least = f"{fewest_runs(tail, len(main.paired.a))} runs of each solver on each instance"
    else:
        least = f"{fewest_pairs(tail)} {'instances' if main.paired.family is None else 'families'}"
    return f"This design cannot reach significance: {least} are the least that can reach {goal}."
