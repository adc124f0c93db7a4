"""Lines of `NAME VALUE`, as MIPLIB, SCIP and Gurobi write them."""

import re

from incumbent_adapters import NoSolutionError, UnverifiableError
from incumbent_adapters.problems.mip_solutions.point import Point

_NO_SOLUTION = re.compile(r"^\s*(no solution available|=infeas=|objective value: *[-+]?infinity)", re.I | re.MULTILINE)
# A variable may be called `objective` or `#1`, so a line of a name and a number is never a heading.
_HEADING = re.compile(r"=obj=|#(?!\S+\s+[-+.\de]+(\s|$))|(objective|solution)\w*(:|\s+[a-z=:])", re.IGNORECASE)


def read(text: str) -> Point:
    if _NO_SOLUTION.search(text):
        raise NoSolutionError
    values = {}
    for line in filter(None, map(str.strip, text.splitlines())):
        if _HEADING.match(line):
            continue
        try:
            name, value, *_ = line.split()
            values[name] = float(value)
        except ValueError:
            raise UnverifiableError(f"the line {line!r:.60} is not a variable's name and its value") from None
    if not values and not re.search("=obj=|objective", text, re.IGNORECASE):
        raise UnverifiableError("it has neither a value nor an objective")
    return Point(values)
