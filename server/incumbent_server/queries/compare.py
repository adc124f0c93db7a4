"""`compare`: which solver is better, by how much, and how sure that is."""

import math
from itertools import combinations
from typing import Any, Literal

import numpy as np

from incumbent_proto.errors import InputError, RefusedError
from incumbent_server.present import wording
from incumbent_server.present.answer import Answer, listing, table_of_rows
from incumbent_server.queries.over_time import over_time
from incumbent_server.queries.pairing import MIXED_HARDWARE, Pairing
from incumbent_server.queries.summary import describe_values
from incumbent_server.queries.verdicts import Comparison
from incumbent_server.stats.evidence import Effort, adjust
from incumbent_server.stats.permutation import EXACT_PAIRS
from incumbent_server.store import Store
from incumbent_server.store.snapshot import Snapshot
from incumbent_server.values.layout import with_features
from incumbent_server.values.measures import Values, measure
from incumbent_server.values.scales import normalised
from incumbent_server.values.selection import Selection, Solvers, select
from incumbent_server.values.settings import Settings, split

MOST_ROWS, _MOST_SUMS = 100_000, 2e9


class CompareSettings(Settings):
    a: str | None = None
    b: str | None = None
    require: Literal["better", "no-regression", "not-worse"] | None = None
    over_time: bool = False
    cuts: list[str] = []  # noqa: RUF012


def compare(store: Store, snapshot: Snapshot, settings: CompareSettings) -> Answer:
    if settings.test == "mean-rank":
        raise InputError("the mean-rank test depends on all solvers at once; use `rank --test mean-rank`")
    selection, pairs = choose_pairs(snapshot, settings)
    if settings.over_time or settings.cuts:
        if settings.asked & {"require", "target", "area", "test", "effect", "margin", "alternative"}:
            raise InputError("--over-time has a test of its own, so it takes no measure, test, margin or gate but --at")
        return over_time(store, selection, pairs, settings, settings.cuts)
    _check_gate(selection, settings)
    values = comparable_values(store, selection, settings)
    if settings.test == "fisher" and values.kind != "time":
        raise InputError("--test fisher compares hits and misses, so it needs --target")
    pairing, parts, comparisons = compare_pairs(values, pairs, settings)
    first, notes = comparisons[0], [*values.selection.notes, *_notes(comparisons)]

    headline = wording.sentence(first) if len(comparisons) == 1 else wording.overview(comparisons)
    if values.kind == "time":
        headline += wording.hits(values)
    if first.anytime:
        headline += " [anytime-valid]"
    if any(each.pair.mixed_hardware(values) for each in comparisons):
        if settings.require:
            raise RefusedError("--require cannot judge times that were measured on different models of CPU")
        headline += MIXED_HARDWARE
    method: dict[str, Any] = describe_values(values, None, settings) | {
        "description": wording.details(comparisons),
        "scope": "suite" if all(each.pair.suite for each in comparisons) else "class",
        "test": listing(dict.fromkeys(each.main.test for each in comparisons)),
        "test_name": listing(dict.fromkeys(wording.test_name(each.main) for each in comparisons)),
        "computed": listing(dict.fromkeys(each.main.evidence.how for each in comparisons)),
        "exact": all(each.main.evidence.how == "exact" for each in comparisons),
        "anytime_valid": first.anytime,
        **{name: getattr(settings, name) for name in ("alternative", "alpha", "correction", "margin", "unit")},
    }
    if settings.require:
        reasons = [reason for each in comparisons if (reason := each.unmet(settings.require))]
        method |= {"require": settings.require, "met": not reasons}
        outcome = f"is not met: {listing(dict.fromkeys(reasons))}" if reasons else "is met"
        method["description"] += f"\n--require {settings.require} {outcome}"

    keys = pairing.parts
    rows = [
        with_features(dict(zip(keys.names, keys.keys[part], strict=True)), _row(each))
        for part, each in zip(parts, comparisons, strict=True)
    ]
    shown = ["a", "b", "effect", "estimate", "low", "high", "p" if len(rows) == 1 else "p_adjusted", "verdict"]
    result = table_of_rows(rows)
    method["groups"] = result.column_names[: len(keys.names)]
    return Answer(headline, result, method, notes, [*result.column_names[: len(keys.names)], *shown])


def choose_pairs(snapshot: Snapshot, settings: CompareSettings) -> tuple[Selection, list[tuple[int, int]]]:
    """A against B; A against all others; all others against the baseline; or all pairs."""
    solvers = Solvers(snapshot)
    a, b = settings.a, settings.b
    if "" in (a, b):
        raise InputError("a solver's name is empty; leave it out to compare with all solvers")
    if b is None and settings.baseline and (a is None or solvers.find(a) != solvers.find(settings.baseline)):
        b = settings.baseline
    if "version" in split(settings.by) and b is not None:
        raise InputError("--by version compares each version with the one before, so it takes no B or --baseline")
    if a is not None and b is not None:
        if solvers.find(a) == solvers.find(b):
            raise InputError(f"{a} and {b} are the same version of one solver; see `incumbent status`")
        return select(snapshot, settings, [a, b]), [(0, 1)]
    named, one = solvers.labels(settings.solvers), a if b is None else b
    if "version" in split(settings.by):
        named, one = [a] if a else named, None
    if one is not None and (named or one not in solvers.history):
        named = [*(named or solvers.history), one]
    selection = select(snapshot, settings, named)
    if len(selection.labels) < 2:
        raise InputError(
            f"only {selection.labels[0]} has runs, and a comparison needs two; for its versions, use --by version"
        )
    places = range(len(selection.labels))
    if one is not None:
        if (version := solvers.find(one)) not in selection.versions:
            raise InputError(f"there are no runs of {one} to compare with")
        fixed = selection.versions.index(version)
        return selection, [(fixed, other) if b is None else (other, fixed) for other in places if other != fixed]
    if "version" in split(settings.by):
        names = [snapshot.versions[index].solver for index in selection.versions]
        if pairs := [(new, new - 1) for new in places[1:] if names[new] == names[new - 1]]:
            return selection, pairs
        raise InputError("--by version compares each version with the one before, and no solver has two")
    return selection, list(combinations(places, 2))


def comparable_values(store: Store, selection: Selection, settings: Settings) -> Values:
    """Ratios and ranks do not depend on a reference, so values are normalised only for a difference, and if asked."""
    values = measure(store.traces, selection if selection.looks_early else selection.shared(), settings, level=True)
    if settings.effect != "difference" or "normalize" not in settings.asked:
        return values
    values, _ = normalised(store.traces, values, settings, "none")
    if np.isnan(values.value).any():
        raise InputError(values.selection.notes[-1])
    return values


def compare_pairs(
    values: Values, pairs: list[tuple[int, int]], settings: Settings
) -> tuple[Pairing, list[int], list[Comparison]]:
    """One comparison for each pair in each group, corrected together."""
    pairing, labels, anytime = Pairing(values, settings), values.selection.labels, values.selection.looks_early
    rows = len(pairs) * len(pairing.used_parts)
    if rows > MOST_ROWS:
        raise InputError(f"that is {rows:,} comparisons, and the limit is {MOST_ROWS:,}; try --baseline or --solvers")
    units = len(values.selection.instances) / len(pairing.used_parts)
    if not anytime and units <= EXACT_PAIRS and rows * 2 ** (units / 2) > _MOST_SUMS:
        raise InputError(f"{rows:,} exact tests of {units:.0f} pairs are past the limit; try --baseline or --solvers")
    effort = Effort(max(settings.resamples, math.ceil(20 * rows / settings.alpha)), min(2e8, 1e9 / rows))
    parts, comparisons = [], []
    for part in pairing.used_parts:
        for a, b in pairs:
            if pair := (pairing.prefix if anytime else pairing.complete)(part, a, b):
                parts.append(part)
                comparisons.append(Comparison(pairing, pair, (labels[a], labels[b]), settings, effort, anytime))
    if not comparisons:
        raise RefusedError("the experiment is unfinished, and its first position is not complete; `run` it further")
    adjusted = adjust(np.array([each.p for each in comparisons]), settings.correction)
    for each, p in zip(comparisons, adjusted.tolist(), strict=True):
        each.p_adjusted, each.rows = p, len(comparisons)
    return pairing, parts, comparisons


def _check_gate(selection: Selection, settings: CompareSettings) -> None:
    if not settings.require:
        return
    if settings.a is None and settings.baseline is None:
        raise InputError("--require needs the solver to judge: compare EXPERIMENT A B")
    if settings.require == "not-worse" and settings.margin is None:
        raise InputError("--require not-worse needs --margin, the loss that you would accept, like 0.5%")
    snapshot = selection.snapshot
    for label, index in zip(selection.labels, selection.versions, strict=True):
        if not snapshot.stopped(index) and len(missing := snapshot.missing(index)):
            raise RefusedError(
                f"--require needs a finished experiment, and {label} lacks {len(missing):,} planned runs; "
                "`run` it first"
            )


def _row(comparison: Comparison) -> dict[str, Any]:
    main, settings = comparison.main, comparison.settings
    d = main.paired.instance_differences
    low, high = sorted(map(main.shown, main.interval(settings.alpha, settings.alternative)))
    row = {
        "a": comparison.a,
        "b": comparison.b,
        "effect": main.effect,
        "estimate": main.shown(main.paired.estimate),
        "low": low,
        "high": high,
        "test": main.test,
        "p": comparison.p,
        "p_adjusted": comparison.p_adjusted,
        "verdict": comparison.verdict,
        "instances": len(np.unique(comparison.values.selection.runs.instance[comparison.pair.a.values.astype(int)])),
        "wins": int((d < 0).sum()),
        "ties": int((d == 0).sum()),
        "losses": int((d > 0).sum()),
        "pairs": main.pairs,
    }
    if solved := comparison.solved:
        ratio, low, high = map(solved.shown, (solved.paired.estimate, *solved.interval(settings.alpha)))
        p = solved.evidence.p("two-sided")
        row |= {
            "solved": len(solved.paired.a),
            "ratio_solved": ratio,
            "low_solved": low,
            "high_solved": high,
            "p_solved": p,
        }
    return row


def _notes(comparisons: list[Comparison]) -> list[str]:
    first = comparisons[0]
    settings, notes = first.settings, [note for each in comparisons if (note := wording.out_of_reach(each))]
    if first.anytime:
        notes.append(
            "The plan is unfinished or stops when decided, so the test holds however often you look. It uses the "
            "stream as far as both solvers have completed it"
            + (f", and not --test {settings.test}." if settings.test else ".")
        )
    if settings.effect is None and any(each.main.effect == "superiority" for each in comparisons):
        notes.append("Some values are infinite, zero or negative, so the effect is the share of run pairs that a wins.")
    if settings.test in ("sign", "wilcoxon", "mann-whitney", "fisher") and not first.anytime:
        notes.append("This test has no interval for the effect, so the interval is the permutation test's.")
    if settings.test in ("sign", "wilcoxon"):
        zeros = sum(int((each.main.paired.differences == 0).sum()) for each in comparisons)
        notes += [f"Differences of zero that the test dropped: {zeros:,}."] * bool(zeros)
    for each in comparisons[:20]:
        if each.conflict and len(comparisons) > 1:
            notes.append(f"The two effects disagree: {wording.sentence(each)}.")
        if each.margin and each.verdict != "equivalent" and each.unfit:
            notes.append(f"Equivalence cannot be shown: {each.unfit}.")
    return list(dict.fromkeys(notes))
