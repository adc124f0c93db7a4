"""Carries a warm-up's imports and numba's compiling to a process that must not inherit anything else of it."""

import gc
import importlib
import pickle
import sys
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from incumbent_adapters.running.parent.orders import Lesson


def lesson_since(modules: Collection[str]) -> Lesson:
    """Return what this process has loaded, beyond these modules."""
    signatures = {}
    for name, function in _numba_functions().items():
        with suppress(Exception):  # Some types stand for objects of this process.
            signatures[name] = pickle.dumps(function.signatures)
    return Lesson(tuple(name for name in list(sys.modules) if name not in modules), tuple(signatures.items()))


def learn(lesson: Lesson) -> None:
    """Load what can be loaded. The rest is left for the run, which shows any error that matters."""
    for module in lesson.modules:
        with suppress(Exception, SystemExit):
            importlib.import_module(module)
    signatures = dict(lesson.pickled_signatures)
    for name, function in _numba_functions().items():
        with suppress(Exception):
            for signature in pickle.loads(signatures[name]):
                function.compile(signature)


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
