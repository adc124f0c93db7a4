"""`rank`: the order of the solvers on each instance, and the groups that cannot be told apart."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import combinations
from string import ascii_lowercase
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from incumbent_proto.errors import InputError
from incumbent_server.arrays import Flags, Floats, Ints
from incumbent_server.queries.columns import table_of_rows
from incumbent_server.queries.comparing.comparison import compare_pairs
from incumbent_server.queries.comparing.contrasts import Side
from incumbent_server.queries.comparing.costs import Costs, costs_for
from incumbent_server.queries.comparing.pairing import Pairing
from incumbent_server.stats import ranks
from incumbent_server.stats.describe import nested_means
from incumbent_server.stats.distributions import normal_tail
from incumbent_server.stats.evidence import Effort, adjust
from incumbent_server.store import Store
from incumbent_server.store.snapshot import Snapshot
from incumbent_server.values import features
from incumbent_server.values.layout import with_features
from incumbent_server.values.normalising import normalised
from incumbent_server.values.notes import Note
from incumbent_server.values.options import TestOptions
from incumbent_server.values.selection import RunSet, select
from incumbent_server.values.solvers import Solvers
from incumbent_server.values.values import Values, final_values


@dataclass(frozen=True, kw_only=True)
class RankOptions(TestOptions):
    query = "rank"
    leaves_out = ("alternative",)

    def __post_init__(self) -> None:
        if self.grouping.per_instance:
            raise InputError("ranks are taken over instances; for each one, use summary or compare with --per-instance")


class RankCaveat(Enum):
    LOOKS_EARLY = auto()
    WINNER_RANKS_NO_BETTER = auto()


class PairTest(NamedTuple):
    a: int
    b: int
    p: float
    p_adjusted: float
    winner: Side | None


class MeanRankTest(NamedTuple):
    critical_difference: float
    baseline: int
    columns: dict[str, Floats]
    """Each solver's z-test against the baseline."""


class BestMeans(NamedTuple):
    solver: int
    single_best: float
    virtual_best: float
    """Of the best solver on each instance."""


@dataclass(frozen=True)
class Ranking:
    """Of one group of instances. Solvers are places in the selection's labels."""

    instances: int
    mean_ranks: Floats
    means: Floats
    friedman: ranks.Friedman
    tests: list[PairTest]
    groups: list[list[int]]
    """Sets of solvers that cannot be told apart, each from best to worst."""
    mean_rank_test: MeanRankTest | None
    best_means: BestMeans | None

    @property
    def order(self) -> list[int]:
        order: list[int] = np.argsort(self.mean_ranks, kind="stable").tolist()
        return order


@dataclass(frozen=True)
class Ranks:
    table: pa.Table
    values: Values
    rankings: list[Ranking]
    options: RankOptions
    has_mixed_hardware: bool
    notes: list[Note]


def rank(store: Store, snapshot: Snapshot, options: RankOptions) -> Ranks:
    selection = select(snapshot, options).shared()
    if len(selection.instances) < 2:
        raise InputError("ranks are taken over instances, and there is one; use compare")
    if len(selection.labels) < 2:
        raise InputError(f"only {selection.labels[0]} has runs, and a ranking needs two solvers")
    final = final_values(store.traces, selection, options)
    values = normalised(store.traces, final, options)
    selection = values.selection
    compared = costs_for(store.traces, final.within(selection), options)
    pairing = Pairing(compared.values, options)
    tests = _pairwise_tests(compared, pairing, options)
    ranked, costs = _ranks_on_instances(compared.margin_values, options), _mean_costs(values)
    family = features.families(snapshot.instances, options.grouping, selection.instances)[selection.instances]

    rankings, rows = [], []
    notes = [*selection.notes, Note(RankCaveat.LOOKS_EARLY)] if selection.looks_early else [*selection.notes]
    for part in pairing.used_parts:
        chosen = pairing.parts.part[selection.instances] == part
        ranking = _ranking(_by_family(ranked[chosen], family[chosen]), costs[chosen], values, tests[part], options)
        ranking = _allowing_for_counts(ranking, compared.margin_values, selection.instances[chosen])
        rankings.append(ranking)
        rows += [with_features(pairing.parts.values_in(part), row) for row in _rows(ranking, selection.labels)]
        notes += _disagreements(ranking, selection.labels)
    against_first = (
        pairing.complete(part, 0, other) for part in pairing.used_parts for other in range(1, len(selection.labels))
    )
    return Ranks(
        table=table_of_rows(rows),
        values=values,
        rankings=rankings,
        options=options,
        has_mixed_hardware=any(pair.has_mixed_hardware(values.measure.clock) for pair in against_first),
        notes=list(dict.fromkeys(notes)),
    )


def _ranks_on_instances(values: Values, options: RankOptions) -> Floats:
    """Runs are ranked, since one failure would spoil a mean. `--statistic mean` ranks means where that is fair."""
    selection = values.selection
    _, sizes = selection.cells
    if options.statistic == "mean" and np.isfinite(values.cost).all() and sizes.min() == sizes.max():
        return ranks.row_ranks(_mean_costs(values))
    place = np.searchsorted(selection.instances, selection.runs.instance)
    return ranks.expected_ranks(values.cost, place, selection.solver)


def _allowing_for_counts(ranking: Ranking, values: Values, instances: Ints) -> Ranking:
    """Where the solvers' numbers of runs differ, shuffling the runs must confirm Friedman's p-value."""
    selection = values.selection
    chosen = np.isin(selection.runs.instance, instances)
    place, solver = np.searchsorted(instances, selection.runs.instance[chosen]), selection.solver[chosen]
    counts = np.bincount(place * len(selection.labels) + solver).reshape(len(instances), -1)
    if not np.ptp(counts, axis=1).any():
        return ranking
    p = ranks.shuffled_ranks_p(values.cost[chosen], place, solver)
    if p <= ranking.friedman.p:
        return ranking
    return replace(ranking, friedman=ranking.friedman._replace(p=p, how="runs shuffled, chi-squared approximation"))


def _mean_costs(values: Values) -> Floats:
    """For each instance and solver."""
    selection = values.selection
    cell = np.searchsorted(selection.instances, selection.runs.instance) * len(selection.labels) + selection.solver
    return nested_means([cell], values.cost).reshape(-1, len(selection.labels))


def _by_family(ranked: Floats, family: Ints) -> Floats:
    """Where instances are not independent, each family's mean ranks."""
    names, index = np.unique(family, return_inverse=True)
    if not 1 < len(names) < len(family):
        return ranked
    return np.column_stack([nested_means([index], column) for column in ranked.T])


def _pairwise_tests(costs: Costs, pairing: Pairing, options: RankOptions) -> dict[int, list[PairTest]]:
    """For each group, the tests of `compare`. The mean-rank test needs none of them."""
    tests: dict[int, list[PairTest]] = {part: [] for part in pairing.used_parts}
    if options.testing.test != "mean-rank":
        place = {label: solver for solver, label in enumerate(costs.values.selection.labels)}
        for each in compare_pairs(costs, pairing, list(combinations(place.values(), 2)), options):
            a, b = (place[label] for label in each.pair.labels)
            tests[each.pair.part].append(PairTest(a, b, each.p, each.p_adjusted, each.verdict.winner))
    return tests


def _ranking(ranked: Floats, costs: Floats, values: Values, tests: list[PairTest], options: RankOptions) -> Ranking:
    """`ranked` has a row for each unit, and `costs` one for each instance."""
    mean_ranks, mean_rank_test = ranked.mean(axis=0), None
    if options.testing.test == "mean-rank":
        mean_rank_test, tests = _mean_rank_tests(ranked, values.selection, options)
    apart = np.zeros((len(mean_ranks),) * 2, dtype=bool)
    for test in tests:
        apart[test.a, test.b] = apart[test.b, test.a] = _winner_ranks_better(test, mean_ranks)
    order = np.argsort(mean_ranks, kind="stable")

    means, direction, best_means = costs.mean(axis=0), values.direction, None
    if direction and not np.isnan(means).any():
        single_best, virtual_best = float(means.min()), float(costs.min(axis=1).mean())
        best_means = BestMeans(int(means.argmin()), direction * single_best, direction * virtual_best)
    return Ranking(
        instances=len(costs),
        mean_ranks=mean_ranks,
        means=means * (direction or math.nan),
        friedman=ranks.friedman_test(ranked, Effort(options.confidence.resamples)),
        tests=tests,
        groups=[order[group].tolist() for group in _groups(apart[np.ix_(order, order)])],
        mean_rank_test=mean_rank_test,
        best_means=best_means,
    )


def _mean_rank_tests(ranked: Floats, selection: RunSet, options: RankOptions) -> tuple[MeanRankTest, list[PairTest]]:
    """Nemenyi's test of all pairs, and the z-test of each solver against the baseline or else the best."""
    units, solvers = ranked.shape
    mean, correction = ranked.mean(axis=0), options.testing.correction
    error = ranks.mean_rank_error(units, solvers)
    critical = ranks.critical_difference(units, solvers, options.confidence.alpha)
    p = np.array([[2 * normal_tail(abs(a - b) / error) for b in mean] for a in mean])

    pairs, tests = list(combinations(range(solvers), 2)), []
    for (a, b), adjusted in zip(pairs, adjust(np.array([p[pair] for pair in pairs]), correction).tolist(), strict=True):
        winner = Side.ahead_by(mean[a] - mean[b]) if abs(mean[a] - mean[b]) >= critical else None
        tests.append(PairTest(a, b, p[a, b], adjusted, winner))

    baseline = _place_of(options.testing.baseline, selection) if options.testing.baseline else int(mean.argmin())
    against = np.delete(p[baseline], baseline)
    columns = {
        "z": (mean - mean[baseline]) / error,
        "p": np.insert(against, baseline, math.nan),
        "p_adjusted": np.insert(adjust(against, correction), baseline, math.nan),
    }
    return MeanRankTest(critical, baseline, columns), tests


def _place_of(baseline: str, selection: RunSet) -> int:
    version = Solvers(selection.snapshot).find(baseline)
    if version not in selection.versions:
        raise InputError(f"the baseline {baseline} is not among the solvers that are ranked")
    return selection.versions.index(version)


def _winner_ranks_better(test: PairTest, mean_ranks: Floats) -> bool:
    return test.winner is not None and test.winner.sign * (mean_ranks[test.a] - mean_ranks[test.b]) < 0


def _disagreements(ranking: Ranking, labels: list[str]) -> Iterator[Note]:
    for test in ranking.tests:
        if test.winner is not None and not _winner_ranks_better(test, ranking.mean_ranks):
            names = labels[test.a], labels[test.b]
            yield Note(RankCaveat.WINNER_RANKS_NO_BETTER, solvers=(names[test.winner], names[test.winner.other]))


def _groups(apart: Flags) -> list[list[int]]:
    """Sets in which no two are told apart, such that any two that are not told apart share one.

    Each pair that no set covers yet starts one, which then takes in every solver that it can.
    """
    is_alone = apart.sum(axis=1) == len(apart) - 1
    groups, covered = [], np.zeros_like(apart)
    for first, second in np.argwhere(np.triu(~apart, 1) | np.diag(is_alone)).tolist():
        if covered[first, second]:
            continue
        group, may_join = {first, second}, ~apart[first] & ~apart[second]
        for other in (*range(first, len(apart)), *range(first)):
            if may_join[other]:
                group.add(other)
                may_join &= ~apart[other]
        covered[np.ix_(list(group), list(group))] = True
        groups.append(sorted(group))
    return sorted(groups)


def _rows(ranking: Ranking, labels: list[str]) -> Iterator[dict[str, Any]]:
    own_columns = ranking.mean_rank_test.columns if ranking.mean_rank_test else {}
    for solver in ranking.order:
        yield {
            "solver": labels[solver],
            "mean_rank": ranking.mean_ranks[solver],
            **{name: column[solver] for name, column in own_columns.items()},
            "group": " ".join(_letter(index) for index, group in enumerate(ranking.groups) if solver in group),
            "statistic": ranking.friedman.statistic,
            "p_friedman": ranking.friedman.p,
            "mean": ranking.means[solver],
            "instances": ranking.instances,
        }


def _letter(index: int) -> str:
    """From a to z, and then a1, b1 and so on."""
    turn, letter = divmod(index, len(ascii_lowercase))
    return f"{ascii_lowercase[letter]}{turn or ''}"
