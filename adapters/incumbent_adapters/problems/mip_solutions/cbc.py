"""The text that CBC's command `solution` writes."""

import re

from incumbent_adapters import NoSolutionError
from incumbent_adapters.problems.mip_solutions.point import CutShortError, Point
from incumbent_adapters.problems.solution_numbers import number

START = re.compile(r"([A-Z].*) - objective value +(\S+)")


def read(text: str) -> Point:
    """A line has an index, a name, a value and a dual value. Stars before it mark a value that is out of bounds."""
    heading, *lines = text.split("\n")
    status, _, objective = heading.partition(" - objective value")
    if not status.startswith(("Optimal", "Stopped")) or "no integer solution" in status:
        raise NoSolutionError
    rows = [line.removeprefix("**").split() for line in lines]
    if not all(len(row) == 4 for row in rows):
        raise CutShortError
    values: dict[str, float] = {}
    previous = -1.0
    for index, name, value, _ in rows:
        if number(index) <= previous:  # The constraints were listed first, and the variables start here.
            values.clear()
        previous = number(index)
        values[name] = number(value)
    return Point(values, digits=8, objective=number(objective), is_unfinished=status.startswith("Stopped"))
