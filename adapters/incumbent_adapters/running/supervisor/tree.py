"""Measures the whole tree of a solver's processes, and leaves nothing of it behind."""

import ctypes
import os
import resource
import selectors
import signal
import sys
from collections.abc import Iterable
from contextlib import suppress

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024
# Polling takes one system call, but macOS cannot poll a terminal.
_Selector = selectors.PollSelector if sys.platform == "linux" else selectors.DefaultSelector
_LONGEST_WAIT = 3600


class Abandoned(BaseException):
    """The runner has gone, or the supervisor was told to end."""


def die_with_parent() -> None:
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), 0, 0, 0)


def _readable(descriptors: list[int], seconds: float) -> list[int]:
    """Unlike `select`, this takes descriptors past 1,023, which a process with many open files hands on."""
    with _Selector() as selector:
        for descriptor in descriptors:
            selector.register(descriptor, selectors.EVENT_READ)
        return [key.fd for key, _ in selector.select(min(max(seconds, 0), _LONGEST_WAIT))]


class ProcessTree:
    """The descendants of this process. As a subreaper, it inherits those that their parents abandon."""

    def __init__(self, runner_descriptor: int) -> None:
        _prctl(_PR_SET_CHILD_SUBREAPER, 1)
        self.runner_descriptor = runner_descriptor
        """The runner says nothing during a run, so this becomes readable only if the runner has gone."""
        self._wakeup, writer = os.pipe()
        os.set_blocking(writer, False)
        signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self.follow(None)

    def follow(self, pid: int | None) -> None:
        """Start measuring afresh, for the run whose first process this is."""
        self._pid = pid
        self.exit_code: int | None = None
        """That of the first process, once it has ended. It is negative for a signal."""
        self.cpu_seconds = 0.0
        self._peak_reaped = 0
        self._peak_sampled = 0

    def wait(self, streams: Iterable[int], seconds: float) -> list[int]:
        """Wait until a stream can be read, a process has ended or the time is up, and return the readable streams."""
        ready = _readable([*streams, self._wakeup, self.runner_descriptor], seconds)
        if self.runner_descriptor in ready:
            raise Abandoned
        if self._wakeup in ready:
            os.read(self._wakeup, 4096)
            ready.remove(self._wakeup)
            self._reap()
        return ready

    def sample_memory(self) -> int:
        """Return the resident bytes. They are sampled, since a limit on address space breaks SciPy and the JVM."""
        import psutil

        total = 0
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                total += process.memory_info().rss
        self._peak_sampled = max(self._peak_sampled, total)
        return total

    def peak_memory(self, *, is_fork: bool) -> int | None:
        """The kernel's own figure starts at this process's size, so for a command it counts only above that."""
        inherited = 0 if is_fork else resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _MAXRSS_BYTES + (1 << 20)
        from_kernel = self._peak_reaped if self._peak_reaped > inherited else 0
        return max(self._peak_sampled, from_kernel) or None

    def signal(self, number: int) -> None:
        if self._pid is not None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._pid, number)

    def kill(self) -> None:
        """Kill every descendant, and wait until all have gone."""
        if self.exit_code is None:
            self.signal(signal.SIGKILL)
        while self._reap():
            import psutil

            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    process.kill()
            if _readable([self._wakeup], 0.01):
                os.read(self._wakeup, 4096)

    def _reap(self) -> bool:
        """Collect the processes that have ended, and return whether any remain."""
        while True:
            try:
                pid, status, usage = os.wait4(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if pid == 0:
                return True
            self.cpu_seconds += usage.ru_utime + usage.ru_stime
            self._peak_reaped = max(self._peak_reaped, usage.ru_maxrss * _MAXRSS_BYTES)
            if pid == self._pid:
                self.exit_code = os.waitstatus_to_exitcode(status)
