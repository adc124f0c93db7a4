"""The words of `rank`."""

from typing import Any

from incumbent_proto.text import count, listing
from incumbent_server.present.answer import WordedAnswer
from incumbent_server.present.numbers import number, p_value
from incumbent_server.present.words import notes, reservations, values
from incumbent_server.queries.rank import Ranking, Ranks

_LETTERS = "ranks ignore how large a difference is · solvers that share a letter cannot be told apart"


def rank(result: Ranks) -> WordedAnswer:
    labels, features = result.values.selection.labels, result.options.grouping.features
    method, hidden = values.method_of(result.values), {"instances", "z"}
    if len(result.rankings) > 1:
        headline = f"mean ranks of {count(len(labels), 'solver')}, for each {listing(features)}"
        method["description"] = f"{values.setting(result.values)} · {_LETTERS}"
    else:
        (ranking,) = result.rankings
        headline = _headline(ranking, labels)
        method |= _method(ranking, labels, result.options.testing.test or "permutation")
        method["description"] = _description(ranking, result)
        hidden |= {"statistic", "p_friedman"}
    headline += reservations.against(result.values, has_mixed_hardware=result.has_mixed_hardware)
    method |= {"alpha": result.options.confidence.alpha, "groups_by": features}
    shown = [name for name in result.table.column_names if name not in hidden]
    return WordedAnswer(headline, result.table, method, notes.sentences(result.notes), shown)


def _headline(ranking: Ranking, labels: list[str]) -> str:
    best, *others = ranking.order
    first = [labels[solver] for solver in ranking.order if ranking.mean_ranks[solver] == ranking.mean_ranks[best]]
    if len(first) > 1:
        return f"{listing(first)} share the best mean rank, {number(ranking.mean_ranks[best], 3)}"
    level_with_best = {solver for group in ranking.groups if best in group for solver in group}
    company = listing(labels[solver] for solver in others if solver in level_with_best)
    standing = f"and cannot be told apart from {company}" if company else "ahead of all the others"
    return f"{labels[best]} has the best mean rank, {number(ranking.mean_ranks[best], 3)}, {standing}"


def _description(ranking: Ranking, result: Ranks) -> str:
    friedman, where = ranking.friedman, values.where(result.values.selection)
    test = f"Friedman's statistic {number(friedman.statistic)}, p = {p_value(friedman.p)} ({friedman.how})"
    text = f"{values.setting(result.values)} · {count(ranking.instances, 'instance')}{where} · {test}\n{_LETTERS}"
    if best := ranking.best_means:
        label = result.values.selection.labels[best.solver]
        text += f" · single best by mean {values.noun(result.values)}: {label}, {number(best.single_best, 6)}"
        text += f" · virtual best: {number(best.virtual_best, 6)}"
    return text


def _method(ranking: Ranking, labels: list[str], test: str) -> dict[str, Any]:
    method: dict[str, Any] = ranking.friedman._asdict()
    method |= {
        "computed": method.pop("how"),
        "test": test,
        "groups": [[labels[solver] for solver in group] for group in ranking.groups],
        "pairs": [[labels[each.a], labels[each.b], each.p, each.p_adjusted] for each in ranking.tests],
    }
    if nemenyi := ranking.mean_rank_test:
        method |= {"critical_difference": nemenyi.critical_difference, "baseline": labels[nemenyi.baseline]}
    if best := ranking.best_means:
        method["single_best"] = labels[best.solver]
        method |= {"single_best_mean": best.single_best, "virtual_best_mean": best.virtual_best}
    return method
