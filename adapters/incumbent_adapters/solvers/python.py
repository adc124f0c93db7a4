"""A solver that is a Python function: `python = "module:function"`."""

import inspect
import pkgutil
import sys
import traceback
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from incumbent import Budget, Run
from incumbent_adapters import PythonSolver, hook
from incumbent_adapters.experiment import fingerprints


def resolve(reference: Any) -> Callable[..., Any]:
    """The function that `module:function` names. A function stands for itself."""
    found = reference
    if isinstance(reference, str):
        if ":" not in reference:
            raise ValueError(f'expected "module:function", not {reference!r}')
        try:
            found = pkgutil.resolve_name(f"{module_of(reference)}:{reference.partition(':')[2]}")
        except (Exception, SystemExit) as error:
            frames = [f for f in traceback.extract_tb(error.__traceback__) if f.name == "<module>"]
            place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
            raise ValueError(f"cannot import {reference}: {type(error).__name__}: {error}{place}") from None
    if not callable(found):
        raise ValueError(f"{reference!r:.100} is not a function")
    return found  # type: ignore[no-any-return]


def module_of(reference: str) -> str:
    return reference.partition(":")[0].removeprefix("./").removesuffix(".py").replace("/", ".")


def check_call(function: Callable[..., Any], arguments: tuple[str, ...], params: Mapping[str, Any]) -> None:
    try:
        inspect.signature(function).bind(*arguments, **params)
    except TypeError as error:
        call = ", ".join([*arguments, *(f"{name}=…" for name in params)])
        raise ValueError(f"cannot call {getattr(function, '__name__', 'it')}({call}): {error}") from None
    except ValueError:
        pass  # A compiled function may have no signature.


class Python(PythonSolver):
    name = "python"

    @cached_property
    def _function(self) -> Callable[..., Any]:
        return resolve(self.table.python)

    def check(self, params: Mapping[str, Any], budget: Budget) -> None:
        check_call(self._function, ("instance", "run"), params)

    def identity(self) -> object:
        if isinstance(reference := self.table.python, str):
            return module_of(reference), reference.partition(":")[2]
        pinned = self.table.version is not None or self.table.sources
        return getattr(reference, "__name__", "") if pinned else fingerprints.digest(reference)

    def files(self) -> list[Path]:
        if not isinstance(self.table.python, str):
            return []
        name = module_of(self.table.python)
        own = getattr(sys.modules[name], "__file__", None)
        return fingerprints.module_sources(name) or ([Path(own)] if own else [])

    def solve(self, instance: Any, run: Run, /, **params: Any) -> None:
        self._function(instance, run, **params)


@hook
def incumbent_solvers() -> list[type[Python]]:
    return [Python]
