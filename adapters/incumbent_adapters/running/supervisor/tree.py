"""Follows the whole tree of a solver's processes, and leaves nothing of it behind."""

import fcntl
import os
import select
import signal
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import psutil

from incumbent_adapters.running.prctl import adopt_orphans
from incumbent_adapters.running.supervisor import kernel
from incumbent_adapters.running.supervisor.kernel import ThreadTimes

MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024
_LONGEST_WAIT = 3600


class Abandoned(BaseException):
    """The runner has gone, or the supervisor was told to end."""


def _readable(descriptors: list[int], seconds: float) -> list[int]:
    """Unlike `select`, `poll` takes descriptors past 1,023. But macOS cannot poll a terminal."""
    seconds = min(max(seconds, 0), _LONGEST_WAIT)
    if sys.platform != "linux":
        return select.select(descriptors, [], [], seconds)[0]
    poll = select.poll()
    for descriptor in descriptors:
        poll.register(descriptor, select.POLLIN)
    return [descriptor for descriptor, _ in poll.poll(seconds * 1000)]


@contextmanager
def _running_on(cores: frozenset[int]) -> Iterator[None]:
    """A process that is started inside the block runs on these cores, if there are any, from its first instruction."""
    if not cores:
        yield
        return
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


class ProcessTree:
    """The descendants of this process that belong to the present run. It adopts those that their parents abandon."""

    def __init__(self, runner_descriptor: int) -> None:
        adopt_orphans()
        self._runner_descriptor = runner_descriptor
        """The runner says nothing during a run, so this becomes readable only if the runner has gone."""
        self._wakeup, writer = os.pipe()
        os.set_blocking(writer, False)
        signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self._lifeline, _ = os.pipe()
        """The other end closes when this process ends, however it ends. The kernel then signals this end's owner."""
        fcntl.fcntl(self._lifeline, fcntl.F_SETFL, os.O_ASYNC)
        self.begin()

    def begin(self) -> None:
        """Start an empty tree. The processes that exist by now, such as a generator's helpers, are no part of it."""
        self._outsiders = set(kernel.children(os.getpid()))
        self.first: int | None = None
        """The process that was started for the run. It leads a session."""
        self.exit_code: int | None = None
        """That of the first process, once it has ended. It is negative for a signal."""
        self.peak_reaped = 0
        """The kernel's figure for the largest process that has ended, in bytes."""
        self.threads: dict[int, ThreadTimes] = {}
        """The last times that were seen of each thread."""
        self.cpu_seconds_beside_first = 0.0
        self._own_cpu_seconds: dict[int, float] = {}
        """The last CPU time that was seen of each process, without its children."""
        self._cpu_reaped = 0.0
        self._cpu_seconds = 0.0

    def start(
        self,
        arguments: list[str],
        cores: frozenset[int],
        *,
        output: int,
        errors: int,
        descriptors: Iterable[int] = (),
        environment: dict[str, str] | None = None,
    ) -> int:
        """Start the first process, in a session of its own and on these cores, and return its id."""
        with _running_on(cores):
            process = subprocess.Popen(
                arguments,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                pass_fds=[self._lifeline, *descriptors],
                env=environment,
                start_new_session=True,
            )
        process.returncode = 0  # The tree collects the process, so `subprocess` must not.
        self.follow(process.pid)
        return process.pid

    def follow(self, pid: int) -> None:
        """Take a child that leads a session as the first process. Its group ends if the supervisor is killed."""
        self.first = pid
        with suppress(OSError):
            fcntl.fcntl(self._lifeline, fcntl.F_SETOWN, -pid)

    def wait(self, streams: Iterable[int], seconds: float) -> list[int]:
        """Wait until a stream can be read, a process has ended or the time is up, and return the readable streams."""
        ready = _readable([*streams, self._wakeup, self._runner_descriptor], seconds)
        if self._runner_descriptor in ready:
            raise Abandoned
        if self._wakeup in ready:
            os.read(self._wakeup, 4096)
            ready.remove(self._wakeup)
            self._reap()
        return ready

    def processes(self) -> list[psutil.Process]:
        """Return the tree as it is now, with parents before their children."""
        pids = [pid for pid in kernel.children(os.getpid()) if pid not in self._outsiders]
        found = []
        for pid in pids:  # The list grows.
            with suppress(psutil.Error):
                found.append(psutil.Process(pid))
            pids += kernel.children(pid)
        return found

    def cpu_seconds(self, processes: list[psutil.Process]) -> float:
        """Return the CPU time of these processes, and of all that have ended."""
        total = self._cpu_reaped
        for process in processes:
            with suppress(psutil.Error):
                times = process.cpu_times()
                own = self._own_cpu_seconds[process.pid] = kernel.own_cpu_seconds(process)
                total += own + times.children_user + times.children_system
        # The kernel forgets the time of a child for which nobody waits, so what was seen of it has to do.
        self._cpu_seconds = max(self._cpu_seconds, total, sum(self._own_cpu_seconds.values()))
        self.cpu_seconds_beside_first = self._cpu_seconds - self._own_cpu_seconds.get(self.first or 0, 0)
        return self._cpu_seconds

    def note_threads(self, pids: Iterable[int]) -> None:
        for pid in pids:
            self.threads |= kernel.thread_times(pid)

    def signal(self, number: int) -> None:
        if self.first is not None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.first, number)

    def kill(self) -> None:
        """Kill the tree, and wait until all of it has gone."""
        if self.exit_code is None:
            self.signal(signal.SIGKILL)
        while self._reap() and (left := self.processes()):
            for process in left:
                with suppress(psutil.Error):
                    process.kill()
            if _readable([self._wakeup], 0.01):
                os.read(self._wakeup, 4096)

    def kill_outsiders_too(self) -> None:
        self._outsiders.clear()
        self.kill()

    def _reap(self) -> bool:
        """Collect the children that have ended, and return whether any remain."""
        if self.first is not None and self.exit_code is None:
            self.note_threads([self.first])  # Collecting a process takes its times away.
        while True:
            try:
                pid, status, usage = os.wait4(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if pid == 0:
                return True
            if pid in self._outsiders:
                self._outsiders.remove(pid)
                continue
            self._cpu_reaped += usage.ru_utime + usage.ru_stime
            self.peak_reaped = max(self.peak_reaped, usage.ru_maxrss * MAXRSS_BYTES)
            if pid == self.first:
                self.exit_code = os.waitstatus_to_exitcode(status)
