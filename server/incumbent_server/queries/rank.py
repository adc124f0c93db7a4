"""`rank`: the order of the solvers on each instance, and the groups that cannot be told apart."""

import math
from itertools import combinations
from typing import Any

import msgspec
import numpy as np

from incumbent_proto.errors import InputError
from incumbent_proto.text import count
from incumbent_server.arrays import Flags, Floats, Ints
from incumbent_server.present.answer import Answer, listing, number, p_value, table_of_rows
from incumbent_server.queries.compare import compare_pairs
from incumbent_server.queries.pairing import MIXED_HARDWARE, Pairing
from incumbent_server.queries.summary import describe_values
from incumbent_server.stats import ranks
from incumbent_server.stats.describe import nested_means
from incumbent_server.stats.distributions import normal_tail
from incumbent_server.stats.evidence import Effort, adjust
from incumbent_server.store import Store
from incumbent_server.store.snapshot import Snapshot
from incumbent_server.values import features
from incumbent_server.values.layout import with_features
from incumbent_server.values.measures import Values, measure
from incumbent_server.values.scales import normalised
from incumbent_server.values.selection import Solvers, select
from incumbent_server.values.settings import Settings


def rank(store: Store, snapshot: Snapshot, settings: Settings) -> Answer:
    if settings.per_instance:
        raise InputError("ranks are taken over instances; for each one, use summary or compare with --per-instance")
    selection = select(snapshot, settings).shared()
    if len(selection.instances) < 2:
        raise InputError("ranks are taken over instances, and there is one; use compare")
    if len(selection.labels) < 2:
        raise InputError(f"only {selection.labels[0]} has runs, and a ranking needs two solvers")
    if "normalize" not in settings.asked:
        settings.normalize = None
    raw = measure(store.traces, selection, settings, level=True)
    values, scale = normalised(store.traces, raw, settings, "none")
    raw, selection, labels = raw.within(values.selection), values.selection, selection.labels
    instances, k = selection.instances, len(labels)
    cell = np.searchsorted(instances, selection.runs.instance) * k + selection.solver
    ranked = ranks.row_ranks(nested_means([cell], raw.cost).reshape(-1, k))
    means = nested_means([cell], values.cost).reshape(-1, k)

    parts, family = (
        features.groups(snapshot.instances, settings),
        features.families(snapshot.instances, settings, instances),
    )
    used = np.unique(parts.part[instances]).tolist()
    pairs = list(combinations(range(k), 2))
    tested = {} if settings.test == "mean-rank" else _pairwise(raw, pairs, settings)
    rows, methods, notes = [], [], list(selection.notes)
    if selection.looks_early:
        notes.append(
            "The plan is unfinished or stopped when decided. The groups allow for that, but Friedman's p does not."
        )
    for part in used:
        chosen = parts.part[instances] == part
        units = _by_family(ranked[chosen], family[instances[chosen]])
        own, method = _ranking(
            labels, units, pairs, tested.get(part), settings, _baseline(snapshot, selection.versions, settings), notes
        )
        group = dict(zip(parts.names, parts.keys[part], strict=True))
        plain = _plain_means(means[chosen], values, labels, method)
        rows += [
            with_features(group, row | {"mean": plain[row["solver"]], "instances": int(chosen.sum())}) for row in own
        ]
        methods.append(method)

    first, (best, *others) = methods[0], rows
    pairing = Pairing(raw, settings)
    mixed = any(pairing.complete(part, 0, other).mixed_hardware(raw) for part in used for other in range(1, k))
    if len(used) > 1:
        headline, method = f"mean ranks of {count(k, 'solver')}, for each {listing(parts.names)}", {}
        method["description"] = f"{values.when} · solvers that share a letter cannot be told apart"
    else:
        level = [row["solver"] for row in others if set(row["group"].split()) & set(best["group"].split())]
        company = f"and cannot be told apart from {listing(level)}" if level else "ahead of all the others"
        headline = f"{best['solver']} has the best mean rank, {number(best['mean_rank'], 3)}, {company}"
        friedman = f"Friedman's statistic {number(first['statistic'])}, p = {p_value(first['p'])} ({first['computed']})"
        method = first | {"description": f"{values.when} · {count(len(instances), 'instance')} · {friedman}"}
        method["description"] += "\nsolvers that share a letter cannot be told apart"
        if "single_best" in first:
            method["description"] += (
                f" · single best by mean {values.noun}: {first['single_best']}, {number(first['single_best_mean'], 6)}"
                f" · virtual best: {number(first['virtual_best_mean'], 6)}"
            )
    method = describe_values(values, scale, settings) | method | {"alpha": settings.alpha, "groups_by": parts.names}
    result = table_of_rows(rows)
    hidden = ("instances", "z", *(("statistic", "p_friedman") if len(used) == 1 else ()))
    return Answer(
        headline + MIXED_HARDWARE * mixed,
        result,
        method,
        list(dict.fromkeys(notes)),
        [name for name in result.column_names if name not in hidden],
    )


def _pairwise(
    values: Values, pairs: list[tuple[int, int]], settings: Settings
) -> dict[int, dict[tuple[str, str], Any]]:
    """For each group and pair: the p-value, the adjusted one, and the sign of a − b if they are told apart."""
    tested: dict[int, dict[tuple[str, str], Any]] = {}
    _, parts, comparisons = compare_pairs(values, pairs, msgspec.structs.replace(settings, alternative="two-sided"))
    for part, each in zip(parts, comparisons, strict=True):
        tested.setdefault(part, {})[each.a, each.b] = (
            each.p,
            each.p_adjusted,
            {"a_better": -1, "b_better": 1}.get(each.verdict, 0),
        )
    return tested


def _ranking(
    labels: list[str],
    ranked: Floats,
    pairs: list[tuple[int, int]],
    tested: dict[tuple[str, str], Any] | None,
    settings: Settings,
    baseline: int | None,
    notes: list[str],
) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    (n, k), mean = ranked.shape, ranked.mean(axis=0)
    order = np.argsort(mean, kind="stable")
    friedman = ranks.friedman_test(ranks.row_ranks(ranked), Effort(settings.resamples))._asdict()
    method: dict[str, Any] = {"computed": friedman.pop("how"), **friedman, "test": settings.test or "permutation"}
    columns: dict[str, Any] = {"mean_rank": mean}
    if settings.test == "mean-rank":
        error, versus = ranks.mean_rank_error(n, k), order[0] if baseline is None else baseline
        method |= {"critical_difference": ranks.critical_difference(n, k, settings.alpha), "baseline": labels[versus]}
        p = np.array([[2 * normal_tail(abs(a - b) / error) for b in mean] for a in mean])
        adjusted = adjust(np.array([p[pair] for pair in pairs]), settings.correction).tolist()
        tested = {
            (labels[a], labels[b]): (
                p[a, b],
                value,
                np.sign(mean[a] - mean[b]) * (abs(mean[a] - mean[b]) >= method["critical_difference"]),
            )
            for (a, b), value in zip(pairs, adjusted, strict=True)
        }
        against = np.delete(p[versus], versus)
        columns["z"] = (mean - mean[versus]) / error
        columns |= {
            name: np.insert(each, versus, math.nan)
            for name, each in (("p", against), ("p_adjusted", adjust(against, settings.correction)))
        }
    apart = np.zeros((k, k), dtype=bool)
    for a, b in pairs:
        side = (tested or {}).get((labels[a], labels[b]), (1, 1, 0))[2]
        apart[a, b] = apart[b, a] = side * (mean[a] - mean[b]) > 0
        if side and not apart[a, b]:
            winner, loser = (labels[a], labels[b])[::-side]
            notes.append(
                f"Ranks ignore the size of a difference: {winner} ranks no better than {loser}, "
                "but beats it in `compare`."
            )
    groups = _groups(apart[np.ix_(order, order)])
    method["groups"] = [[labels[order[place]] for place in group] for group in groups]
    method["pairs"] = [[*names, *result[:2]] for names, result in (tested or {}).items()]
    letters = [chr(97 + index % 26) + str(index // 26 or "") for index in range(len(groups))]
    rows = [
        {"solver": labels[solver], **{name: column[solver] for name, column in columns.items()}}
        | {"group": " ".join(letter for letter, group in zip(letters, groups, strict=True) if place in group)}
        | {"statistic": friedman["statistic"], "p_friedman": friedman["p"]}
        for place, solver in enumerate(order)
    ]
    return rows, method


def _groups(apart: Flags) -> list[list[int]]:
    """Sets in which no two are told apart, such that any two that are not told apart share one."""
    groups, covered = [], np.zeros_like(apart)
    for first, second in zip(
        *np.nonzero(np.triu(~apart, 1) | np.diag(apart.sum(axis=1) == len(apart) - 1)), strict=True
    ):
        if not covered[first, second]:
            group, free = {int(first), int(second)}, ~apart[first] & ~apart[second]
            for other in np.roll(np.arange(len(apart)), -first).tolist():
                if free[other]:
                    group.add(other)
                    free &= ~apart[other]
            covered[np.ix_(list(group), list(group))] = True
            groups.append(sorted(group))
    return sorted(groups)


def _by_family(ranked: Floats, family: Ints) -> Floats:
    names, index = np.unique(family, return_inverse=True)
    return (
        np.column_stack([nested_means([index], column) for column in ranked.T])
        if 1 < len(names) < len(family)
        else ranked
    )


def _plain_means(costs: Floats, values: Values, labels: list[str], method: dict[str, Any]) -> dict[str, float]:
    """Each solver's mean value. The single best and the virtual best go into `method`."""
    means = costs.mean(axis=0)
    if values.direction and not np.isnan(means).any():
        method["single_best"], method["single_best_mean"] = labels[means.argmin()], values.direction * means.min()
        method["virtual_best_mean"] = values.direction * costs.min(axis=1).mean()
    return dict(zip(labels, (means * (values.direction or math.nan)).tolist(), strict=True))


def _baseline(snapshot: Snapshot, versions: list[int], settings: Settings) -> int | None:
    if not settings.baseline:
        return None
    if (version := Solvers(snapshot).find(settings.baseline)) not in versions:
        raise InputError(f"the baseline {settings.baseline} is not among the solvers that are ranked")
    return versions.index(version)
