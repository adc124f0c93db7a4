"""Keeps our files private, and notices when one is swapped for another."""

import os
from contextlib import suppress
from pathlib import Path


def open_private(path: str, flags: int) -> int:
    """An `opener` for `open`, with which a new file is its owner's alone."""
    return os.open(path, flags, 0o600)


def make_private(path: Path) -> None:
    """Take all rights from the group and from others, if the file is there and ours to change."""
    with suppress(OSError):
        mode = path.stat().st_mode
        if mode & 0o077:
            path.chmod(mode & 0o700)


def leads_to(path: Path | str, opened: os.stat_result) -> bool:
    """Whether the path still leads to the file that was opened under it."""
    try:
        return os.path.samestat(os.stat(path), opened)  # noqa: PTH116, since text is faster than a Path
    except OSError:
        return False
