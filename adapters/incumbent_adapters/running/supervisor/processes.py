"""Starting a solver's process, watching its whole tree, and leaving nothing of it behind."""

import ctypes
import fcntl
import os
import resource
import selectors
import signal
import struct
import sys
import termios
from collections.abc import Iterable
from contextlib import suppress

PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36
_MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024
# Polling takes one system call, but macOS cannot poll a terminal.
_Selector = selectors.PollSelector if sys.platform == "linux" else selectors.DefaultSelector
_LONGEST_WAIT = 3600


class Abandoned(BaseException):
    """The runner has gone, or the supervisor was told to end."""


def prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), 0, 0, 0)


def spawn(arguments: list[str]) -> tuple[int, list[int]]:
    """Start a command in a session of its own. Returns its process id, and its output and error streams.

    Its output is a terminal, because programs hold back what they print to a pipe.
    """
    (terminal, inside), (errors, errors_inside) = os.openpty(), os.pipe()
    try:
        fcntl.ioctl(inside, termios.TIOCSWINSZ, struct.pack("4H", 50, 10_000, 0, 0))
        modes = termios.tcgetattr(inside)
        modes[1] &= ~termios.OPOST
        termios.tcsetattr(inside, termios.TCSANOW, modes)
        actions = [
            (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
            # Opened by name, it becomes the controlling terminal, which hangs up if the supervisor is killed.
            (os.POSIX_SPAWN_OPEN, 1, os.ttyname(inside), os.O_RDWR, 0),
            (os.POSIX_SPAWN_DUP2, errors_inside, 2),
        ]
        defaults = (signal.SIGPIPE, signal.SIGXFSZ)
        pid = os.posix_spawnp(
            arguments[0], arguments, os.environb, file_actions=actions, setsid=True, setsigdef=defaults
        )
    except BaseException:
        os.close(terminal)
        os.close(errors)
        raise
    finally:
        os.close(inside)
        os.close(errors_inside)
    return pid, [terminal, errors]


def _readable(descriptors: list[int], seconds: float) -> list[int]:
    """Unlike `select`, this takes descriptors past 1,023, which a process with many open files hands on."""
    with _Selector() as selector:
        for descriptor in descriptors:
            selector.register(descriptor, selectors.EVENT_READ)
        return [key.fd for key, _ in selector.select(min(max(seconds, 0), _LONGEST_WAIT))]


class Tree:
    """The descendants of this process. As a subreaper, it inherits those that their parents abandon."""

    def __init__(self, runner: int) -> None:
        prctl(PR_SET_CHILD_SUBREAPER, 1)
        self.runner = runner
        self._wakeup, writer = os.pipe()
        os.set_blocking(writer, False)
        signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self.follow(0)

    def follow(self, pid: int) -> None:
        self._pid, self._peak_reaped = pid, 0
        self.exit_code: int | None = None
        """Negative for a signal."""
        self.cpu_seconds, self._peak_sampled = 0.0, 0

    def wait(self, streams: Iterable[int], seconds: float) -> list[int]:
        """The streams that can be read, once one can, a process has ended, or the time is up."""
        ready = _readable([*streams, self._wakeup, self.runner], seconds)
        if self.runner in ready:
            raise Abandoned
        if self._wakeup in ready:
            os.read(self._wakeup, 4096)
            ready.remove(self._wakeup)
            self._reap()
        return ready

    def sample_memory(self) -> int:
        """Resident bytes, since a limit on address space breaks SciPy and the JVM."""
        import psutil

        total = 0
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                total += process.memory_info().rss
        self._peak_sampled = max(self._peak_sampled, total)
        return total

    def peak_memory(self, *, forked: bool) -> int | None:
        """The kernel's own figure starts at this process's size, so for a command it counts only above that."""
        inherited = 0 if forked else resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _MAXRSS_BYTES + (1 << 20)
        return max(self._peak_sampled, self._peak_reaped * (self._peak_reaped > inherited)) or None

    def signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._pid, number)

    def kill(self) -> None:
        if self._pid and self.exit_code is None:
            self.signal(signal.SIGKILL)
        while self._reap():
            import psutil

            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    process.kill()
            if _readable([self._wakeup], 0.01):
                os.read(self._wakeup, 4096)

    def _reap(self) -> bool:
        """Collect the processes that have ended. True if any remain."""
        try:
            while (ended := os.wait4(-1, os.WNOHANG))[0]:
                pid, status, usage = ended
                self.cpu_seconds += usage.ru_utime + usage.ru_stime
                self._peak_reaped = max(self._peak_reaped, usage.ru_maxrss * _MAXRSS_BYTES)
                if pid == self._pid:
                    self.exit_code = os.waitstatus_to_exitcode(status)
        except ChildProcessError:
            return False
        return True
