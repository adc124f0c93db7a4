"""The files in a journal's folder.

A connection holds `OWNER.owner`, which names its store. Each process that records for it holds `OWNER-WRITER.lock`,
and writes `OWNER-WRITER.NUMBER.segment`. The length of that lock file is one more than the number of the first segment
that has not been delivered, so a lost segment is not taken for a delivered one. What cannot be delivered is set aside
in `refused/` and `damaged/`.
"""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from incumbent_proto.locks import is_abandoned

REFUSED = "refused"
DAMAGED = "damaged"
_WRITER = re.compile(r"[0-9a-z]+-[0-9a-f]{16}")
_NAME = re.compile(rf"({_WRITER.pattern})\.([0-9]{{8}})")
_LOCK_NAME = re.compile(r"([0-9a-f]{16}-[0-9a-f]{16})\.lock")
_OWNER_FILES = 16 * "[0-9a-f]" + ".owner"


class Segment(NamedTuple):
    number: int
    is_copy: bool
    """Whether its name is not as we write it, like the `… (1).segment` that tools for syncing folders leave."""
    path: Path


def segment_path(folder: Path, writer: str, number: int) -> Path:
    return folder / f"{writer}.{number:08}.segment"


def draft_path(folder: Path, writer: str) -> Path:
    """Where a segment is prepared, so that one under its real name always has its header."""
    return folder / f"{writer}.new"


def lock_path(folder: Path, writer: str) -> Path:
    return folder / f"{writer}.lock"


def owner_path(folder: Path, owner: str) -> Path:
    return folder / f"{owner}.owner"


def owner_of(writer: str) -> str:
    return writer.partition("-")[0]


def recorder_of(writer: str) -> str:
    return writer.partition("-")[2]


def owner_files(folder: Path) -> list[Path]:
    return list(folder.glob(_OWNER_FILES))


def store_of(folder: Path, owner: str) -> str | None:
    """The store that an owner's results were recorded for, if that is known."""
    if folder.name == "journal":
        return str(folder.parent)
    try:
        with owner_path(folder, owner).open("rb") as file:
            return os.fsdecode(file.read(4096)) or None
    except OSError:
        return None


def first_undelivered(folder: Path, writer: str) -> int | None:
    """The number of the first segment that must be there. None if the writer is cleared away or of the first format."""
    try:
        size = lock_path(folder, writer).stat().st_size
    except OSError:
        return None
    return size - 1 if size else None


def note_delivered(folder: Path, writer: str, below: int) -> None:
    """Say that the segments below this number may go. Writing at an offset never shortens a file, so all may do it."""
    if first_undelivered(folder, writer) is not None:
        with suppress(FileNotFoundError), lock_path(folder, writer).open("r+b") as file:
            file.seek(below)
            file.write(b".")


def has_writers(folder: Path) -> bool:
    """Whether any file has a name that only a journal gives it."""
    return any(map(_WRITER.fullmatch, listing(folder)))


def listing(folder: Path) -> dict[str, list[Segment]]:
    """The segments of each writer, in order. A writer whose segments have all vanished is listed with none."""
    try:
        names = os.listdir(folder)  # noqa: PTH208, since only the names are needed
    except FileNotFoundError:
        return {}
    found: dict[str, list[Segment]] = {}
    for name in names:
        if name.endswith(".segment"):
            writer, segment = _parse_name(folder / name)
            found.setdefault(writer, []).append(segment)
    for lock in filter(None, map(_LOCK_NAME.fullmatch, names)):
        if lock[1] not in found and is_abandoned(folder / lock[0]):
            found[lock[1]] = []
    return {writer: sorted(found[writer]) for writer in sorted(found)}


def _parse_name(path: Path) -> tuple[str, Segment]:
    """The writer and the segment that a file's name stands for. A file that names no writer is its own."""
    parts = _NAME.search(path.name)
    if parts is None:
        return path.name, Segment(number=0, is_copy=True, path=path)
    return parts[1], Segment(number=int(parts[2]), is_copy=path.name != f"{parts[0]}.segment", path=path)
