"""A short form of the calibration study. Each limit is the nominal rate with three standard errors of simulation."""

import math

import pytest

import calibration


def margin(trials):
    return 3 * math.sqrt(0.05 * 0.95 / trials)


@pytest.mark.parametrize(("kind", "design"), [("normal", (10, 3)), ("skewed", (8, 1)), ("failing", (14, 1))])
def test_copies_of_one_solver_are_seldom_told_apart(kind, design):
    assert max(calibration.rates(calibration.false_alarms, kind, design, 120).values()) <= 0.05 + margin(120)


def test_intervals_cover_on_symmetric_data():
    assert min(calibration.rates(calibration.coverage, "normal", (12, 2), 200).values()) >= 0.95 - margin(200)


def test_peeking_and_racing_keep_the_error_rate():
    assert max(calibration.rates(calibration.looking, "failing later", (30, 1), 60).values()) <= 0.05 + margin(60)


def test_looking_at_every_cut_keeps_the_error_rate():
    rates = calibration.rates(calibration.everywhere, "normal", (12, 1), 200)
    assert rates.pop("false alarms over time") <= 0.05 + margin(200)
    assert min(rates.values()) >= 0.95 - margin(200)
