"""Tells whether a file has changed."""

import hashlib
from pathlib import Path
from typing import NamedTuple


class Stamp(NamedTuple):
    """The state of a file at one moment."""

    status: tuple[int, int, int]
    """Its size, time and inode. While these stay the same, the file need not be read again."""
    digest: str


def stamp_of(path: Path) -> Stamp:
    return Stamp(_status(path), file_digest(path))


def has_changed(path: Path, stamp: Stamp) -> bool:
    if not path.exists():
        return True
    return _status(path) != stamp.status and file_digest(path) != stamp.digest


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def _status(path: Path) -> tuple[int, int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ino
