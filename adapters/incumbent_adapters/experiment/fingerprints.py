"""Digests of files, code and data, which say when a solver or an instance has changed."""

import ast
import dis
import hashlib
import os
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from incumbent.stored_names import stored_name

Stamp = tuple[int, int, int]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def stamp(path: Path) -> Stamp:
    """Changes whenever the file may have."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ino


def has_changed(path: Path, old_stamp: Stamp, old_digest: str) -> bool:
    return not path.exists() or (stamp(path) != old_stamp and file_digest(path) != old_digest)


@cache
def _libraries() -> tuple[str, ...]:
    installed = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return tuple(f"{folder}{os.sep}" for folder in installed)


def is_local(module: str, file: str | None) -> bool:
    """Whether a module is the user's own: neither installed, nor part of Incumbent."""
    ours = module.partition(".")[0] in ("incumbent", "incumbent_adapters", "incumbent_proto")
    return file is not None and not ours and not file.startswith(_libraries())


def local_sources(file: Path, package: str = "", search: list[str] | None = None) -> list[Path]:
    """A Python file, and the local modules that it imports, directly or not, at its top or inside functions."""
    found, waiting = [file], [(file, package)]
    while waiting:
        for name in _imported(*waiting.pop()):
            for module, path in _module_files(name, search):
                if path not in found:
                    found.append(path)
                    waiting.append((path, module if path.stem == "__init__" else module.rpartition(".")[0]))
    return found


def module_sources(name: str) -> list[Path]:
    """The local files that importing a module runs."""
    files = list(_module_files(name, None))
    packages = [module if path.stem == "__init__" else module.rpartition(".")[0] for module, path in files]
    return [
        source for (_, path), package in zip(files, packages, strict=True) for source in local_sources(path, package)
    ]


def _imported(file: Path, package: str) -> Iterator[str]:
    with suppress(SyntaxError, ValueError):  # A compiled module has no imports to read.
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and (package or not node.level):
                base = resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{base}.{alias.name}" for alias in node.names)


def _module_files(name: str, search: list[str] | None) -> Iterator[tuple[str, Path]]:
    """Each local module on the way to a dotted name, found without importing any."""
    top, *rest = name.split(".")
    with suppress(ImportError, ValueError):
        module, spec = top, (PathFinder.find_spec(top, search) if search else None) or find_spec(top)
        while spec:
            if spec.has_location:
                if not is_local(module, spec.origin):
                    return
                yield module, Path(str(spec.origin))
            if not rest or spec.submodule_search_locations is None:
                return
            module = f"{module}.{rest[0]}"
            spec = PathFinder.find_spec(rest.pop(0), list(spec.submodule_search_locations))


def digest(value: object) -> str:
    """Of any object, and the same in every process. A local function counts with its code and all that it refers to."""
    return hashlib.sha256(repr(_describe(value, {})).encode(errors="backslashreplace")).hexdigest()[:32]


def _describe(value: Any, above: dict[int, tuple[int, object]]) -> object:
    if value is None or type(value) in (bool, int, float, complex, str, bytes):
        return value
    if id(value) in above:
        return "seen", above[id(value)][0]
    above[id(value)] = len(above), value
    described = _parts(value)
    if isinstance(described, list):
        described = [_describe(part, above) for part in described]
    if isinstance(value, set | frozenset):
        described = sorted(map(repr, described))
    if isinstance(value, Path) or not (callable(value) or hasattr(value, "__dict__")):
        del above[id(value)]  # Whether equal containers are shared is an accident of how they were built.
    return type(value).__name__, described


def _parts(value: Any) -> list[Any] | str:
    match value:
        case list() | tuple() | set() | frozenset():
            return list(value)
        case dict():
            return [part for item in value.items() for part in item]
        case Path():
            return file_digest(value) if value.is_file() else value.name
        case CodeType():
            return [value.co_code, value.co_consts, value.co_names, value.co_varnames, _imported_by(value)]
        case ModuleType():
            return module_sources(value.__name__) or value.__name__
        case FunctionType() | type() if not _is_own(value):
            return stored_name(value)
        case FunctionType():
            names = dict.fromkeys(_names(value.__code__))
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            used = [value.__globals__[name] for name in names if name in value.__globals__]
            return [value.__code__, value.__defaults__, value.__kwdefaults__, cells, used]
        case type():
            hidden = ("_abc", "__dataclass", "__firstlineno", "__module__", "__slotnames__", "__doc__", "__orig")
            return [value.__bases__, sorted((k, v) for k, v in vars(value).items() if not k.startswith(hidden))]
        case property() | staticmethod() | classmethod():
            return [getattr(value, "fget", None), getattr(value, "__func__", None)]
    if hasattr(value, "tobytes") and getattr(value, "dtype", None) != "O":
        return f"{getattr(value, 'shape', '')} {hashlib.sha256(value.tobytes()).hexdigest()}"
    if inner := getattr(value, "py_func", None) or getattr(value, "__wrapped__", None):
        return [inner]
    try:
        reduced = value.__reduce_ex__(4)
    except Exception:  # What cannot be pickled, like an open file, has no contents to go by.
        return ""
    return reduced if isinstance(reduced, str) else [*reduced[:3], *(list(rest or ()) for rest in reduced[3:5])]


def _imported_by(code: CodeType) -> list[Path]:
    """The local files behind the imports in a function's body."""
    modules = [step.argval for step in dis.get_instructions(code) if step.opname == "IMPORT_NAME" and step.argval]
    return [file for module in modules for name in code.co_names for file in module_sources(f"{module}.{name}")]


def _is_own(value: FunctionType | type) -> bool:
    name = value.__module__ or "__main__"
    return name == "__main__" or name not in sys.modules or is_local(name, getattr(sys.modules[name], "__file__", None))


def _names(code: CodeType) -> Iterable[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)
