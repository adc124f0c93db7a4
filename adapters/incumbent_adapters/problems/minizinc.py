"""MiniZinc models, alone or with data files."""

import json
import re
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from incumbent import Instance
from incumbent_adapters import Problem, hook
from incumbent_adapters.files import read_text
from incumbent_adapters.programs import output_of
from incumbent_proto import scratch

OUTPUT = ("--json-stream", "--output-mode", "dzn", "--output-objective")
_OBJECTIVE = re.compile(r"^_objective = (\S+);\n?", re.MULTILINE)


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
    stated = _OBJECTIVE.search(text)
    objective = float(stated[1]) if stated else 0.0
    return objective, _OBJECTIVE.sub("", text)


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

    def verify(self, data: Model, solution: Any) -> float | None:
        """A solution is assignments, as `.dzn` text or a dict. It is checked by solving the model with them fixed."""
        with scratch.folder() as folder:
            file = folder / ("solution.dzn" if isinstance(solution, str) else "solution.json")
            file.write_text(_OBJECTIVE.sub("", solution) if isinstance(solution, str) else json.dumps(solution))
            if not solution:
                return None
            try:
                said = {each["type"]: each for each in messages(output_of("minizinc", *OUTPUT, *data.files, file))}
            except subprocess.TimeoutExpired:
                return None
        if "solution" in said:
            return solution_in(said["solution"])[0]
        if said.get("status", {}).get("status") == "UNSATISFIABLE":
            raise ValueError("it breaks a constraint of the model")
        error = said.get("error", {})
        if file.name in json.dumps(error):
            raise ValueError(error["message"].strip())
        return None


@hook
def incumbent_problems() -> list[type[Problem]]:
    return [MiniZincProblem]
