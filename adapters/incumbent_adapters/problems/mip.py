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
from incumbent_adapters import NoSolutionError, Problem, UnverifiableError, hook
from incumbent_adapters.files import check_packed, read_text, stem
from incumbent_adapters.problems.mip_solutions import read_point
from incumbent_adapters.problems.mip_verification import true_objective
from incumbent_proto import scratch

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
                best = self._best_known(Mip(path), read_text(beside))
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
        """A solution is a list of values in the file's order, a dict by name, or the text of a solver's file."""
        try:
            highs = data.highs()
        except ValueError as error:
            raise UnverifiableError(f"the model could not be read again: {error}") from None
        highs.ensureColwise()
        return true_objective(highs.getLp(), solution)

    def _best_known(self, mip: Mip, text: str) -> float | None:
        """The objective that a solution file states. CBC's follows a dash, and may have the wrong sign."""
        stated = re.search(r"(?:=obj=|(?<!- )objective value\s*[:=]?)\s*([-+.\d]\S*)", text, re.IGNORECASE)
        try:
            read_point(text)
            return float(stated[1]) if stated else self.verify(mip, text)
        except NoSolutionError:
            return None
        except UnverifiableError:
            if stated:
                return float(stated[1])
            raise


def _described(mip: Mip, best: float | None) -> Instance:
    highs = mip.highs()
    lp = highs.getLp()
    if highs.getHessianNumNz():
        raise ValueError("its objective is quadratic")
    features = {"variables": lp.num_col_, "constraints": lp.num_row_, "nonzeros": highs.getNumNz()}
    features["integers"] = sum(each.name.endswith("Integer") for each in lp.integrality_)
    mip = replace(mip, semi_continuous=any("Semi" in each.name for each in lp.integrality_))
    return Instance(mip, best_known=best, features=features, sense="max" if lp.sense_.name == "kMaximize" else "min")


@cache
def _solu(path: Path) -> dict[str, float]:
    rows = (line.split() for line in read_text(path).splitlines())
    return {row[1]: float(row[2]) for row in rows if len(row) > 2 and row[0] in ("=opt=", "=best=")}


@hook
def incumbent_problems() -> list[type[Problem]]:
    return [MipProblem]
