"""HiGHS's own styles of solution file. Its other two are GLPK's."""

import re

from incumbent_adapters import NoSolutionError
from incumbent_adapters.problems.mip_solutions.point import CutShortError, Point
from incumbent_adapters.problems.solution_numbers import number

RAW = re.compile(r"Model status\b")
OLD_RAW = re.compile(r"\d+ \d+ : Number of columns and rows")
PRETTY = re.compile(r"Columns\n +Index +Status")

_BASIS_STATUSES = ("BS", "LB", "UB", "FX", "FR", "NB")
_TYPES = ("Continuous", "Integer", "Semi-conts", "Semi-int", "ImpliedInt")


def read_raw(text: str) -> Point:
    """The default style and the sparse one, which has a negative count and an index after each value."""
    if re.search(r"^# Primal solution values\n(None|Infeasible)$", text, re.MULTILINE):
        raise NoSolutionError
    _, _, columns = text.partition("\n# Columns ")
    heading, *lines = columns.split("\n")
    count = re.match(r"(-?)(\d+)", heading)
    if not count or len(lines) < int(count[2]):
        raise CutShortError
    words_after_name = 2 if count[1] else 1
    rows = [line.rsplit(maxsplit=words_after_name) for line in lines[: int(count[2])]]
    if not all(len(row) > words_after_name for row in rows):
        raise CutShortError
    return Point({row[0]: number(row[1]) for row in rows})


def read_old_raw(text: str) -> Point:
    """It has no names and no status. Each line of a column starts with its value."""
    if "\nT Primal solution\n" not in text:
        raise NoSolutionError
    columns = re.search(r"^Columns\n(.*?)^Rows", text, re.MULTILINE | re.DOTALL)
    if not columns:
        raise CutShortError
    return Point([number(value) for value in re.findall(r"^\S+", columns[1], re.MULTILINE)], is_unfinished=True)


def read_pretty(text: str) -> Point:
    """A table whose cells may be blank: index, basis status, two bounds, value, dual value, type and name."""
    parts = re.search(r"Name\n(.*?)^Rows$.*^Model status: (.*?)\s+^Objective value: (\S+)", text, re.M | re.DOTALL)
    if not parts:
        raise CutShortError
    table, status, objective = parts.groups()
    if re.search("infeasible|unbounded", status, re.IGNORECASE):
        raise NoSolutionError
    values = {}
    for line in filter(str.strip, table.splitlines()):
        *cells, name = line.split()
        figures = [cell for cell in cells[1:] if cell not in _BASIS_STATUSES + _TYPES]
        if len(figures) < 3:  # Without a solution, it lists only the bounds.
            raise NoSolutionError
        values[name] = number(figures[2])
    return Point(values, digits=6, objective=number(objective), is_unfinished=status != "Optimal")
