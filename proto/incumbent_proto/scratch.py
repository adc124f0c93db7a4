"""Temporary folders that never stay: if their process is killed, the next one to start clears them away."""

import os
import platform
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from incumbent_proto.locks import Lock, is_abandoned

MARK = "INCUMBENT_SCRATCH"
"""Processes with a folder's path in this variable of their environment are killed when that folder is cleared."""
_ROUNDS = 20
"""A process may start another just before it is killed."""
# A lock may say nothing about the processes of another host.
_PREFIX = f".incumbent-scratch-{zlib.crc32(os.fsencode(platform.node())):08x}-"


def new_path(parent: Path | None = None) -> Path:
    """A name for a temporary folder, by default in the system's place for those."""
    return (parent or Path(tempfile.gettempdir())) / f"{_PREFIX}{os.urandom(8).hex()}"


@contextmanager
def folder(path: Path | None = None) -> Iterator[Path]:
    """An empty, private folder that lasts for the `with` block. `path` comes from `new_path`."""
    path = path or new_path()
    path.mkdir(mode=0o700)
    try:
        with Lock(path / "lock") as lock:
            lock.sign("in use")
            (path / "files").mkdir()
            yield path / "files"
    finally:
        shutil.rmtree(path, ignore_errors=True)


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """Where to write a file or a folder that is to appear at `path` whole, or not at all."""
    target = path.resolve()
    clear_abandoned(target.parent)
    try:
        with folder(new_path(target.parent)) as beside:
            yield beside / "draft"
            (beside / "draft").replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None


def clear_abandoned(parent: Path | None = None) -> None:
    """Clear away this user's folders whose processes have ended."""
    with suppress(OSError):
        for path in new_path(parent).parent.glob(f"{_PREFIX}*"):
            if _is_own(path) and is_abandoned(path / "lock"):
                clear(path)


def clear(path: Path) -> None:
    """Remove what an ended process has left: its folder, and the processes that carry that folder's mark."""
    if path.exists():
        for _ in range(_ROUNDS):
            if not _kill_marked(str(path)):
                break
        shutil.rmtree(path, ignore_errors=True)


def _is_own(path: Path) -> bool:
    try:
        return not path.is_symlink() and (os.name == "nt" or path.stat().st_uid == os.getuid())
    except OSError:
        return False


def _kill_marked(mark: str) -> bool:
    """Kill the processes that carry the mark, and return whether there were any."""
    import psutil

    killed = False
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.pid != os.getpid() and process.environ().get(MARK) == mark:
                process.kill()
                killed = True
    return killed
