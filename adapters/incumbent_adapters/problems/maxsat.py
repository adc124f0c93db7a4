"""Weighted partial MaxSAT: satisfy every hard clause, and leave the least weight of soft ones unsatisfied."""

import math
import random
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from incumbent import Instance
from incumbent_adapters import Problem, hook
from incumbent_adapters.files import read_text


@dataclass(frozen=True)
class Formula:
    """A literal is a variable's number, from 1, or its negative."""

    variables: int
    hard: list[list[int]]
    soft: list[tuple[int, list[int]]]
    """With their weights."""

    def wcnf(self, *, classic: bool = False) -> str:
        """In the format of 2022, or the earlier one with a header."""
        top = sum(weight for weight, _ in self.soft) + 1
        clauses = [*((top if classic else "h", clause) for clause in self.hard), *self.soft]
        head = [f"p wcnf {self.variables} {len(clauses)} {top}"] * classic
        return "\n".join([*head, *(" ".join(map(str, [weight, *clause, 0])) for weight, clause in clauses), ""])


class MaxSatProblem(Problem):
    name = "maxsat"
    objective = "cost"
    analysis = {"shift": 1}  # noqa: RUF012
    companions = (".csv",)

    def read(self, path: Path) -> Instance:  # type: ignore[override]
        """In a CNF file every clause is soft, with weight 1."""
        header: list[str] = []
        rows: list[list[Any]] = [[]]
        for number, line in enumerate(read_text(path, "replace").partition("\n%")[0].splitlines(), 1):
            words = line.split()
            if words[:1] == ["p"]:
                header = words
            elif words and not words[0].startswith("c"):
                weighted = header[1:2] != ["cnf"]
                try:
                    for word in words:
                        if word == "0" and (rows[-1] or not weighted):
                            rows.append([])
                        else:
                            rows[-1].append(math.inf if word == "h" and not rows[-1] else int(word))
                except ValueError:
                    raise ValueError(f"line {number} is no clause: {line!r:.60}") from None
        if rows[-1] and header[3:4] != [str(len(rows))]:
            raise ValueError("its last clause does not end with 0")
        rows = rows if rows[-1] else rows[:-1]
        if not rows or (header and header[3:4] != [str(len(rows))]):
            raise ValueError(f"it has {len(rows)} clauses" + f", but its header is {' '.join(header)!r}" * bool(header))
        top = int(header[4]) if len(header) > 4 else math.inf
        hard, soft = [], []
        for weight, *clause in ([1, *row] for row in rows) if header[1:2] == ["cnf"] else rows:
            if weight >= top:
                hard.append(clause)
            else:
                soft.append((weight, clause))
        if not header and (".cnf" in path.suffixes or any(weight < 0 for weight, _ in soft)):
            raise ValueError("a CNF file needs its header, `p cnf VARIABLES CLAUSES`")
        if any(weight < 0 for weight, _ in soft):
            raise ValueError("it has a negative weight")
        used = (abs(literal) for clause in (*hard, *(clause for _, clause in soft)) for literal in clause)
        return _described(Formula(max([int(header[2]) if header else 0, *used]), hard, soft))

    def generate(self, seed: int, variables: int = 100, clauses: int = 800, length: int = 3) -> Instance:  # type: ignore[override]
        """Uniform random k-SAT."""
        rng = random.Random(seed)
        drawn = (rng.sample(range(1, variables + 1), length) for _ in range(clauses))
        return _described(Formula(variables, [], [(1, [rng.choice((v, -v)) for v in clause]) for clause in drawn]))

    def write(self, data: Formula) -> tuple[str, str]:
        return ".wcnf", data.wcnf()

    def verify(self, data: Formula, solution: Any) -> float:
        """A solution is a value for each variable, or the true literals: as a list, or as `v` lines."""
        if isinstance(solution, str):
            words = " ".join(re.findall(r"^v(.*)", solution, re.MULTILINE) or [solution]).split()
            solution = list(words[0]) if len(words) == 1 and re.fullmatch("[01]+", words[0]) else words
        numbers = [int(value) for value in solution]
        if len(numbers) == data.variables and set(numbers) <= {0, 1}:
            numbers = [variable if value else -variable for variable, value in enumerate(numbers, 1)]
        true = set(numbers) - {0}
        for literal in true:
            if -literal in true:
                raise ValueError(f"variable {abs(literal)} is both true and false")
        for index, clause in enumerate(data.hard, 1):
            if true.isdisjoint(clause):
                raise ValueError(f"hard clause {index} is not satisfied")
        return sum(weight for weight, clause in data.soft if true.isdisjoint(clause))


def _described(formula: Formula) -> Instance:
    weighted = len({weight for weight, _ in formula.soft}) > 1
    features = {
        "variables": formula.variables,
        "hard": len(formula.hard),
        "soft": len(formula.soft),
        "weighted": weighted,
    }
    return Instance(formula, features=features)


@hook
def incumbent_problems() -> list[type[Problem]]:
    return [MaxSatProblem]
