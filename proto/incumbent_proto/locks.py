"""File locks as proof of life: the system frees one when its process ends, however it ends."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from weakref import WeakSet

# Not filelock.FileLock: it installs an audit hook, which would slow the solver that is being measured.
from filelock import lock_descriptor


class Lock:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = path.open("ab", buffering=0)
        _OPEN.add(self)

    def acquire(self, *, wait: bool = True) -> bool:
        return lock_descriptor(self._file.fileno(), blocking=wait)

    def removed(self) -> bool:
        """Whether the path no longer leads to the locked file."""
        try:
            return not os.path.samestat(os.fstat(self._file.fileno()), self.path.stat())
        except OSError:
            return True

    def close(self, *, remove: bool = False) -> None:
        self._file.close()
        if remove:
            with suppress(OSError):
                self.path.unlink()

    def __enter__(self) -> "Lock":
        self.acquire()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def is_held(path: Path) -> bool:
    try:
        with path.open("r+b", buffering=0) as file:
            return not lock_descriptor(file.fileno(), blocking=False)
    except FileNotFoundError:
        return False


def _drop_inherited() -> None:
    """A forked child must not keep its parent's locks alive."""
    for lock in list(_OPEN):
        lock.close()


_OPEN: WeakSet[Lock] = WeakSet()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_drop_inherited)
