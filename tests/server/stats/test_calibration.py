"""A short form of the calibration study. Limits allow for three standard errors of simulation."""

import math

import numpy as np
import pytest

import calibration
from simulated import race


def margin(trials):
    return 3 * math.sqrt(0.05 * 0.95 / trials)


@pytest.mark.parametrize(("kind", "design"), [("normal", (10, 3)), ("skewed", (8, 1)), ("failing", (14, 1))])
def test_copies_of_one_solver_are_seldom_told_apart(kind, design):
    rates = calibration.rates(calibration.false_alarms, kind, design, 120)
    assert rates.pop("power") > 0.1
    assert max(rates.values()) <= 0.05 + margin(120)


@pytest.mark.parametrize("kind", ["skewed", "tied and failing"])
def test_one_run_against_ten_of_a_copy_is_seldom_told_apart(kind):
    rates = calibration.rates(calibration.unequal_counts, kind, (10, 10), 120)
    assert rates.pop("power") > 0.2
    assert max(rates.values()) <= 0.05 + margin(120)


def test_a_suite_allows_for_unlike_spreads_with_unequal_counts():
    rates = calibration.rates(calibration.unlike_in_a_suite, "ten times the spread", (10, 10), 120)
    assert rates.pop("power") > 0.2
    assert max(rates.values()) <= 0.05 + margin(120)


def test_the_interval_of_a_ratio_follows_skew():
    assert calibration.rates(calibration.coverage_of_ratios, "skewed", (30, 1), 600)["coverage"] >= 0.92 - margin(600)


def test_intervals_cover_on_symmetric_data():
    assert min(calibration.rates(calibration.coverage, "normal", (12, 2), 200).values()) >= 0.95 - margin(200)


@pytest.mark.parametrize(("solvers", "kind"), [(2, "normal"), (3, "failing")])
def test_peeking_and_racing_keep_the_error_rate(solvers, kind):
    """These methods stay well below 5%, so the limit needs no allowance. A rate of 10% would pass once in 100 seeds."""
    rng = np.random.default_rng(0)
    outcomes = [race(calibration.copies(rng, kind, solvers, 40, 1))[0] for _ in range(200)]
    assert np.mean([set(verdicts) != {"undecided"} for verdicts in outcomes]) <= 0.05


def test_a_race_seldom_misses_a_large_loss_on_a_tenth_of_the_instances():
    rates = calibration.rates(calibration.racing, "2% better, but 3× worse on a tenth", (40, 1), 150)
    assert rates["wrong winner"] <= 0.05 + margin(150)


def test_a_race_finds_a_real_lead():
    values = calibration.first_times(calibration.copies(np.random.default_rng(0), "normal", 3, 40, 1), 0.8)
    assert race(values) == (["a_better", "a_better", "undecided"], 30)


def test_looking_at_every_cut_keeps_the_error_rate():
    rates = calibration.rates(calibration.everywhere, "normal", (12, 1), 200)
    assert rates.pop("false alarms over time") <= 0.05 + margin(200)
    assert min(rates.values()) >= 0.95 - margin(200)
