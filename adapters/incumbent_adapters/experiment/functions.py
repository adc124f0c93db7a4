"""The user's functions that an experiment names: finding them, checking their arguments, and seeding their draws."""

import inspect
import pkgutil
import random
import sys
import traceback
from annotationlib import Format
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any


def resolve(reference: Any) -> Callable[..., Any]:
    """Return the function that `module:function` names. A function stands for itself."""
    found = _import(reference) if isinstance(reference, str) else reference
    if not callable(found):
        raise ValueError(f"{reference!r:.100} is not a function")
    return found  # type: ignore[no-any-return]


def module_of(reference: str) -> str:
    """Return the module of `module:function`, which people also write as a path like `./folder/module.py`."""
    return reference.partition(":")[0].removeprefix("./").removesuffix(".py").replace("/", ".")


def check_call(function: Callable[..., Any], arguments: tuple[str, ...], params: Mapping[str, Any]) -> None:
    """Raise `ValueError` unless the function takes these positional arguments and parameters."""
    try:
        # An annotation may name what is imported only for a type checker.
        inspect.signature(function, annotation_format=Format.FORWARDREF).bind(*arguments, **params)
    except TypeError as error:
        call = ", ".join([*arguments, *(f"{name}=…" for name in params)])
        raise ValueError(f"cannot call {getattr(function, '__name__', 'it')}({call}): {error}") from None
    except ValueError:
        pass  # A compiled function may have no signature.


def seed_libraries(seed: int) -> None:
    """Seed the global generators, from which forked processes would otherwise all draw the same numbers."""
    random.seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed)


def _import(reference: str) -> object:
    if ":" not in reference:
        raise ValueError(f'expected "module:function", not {reference!r}')
    try:
        return pkgutil.resolve_name(f"{module_of(reference)}:{reference.partition(':')[2]}")
    except (Exception, SystemExit) as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
        place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
        raise ValueError(f"cannot import {reference}: {type(error).__name__}: {error}{place}") from None
