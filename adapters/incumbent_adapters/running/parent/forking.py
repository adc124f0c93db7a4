"""Whether a copy of this process would behave like the process itself, and making one."""

import fcntl
import os
import stat
import sys
import time
import warnings
from contextlib import suppress
from pathlib import Path

from incumbent_adapters.running.prctl import adopt_orphans
from incumbent_proto.errors import DeliveryError

_THREADS_THAT_SURVIVE_FORKS = ("jemalloc_bg_thd\n",)
"""The allocator inside Arrow and polars starts this thread, and does without it in a fork."""
_NO_ROOM = "the system has no room for another process"
_MODULES_THAT_REFUSE_FORKS = ("numba.np.ufunc.omppool", "numba.np.ufunc.tbbpool")


def open_inputs() -> set[tuple[int, int]]:
    """Return the descriptors and inodes of the open files, pipes and sockets that can be read."""
    found = set()
    for entry in list(Path("/dev/fd").iterdir()):
        with suppress(OSError):
            descriptor = int(entry.name)
            status = os.fstat(descriptor)
            is_write_only = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_WRONLY
            if not is_write_only and not stat.S_ISCHR(status.st_mode):
                found.add((descriptor, status.st_ino))
    return found


def can_fork(inputs_at_start: set[tuple[int, int]]) -> bool:
    """A fork lacks the threads and helper processes of its parent, and would share its place in each open file.

    Only Linux lets the supervisor adopt a fork, and the libraries of macOS do not survive one.
    """
    if sys.platform != "linux" or any(module in sys.modules for module in _MODULES_THAT_REFUSE_FORKS):
        return False
    return open_inputs() <= inputs_at_start and not _has_children() and not _has_threads()


def fork_for_supervisor() -> bool:
    """Make a copy of this process whose parent is the supervisor, and return whether this is the copy.

    The supervisor adopts it when the process in between ends. It then measures and ends it as it does a command.
    """
    adopt_orphans(adopt=False)
    between = _fork()
    if between:
        _, status = os.waitpid(between, 0)
        if status:
            raise DeliveryError(_NO_ROOM)
        return False
    between = os.getpid()
    try:
        if _fork():
            os._exit(0)
    except DeliveryError:
        os._exit(1)
    while os.getppid() == between:
        time.sleep(0.0001)
    return True


def _fork() -> int:
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # Python warns of any thread.
        try:
            return os.fork()
        except OSError:
            raise DeliveryError(_NO_ROOM) from None


def _has_children() -> bool:
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _has_threads() -> bool:
    """Some libraries, such as OpenBLAS, put their threads away for a fork. So they are counted after a trial."""
    for pause in (0, 0.005, 0.05):  # A thread that was told to end may need a moment.
        time.sleep(pause)
        if not _other_threads():
            return False
        trial = _fork()
        if not trial:
            os._exit(0)
        os.waitpid(trial, 0)
    return bool(_other_threads())


def _other_threads() -> list[str]:
    names = []
    for thread in Path("/proc/self/task").iterdir():
        with suppress(OSError):
            if int(thread.name) != os.getpid():
                names.append((thread / "comm").read_text(errors="replace"))
    return [name for name in names if name not in _THREADS_THAT_SURVIVE_FORKS]
