"""What a warm-up has left in the variables of the user's own code."""

import functools
import gc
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

_CACHE: Any = type(functools.cache(int))
_DEEPEST = 4
_NUMBER = "number "
State = dict[str, str]
"""A fingerprint for each variable."""


def current_state(solver: PythonSolver) -> State:
    return {name: fingerprint(value) for name, value in _variables(solver)}


def changes(before: State, after: State) -> State:
    """Two instances can give the same number by chance, such as their size. So a new number is like no other."""
    changed = {name: each for name, each in after.items() if before.get(name) != each}
    return {name: f"{each} in {os.getpid()}" if each.startswith(_NUMBER) else each for name, each in changed.items()}


def is_users_module(value: object) -> bool:
    return isinstance(value, ModuleType) and is_local(str(vars(value).get("__name__")), vars(value).get("__file__"))


def _variables(solver: PythonSolver) -> Iterator[tuple[str, Any]]:
    """Yield the adapter's attributes and the globals of the user's modules, with what their functions and classes hold.

    Pickle takes a function or a class by its name, so it would not show what those hold.
    """
    spaces = {"adapter": vars(solver), "main": getattr(solver.table.python, "__globals__", {})}
    for name, module in list(sys.modules.items()):
        if is_users_module(module):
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
    if isinstance(value, _CACHE):
        # Only the collector sees a cache's entries. A bounded one also keeps them in a table that cannot be pickled.
        is_bounded = value.cache_parameters()["maxsize"] is not None
        held = [each for each in gc.get_referents(value) if each is not vars(value) and not isinstance(each, type)]
        return [each for each in held if not (is_bounded and _is_table_of_links(each))]
    return value


def _is_table_of_links(value: object) -> bool:
    return isinstance(value, dict) and all(type(each).__module__ == "functools" for each in value.values())


def _is_code(attribute: object) -> bool:
    return hasattr(type(attribute), "__get__")


def fingerprint(value: Any, depth: int = _DEEPEST) -> str:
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
        return str([fingerprint(part, depth - 1) for part in parts])
    return hashed.hexdigest()
