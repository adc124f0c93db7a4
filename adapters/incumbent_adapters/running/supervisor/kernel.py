"""What Linux tells any user about processes and cores, where psutil does not read it or is too slow or too coarse."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

TELLS_OF_WAITING = Path("/proc/thread-self/schedstat").exists()
_LISTS_CHILDREN = Path("/proc/thread-self/children").exists()
_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")


class ThreadTimes(NamedTuple):
    running: float
    waiting: float
    """The seconds for which it was ready to run, and had no core."""


class CoreTimes(NamedTuple):
    idle: float
    stolen: float
    """The seconds that the host of a virtual machine gave to others."""


class Shares(NamedTuple):
    """A process's resident bytes. A page that n processes share counts as one nth."""

    total: int
    shared_data: int
    """Its part of the pages that it shares with others, other than those of files."""


def children(pid: int) -> list[int]:
    """Return a process's children, or none if it has ended. psutil would read every process of the machine."""
    if not _LISTS_CHILDREN:
        with suppress(psutil.Error):
            return [child.pid for child in psutil.Process(pid).children()]
        return []
    return [int(child) for thread in _threads(pid) for child in _read(f"/proc/{pid}/task/{thread}/children").split()]


def own_cpu_seconds(process: psutil.Process) -> float:
    """Return the CPU time of all threads that a process has had, without its children."""
    if psutil.LINUX:
        with suppress(OSError):
            return time.clock_gettime(~process.pid << 3 | 2)  # This is what clock_getcpuclockid(3) gives.
    times = process.cpu_times()
    return times.user + times.system


def status(process: psutil.Process) -> str:
    with suppress(psutil.Error):
        return process.status()
    return psutil.STATUS_DEAD


def thread_times(pid: int) -> dict[int, ThreadTimes]:
    found = {}
    for thread in _threads(pid):
        if nanoseconds := _read(f"/proc/{pid}/task/{thread}/schedstat").split():
            found[int(thread)] = ThreadTimes(running=int(nanoseconds[0]) / 1e9, waiting=int(nanoseconds[1]) / 1e9)
    return found


def own_waiting() -> float:
    """Return for how long the calling thread has waited for a core."""
    return int(_read("/proc/thread-self/schedstat").split()[1]) / 1e9


def core_times(cpus: frozenset[int]) -> CoreTimes:
    """Return the sums over these processors since the machine started. Each is rounded down to a hundredth."""
    idle = stolen = 0
    for line in _read("/proc/stat").splitlines()[1:]:
        if not line.startswith(b"cpu"):
            break
        name, _, _, _, resting, awaiting_disk, _, _, steal, *_ = line.split()
        if int(name[3:]) in cpus:
            idle += int(resting) + int(awaiting_disk)
            stolen += int(steal)
    return CoreTimes(idle=idle / _TICKS_PER_SECOND, stolen=stolen / _TICKS_PER_SECOND)


def shares(pid: int) -> Shares | None:
    """Return None if the system does not tell. This walks all of the process's pages, so it is slow."""
    lines = [line.split() for line in _read(f"/proc/{pid}/smaps_rollup").splitlines()[1:]]
    sizes = {name: int(kilobytes) << 10 for name, kilobytes, *_ in lines}
    if b"Pss:" not in sizes:
        return None
    total = sizes[b"Pss:"]
    return Shares(total, shared_data=max(total - sizes.get(b"Pss_File:", 0) - sizes.get(b"Private_Dirty:", 0), 0))


def _threads(pid: int) -> list[str]:
    try:
        return os.listdir(f"/proc/{pid}/task")  # noqa: PTH208
    except OSError:
        return []


def _read(path: str) -> bytes:
    """A process can end at any moment, and its files are then empty. File objects would double the cost of a read."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except OSError:
        return b""
    data = b""
    with suppress(OSError):
        while part := os.read(descriptor, 1 << 16):
            data += part
    os.close(descriptor)
    return data
