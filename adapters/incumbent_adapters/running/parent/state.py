"""What a warm-up has left in the variables of the user's own code."""

import hashlib
import os
import pickle
import sys
from collections.abc import Iterator
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

import cloudpickle

from incumbent_adapters.experiment.sources import is_local
from incumbent_adapters.plugins import PythonSolver

_DEEPEST = 4
_NUMBER = "number "
State = dict[str, str]
"""A fingerprint for each variable."""


def current_state(solver: PythonSolver) -> State:
    return {name: _fingerprint(value, _DEEPEST) for name, value in _variables(solver)}


def changes(before: State, after: State) -> State:
    """Two instances can give the same number by chance, such as their size. So a new number is like no other."""
    changed = {name: fingerprint for name, fingerprint in after.items() if before.get(name) != fingerprint}
    return {name: f"{each} in {os.getpid()}" if each.startswith(_NUMBER) else each for name, each in changed.items()}


def _variables(solver: PythonSolver) -> Iterator[tuple[str, Any]]:
    """Yield the adapter's attributes and the globals of the user's modules, with what their functions and classes hold.

    Pickle takes a function or a class by its name, so it would not show what those hold.
    """
    spaces = {"adapter": vars(solver), "main": getattr(solver.table.python, "__globals__", {})}
    for name, module in list(sys.modules.items()):
        if isinstance(module, ModuleType) and is_local(name, vars(module).get("__file__")):
            spaces[f"module {name}"] = vars(module)
    for space, variables in spaces.items():
        for name, value in list(variables.items()):
            if not name.startswith("__"):
                yield f"{space}: {name}", _held_by(value)


def _held_by(value: Any) -> Any:
    if isinstance(value, FunctionType):
        return [vars(value), value.__defaults__, value.__kwdefaults__, value.__closure__]
    if isinstance(value, type):
        return {name: each for name, each in vars(value).items() if not (name.startswith("_abc") or _is_code(each))}
    return value


def _is_code(attribute: object) -> bool:
    return hasattr(type(attribute), "__get__")


def _fingerprint(value: Any, depth: int) -> str:
    """What cannot be pickled counts by its parts, or else by its address, which no other process shares."""
    if type(value) in (int, float):
        return f"{_NUMBER}{pickle.dumps(value)!r}"
    hashed = hashlib.sha256()
    try:
        cloudpickle.dump(value, SimpleNamespace(write=hashed.update))
    except Exception:
        if isinstance(value, dict):
            parts = list(value.values())
        elif isinstance(value, list | tuple):
            parts = list(value)
        else:
            parts = list(getattr(value, "__dict__", {}).values())
        if not (parts and depth):
            return f"at {id(value)}"
        return str([_fingerprint(part, depth - 1) for part in parts])
    return hashed.hexdigest()
