"""Any program that prints as the MaxSAT Evaluation asks: `o`, `s` and `v` lines. Without a `command`, it is clasp."""

import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from incumbent import Budget
from incumbent_adapters import Progress, hook
from incumbent_adapters.problems.maxsat import Formula
from incumbent_adapters.programs import output_of
from incumbent_adapters.solvers.command import Command

_INITIAL_BOUND = re.compile(r"--opt-m\w*[= ]\w+,")
"""How clasp is told to look only for models that cost at most so much."""


class MaxSat(Command):
    """The parameter `format` is "2022" or "classic". Others are placeholders of the command, or options of clasp."""

    name = "maxsat"
    problems = ("maxsat",)
    install = "apt-get install clasp"
    ok_exit_codes = (10, 11, 20, 30)
    expected = "a line like `o 12` for each improvement"

    def version(self) -> str:
        return "" if self.table.command else output_of("clasp", "--version").split()[2]

    @cached_property
    def _words(self) -> list[str]:
        options = [f"--{name}={{{name}}}" for name in self.table.params if name != "format"]
        return super()._words or ["clasp", "--seed={seed}", "--parallel-mode={threads}", *options, "{instance}"]

    def check(self, params: Mapping[str, Any], budget: Budget) -> None:
        self.need_seconds(budget)
        if str(params.get("format", "2022")) not in ("2022", "classic"):
            raise ValueError('format is "2022" or "classic"')
        params = {name: value for name, value in params.items() if name != "format"}
        super().check(params, budget)
        if not self.table.command:
            said = output_of("clasp", *(f"--{name}={value}" for name, value in params.items()), text="p cnf 1 1\n1 0\n")
            if error := re.search(r"ERROR: (.*)", said):
                raise ValueError(error[1])

    def command(self, instance: Formula, params: Mapping[str, Any], budget: Budget) -> list[str]:
        self._model: list[str] = []
        self._is_in_model = False
        self._has_answered = False
        self._cost: float | None = None
        written_out = re.sub(r"\{([\w-]+)\}", lambda name: str(params.get(name[1])), " ".join(self._words))
        self._has_cutoff = bool(_INITIAL_BOUND.search(written_out))
        return self._words

    def rewrite(self, instance: Formula) -> tuple[str, str]:
        default = "classic" if Path(self._words[0]).name == "clasp" else "2022"
        return ".wcnf", instance.wcnf(classic=self.table.params.get("format", default) == "classic")

    def parse(self, line: str) -> Progress | None:
        kind, _, rest = line.strip().partition(" ")
        self._follow_model(kind, line.strip())
        if kind == "o":
            cost = float(rest)
            self._cost = cost if self._cost is None else min(cost, self._cost)
            return Progress(cost)
        if kind == "s":
            self._has_answered = True
            if rest.strip() == "OPTIMUM FOUND":
                return Progress(bound=self._cost, status="optimal")
            if rest.strip() == "UNSATISFIABLE" and not self._has_cutoff:
                return Progress(status="infeasible")
        return None

    def _follow_model(self, kind: str, line: str) -> None:
        """A model may take several lines, and a later one replaces it. Any other output may come between its lines."""
        if kind == "v":
            if not self._is_in_model:
                self._model = []
            self._model.append(line)
            self._is_in_model = True
        elif kind in ("o", "s") or (kind == "c" and self._model and self._model[-1].endswith(" 0")):
            self._is_in_model = False

    def finish(self) -> Progress | None:
        """Solvers print a model before or after its cost, so it matches the last cost only once they answer."""
        return Progress(solution="\n".join(self._model)) if self._model and self._has_answered else None


@hook
def incumbent_solvers() -> list[type[MaxSat]]:
    return [MaxSat]
