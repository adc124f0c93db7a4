"""GLPK's two styles of solution file, which HiGHS also writes."""

import re

from incumbent_adapters import NoSolutionError
from incumbent_adapters.problems.mip_solutions.point import CutShortError, Point
from incumbent_adapters.problems.solution_numbers import number

RAW = re.compile(r"c Problem:")
PRETTY = re.compile(r"Problem:.*\nRows:")

_FEASIBLE = ("OPTIMAL", "FEASIBLE", "INTEGER OPTIMAL", "INTEGER NON-OPTIMAL")
# A long name has a line to itself. A star marks an integer, and letters are a basis status.
_COLUMN = re.compile(r"^ *\d+ (\S+)\s+(?:(?:\*|B|N[LUFS]) +)?(\S+)", re.MULTILINE)


def read_raw(text: str) -> Point:
    """It has no names. A line `j` has a column's number, perhaps a basis status, and then its value."""
    _check_feasible(text)
    if not text.endswith("e o f"):
        raise CutShortError
    values = re.findall(r"^j \d+ (?:[a-z] )?(\S+)", text, re.MULTILINE)
    return Point([number(value) for value in values])


def read_pretty(text: str) -> Point:
    _check_feasible(text)
    parts = re.search(r"^Objective:[^\n]*?(\S+) \(M.*Column name(.*?)\n\n.*End of output", text, re.M | re.DOTALL)
    if not parts:
        raise CutShortError
    objective, table = parts.groups()
    return Point({name: number(value) for name, value in _COLUMN.findall(table)}, digits=6, objective=number(objective))


def _check_feasible(text: str) -> None:
    status = re.search(r"^(?:c )?Status: +(.*)\n", text, re.MULTILINE)
    if status and status[1].strip() not in _FEASIBLE:
        raise NoSolutionError
