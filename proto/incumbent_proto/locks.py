"""File locks as proof of life: the system frees one when its process ends, however it ends."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from weakref import WeakSet

# Not filelock.FileLock: it installs an audit hook, which would slow the solver that is being measured.
from filelock import lock_descriptor

from incumbent_proto.files import leads_to, open_private


class Lock:
    """An exclusive lock on a file, which is created if need be. Closing it frees the lock."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = open(path, "ab", buffering=0, opener=open_private)  # noqa: SIM115
        self._opened = os.fstat(self._file.fileno())
        _OPEN.add(self)

    def acquire(self, *, wait: bool = True) -> bool:
        return lock_descriptor(self._file.fileno(), blocking=wait)

    def sign(self, text: str) -> None:
        """Write to the file of a lock that is held. An empty lock file may be one that is about to be taken."""
        with suppress(OSError):  # On a full disk the lock still does its main job.
            self._file.write(os.fsencode(text))

    def removed(self) -> bool:
        """Whether the path no longer leads to the locked file."""
        return not leads_to(self.path, self._opened)

    def close(self, *, remove: bool = False) -> None:
        self._file.close()
        if remove:
            with suppress(OSError):
                self.path.unlink()

    def __enter__(self) -> Lock:
        self.acquire()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def is_held(path: Path) -> bool:
    """Whether any process holds the lock, this one included."""
    try:
        # Network file systems lock only files that are open for writing.
        with path.open("r+b" if os.access(path, os.W_OK) else "rb", buffering=0) as file:
            return not lock_descriptor(file.fileno(), blocking=False)
    except FileNotFoundError:
        return False


def is_abandoned(path: Path) -> bool:
    """Whether the lock has been taken and signed, and its holder has ended."""
    try:
        return path.stat().st_size > 0 and not is_held(path)
    except OSError:
        return False


def _drop_inherited() -> None:
    """A forked child must not keep its parent's locks alive."""
    for lock in list(_OPEN):
        lock.close()


_OPEN: WeakSet[Lock] = WeakSet()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_drop_inherited)
