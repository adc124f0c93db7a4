"""A fast bootstrap of sums for large samples.

A resample is a vector of weights, and its sum is the dot product of the weights with the values. Any rotation of the
weights is another resample, and if the values are shuffled, the sums of different rotations are uncorrelated. So each
drawn resample is used in n/4 rotations, whose sums are one cross-correlation, computed by Fourier transform.

For 9,999 resamples of 100,000 values this takes 0.01 s, where drawing each resample takes 4 s.
"""

import math

import numpy as np

from incumbent_server.arrays import Floats
from incumbent_server.stats.draws import resampled_weights

FEWEST_VALUES = 200
"""Smaller samples are quick to resample plainly."""


def resampled_sums(series: Floats, resamples: int) -> Floats:
    """Return the weighted sum of each row of `series` in each resample. Its columns must be in a random order."""
    rows, n = series.shape
    rotations = min(n // 4, resamples)
    length = 1 << (n + rotations).bit_length()
    wrapped_around = np.hstack([series, series[:, :rotations]])
    spectra = np.fft.rfft(wrapped_around, length)[:, None]
    sums = []
    for weights in resampled_weights(n, math.ceil(resamples / rotations)):
        correlations = np.fft.irfft(spectra * np.fft.rfft(weights, length).conj())
        sums.append(correlations[..., :rotations].reshape(rows, -1))
    return np.hstack(sums)[:, :resamples]
