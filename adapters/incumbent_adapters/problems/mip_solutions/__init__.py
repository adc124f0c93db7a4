"""Reads the solution files of MIP solvers. A file is known by how it starts, since `{solution}` has no extension."""

from incumbent_adapters import NoSolutionError
from incumbent_adapters.problems.mip_solutions import cbc, cplex, glpk, highs, named
from incumbent_adapters.problems.mip_solutions.point import Point

__all__ = ["Point", "read_point"]

_READERS = (
    (highs.RAW, highs.read_raw),
    (highs.OLD_RAW, highs.read_old_raw),
    (highs.PRETTY, highs.read_pretty),
    (glpk.RAW, glpk.read_raw),
    (glpk.PRETTY, glpk.read_pretty),
    (cplex.START, cplex.read),
    (cbc.START, cbc.read),
)


def read_point(text: str) -> Point:
    """Return the values in a solution file. Raises `NoSolutionError` or `UnverifiableError` if it gives none."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").strip()
    if not text:
        raise NoSolutionError
    for start, read in _READERS:
        if start.match(text):
            return read(text)
    return named.read(text)
