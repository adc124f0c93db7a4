"""Lets a process of the harness find the user's code as the runner does."""

import gc
import os
import pkgutil
import sys
from multiprocessing.reduction import ForkingPickler
from types import FunctionType, ModuleType
from typing import Any

from incumbent_adapters.running.parent.orders import UsersCode


def enter(code: UsersCode) -> None:
    os.chdir(code.folder)
    sys.path[:] = [str(code.folder), *(code.import_path or sys.path)]
    # Python takes a cached module for current if size and second match, so a quick edit could run as the old code.
    sys.dont_write_bytecode = True


def name_for_pools(code: UsersCode) -> None:
    """Let a solver hand its functions to a process pool, which sends them by name, though they came here by value."""
    own_main = vars(sys.modules["__main__"])
    main = ModuleType("__main__")
    if code.script:
        main.__file__ = code.script  # The pool's workers import it, as they do outside the harness.
    for each in gc.get_objects():
        if _has_name_in(each, {"__main__"}) and getattr(each, "__globals__", None) is not own_main:
            setattr(main, each.__qualname__, each)
    sys.modules["__main__"] = sys.modules["__mp_main__"] = main

    def by_name(_: object, value: Any) -> Any:
        if _has_name_in(value, code.sent_by_value):
            return pkgutil.resolve_name, (f"{value.__module__}:{value.__qualname__}",)
        return NotImplemented

    if code.sent_by_value:
        ForkingPickler.reducer_override = by_name  # type: ignore[method-assign]


def _has_name_in(value: Any, modules: set[str] | frozenset[str]) -> bool:
    if not issubclass(type(value), (type, FunctionType)):
        return False
    module = getattr(value, "__module__", None)
    return isinstance(module, str) and module in modules and "<" not in value.__qualname__
