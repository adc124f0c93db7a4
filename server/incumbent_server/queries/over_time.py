"""`compare --over-time`: who leads when, with one error rate for all the cuts."""

import math
from dataclasses import replace
from itertools import groupby
from typing import Any

import msgspec
import numpy as np

from incumbent_proto.errors import InputError, RefusedError
from incumbent_proto.text import count
from incumbent_server.arrays import Flags, Floats, piecewise
from incumbent_server.present.answer import Answer, level, table_of_rows
from incumbent_server.present.wording import scope_of
from incumbent_server.queries.pairing import MIXED_HARDWARE, Pair, Pairing
from incumbent_server.stats import bands, permutation, sequential
from incumbent_server.stats.design import fewest_pairs
from incumbent_server.stats.evidence import Effort
from incumbent_server.store import Store
from incumbent_server.values import axes
from incumbent_server.values.cutter import Cutter
from incumbent_server.values.layout import cell_sizes, design_text, with_features
from incumbent_server.values.measures import measure
from incumbent_server.values.selection import Selection
from incumbent_server.values.settings import Settings

MOST_WORK = 2e11


def over_time(
    store: Store, selection: Selection, pairs: list[tuple[int, int]], settings: Settings, cuts: list[str]
) -> Answer:
    settings = msgspec.structs.replace(settings, target=None, area=None)
    anytime = selection.looks_early
    final = measure(store.traces, selection if anytime else selection.shared(), settings)
    if final.kind != "quality":
        raise InputError("the runs have no objectives to compare over time")
    selection, pairing = final.selection, Pairing(final, settings)
    cutter = Cutter(store.traces, selection, settings)
    at = axes.cuts_for(cutter, cuts)
    quality, sign = axes.quality_at(cutter, at), cutter.sign[cutter.runs.instance, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = piecewise(lambda rows, signs: np.log(rows + settings.shift) * signs, quality, sign)
    costs = np.multiply(quality, sign, out=quality)

    tests = len(pairs) * len(pairing.used_parts)
    alpha = settings.alpha / (1 if settings.correction == "none" else tests)
    draws = max(settings.resamples, math.ceil(20 / alpha))
    if tests * draws * quality.size / len(selection.labels) / len(pairing.used_parts) > MOST_WORK:
        raise InputError(
            f"testing {count(tests, 'pair')} at every cut is past the limit; name A and B, or use fewer --cuts"
        )
    rows, sentences, spans, notes = [], [], [], list(selection.notes)
    mixed, scopes = False, set()
    for part in pairing.used_parts:
        group = dict(zip(pairing.parts.names, pairing.parts.keys[part], strict=True))
        for a, b in pairs:
            if not (pair := (pairing.prefix if anytime else pairing.complete)(part, a, b)):
                continue
            names = selection.labels[a], selection.labels[b]
            found = _rows(at, *across_cuts(pair, costs, logs, alpha, draws, anytime), alpha, settings.alpha)
            for cut, row in enumerate(found):
                if row["verdict"] != "undecided" and _reversed(pair, logs[:, cut], row["verdict"], settings.alpha):
                    row["verdict"] = "undecided"
                    notes.append(
                        "Cuts at which the share of wins and the ratio of the solved instances disagree are undecided."
                    )
            mixed |= pair.mixed_hardware(replace(final, clock=cutter.clock))
            scopes.add(scope_of(pair, final))
            rows += [with_features(group, {"a": names[0], "b": names[1], **row}) for row in found]
            leads = _spans([row["verdict"] for row in found], names)
            spans += [[*names, leader, at.x[first], at.x[last]] for leader, first, last in leads]
            where = "".join(f"{name} = {value}: " for name, value in group.items())
            sentences.append(where + _sentence(leads, names, at))
            if not pair.suite and len(pair.of(np.ones(len(costs))).differences) < fewest_pairs(alpha / 2):
                units = "families" if settings.unit else "instances"
                notes.append(f"This design cannot reach significance: it takes {fewest_pairs(alpha / 2)} {units}.")
    if not rows:
        raise RefusedError("the experiment is unfinished, and its first position is not complete; `run` it further")

    suite = bool(pair and pair.suite)
    scope = scopes.pop() if len(scopes) == 1 else "in each group"
    test = "anytime-valid tests with Bonferroni's correction" if anytime else "max-T permutation test"
    design = design_text(cell_sizes(selection), len(selection.instances))
    line = (
        f"{count(len(at.x), 'cut')} from {at.name(0)} to {at.name(-1)} · {design} · {test}, "
        f"{level(settings.alpha)} for all cuts at once"
    )
    headline = f"{scope}, " + (
        sentences[0] if len(sentences) == 1 else f"who leads when, for {count(len(sentences), 'pair')}"
    )
    method = {
        "description": "\n".join([*sentences[: 60 * (len(sentences) > 1)], line]),
        "over_time": True,
        "spans": spans,
        "x": "share of the budget" if at.unit == "share" else at.unit,
        "value": final.noun,
        "groups": pairing.parts.names,
        "scope": "suite" if suite else "class",
        "test": test,
        "anytime_valid": anytime,
        "alpha": settings.alpha,
    }
    return Answer(
        headline + " [anytime-valid]" * anytime + MIXED_HARDWARE * mixed,
        table_of_rows(rows),
        method,
        list(dict.fromkeys(notes)),
    )


def across_cuts(
    pair: Pair, costs: Floats, logs: Floats, alpha: float, draws: int, anytime: bool
) -> tuple[bands.MaxT, Flags]:
    """The test at every cut, and the cuts at which it is on log ratios. At the others it is on shares of wins."""
    runs = np.concatenate([pair.a.values, pair.b.values]).astype(int)
    ratio = np.isfinite(logs)[runs].all(axis=0)
    cuts = (
        pair.of(logs[:, cut], logarithms=True) if ratio[cut] else pair.of(costs[:, cut]).ranked()
        for cut in range(len(ratio))
    )
    if pair.suite and not anytime:
        values = np.column_stack([np.concatenate([cut.a.values, cut.b.values]) for cut in cuts])
        places = np.arange(len(runs), dtype=float)
        a, b = pair.a.like(places[: len(pair.a.values)]), pair.b.like(places[len(pair.a.values) :])
        return bands.shuffle_max_t(a, b, values, alpha, draws), ratio
    differences = np.array([cut.differences for cut in cuts])
    if not anytime:
        return bands.flip_max_t(differences.T, alpha, draws), ratio
    tests = (sequential.t_mixture if exact else sequential.betting for exact in ratio)
    found = [test(each) for test, each in zip(tests, differences, strict=True)]
    ends = np.array([each.limits(alpha / 2 / len(found)) for each in found if each.limits])
    estimate = differences.mean(axis=1)
    p = np.minimum([each.p("two-sided") * len(found) for each in found], 1)
    return bands.MaxT(estimate, p, np.abs(ends - estimate[:, None]).max(axis=1)), ratio


def _reversed(pair: Pair, logs: Floats, verdict: str, alpha: float) -> bool:
    """Whether failures forced a share of wins, and the ratio over the other instances says the opposite."""
    solved = ~np.logical_or(*pair.any(~np.isfinite(logs)))
    if solved.all() or not solved.any():
        return False
    paired, effort = pair.of(logs, logarithms=True).only(solved), Effort(1999, 1e6)
    if (paired.estimate < 0) == (verdict == "a_better"):
        return False
    test = (
        permutation.shuffle_test(paired, effort)
        if pair.suite
        else permutation.flip_test(paired.differences, paired.noise, effort)
    )
    return test.p("two-sided") <= alpha


def _rows(at: axes.Cuts, result: bands.MaxT, ratio: Flags, alpha: float, overall: float) -> list[dict[str, Any]]:
    points = np.array([result.estimate, result.estimate - result.radius, result.estimate + result.radius])
    with np.errstate(over="ignore"):
        estimate, low, high = np.where(ratio, np.exp(points), np.clip(0.5 - points[[0, 2, 1]], 0, 1)).tolist()
    return [
        {
            "x": at.x[cut],
            "effect": "ratio" if ratio[cut] else "superiority",
            "estimate": estimate[cut],
            "low": low[cut],
            "high": high[cut],
            "p_adjusted": min(p * overall / alpha, 1),
            "verdict": "undecided" if p > alpha else "a_better" if result.estimate[cut] < 0 else "b_better",
        }
        for cut, p in enumerate(result.p.tolist())
    ]


def _spans(verdicts: list[str], names: tuple[str, str]) -> list[tuple[str, int, int]]:
    """Each stretch of cuts with one leader: the leader, and the first and last cut."""
    stretches = ((verdict, list(cuts)) for verdict, cuts in groupby(range(len(verdicts)), verdicts.__getitem__))
    return [(names[verdict == "b_better"], cuts[0], cuts[-1]) for verdict, cuts in stretches if verdict != "undecided"]


def _sentence(spans: list[tuple[str, int, int]], names: tuple[str, str], at: axes.Cuts) -> str:
    def words(first: int, last: int) -> str:
        if last == len(at.x) - 1:
            return f"from {at.name(first)} on" if first else "throughout"
        if first == last:
            return f"at {at.name(first)}"
        return f"from {at.name(first)} to {at.name(last)}" if first else f"until {at.name(last)}"

    if not spans:
        return f"undecided between {names[0]} and {names[1]} at every cut"
    leads = [
        (leader, " and ".join(words(*span[1:]) for span in own)) for leader, own in groupby(spans, lambda span: span[0])
    ]
    over = f" {names[leads[0][0] == names[0]]}" if len(leads) == 1 else ""
    return "; ".join(f"{leader} leads{over} {when}" for leader, when in leads)
