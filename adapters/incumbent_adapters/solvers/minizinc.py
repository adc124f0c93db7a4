"""MiniZinc with any of its solvers. Parameters: `solver` (gecode), `free_search`, and `flags`, a list of any others."""

import json
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from incumbent import Budget
from incumbent_adapters import CommandSolver, Progress, hook
from incumbent_adapters.problems.minizinc import OUTPUT, MiniZincProblem, Model, messages, solution_in
from incumbent_adapters.programs import output_of

_PROOFS = {"OPTIMAL_SOLUTION": "optimal", "UNSATISFIABLE": "infeasible", "UNBOUNDED": "unbounded"}


class MiniZinc(CommandSolver):
    name = "minizinc"
    problems = ("minizinc",)
    install = MiniZincProblem.install
    expected = "a solution in its JSON stream"

    @cached_property
    def _backend(self) -> dict[str, Any]:
        solver = self.table.params.get("solver", "gecode")
        said = output_of("minizinc", "--solver-json", solver)
        if not said.lstrip().startswith("{"):
            raise ValueError(f"minizinc has no solver {solver!r}; `minizinc --solvers` lists them")
        return dict(json.JSONDecoder().raw_decode(said.lstrip())[0])

    def version(self) -> str:
        return f"{MiniZincProblem().version()}-{self._backend['version']}"

    def check(self, params: Mapping[str, Any], budget: Budget) -> None:
        self.need_seconds(budget)
        self.only(params, ["solver", "free_search", "flags"])
        said = output_of("minizinc", *self._flags(params), "--input-from-stdin", text="var 0..1: x; solve maximize x;")
        if not any(message["type"] == "solution" for message in messages(said)):
            errors = [message["message"] for message in messages(said) if message["type"] == "error"]
            raise ValueError(f"minizinc does not run like this: {(errors or said.strip().splitlines() or [''])[0]}")

    def command(self, instance: Model, params: Mapping[str, Any], budget: Budget) -> list[str]:
        self._method = instance.method
        self._objective: float | None = None
        words = ["minizinc", *self._flags(params)]
        if "-r" in self._backend["stdFlags"]:
            words += ["-r", "{seed}"]
        if "-p" in self._backend["stdFlags"]:
            words += ["-p", "{threads}"]
        if instance.method != "sat":
            words.append("-i")  # It prints every improvement, and not only the last.
        return [*words, *map(str, instance.files)]

    def parse(self, line: str) -> Progress | None:
        for message in messages(line):
            if message["type"] == "solution":
                objective, solution = solution_in(message)
                self._objective = objective
                return Progress(objective, solution=solution, status="optimal" if self._method == "sat" else None)
            if message["type"] == "statistics":
                return Progress(bound=message["statistics"].get("objectiveBound"))
            if message["type"] == "status":
                status = _PROOFS.get(message["status"])
                # A MIP solver stops within a gap, and states its bound among its statistics.
                is_exact = status == "optimal" and "mip" not in self._backend.get("tags", ())
                return Progress(bound=self._objective if is_exact else None, status=status)
        return None

    def _flags(self, params: Mapping[str, Any]) -> list[str]:
        free = ["-f"] if params.get("free_search") else []
        return ["--solver", self._backend["id"], *OUTPUT, "-s", *free, *map(str, params.get("flags", ()))]


@hook
def incumbent_solvers() -> list[type[MiniZinc]]:
    return [MiniZinc]
