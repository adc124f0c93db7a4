"""Carries a warm-up's imports and numba's compiling to a process that must not inherit anything else of it."""

import gc
import importlib
import pickle
import sys
from collections.abc import Collection, Iterable
from contextlib import suppress
from types import ModuleType
from typing import Any

from incumbent_adapters.experiment.fingerprints import names_used_by
from incumbent_adapters.running.parent.orders import Lesson
from incumbent_adapters.running.parent.state import fingerprint, is_users_module

_NOTABLE_IMPORTS = 25
"""Importing fewer modules than this takes too little time to speak of."""


class LoadedCode:
    """Tells whether this process goes on to import or compile. It must be made before the collector is frozen."""

    def __init__(self) -> None:
        self._functions = list(_numba_functions().values())
        self.mark()

    def mark(self) -> None:
        self._modules = len(sys.modules)
        self._compiled = self._count_compiled()

    def has_grown(self) -> bool:
        return len(sys.modules) >= self._modules + _NOTABLE_IMPORTS or self._count_compiled() > self._compiled

    def _count_compiled(self) -> int:
        return sum(len(function.overloads) for function in self._functions)


def lesson_since(modules: Collection[str]) -> Lesson:
    """Return what this process has loaded, beyond these modules."""
    functions = {name: function for name, function in _numba_functions().items() if function.signatures}
    signatures = {}
    for name, function in functions.items():
        with suppress(Exception):  # Some types stand for objects of this process.
            signatures[name] = pickle.dumps(function.signatures), _constants_of(function)
    return Lesson(tuple(name for name in list(sys.modules) if name not in modules), tuple(signatures.items()))


def learn(lesson: Lesson) -> None:
    """Load what can be loaded. The rest is left for the run, which shows any error that matters."""
    for module in lesson.modules:
        with suppress(Exception, SystemExit):
            importlib.import_module(module)
    if not lesson.compiled:
        return
    functions = _numba_functions()
    compiled = [(functions[name], *how) for name, how in lesson.compiled if name in functions]
    # numba builds the globals that a function reads into it, and into its callers. If the solver sets one of those,
    # compiling before its call would build in a stale value.
    if all(_constants_of(function) == constants for function, _, constants in compiled):
        for function, signatures, _ in compiled:
            with suppress(Exception):
                for signature in pickle.loads(signatures):
                    function.compile(signature)


def _constants_of(function: Any) -> str:
    """Return a fingerprint of the data that a numba function reads from globals and from the user's modules."""
    names = sorted(set(names_used_by(function.py_func.__code__)))
    values = _named(function.py_func.__globals__, names)
    for module in [value for value in values if is_users_module(value)]:
        values += _named(vars(module), names)
    return str([fingerprint(value) for value in values if not (callable(value) or isinstance(value, ModuleType))])


def _named(variables: dict[str, Any], names: Iterable[str]) -> list[Any]:
    return [variables[name] for name in names if name in variables]


def _numba_functions() -> dict[str, Any]:
    """Return the functions that numba compiles, other than its own, by names that hold in any process."""
    dispatcher = getattr(sys.modules.get("numba.core.dispatcher"), "Dispatcher", None)
    if dispatcher is None:
        return {}
    found = {}
    for each in gc.get_objects():
        if issubclass(type(each), dispatcher) and not str(each.py_func.__module__).startswith("numba."):
            function = each.py_func
            found[f"{function.__module__}:{function.__qualname__}:{function.__code__.co_firstlineno}"] = each
    return found
