"""Slow computations from first principles, which the product's formulas are checked against."""

import numpy as np
from scipy import integrate, stats


def bayes_factor(x):
    """For normal data with the scale prior dσ/σ: a mean of δσ, with δ normal of variance 1/10, against a mean of 0."""
    x = x / np.sqrt(np.mean(x**2))  # The factor does not depend on the scale, and this centres the grid.
    log_sigma, delta = np.linspace(-4, 4, 401), np.linspace(-3, 3, 301)
    sigma = np.exp(log_sigma)[:, None, None]
    likelihood = stats.norm.pdf(x, delta[:, None] * sigma, sigma).prod(axis=2)
    by_delta = integrate.trapezoid(likelihood, log_sigma, axis=0)
    mixed = integrate.trapezoid(by_delta * stats.norm.pdf(delta, scale=10**-0.5), delta)
    return mixed / by_delta[len(delta) // 2]


def weighted_t(x, resamples, rng):
    """Student's t of resamples whose weights follow Beta(1/2, 3/2), each drawn and computed on its own."""
    weights = rng.beta(0.5, 1.5, (resamples, len(x)))
    means = np.average(np.broadcast_to(x, weights.shape), axis=1, weights=weights)
    variances = np.average((x - means[:, None]) ** 2, axis=1, weights=weights)
    return (means - x.mean()) / np.sqrt(variances / (len(x) - 1))
