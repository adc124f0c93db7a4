"""A short form of the calibration study. Limits allow for three standard errors of simulation."""

import math

import numpy as np
import pytest

import calibration


def margin(trials):
    return 3 * math.sqrt(0.05 * 0.95 / trials)


@pytest.mark.parametrize(("kind", "design"), [("normal", (10, 3)), ("skewed", (8, 1)), ("failing", (14, 1))])
def test_copies_of_one_solver_are_seldom_told_apart(kind, design):
    assert max(calibration.rates(calibration.false_alarms, kind, design, 120).values()) <= 0.05 + margin(120)


def test_intervals_cover_on_symmetric_data():
    assert min(calibration.rates(calibration.coverage, "normal", (12, 2), 200).values()) >= 0.95 - margin(200)


@pytest.mark.parametrize(("solvers", "kind"), [(2, "normal"), (3, "failing from a third of the way")])
def test_peeking_and_racing_keep_the_error_rate(solvers, kind):
    """These methods stay well below 5%, so the limit needs no allowance. A rate of 10% would pass once in 100 seeds."""
    rng = np.random.default_rng(0)
    alarms = [calibration.ever_decided(calibration.draw_race(rng, kind, solvers, 24)) for _ in range(200)]
    assert np.mean(alarms) <= 0.05


def test_a_race_finds_a_real_lead():
    values = calibration.draw_race(np.random.default_rng(0), "normal", 3, 24)
    values[0] *= 0.8
    assert calibration.ever_decided(values)


def test_looking_at_every_cut_keeps_the_error_rate():
    rates = calibration.rates(calibration.everywhere, "normal", (12, 1), 200)
    assert rates.pop("false alarms over time") <= 0.05 + margin(200)
    assert min(rates.values()) >= 0.95 - margin(200)
