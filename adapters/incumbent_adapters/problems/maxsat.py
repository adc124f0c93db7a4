"""Weighted partial MaxSAT: satisfy every hard clause, and leave the least weight of soft ones unsatisfied."""

import math
import random
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from incumbent import Instance
from incumbent_adapters import NoSolutionError, Problem, hook
from incumbent_adapters.files import read_text
from incumbent_adapters.problems.solution_numbers import whole_numbers


@dataclass(frozen=True)
class Formula:
    """A literal is a variable's number, from 1, or its negative."""

    variables: int
    hard: list[list[int]]
    soft: list[tuple[int, list[int]]]
    """Each soft clause's weight and literals."""

    def wcnf(self, *, classic: bool = False) -> str:
        """Return the formula in the format of 2022, or in the earlier one with a header."""
        top = sum(weight for weight, _ in self.soft) + 1
        clauses = [*((top if classic else "h", clause) for clause in self.hard), *self.soft]
        head = [f"p wcnf {self.variables} {len(clauses)} {top}"] if classic else []
        return "\n".join([*head, *(" ".join(map(str, [weight, *clause, 0])) for weight, clause in clauses), ""])


class MaxSatProblem(Problem):
    name = "maxsat"
    objective = "cost"
    analysis = {"shift": 1}  # noqa: RUF012
    companions = (".csv",)

    def read(self, path: Path) -> Instance:  # type: ignore[override]
        """In a CNF file every clause is soft, with weight 1."""
        header, rows = _header_and_rows(read_text(path, "replace"))
        if _is_cnf(header):
            rows = [[1, *row] for row in rows]
        top = int(header[4]) if len(header) > 4 else math.inf
        hard, soft = [], []
        for weight, *clause in rows:
            if weight >= top:
                hard.append(clause)
            else:
                soft.append((weight, clause))
        has_negative_weight = any(weight < 0 for weight, _ in soft)
        if not header and (".cnf" in path.suffixes or has_negative_weight):
            raise ValueError("a CNF file needs its header, `p cnf VARIABLES CLAUSES`")
        if has_negative_weight:
            raise ValueError("it has a negative weight")
        highest = _highest_variable(hard + [clause for _, clause in soft])
        declared = int(header[2]) if header else 0
        return _described(Formula(max(declared, highest), hard, soft))

    def generate(self, seed: int, variables: int = 100, clauses: int = 800, length: int = 3) -> Instance:  # type: ignore[override]
        """Uniform random k-SAT."""
        rng = random.Random(seed)
        drawn = (rng.sample(range(1, variables + 1), length) for _ in range(clauses))
        return _described(Formula(variables, [], [(1, [rng.choice((v, -v)) for v in clause]) for clause in drawn]))

    def write(self, data: Formula) -> tuple[str, str]:
        return ".wcnf", data.wcnf()

    def verify(self, data: Formula, solution: Any) -> float:
        """A solution is a value for each variable, or the true literals: as a list, or as `v` lines."""
        true = _true_literals(data, solution)
        for literal in true:
            if -literal in true:
                raise ValueError(f"variable {abs(literal)} is both true and false")
        for index, clause in enumerate(data.hard, 1):
            if true.isdisjoint(clause):
                raise ValueError(f"hard clause {index} is not satisfied")
        return sum(weight for weight, clause in data.soft if true.isdisjoint(clause))


def _true_literals(formula: Formula, solution: Any) -> set[int]:
    """The format of 2022 has no header, so a solver's values may end at the last variable that a clause uses."""
    if isinstance(solution, str):
        solution = _in_v_lines(solution, formula.variables)
    numbers = whole_numbers(solution, "literals")
    if set(numbers) <= {0, 1}:
        used = _highest_variable([*formula.hard, *(clause for _, clause in formula.soft)])
        if used <= len(numbers) <= formula.variables:
            return {variable if value else -variable for variable, value in enumerate(numbers, 1)}
        if numbers not in ([], [0], [1], [1, 0]):  # These are also lists of literals, which may end with 0.
            raise ValueError(f"it has {len(numbers)} values for {formula.variables} variables")
    return set(numbers) - {0}


def _in_v_lines(text: str, variables: int) -> str:
    """Return the model in a solver's output, with spaces between its values or literals."""
    lines = [line.strip() for line in re.findall(r"^v(.*)", text, re.MULTILINE)]
    if not lines and re.search(r"^s (UNSATISFIABLE|UNKNOWN)", text, re.MULTILINE):
        raise NoSolutionError
    lines = lines or [text.strip()]
    bits = "".join(lines)
    if re.fullmatch("[01]+", bits) and (len(lines) == 1 or len(bits) <= variables):
        return " ".join(bits)
    return " ".join(lines)


def _highest_variable(clauses: list[list[int]]) -> int:
    return max((abs(literal) for clause in clauses for literal in clause), default=0)


def _header_and_rows(text: str) -> tuple[list[str], list[list[Any]]]:
    """Return the words of the `p` line, and each clause's numbers. The weight `h` of a hard clause is infinite."""
    header: list[str] = []
    rows = []
    row: list[Any] = []
    for number, line in enumerate(text.partition("\n%")[0].splitlines(), 1):
        words = line.split()
        if not words or words[0].startswith("c"):
            continue
        if words[0] == "p":
            header = words
            continue
        is_cnf = _is_cnf(header)
        try:
            for word in words:
                if word == "0" and (row or is_cnf):  # At the start of a weighted clause, 0 is its weight.
                    rows.append(row)
                    row = []
                else:
                    row.append(math.inf if word == "h" and not row else int(word))
        except ValueError:
            raise ValueError(f"line {number} is no clause: {line!r:.60}") from None
    declared = header[3] if len(header) > 3 else None
    if row:
        rows.append(row)
        if declared != str(len(rows)):
            raise ValueError("its last clause does not end with 0")
    if header and (not rows or declared != str(len(rows))):
        raise ValueError(f"it has {len(rows)} clauses, but its header is {' '.join(header)!r}")
    if not rows:
        raise ValueError("it has 0 clauses")
    return header, rows


def _is_cnf(header: list[str]) -> bool:
    return header[1:2] == ["cnf"]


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
