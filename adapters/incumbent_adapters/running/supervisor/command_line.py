"""The placeholders of a command, and the file that stands for `{instance}`."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from incumbent import Budget
from incumbent_adapters.experiment.pool import LoadedInstance
from incumbent_adapters.plugins import CommandSolver, Problem
from incumbent_proto.errors import InputError

_FILLED_BY_THE_HARNESS = ("instance", "seed", "seconds", "evaluations", "threads", "solution")


class FileToWrite(NamedTuple):
    extension: str
    contents: bytes


def placeholders_in(words: list[str]) -> set[str]:
    return {name for word in words for name in re.findall(r"\{(\w+)\}", word)}


def fill_in(words: list[str], values: Mapping[str, Any]) -> list[str]:
    """Replace the placeholders that have values. Other braces stay as they are."""
    by_placeholder = {f"{{{name}}}": value for name, value in values.items()}
    pattern = re.compile("|".join(map(re.escape, by_placeholder)))
    return [pattern.sub(lambda match: _as_argument(by_placeholder[match[0]]), word) for word in words]


def instance_file(solver: CommandSolver, loaded: LoadedInstance, problem: Problem | None) -> Path | FileToWrite:
    """Return the instance's own file if the command can read it, and otherwise one to write for the run."""
    data = loaded.instance.data
    if rewritten := solver.rewrite(data):
        extension, text = rewritten
    elif loaded.path:
        return loaded.path
    elif isinstance(data, bytes):
        return FileToWrite(".txt", data)
    elif isinstance(data, str):
        extension, text = ".txt", data
    elif problem:
        extension, text = problem.write(data)
    else:
        raise InputError(f"a command needs a file, so the generator must return text, not {type(data).__name__}")
    return FileToWrite(extension, text.encode())


def check_command(solver: CommandSolver, loaded: LoadedInstance, problem: Problem | None, budget: Budget) -> None:
    """Raise an error if a placeholder of the command could not be filled in for this instance."""
    params = solver.table.params
    used = placeholders_in(solver.command(loaded.instance.data, params, budget))
    for name in _FILLED_BY_THE_HARNESS:
        if name in used and name in params:
            raise InputError(f"the harness fills in {{{name}}}, so it cannot be a parameter")
        if name in used and name in ("seconds", "evaluations") and getattr(budget, name) is None:
            raise InputError(f"the command has {{{name}}}, but the budget has no {name}")
    if "cpu_seconds" in used and "cpu_seconds" not in params:
        raise InputError("write {seconds}, which stands for budget.cpu_seconds too")
    if "instance" in used:
        instance_file(solver, loaded, problem)


def _as_argument(value: object) -> str:
    """A whole number has no decimal point, so that a program can read it as an integer."""
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, bool | list | dict):
        return json.dumps(value, default=str)
    return str(value)
