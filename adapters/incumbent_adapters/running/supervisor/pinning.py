"""Starts a process on given cores."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def inheriting(cores: frozenset[int]) -> Iterator[None]:
    """A process that is started inside the block runs on these cores from its first instruction. None means any."""
    if not cores:
        yield
        return
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)
