"""COIN-OR's CBC, as a program. Parameters are its own, like `cuts = "off"`."""

import math
import re
import struct
import subprocess
from array import array
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from incumbent import Budget
from incumbent_adapters import CommandSolver, Progress, UnverifiableError, hook
from incumbent_adapters.problems.mip import Mip, portable
from incumbent_adapters.programs import output_of
from incumbent_proto import scratch

_INCUMBENT = re.compile(r"Cbc00(?:04|12|16)I Integer solution of (\S+)|Objective value: +(\S+)|Optimal objective (\S+)")
_BOUND = re.compile(r"best possible (-?[\d.e+-]+)|^Lower bound: +(\S+)")
_OPTIMAL = re.compile(r"Result - Optimal solution found|Optimal objective ")
_INFEASIBLE = re.compile(r"Result - .*infeasible|Problem is infeasible|Pre-processing says infeasible|PrimalInfeasible")
_UNBOUNDED = re.compile(r"Result - .*unbounded|Problem is unbounded|DualInfeasible obj")
_TOTAL_TIME = re.compile(r"Total time .*Wallclock seconds\): +(\S+)")


class _PlainModel(NamedTuple):
    """A model as CBC gets it, and what is needed to translate its answers back."""

    text: str
    sign: int
    offset: float
    names: list[str]


class Cbc(CommandSolver):
    name = "cbc"
    problems = ("mip",)
    install = "apt-get install coinor-cbc"
    expected = "a line like `Integer solution of 12 found`"

    def version(self) -> str:
        return output_of("cbc", "-quit").partition("Version:")[2].split()[0]

    def check(self, params: Mapping[str, Any], budget: Budget) -> None:
        self.need_seconds(budget)
        for name, value in params.items():
            said = output_of("cbc", f"-{name}", value, "-quit").partition("(default strategy")[2]
            if re.search(r"No match|Short match|valid range|illegal|[Pp]ossible options|Completions", said):
                raise ValueError(f"cbc does not take {name} = {value!r}; `cbc -?` lists its parameters")

    def command(self, instance: Mip, params: Mapping[str, Any], budget: Budget) -> list[str]:
        self._instance = instance
        self._plain = _plain(instance)
        self._relative_gap = _abbreviated(params, "ratio") or 0.0
        self._absolute_gap = _abbreviated(params, "allow") or 0.0
        self._increment = max(_abbreviated(params, "inc") or 0.0, 0.0)  # It skips improvements smaller than this.
        self._has_cutoff = _abbreviated(params, "cuto") is not None
        self._seconds = _abbreviated(params, "sec") or budget.seconds or math.inf
        self._objective: float | None = None
        self._says_infeasible = False
        self._says_unbounded = False
        self._has_closed_gap = False
        clock = "cpu" if budget.cpu_clock else "elapsed"
        own = ["-timeMode", clock, "-seconds", "{seconds}", "-randomSeed", "{seed}", "-randomCbcSeed", "{seed}"]
        if budget.threads > 1:
            own += ["-threads", "{threads}"]
        given = [word for name, value in params.items() for word in (f"-{name}", str(value))]
        return ["cbc", "{instance}", *own, *given, "-solve", "-saveSolution", "{solution}"]

    def rewrite(self, instance: Mip) -> tuple[str, str]:
        return ".mps", _plain(instance).text

    def parse(self, line: str) -> Progress | None:
        objective = self._value(_INCUMBENT, line)
        if objective is not None:
            self._objective = objective
        status = self._proof(line)
        if status == "optimal":
            self._has_closed_gap = "within gap" not in line
        return Progress(
            objective,
            bound=self._bound(line),
            status=status,
            gap=self._relative_gap,
            # CBC's relative gap is a share of the objective without its constant.
            absolute_gap=self._absolute_gap + self._increment + self._relative_gap * abs(self._plain.offset),
        )

    def finish(self) -> Progress | None:
        """CBC says "unbounded" of the relaxation. That holds for the model only if the model has a solution."""
        if self._says_unbounded and _has_solution(self._instance, self._seconds):
            return Progress(status="unbounded")
        return None

    def solution(self, file: Path) -> str | None:
        """The binary file has all digits: two sizes, the objective, two numbers for each row, and then the values."""
        if self._objective is None:  # It also writes points that are not solutions.
            return None
        data = file.read_bytes()
        rows, columns = struct.unpack_from("ii", data.ljust(8))
        packed = data[16 + 16 * rows :][: 8 * columns]
        if len(packed) != 8 * columns:
            raise UnverifiableError("the file is cut short")
        values = zip(self._plain.names, array("d", packed), strict=False)
        return "\n".join([f"=obj= {self._objective!r}", *(f"{name} {value!r}" for name, value in values if value)])

    def _proof(self, line: str) -> str | None:
        """CBC also says "infeasible" if its time ends in preprocessing, or if no solution beats its cutoff."""
        if _OPTIMAL.match(line):
            return "optimal"
        if _INFEASIBLE.match(line):
            self._says_infeasible = True
        if _UNBOUNDED.match(line):
            self._says_unbounded = True
        total = _TOTAL_TIME.match(line)
        if total and self._says_infeasible and not self._has_cutoff:
            longest = float(total[1]) + 0.005  # It prints hundredths of a second.
            return "infeasible" if longest < self._seconds else None
        return None

    def _bound(self, line: str) -> float | None:
        """Once the search is complete, CBC prints only the objective, which is then also the bound."""
        bound = self._value(_INCUMBENT if self._has_closed_gap else _BOUND, line)
        if bound is None or self._objective is None:
            return bound
        sign = self._plain.sign
        return sign * min(sign * bound, sign * self._objective - self._increment)

    def _value(self, pattern: re.Pattern[str], line: str) -> float | None:
        """Return the number that the pattern finds, as an objective of the original model."""
        found = pattern.search(line)
        if not found:
            return None
        text = found[found.lastindex or 0]
        number = float(text)
        if abs(number) >= 1e50:  # This is how CBC writes that it has none.
            return None
        if line.startswith("Cbc") and number and ("e+" in text or len(re.sub(r"\D", "", text).lstrip("0")) >= 8):
            # Its log rounds to eight digits, and a value must never look better than it is.
            number += (5 if pattern is _INCUMBENT else -5) * 10.0 ** (math.floor(math.log10(abs(number))) - 8)
        if line.startswith("Lower bound"):
            number -= 0.0005  # This line has three decimals.
        return self._plain.sign * number + self._plain.offset


def _has_solution(mip: Mip, seconds: float) -> bool:
    """Return whether CBC finds any solution in time, given the model without its objective."""
    with scratch.folder() as folder:
        file = folder / "model.mps"
        file.write_text(_plain(mip, with_objective=False).text)
        try:
            said = output_of("cbc", file, "-solve", seconds=min(seconds, 60))
        except subprocess.TimeoutExpired:
            return False
    return any(map(_OPTIMAL.match, said.splitlines()))


def _abbreviated(params: Mapping[str, Any], start: str) -> float | None:
    """Return the parameter whose name starts like this. CBC takes any clear beginning of a name."""
    return next((float(value) for name, value in params.items() if name.lower().startswith(start)), None)


@lru_cache(maxsize=1)
def _plain(mip: Mip, *, with_objective: bool = True) -> _PlainModel:
    """The model as a minimisation without names or a constant, since CBC ignores OBJSENSE."""
    import highspy

    highs = mip.highs()
    lp = highs.getLp()
    sign = -1 if lp.sense_.name == "kMaximize" else 1
    offset = lp.offset_
    names = list(lp.col_names_)
    lp.col_cost_ = [sign * cost if with_objective else 0.0 for cost in lp.col_cost_]
    lp.sense_ = highspy.ObjSense.kMinimize
    lp.offset_ = 0
    lp.col_names_ = lp.row_names_ = []
    highs.passModel(lp)
    with portable(highs) as path:
        return _PlainModel(text=path.read_text(), sign=sign, offset=offset, names=names)


@hook
def incumbent_solvers() -> list[type[Cbc]]:
    return [Cbc]
