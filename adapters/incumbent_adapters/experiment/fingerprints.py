"""The fingerprint of an object, which says when a solver or an instance has changed.

Fingerprints are stored in versions and checksums, so what is described here, and in what order, must never change.
`params_text` in the client walks objects too, but for people to read: it writes JSON, and names a function where this
module follows its code. The two share `stored_name`.
"""

import annotationlib
import dis
import hashlib
import sys
from collections.abc import Iterable
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from incumbent.recording.budget import Budget
from incumbent.stored_names import stored_name
from incumbent_adapters.experiment.sources import is_local, module_sources
from incumbent_adapters.experiment.stamps import file_digest

Parts = list[Any] | str
"""The objects that a value is made of, or text that stands for all of it."""
_BOOKKEEPING = ("_abc", "__dataclass", "__firstlineno", "__module__", "__slotnames__", "__doc__", "__orig")
"""Attributes of a class whose names start like this say nothing about what it does."""
_DERIVED = ("__annotate_func__", "__annotations__", "__annotations_cache__", "__static_attributes__")
"""Python's own notes on a class. Some vary with its line number, or with whether its annotations have been read."""


def digest(value: object) -> str:
    """Return a fingerprint that is the same in every process.

    One of the user's own functions counts with its code and all that it refers to. A library's counts by its name.
    """
    description = repr(_describe(value, seen={}))
    return hashlib.sha256(description.encode(errors="backslashreplace")).hexdigest()[:32]


def _describe(value: Any, seen: dict[int, tuple[int, object]]) -> object:
    """Describe a value in plain data. `seen` numbers the objects met so far, and holds them so that no id is reused."""
    if value is None or type(value) in (bool, int, float, complex, str, bytes):
        return value
    if id(value) in seen:
        number, _ = seen[id(value)]
        return "seen", number
    seen[id(value)] = len(seen), value
    described = _parts(value)
    if isinstance(described, list):
        described = [_describe(part, seen) for part in described]
    if isinstance(value, set | frozenset):
        described = sorted(map(repr, described))
    if isinstance(value, Path) or not (callable(value) or hasattr(value, "__dict__")):
        del seen[id(value)]  # Whether equal containers are shared is an accident of how they were built.
    return type(value).__name__, described


def _parts(value: Any) -> Parts:
    match value:
        case list() | tuple() | set() | frozenset():
            return list(value)
        case dict():
            return [part for item in value.items() for part in item]
        case Path():
            return file_digest(value) if value.is_file() else value.name
        case CodeType():
            return [value.co_code, value.co_consts, value.co_names, value.co_varnames, _files_imported_by(value)]
        case ModuleType():
            return module_sources(value.__name__) or value.__name__
        case FunctionType() | type() if not _is_users_own(value):
            return stored_name(value)
        case FunctionType():
            return _function_parts(value)
        case type():
            return _class_parts(value)
        case property() | staticmethod() | classmethod():
            return [getattr(value, "fget", None), getattr(value, "__func__", None)]
    return _object_parts(value)


def _class_parts(kind: type) -> Parts:
    attributes = [(name, each) for name, each in vars(kind).items() if not name.startswith(_BOOKKEEPING + _DERIVED)]
    try:
        annotations = annotationlib.get_annotations(kind)
    except Exception:  # An annotation may name what is imported only for a type checker.
        annotations = annotationlib.get_annotations(kind, format=annotationlib.Format.STRING)
    if annotations:
        attributes.append(("__annotations__", annotations))
    return [kind.__bases__, sorted(attributes)]


def _function_parts(function: FunctionType) -> Parts:
    names = dict.fromkeys(names_used_by(function.__code__))
    captured = [cell.cell_contents for cell in function.__closure__ or ()]
    used_globals = [function.__globals__[name] for name in names if name in function.__globals__]
    return [function.__code__, function.__defaults__, function.__kwdefaults__, captured, used_globals]


def _object_parts(value: Any) -> Parts:
    """An array counts by its bytes, a wrapper by the function inside it, and anything else by what pickle saves."""
    if hasattr(value, "tobytes") and getattr(value, "dtype", None) != "O":
        return f"{getattr(value, 'shape', '')} {hashlib.sha256(value.tobytes()).hexdigest()}"
    wrapped = getattr(value, "py_func", None) or getattr(value, "__wrapped__", None)
    if wrapped:
        return [wrapped]
    try:
        reduced = value.__reduce_ex__(4)
    except Exception:  # What cannot be pickled, like an open file, has no contents to go by.
        return ""
    if isinstance(reduced, str):
        return reduced
    # Pickle's recipe is a constructor, its arguments and a state, and then iterators over list and dict items.
    recipe, iterators = reduced[:3], reduced[3:5]
    if type(value) is Budget and not value.cpu_clock:  # Stored fingerprints lack this field, which is the last.
        constructor, arguments, fields = recipe
        recipe = constructor, arguments, fields[:-1]
    return [*recipe, *(list(items or ()) for items in iterators)]


def _files_imported_by(code: CodeType) -> list[Path]:
    """Return the local files behind the imports in a function's body."""
    modules = [step.argval for step in dis.get_instructions(code) if step.opname == "IMPORT_NAME" and step.argval]
    return [file for module in modules for name in code.co_names for file in module_sources(f"{module}.{name}")]


def _is_users_own(value: FunctionType | type) -> bool:
    name = value.__module__ or "__main__"
    return name == "__main__" or name not in sys.modules or is_local(name, getattr(sys.modules[name], "__file__", None))


def names_used_by(code: CodeType) -> Iterable[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from names_used_by(inner)
