"""Finds the files that an experiment's patterns match."""

import glob
from pathlib import Path

from incumbent_adapters.files import stem
from incumbent_proto.errors import InputError
from incumbent_proto.text import storable


def find_files(patterns: str | list[str] | None) -> dict[Path, str]:
    """Return each matching file with its name, which is its path below the pattern's root without extensions."""
    if isinstance(patterns, str):
        patterns = [patterns]
    names: dict[Path, str] = {}
    for pattern in patterns or ():
        root, files = _matches(Path(pattern).expanduser())
        if not files:
            raise InputError(f"no file matches {pattern!r} in {Path.cwd()}")
        for file in files:
            names.setdefault(file, storable(stem(file.relative_to(root).as_posix())))
    if not names:
        raise InputError("the list is empty")
    return names


def _matches(pattern: Path) -> tuple[Path, list[Path]]:
    """Return the deepest folder that the pattern names without wildcards, and the files that match."""
    if pattern.is_file():
        return pattern.parent, [pattern]
    if pattern.is_dir():
        pattern = pattern / "*"
    root = next(parent for parent in pattern.parents if not glob.has_magic(str(parent)))
    matches = map(Path, sorted(glob.glob(str(pattern), recursive=True)))  # noqa: PTH207
    return root, [match for match in matches if match.is_file()]
