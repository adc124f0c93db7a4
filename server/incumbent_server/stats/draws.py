"""The resamples and sign flips that the tests and intervals draw. Each kind has a fixed seed."""

import math
from collections.abc import Iterator
from functools import cache, lru_cache

import numpy as np

from incumbent_server.arrays import Ints

BLOCK_VALUES = 1 << 20
"""About how many values are drawn at once, so that memory does not grow with the number of draws."""


def block_sizes(draws: int, most: int) -> list[int]:
    """Split a number of draws into blocks of at most `most`."""
    return [min(most, draws - start) for start in range(0, draws, most)]


def resampled_weights(n: int, resamples: int) -> Iterator[Ints]:
    """Yield blocks with a row for each resample, which has a weight for each of n values. Rows have different sums.

    The weights follow Beta(½, 3/2), whose first three moments are in proportion to those of a plain bootstrap's counts.
    Unlike counts they are never 0, so a resample of values that are mostly tied still has a variance.
    """
    step = _rows_in_block(n)
    for start in range(0, resamples, step):
        yield _weights(n, min(step, resamples - start), start)


def random_flips(n: int, draws: int) -> Iterator[Ints]:
    """Yield blocks of random rows of n zeros and ones."""
    rng = np.random.default_rng(5)
    for rows in block_sizes(draws, _rows_in_block(n)):
        packed = rng.integers(256, size=(rows, math.ceil(n / 8)), dtype=np.uint8)
        yield np.unpackbits(packed, axis=1, count=n)


def all_flips(n: int) -> Ints:
    """Return all 2ⁿ rows of n zeros and ones. The first is all zeros."""
    return (np.arange(2**n)[:, None] >> np.arange(n)) & 1


def _rows_in_block(n: int) -> int:
    """A matrix product is slow with fewer than 64 rows, so long rows may make a block up to eight times as large."""
    return max(1, BLOCK_VALUES // n, min(64, 8 * BLOCK_VALUES // n))


@lru_cache(maxsize=16)
def _weights(n: int, rows: int, first_row: int) -> Ints:
    """Blocks are cached, because the solvers of one answer usually have samples of the same size."""
    levels = np.random.default_rng([1, first_row]).integers(256, size=(rows, n), dtype=np.uint8)
    return _quantiles_of_weights()[levels]


@cache
def _quantiles_of_weights() -> Ints:
    """Looking up one of 256 quantiles, as a small whole number, is far faster than drawing from the distribution."""
    weights = np.arange(65_536) / 65_535
    shares_below = 2 / np.pi * (np.arcsin(np.sqrt(weights)) + np.sqrt(weights * (1 - weights)))
    return np.searchsorted(shares_below, (np.arange(256) + 0.5) / 256).astype(np.uint16)
