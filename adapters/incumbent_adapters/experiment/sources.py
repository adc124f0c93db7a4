"""Finds the user's own Python files behind a module or a script, without importing any."""

import ast
import os
import site
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import NamedTuple

_OUR_PACKAGES = ("incumbent", "incumbent_adapters", "incumbent_proto")


class _SourceFile(NamedTuple):
    path: Path
    package: str
    """The package that its relative imports start from."""


def is_local(module: str, file: str | None) -> bool:
    """Whether a module is the user's own: neither installed, nor part of Incumbent."""
    if file is None or module.partition(".")[0] in _OUR_PACKAGES:
        return False
    return not file.startswith(_library_folders())


def module_sources(name: str) -> list[Path]:
    """Return the local files that importing a module runs."""
    return [path for file in _files_on_the_way(name, None) for path in _with_imports(file, None)]


def script_sources(script: Path) -> list[Path]:
    """Return a script and the local files that it imports, which Python looks for beside it first."""
    return _with_imports(_SourceFile(script, package=""), search=[str(script.resolve().parent)])


@cache
def _library_folders() -> tuple[str, ...]:
    installed = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return tuple(f"{folder}{os.sep}" for folder in installed)


def _with_imports(first: _SourceFile, search: list[str] | None) -> list[Path]:
    """Return a file and the local modules that it imports, directly or not, at its top or inside functions."""
    found = [first.path]
    unread = [first]
    while unread:
        for name in _imported_names(unread.pop()):
            for file in _files_on_the_way(name, search):
                if file.path not in found:
                    found.append(file.path)
                    unread.append(file)
    return found


def _imported_names(file: _SourceFile) -> Iterator[str]:
    with suppress(SyntaxError, ValueError):  # A compiled module has no imports to read.
        for node in ast.walk(ast.parse(file.path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and (file.package or not node.level):
                base = resolve_name("." * node.level + (node.module or ""), file.package)
                yield from (f"{base}.{alias.name}" for alias in node.names)


def _files_on_the_way(name: str, search: list[str] | None) -> Iterator[_SourceFile]:
    """Yield the file of each local module on the way to a dotted name: those of a, a.b and a.b.c."""
    module, *rest = name.split(".")
    with suppress(ImportError, ValueError):
        spec = PathFinder.find_spec(module, search) if search else None
        spec = spec or find_spec(module)
        while spec:
            if spec.has_location:
                if not is_local(module, spec.origin):
                    return
                path = Path(str(spec.origin))
                yield _SourceFile(path, package=module if path.stem == "__init__" else module.rpartition(".")[0])
            if not rest or spec.submodule_search_locations is None:
                return
            child = rest.pop(0)
            module = f"{module}.{child}"
            spec = PathFinder.find_spec(child, list(spec.submodule_search_locations))
