"""The files in a journal's folder.

A connection holds `OWNER.owner`, which names its store. Each process that records for it holds `OWNER-WRITER.lock`,
and writes `OWNER-WRITER.NUMBER.segment`. What cannot be delivered is set aside in `refused/` and `damaged/`.
"""

import os
import re
from pathlib import Path
from typing import NamedTuple

from incumbent_proto.locks import is_abandoned

REFUSED, DAMAGED = "refused", "damaged"
_NAME = re.compile(r"([0-9a-z]+-[0-9a-f]{16})\.([0-9]{8})")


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


def listing(folder: Path) -> dict[str, list[Segment]]:
    """The segments of each writer, in order. A writer whose segments have all vanished is listed with none."""
    try:
        names = os.listdir(folder)  # noqa: PTH208, since only the names are needed
    except FileNotFoundError:
        return {}
    found: dict[str, list[Segment]] = {}
    for name in names:
        if name.endswith(".segment"):
            parts = _NAME.search(name)
            writer, number = (parts[1], int(parts[2])) if parts else (name, 0)
            is_copy = not parts or name != f"{parts[0]}.segment"
            found.setdefault(writer, []).append(Segment(number, is_copy, folder / name))
    for name in names:
        writer = name.removesuffix(".lock")
        if writer != name and writer not in found and is_abandoned(folder / name):
            found[writer] = []
    return {writer: sorted(found[writer]) for writer in sorted(found)}
