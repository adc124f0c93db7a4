"""CPLEX's solution files, which are XML."""

import re
from xml.etree import ElementTree

from incumbent_adapters import NoSolutionError, UnverifiableError
from incumbent_adapters.problems.mip_solutions.point import Point
from incumbent_adapters.problems.solution_numbers import number

START = re.compile(r"<\?xml|<CPLEXSolution")

_LEVELS_WITHOUT_CONTINUOUS_VARIABLES = ("2", "4")


def read(text: str) -> Point:
    solution = _incumbent(text)
    header = {name: value for element in solution.iter("header") for name, value in element.items()}
    values = {each.get("name", ""): number(each.get("value", "")) for each in solution.iter("variable")}
    if header.get("primalFeasible") == "0" or solution.find("variables") is None:
        raise NoSolutionError
    if header.get("writeLevel") in _LEVELS_WITHOUT_CONTINUOUS_VARIABLES:
        raise UnverifiableError("its write level leaves out the continuous variables")
    return Point(values)


def _incumbent(text: str) -> ElementTree.Element:
    """Return the file's only solution, or the incumbent of a pool."""
    try:
        solutions = list(ElementTree.fromstring(text).iter("CPLEXSolution"))
    except ElementTree.ParseError as error:
        raise UnverifiableError(f"its XML is damaged or cut short ({error})") from None
    if len(solutions) > 1:
        solutions = [each for each in solutions if each.find("header[@solutionName='incumbent']") is not None]
    if len(solutions) != 1:
        raise UnverifiableError("its XML holds neither one CPLEX solution nor a pool with an incumbent")
    return solutions[0]
