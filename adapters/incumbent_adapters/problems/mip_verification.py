"""Checks a solution against a mixed-integer program, which is a `highspy.HighsLp` with its matrix in columns."""

import math
from typing import Any

from incumbent_adapters import NoSolutionError, UnverifiableError
from incumbent_adapters.problems.mip_solutions import Point, read_point
from incumbent_adapters.problems.solution_numbers import numbers

# The tolerances of MIPLIB 2017's solution checker.
_LINEAR = 1e-5
_INTEGRAL = 1e-4


def true_objective(lp: Any, solution: Any) -> float:
    """Return the objective of a solution, or raise as `Problem.verify` does."""
    if not isinstance(solution, str):
        return _checked_objective(lp, _reported_values(solution, lp.col_names_))
    point = read_point(solution)
    values = _written_values(point, lp.col_names_)
    try:
        objective = _checked_objective(lp, values)
    except ValueError:
        is_linear = all(kind.name == "kContinuous" for kind in lp.integrality_)
        if point.is_unfinished and is_linear:
            raise NoSolutionError from None
        raise
    return _before_rounding(objective, point, lp, values)


def _checked_objective(lp: Any, values: list[float]) -> float:
    import numpy as np

    x = np.array(values)
    if x.shape != (lp.num_col_,) or not np.isfinite(x).all():
        raise ValueError(f"it must have a finite value for each of {lp.num_col_} variables")
    _check_variables(lp, x)
    _check_constraints(lp, x)
    return math.fsum([lp.offset_, *(x * lp.col_cost_)])


def _written_values(point: Point, names: list[str]) -> list[float]:
    """A name that the model lacks may be a heading of an unknown format, or a solver's own name for a variable."""
    if isinstance(point.values, list):
        return point.values
    known = set(names)
    for name in point.values:
        if name not in known and not name.lower().startswith(("#", "objective", "solution")):
            raise UnverifiableError(f"the model has no variable {name!r:.60}")
    return [point.values.get(name, 0.0) for name in names]


def _reported_values(solution: Any, names: list[str]) -> list[float]:
    if not isinstance(solution, dict):
        return numbers(solution)
    values = dict(zip(solution, numbers(solution.values()), strict=True))
    known = set(names)
    for name in values:
        if name not in known:
            raise ValueError(f"there is no variable {name!r}")
    return [values.get(name, 0.0) for name in names]


def _before_rounding(objective: float, point: Point, lp: Any, values: list[float]) -> float:
    """Return the objective that a file states, if the rounding of its values explains why they give another."""
    import numpy as np

    if point.digits is None or point.objective is None:
        return objective
    x = np.array(values)
    is_integer = np.array([kind.name.endswith("Integer") for kind in lp.integrality_] or [False] * len(x))
    is_exact = is_integer & (np.abs(x) < 10**point.digits)
    rounding = 5 * 10.0**-point.digits * np.abs(x * lp.col_cost_)[~is_exact].sum()
    difference = abs(point.objective - objective)
    if difference > rounding:
        return objective
    if difference > _LINEAR * max(abs(objective), 1):
        raise UnverifiableError(f"its values have {point.digits} digits, which are too few to give the objective")
    return point.objective


def _check_variables(lp: Any, x: Any) -> None:
    import numpy as np

    names = lp.col_names_
    kinds = np.array([each.name for each in lp.integrality_] or ["kContinuous"] * len(x))
    is_fractional = np.isin(kinds, ["kInteger", "kSemiInteger"]) & (np.abs(x - x.round()) > _INTEGRAL)
    if is_fractional.any():
        column = is_fractional.argmax()
        raise ValueError(f"{names[column]} is {x[column]:g}, and must be whole")
    is_off = np.isin(kinds, ["kSemiContinuous", "kSemiInteger"]) & (np.abs(x) <= _LINEAR)
    tolerance = np.where(is_off, np.inf, _LINEAR * np.maximum(np.abs(x), 1))
    _check_bounds(names, x, lower=lp.col_lower_, upper=lp.col_upper_, tolerance=tolerance)


def _check_constraints(lp: Any, x: Any) -> None:
    """A row's tolerance grows with its terms, since large terms that cancel leave large rounding errors."""
    import numpy as np

    matrix = lp.a_matrix_
    terms = np.repeat(x, np.diff(matrix.start_)) * matrix.value_
    rows = np.array(matrix.index_, dtype=int)
    activity = np.bincount(rows, terms, lp.num_row_)
    size = np.bincount(rows, np.abs(terms) / 2, lp.num_row_)
    tolerance = _LINEAR * np.maximum(np.maximum(size, np.abs(activity)), 1)
    _check_bounds(lp.row_names_, activity, lower=lp.row_lower_, upper=lp.row_upper_, tolerance=tolerance)


def _check_bounds(names: list[str], values: Any, *, lower: Any, upper: Any, tolerance: Any) -> None:
    import numpy as np

    is_outside = np.maximum(np.subtract(lower, values), np.subtract(values, upper)) > tolerance
    if is_outside.any():
        place = is_outside.argmax()
        raise ValueError(f"{names[place]} is {values[place]:g}, outside {lower[place]:g} to {upper[place]:g}")
