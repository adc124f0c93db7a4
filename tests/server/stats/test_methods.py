"""Each method against brute force, or against SciPy."""

import math
from fractions import Fraction
from itertools import combinations, permutations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

from incumbent_server.arrays import Groups
from incumbent_server.stats import bootstrap, describe, draws, parametric, permutation, ranks, sequential
from incumbent_server.stats.distributions import student_quantile
from incumbent_server.stats.evidence import Effort, Paired, adjust
from incumbent_server.stats.tails import of_flips, of_shuffles
from oracles import bayes_factor, weighted_t

EFFORT = Effort(9999)
TENTHS = st.integers(-4, 6).map(lambda n: Fraction(n, 10) + 1000)
"""Few values, so that there are ties, and none that a float holds exactly."""
RUNS = st.lists(TENTHS, min_size=1, max_size=3)


def groups(lists):
    return Groups.of_sizes(
        np.array([float(x) for runs in lists for x in runs]), np.array([len(runs) for runs in lists])
    )


def paired(instances):
    return Paired(groups([a for a, _ in instances]), groups([b for _, b in instances]))


def tails(observed, everything):
    everything = list(everything)
    return approx(
        [
            sum(x <= observed for x in everything) / len(everything),
            sum(x >= observed for x in everything) / len(everything),
        ]
    )


def flipped(values):
    return (
        sum(sign * x for sign, x in zip(signs, values, strict=True)) for signs in product((1, -1), repeat=len(values))
    )


def splits(a, b):
    pooled = a + b
    for chosen in combinations(range(len(pooled)), len(a)):
        yield [pooled[i] for i in chosen], [x for i, x in enumerate(pooled) if i not in chosen]


def mean_difference(a, b):
    return sum(a) / len(a) - sum(b) / len(b)


def lost_pairs(a, b):
    return Fraction(sum(2 * (x > y) + (x == y) for x in a for y in b), 2 * len(a) * len(b))


def rank_of(x, values):
    return sum(v < x for v in values) + Fraction(sum(v == x for v in values) + 1, 2)


@given(st.lists(st.tuples(RUNS, RUNS), min_size=1, max_size=9))
def test_tests_on_differences_agree_with_enumeration(instances):
    pair, d = paired(instances), [mean_difference(a, b) for a, b in instances]
    nonzero = [x for x in d if x]
    signed = [rank_of(abs(x), list(map(abs, nonzero))) * (1 if x > 0 else -1) for x in nonzero]
    signs, found = [1 if x > 0 else -1 for x in nonzero], pair.differences
    for evidence, values in (
        (permutation.flip_test(found, pair.noise, EFFORT), d),
        (ranks.signed_rank_test(found, pair.noise), signed),
        (ranks.sign_test(int((found < 0).sum()), int((found > 0).sum())), signs),
    ):
        assert [evidence.below, evidence.above] == tails(sum(values), flipped(values))


@given(st.lists(st.tuples(RUNS, RUNS), min_size=1, max_size=3), st.booleans())
def test_shuffling_within_instances_agrees_with_enumeration(instances, ranked):
    statistic, pair = (lost_pairs, paired(instances).ranked()) if ranked else (mean_difference, paired(instances))
    everything = [sum(each) for each in product(*([statistic(*s) for s in splits(a, b)] for a, b in instances))]
    evidence, observed = permutation.shuffle_test(pair, EFFORT), sum(statistic(a, b) for a, b in instances)
    assert [evidence.below, evidence.above] == tails(observed, everything)
    assert pair.estimate == approx(float(observed / len(instances)) - ranked / 2, abs=1e-9)
    assert permutation.shuffle_variance(pair) == approx(float(np.var(everything)) / len(instances) ** 2, abs=1e-9)


@given(st.lists(TENTHS, min_size=1, max_size=6), st.lists(TENTHS, min_size=1, max_size=6))
def test_tests_on_one_instance_agree_with_enumeration(a, b):
    evidence = ranks.rank_sum_test(paired([(a, b)]))
    assert [evidence.below, evidence.above] == tails(lost_pairs(a, b), (lost_pairs(*s) for s in splits(a, b)))
    a, b = ([int(x > 1000) for x in side] for side in (a, b))
    evidence = ranks.fisher_test(paired([(a, b)]))
    assert [evidence.below, evidence.above] == tails(sum(a), (sum(s[0]) for s in splits(a, b)))


@given(st.lists(st.lists(st.integers(0, 2), min_size=3, max_size=3), min_size=2, max_size=4))
def test_friedmans_test_agrees_with_enumeration(rows):
    def spread(rows):
        return sum(sum(column) ** 2 for column in zip(*rows, strict=True))

    ranked = stats.rankdata(rows, axis=1).tolist()
    everything = [spread(each) for each in product(*map(permutations, ranked))]
    found = ranks.friedman_test(ranks.row_ranks(np.array(rows, dtype=float)), EFFORT)
    assert found.p == approx(np.mean(np.array(everything) >= spread(ranked)))
    if np.ptp(rows, axis=1).any():
        assert found.statistic == approx(stats.friedmanchisquare(*np.transpose(rows)).statistic, abs=1e-9)


@pytest.mark.parametrize(("instances", "runs"), [(6, 1), (13, 1), (50, 1), (1, 7), (3, 3), (6, 5)])
def test_the_permutation_interval_is_the_test_inverted(instances, runs):
    rng = np.random.default_rng(instances)
    a, b = rng.normal(size=(instances, runs)), rng.normal(size=(instances, runs + (runs == 3)))

    def tested(shift):
        return permutation.shuffle_test(Paired(groups(a - shift), groups(b)), EFFORT)

    low, high = tested(0).limits(0.025)
    assert [tested(x).p("two-sided") <= 0.05 for x in (low - 1e-9, low + 1e-9, high - 1e-9, high + 1e-9)] == [
        1,
        0,
        0,
        1,
    ]


def test_forty_pairs_are_exact_and_more_are_close():
    for n, tolerance in ((40, 1e-9), (41, 0.15)):
        d = np.array([-1.0] * 26 + [1.0] * (n - 26))
        assert permutation.flip_test(d, 1e-16 * abs(d), EFFORT).below == approx(
            stats.binom.sf(25, n, 0.5), rel=tolerance
        )


def test_large_rank_tests_agree_with_scipy():
    a, b = np.random.default_rng(1).normal(size=(2, 300))
    for n, method in ((100, "exact"), (300, "asymptotic")):
        expected = stats.mannwhitneyu(a[:n], b[:n], alternative="less", method=method).pvalue
        assert ranks.rank_sum_test(paired([(a[:n], b[:n])])).below == approx(expected)
        expected = stats.wilcoxon(a[:n], alternative="less", method=method, correction=True).pvalue
        assert ranks.signed_rank_test(a[:n], np.zeros(n)).below == approx(expected)


def test_welchs_test_agrees_with_scipy():
    a, b = [1.0, 4, 2, 8], [5.0, 9, 7, 7, 30, 12]
    evidence, expected = parametric.welch(paired([(a, b)])), stats.ttest_ind(a, b, equal_var=False)
    assert (evidence.p("two-sided"), *evidence.limits(0.025)) == approx(
        (expected.pvalue, *expected.confidence_interval())
    )


@pytest.mark.parametrize("df", [1, 2, 3, 4, 9, 30, 1001, 99_999])
def test_students_quantile_agrees_with_scipy(df):
    for tail in (0.2, 0.025, 1e-6):
        assert student_quantile(tail, df) == approx(stats.t.isf(tail, df), rel=1e-6)


@given(st.lists(st.lists(st.integers(-5, 5), min_size=1, max_size=9), min_size=1, max_size=4), st.floats(0, 1))
def test_descriptions_of_groups_agree_with_numpy(lists, share):
    grouped = groups(list(map(sorted, lists)))
    assert describe.quantiles(grouped, share) == approx([np.quantile(each, share) for each in lists])
    assert describe.interquartile_means(grouped) == approx([stats.trim_mean(each, 0.25) for each in lists])
    assert groups(lists).running_max().tolist() == [x for each in lists for x in np.maximum.accumulate(each)]


@pytest.mark.parametrize(("n", "penalty"), [(200, 1), (3000, 1), (30, 3e7), (1000, 1e8)])
def test_resamples_have_the_distribution_of_plain_ones(n, penalty):
    rng = np.random.default_rng(n)
    x = np.append(rng.lognormal(sigma=1.5, size=n - 1), penalty)
    plain = weighted_t(x, 4000, rng)
    assert stats.ks_2samp(bootstrap.studentised(*bootstrap.resample(x, 9999)), plain).statistic < 0.035


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("outliers", [[], [1e6], [-1e3], [1e9, 1e4, 50], [30] * 5, [1e200]])
def test_approximate_tails_of_flips_are_close_to_exact_ones(seed, outliers):
    d = np.append(np.random.default_rng(seed).standard_t(3, 30) + 0.3 * seed, outliers)
    left, right = (sum(np.ix_(*([0, x] for x in half))).ravel() for half in np.array_split(d, 2))
    exact = np.searchsorted(np.sort(right), -left, side="right").sum() / 2 ** len(d)
    assert of_flips(d)[1] == of_flips(-d)[0] == approx(exact, rel=0.2, abs=0)


@pytest.mark.parametrize(("wins", "losses"), [(27, 14), (40, 1), (560, 440)])
def test_approximate_tails_of_equal_differences_are_binomial(wins, losses):
    expected = stats.binom.cdf(losses, wins + losses, 0.5)
    assert of_flips(np.repeat([-0.5, 0.5], [wins, losses]))[0] == approx(expected, rel=0.15, abs=0)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("outliers", [[], [1e9], [-1e3, 1e6, 50]])
@pytest.mark.parametrize("sizes", [[(60, 60)], [(2, 2)] * 30, [(1, 3), (40, 20), (9, 9)]])
def test_approximate_tails_of_shuffles_are_close_to_drawn_ones(seed, outliers, sizes):
    rng, counts = np.random.default_rng(seed), np.array(sizes).T
    a, b = (
        Groups.of_sizes(rng.normal(size=each.sum()) + shift, each)
        for each, shift in zip(counts, (0.25, 0), strict=True)
    )
    a.values[: len(outliers)] = outliers
    drawn = permutation.shuffle_test(Paired(a, b), Effort(20_000))
    assert of_shuffles(Paired(a, b)) == approx((drawn.below, drawn.above), rel=0.1, abs=0.002)


@pytest.mark.parametrize(
    "table", [[[8, 22], [2, 28]], [[25, 5], [11, 19]], [[2, 1], [30, 170]], [[400, 600], [350, 650]]]
)
def test_approximate_tails_of_two_values_are_fishers(table):
    a, b = (Groups.of_sizes(np.repeat([1.0, 0], row), np.array([sum(row)])) for row in table)
    assert of_shuffles(Paired(a, b))[1] == approx(stats.fisher_exact(table, "greater").pvalue, rel=0.5, abs=0)


@pytest.mark.parametrize("values", [(0.1 + 0.2, 0.3), (0.0, 0.0)])
def test_rounding_alone_is_no_evidence_in_an_approximate_test(values):
    a, b = (Groups.of_sizes(np.full(30, value), np.array([30])) for value in values)
    evidence = permutation.shuffle_test(Paired(a, b), Effort(9999, 100))
    assert evidence.how == "normal approximation"
    assert min(evidence.below, evidence.above) == approx(1)


def test_rows_of_ties_do_not_change_friedmans_p():
    assert ranks.friedman_test(np.array([[1, 2]] * 4 + [[1.5, 1.5]] * 1000), EFFORT).p == 2 * 0.5**4


@pytest.mark.parametrize("n", [199, 200, 1009, 60_000])
@pytest.mark.parametrize("outlier", [1, 1e-9, 1e9])
def test_one_value_among_ties_gives_at_most_thrice_students_interval(n, outlier):
    x = np.append(np.zeros(n - 1), outlier)
    students = stats.t.ppf(0.975, n - 1) * stats.sem(x)
    assert bootstrap.mean_reach(x, 0.05, 9999) == approx((students, 3 * students), rel=1e-6, abs=0)


@pytest.mark.parametrize("n", [6, 9, 40, 1001])
def test_the_interval_of_a_median_agrees_with_scipy(n):
    x = np.random.default_rng(n).normal(size=n)
    assert bootstrap.median_interval(x, 0.05) == tuple(stats.quantile_test(x).confidence_interval())
    assert math.isnan(bootstrap.median_interval(x[:5], 0.05)[0])


def test_holms_correction_on_a_worked_example():
    assert adjust(np.array([0.01, 0.04, 0.03, 0.005]), "holm") == approx([0.03, 0.06, 0.06, 0.02])


@pytest.mark.parametrize(("n", "shift"), [(10, 2), (16, -1.5)])
def test_the_t_mixture_is_the_bayes_factor_by_numerical_integration(n, shift):
    x = np.random.default_rng(n).normal(shift, size=n)
    evidence = sequential.t_mixture(x)
    assert evidence.p("two-sided") == approx(1 / bayes_factor(x), rel=1e-6)
    assert [bayes_factor(x - end) for end in evidence.limits(0.1)] == approx([5, 5], rel=1e-6)


@pytest.mark.parametrize("method", [sequential.t_mixture, sequential.betting])
def test_looking_after_every_pair_seldom_raises_a_false_alarm_and_finds_a_real_lead(method):
    def ever_decided(x):
        return any(method(x[:n]).p("two-sided") <= 0.05 for n in range(1, len(x) + 1))

    rng = np.random.default_rng(0)
    assert np.mean([ever_decided(x) for x in rng.choice([-0.5, 0.5], (400, 60))]) <= 0.05
    assert np.mean([ever_decided(x) for x in rng.choice([-0.5, 0.5], (50, 60), p=[0.2, 0.8])]) >= 0.9


@pytest.mark.parametrize("scores", [[-0.5] * 30, [0.5] * 30, [0.5, -0.5, 0], [0.5] * 25 + [-0.5] * 5, [0.5, -0.5] * 40])
def test_the_betting_interval_leaves_out_no_difference_just_when_the_test_rejects_it(scores):
    evidence = sequential.betting(np.array(scores))
    low, high = evidence.limits(0.025)
    assert -0.5 <= low <= np.mean(scores) <= high <= 0.5
    assert (low < 0 < high) == (evidence.p("two-sided") > 0.05)
    if evidence.p("two-sided") < 1:
        assert min(map(abs, evidence.limits(evidence.p("two-sided") / 2))) == approx(0, abs=1e-9)


@pytest.mark.parametrize("df", [1, 1.5, 2, 3, 7.3, 19, 99, 200, 201, 10_000])
def test_students_quantiles_are_scipys(df):
    tails = [1e-12, *np.geomspace(1e-9, 0.1, 30).tolist(), 0.025, 0.3]
    assert [student_quantile(tail, df) for tail in tails] == approx(stats.t.isf(tails, df), rel=1e-12)


def test_resampled_weights_are_quantiles_of_the_beta_distribution():
    (weights,) = draws.resampled_weights(100, 1000)
    quantiles = stats.beta.ppf((np.arange(256) + 0.5) / 256, 0.5, 1.5)
    assert np.unique(weights).tolist() == np.unique(np.ceil(65_535 * quantiles)).tolist()
