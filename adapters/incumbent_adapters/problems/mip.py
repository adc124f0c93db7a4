"""Mixed-integer linear programs, in MPS or LP files. HiGHS reads them."""

import math
import random
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from incumbent import Instance
from incumbent_adapters import Problem, hook
from incumbent_adapters.files import check_packed, read_text, stem
from incumbent_proto import scratch

# The tolerances of MIPLIB 2017's solution checker.
_LINEAR = 1e-5
_INTEGRAL = 1e-4
SWITCH = "__switch"
"""How the names of the variables that `portable` adds begin."""


@dataclass(frozen=True)
class Mip:
    source: Path | str
    """Its file, or the text of an LP file."""
    semi_continuous: bool = False

    @contextmanager
    def file(self) -> Iterator[Path]:
        if isinstance(self.source, Path):
            yield self.source
            return
        with scratch.folder() as folder:
            path = folder / "model.lp"
            path.write_text(self.source)
            yield path

    def highs(self) -> Any:
        """Return a new `highspy.Highs` that has read the model."""
        import highspy

        said: list[str] = []
        highs = highspy.Highs()
        highs.setOptionValue("log_to_console", False)
        highs.cbLogging.subscribe(lambda event: said.append(event.message.strip()))
        with self.file() as path:
            failed = highs.readModel(str(path)) == highspy.HighsStatus.kError
        if failed or not highs.getNumCol():
            causes = [line for line in said if line.startswith(("ERROR", "WARNING"))]
            raise ValueError(f"it is no MPS or LP model: {causes[0] if causes else 'no variables could be read'}")
        highs.cbLogging.clear()
        highs.setOptionValue("output_flag", False)
        return highs


@contextmanager
def portable(highs: Any) -> Iterator[Path]:
    """The model as an MPS file, with a binary switch for each semi-continuous variable, on which solvers disagree."""
    import highspy

    lp = highs.getLp()
    kinds = highspy.HighsVarType
    for column, (kind, lower, upper) in enumerate(zip(lp.integrality_, lp.col_lower_, lp.col_upper_, strict=False)):
        if "Semi" in kind.name:
            highs.changeColIntegrality(column, kinds.kInteger if kind == kinds.kSemiInteger else kinds.kContinuous)
            highs.changeColBounds(column, min(lower, 0), upper)
            switch = highs.addBinary(name=f"{SWITCH}{column}" if lp.col_names_ else None).index
            highs.addRow(0, math.inf, 2, [column, switch], [1, -lower])
            # Where there is no upper bound, HiGHS takes this one.
            highs.addRow(-math.inf, 0, 2, [column, switch], [1, -(upper if upper < math.inf else 1e5)])
    with scratch.folder() as folder:
        path = folder / "model.mps"
        highs.writeModel(str(path))
        yield path


class MipProblem(Problem):
    name = "mip"
    install = "pip install 'highspy>=1.16'"
    analysis = {"ties": 1e-6}  # noqa: RUF012
    companions = (".sol", ".sol.gz", ".solu", ".test", ".csv")

    def version(self) -> str:
        return version("highspy")

    def read(self, path: Path) -> Instance:  # type: ignore[override]
        check_packed(path)
        name = stem(path.name)
        best = None
        for table in sorted(path.parent.glob("*.solu")):
            best = _solu(table).get(name, best)
        for beside in (path.with_name(f"{name}.sol{end}") for end in ("", ".gz")):
            if best is None and beside.exists():
                stated = re.search(r"(?:=obj=|objective value\s*[:=]?)\s*(\S+)", read_text(beside), re.IGNORECASE)
                best = float(stated[1]) if stated else self.verify(Mip(path), read_text(beside))
        return _described(Mip(path.absolute()), best)

    def generate(self, seed: int, items: int = 100, constraints: int = 5, tightness: float = 0.25) -> Instance:  # type: ignore[override]
        """A multidimensional knapsack, as in Chu and Beasley (1998)."""
        rng = random.Random(seed)
        weights = [[rng.randint(1, 1000) for _ in range(items)] for _ in range(constraints)]
        profits = [round(sum(column) / constraints + 500 * rng.random()) for column in zip(*weights, strict=True)]

        def total(row: list[int]) -> str:
            return "\n".join(f" + {factor} x{item}" for item, factor in enumerate(row))

        rows = [f" c{index}:{total(row)} <= {int(tightness * sum(row))}" for index, row in enumerate(weights)]
        binaries = [f" x{item}" for item in range(items)]
        lines = ["Maximize", f" obj:{total(profits)}", "Subject To", *rows, "Binary", *binaries, "End", ""]
        return _described(Mip("\n".join(lines)), None)

    def write(self, data: Mip) -> tuple[str, str]:
        return ".lp", str(data.source)

    def verify(self, data: Mip, solution: Any) -> float:
        """A solution is a list of values in the file's order, a dict by name, or lines `NAME VALUE`. The rest are 0."""
        import numpy as np

        highs = data.highs()
        highs.ensureColwise()
        lp = highs.getLp()
        x = np.array(_in_order(solution, lp.col_names_), dtype=float)
        if x.shape != (lp.num_col_,) or not np.isfinite(x).all():
            raise ValueError(f"it must have a finite value for each of {lp.num_col_} variables")
        _check_variables(lp, x)
        _check_constraints(lp, x)
        return math.fsum([lp.offset_, *(x * lp.col_cost_)])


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


def _described(mip: Mip, best: float | None) -> Instance:
    highs = mip.highs()
    lp = highs.getLp()
    if highs.getHessianNumNz():
        raise ValueError("its objective is quadratic")
    features = {"variables": lp.num_col_, "constraints": lp.num_row_, "nonzeros": highs.getNumNz()}
    features["integers"] = sum(each.name.endswith("Integer") for each in lp.integrality_)
    mip = replace(mip, semi_continuous=any("Semi" in each.name for each in lp.integrality_))
    return Instance(mip, best_known=best, features=features, sense="max" if lp.sense_.name == "kMaximize" else "min")


def _in_order(solution: Any, names: list[str]) -> Any:
    """Return a solution's values in the order of the model's variables."""
    known = set(names)
    if isinstance(solution, str):
        rows = (line.split() for line in solution.splitlines())
        headings = ("#", "=obj=", "objective", "solution")
        solution = {
            row[0]: row[1]
            for row in rows
            if len(row) > 1 and (row[0] in known or not row[0].lower().startswith(headings))
        }
    if not isinstance(solution, dict):
        return solution
    for name in solution:
        if name not in known:
            raise ValueError(f"there is no variable {name!r}")
    return [solution.get(name, 0) for name in names]


@cache
def _solu(path: Path) -> dict[str, float]:
    rows = (line.split() for line in read_text(path).splitlines())
    return {row[1]: float(row[2]) for row in rows if len(row) > 2 and row[0] in ("=opt=", "=best=")}


@hook
def incumbent_problems() -> list[type[Problem]]:
    return [MipProblem]
