"""MiniZinc models, alone or with data files."""

import json
import math
import re
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from incumbent import Instance
from incumbent_adapters import Problem, UnverifiableError, hook
from incumbent_adapters.files import read_text
from incumbent_adapters.problems.minizinc_assignments import OBJECTIVE, Assignments
from incumbent_adapters.programs import output_of
from incumbent_proto import scratch

OUTPUT = ("--json-stream", "--output-mode", "dzn", "--output-objective")
_ROUNDING = 1e-12
"""How far printing may have moved a float, as a share of its size."""
_SOLVER_TOLERANCE = 1e-5
"""How far from a feasible value a solver's own tolerances may leave a float."""


@dataclass(frozen=True)
class Model:
    files: tuple[Path, ...]
    """The model, and its data if it has any."""
    method: str
    """Either "min" or "max", or "sat", for which every solution has the objective 0."""


def messages(output: str) -> Iterator[dict[str, Any]]:
    """Yield the messages of MiniZinc's JSON stream, and skip anything else that it prints."""
    for line in output.splitlines():
        if line.startswith("{"):
            with suppress(ValueError):
                yield json.loads(line)


def solution_in(message: dict[str, Any]) -> tuple[float, str]:
    """Return the objective and the assignments of a solution's message."""
    text = message["output"]["dzn"]
    stated = OBJECTIVE.search(text)
    objective = float(stated[1]) if stated else 0.0
    return objective, OBJECTIVE.sub("", text)


class MiniZincProblem(Problem):
    name = "minizinc"
    install = "apt-get install minizinc"

    def version(self) -> str:
        return output_of("minizinc", "--version").partition("version ")[2].split()[0].rstrip(",")

    def sources(self, path: Path, model: str | None = None) -> list[Path]:  # type: ignore[override]
        """Return the model of a data file, and the files beside it that it includes."""
        if path.suffix == ".mzn":
            models = [path]
        elif model:
            models = [Path(model)]
        else:
            models = sorted(path.parent.glob("*.mzn"))
        if len(models) != 1:
            raise ValueError(
                f'there are {len(models)} models beside it; name one with params = {{ model = "NAME.mzn" }}'
            )
        for file in models:  # The list grows as files include others.
            included = (file.parent / name for name in re.findall(r'include\s+"(.*?)"', read_text(file, "replace")))
            models += [each for each in included if each.is_file() and each not in models]
        return [file for file in models if file != path]

    def read(self, path: Path, model: str | None = None) -> Instance:  # type: ignore[override]
        model_and_data = [path] if path.suffix == ".mzn" else [self.sources(path, model)[0], path]
        files = tuple(file.absolute() for file in model_and_data)
        output = output_of("minizinc", "--json-stream", "--model-interface-only", *files)
        said = {message["type"]: message for message in messages(output)}
        if "interface" not in said:
            raise ValueError(said["error"]["message"].strip() if "error" in said else output.strip()[-300:])
        if lacking := said["interface"]["input"]:
            raise ValueError(f"it has no value for {', '.join(lacking)}; `files` should match the data files")
        method = said["interface"]["method"]
        return Instance(
            Model(files, method), sense="max" if method == "max" else "min", features={"model": files[0].stem}
        )

    def verify(self, data: Model, solution: Any) -> float:
        """A solution is assignments, as `.dzn` text or a dict. It is checked by solving the model with them fixed."""
        assignments = Assignments.read(solution)
        types = _declared_types(data)
        assigned = {name: types[name] for name in assignments.names if name in types}
        if not assigned:  # With nothing fixed, the check would solve the model in the solver's place.
            raise UnverifiableError("it assigns no variable of the model")
        with scratch.folder() as folder:
            objective = _solve(data, assignments.write(folder))
            floats = {name: each for name, each in assigned.items() if each["type"] == "float"}
            if objective is None and floats:
                objective = _solve_near(data, assignments, floats, folder)
        if objective is None:
            raise ValueError("it breaks a constraint of the model")
        return objective


def _declared_types(model: Model) -> dict[str, dict[str, Any]]:
    _, start, rest = _ask("--model-types-only", *model.files).partition('{"var_types"')
    try:
        return dict(json.JSONDecoder().raw_decode(start + rest)[0]["var_types"]["vars"])
    except ValueError:
        raise UnverifiableError("MiniZinc did not list the model's variables") from None


def _solve_near(model: Model, assignments: Assignments, floats: dict[str, Any], folder: Path) -> float | None:
    """Like `_solve`, but floats may move a little, since a printed float seldom meets an equation exactly."""
    if any(each.get("optional") for each in floats.values()):
        raise UnverifiableError("it does not hold exactly, and optional floats cannot be checked within their rounding")
    dimensions = {name: each.get("dim", 0) for name, each in floats.items()}

    def solve(width: float, step: float) -> float | None:
        # Without a least step for improvements, Gecode would visit every float in the interval.
        files = assignments.write_loosely(folder, dimensions, width)
        return _solve(model, *files, "--solver", "gecode", "--fzn-flags", f"-step {step}")

    objective = solve(_ROUNDING, step=1e-7)
    if objective is None and solve(_SOLVER_TOLERANCE, step=1e30) is not None:
        raise UnverifiableError(f"it is feasible only if its floats may move by up to {_SOLVER_TOLERANCE:g}")
    return objective


def _solve(model: Model, *arguments: object) -> float | None:
    """Return the objective of the model with a solution's files, or None if they contradict it."""
    # A solution may repeat a variable that the model defines. The flag makes that a constraint, and not an error.
    output = _ask(*OUTPUT, "--allow-multiple-assignments", *model.files, *arguments)
    said = {message["type"]: message for message in messages(output)}
    if "solution" in said:
        return solution_in(said["solution"])[0]
    if said.get("status", {}).get("status") == "UNSATISFIABLE":
        return None
    error = said.get("error", {}).get("message", "").strip()
    if _is_wrong_length(error):
        raise ValueError(error)
    raise UnverifiableError(f"MiniZinc says: {error}" if error else "MiniZinc could not tell whether it is feasible")


def _is_wrong_length(error: str) -> bool:
    """An array of the right length may still be refused, for counting from another index than the model does."""
    if error.startswith("mismatch in array dimensions"):
        return True
    if not error.startswith("Index set mismatch"):
        return False
    shapes = re.findall(r"\[((?:-?\d+\.\.-?\d+,? ?)+)\]", error)
    ranges = [re.findall(r"(-?\d+)\.\.(-?\d+)", shape) for shape in shapes]
    return len({math.prod(int(last) - int(first) + 1 for first, last in shape) for shape in ranges}) > 1


def _ask(*arguments: object) -> str:
    try:
        return output_of("minizinc", *arguments)
    except subprocess.TimeoutExpired as error:
        raise UnverifiableError(f"MiniZinc did not finish checking it within {error.timeout:g} s") from None


@hook
def incumbent_problems() -> list[type[Problem]]:
    return [MiniZincProblem]
