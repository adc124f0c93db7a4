"""Gives each job physical cores of its own, which no other runner on the machine takes meanwhile."""

import errno
import math
import os
import socket
import sys
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from incumbent_proto import scratch

_ALIKE = 0.85
"""Cores with at least this share of the fastest one's capacity are of its kind."""


class Core(NamedTuple):
    cpu: int
    """The one of its hardware threads that jobs run on."""
    name: str
    """All its hardware threads, which is the same for runners that may use different ones."""
    cache: str
    package: str
    """The processors with which it shares its last cache, and its socket."""


class Machine(NamedTuple):
    cores: list[Core]
    """The physical cores of the fastest kind that this process may use. It is empty where jobs cannot be pinned."""
    room: int
    """How many threads can run at full speed at once."""

    def slots(self, threads: int) -> int:
        return max(1, self.room // threads)

    def claims(self, jobs: int, threads: int) -> CoreLocks | None:
        """Return what pins so many jobs at once, or None if there are too few cores for that."""
        return CoreLocks(self.cores, threads) if jobs * threads <= len(self.cores) else None


def this_machine() -> Machine:
    if sys.platform != "linux":
        import psutil

        return Machine([], psutil.cpu_count(logical=False) or 1)
    machine = read_machine(Path("/sys"), os.sched_getaffinity(0))
    if scratch.MARK in os.environ:  # This runner is part of a solver, whose own runner holds the cores.
        return machine._replace(cores=[])
    return machine


def read_machine(sysfs: Path, allowed: set[int]) -> Machine:
    folders = {cpu: sysfs / f"devices/system/cpu/cpu{cpu}" for cpu in sorted(allowed)}
    efficient = _numbers(_text(sysfs / "devices/cpu_atom/cpus"))  # Intel's slower kind may state no capacity.
    capacities = {cpu: int(_text(folders[cpu] / "cpu_capacity") or 1) for cpu in sorted(allowed - efficient or allowed)}
    least_capacity = _ALIKE * max(capacities.values())
    cores: dict[str, Core] = {}
    for cpu, capacity in capacities.items():
        name = _text(folders[cpu] / "topology/thread_siblings_list") or str(cpu)
        if capacity >= least_capacity and name not in cores:
            cache = _text(folders[cpu] / "cache/index3/shared_cpu_list")
            cores[name] = Core(cpu, name, cache, package=_text(folders[cpu] / "topology/physical_package_id"))
    quota = _quota(sysfs / "fs/cgroup")
    if quota < len(cores):
        # The host's other containers use the same cores, and their runners cannot be seen from here.
        return Machine([], int(quota))
    return Machine(list(cores.values()), len(cores))


class HeldCores(NamedTuple):
    cpus: frozenset[int]
    locks: list[socket.socket]

    def release(self) -> None:
        for lock in self.locks:
            lock.close()


UNPINNED = HeldCores(frozenset(), [])


class CoreLocks:
    """Claims cores for one job at a time. Runners that want the same cores take turns."""

    def __init__(self, cores: list[Core], threads: int) -> None:
        self._cores = list(cores)
        self._threads = threads
        self._turns: dict[str, socket.socket] = {}
        """While this runner waits, it has the next turn at each of its cores, so that others pass those by."""

    def claim(self) -> HeldCores | None:
        """Return the closest cores that are free. If there are too few, this runner gets in line for them."""
        for group in self._groups():
            if claim := self._claim_among(group):
                self.leave_line()
                return claim
        if not self._turns:
            self._get_in_line()
        return None

    def leave_line(self) -> None:
        while self._turns:
            self._turns.popitem()[1].close()

    def avoid(self, cpus: frozenset[int]) -> None:
        """Choose these last from now on, since something else has been running on them."""
        self._cores.sort(key=lambda core: core.cpu in cpus)

    def _groups(self) -> Iterable[list[Core]]:
        """Yield the sets of cores that share a cache, then those that share a socket, and then all."""
        for level in ("cache", "package") if self._threads > 1 else ():
            groups = defaultdict(list)
            for core in self._cores:
                groups[core.package, getattr(core, level)].append(core)
            yield from groups.values()
        yield self._cores

    def _get_in_line(self) -> None:
        """Take all the turns or none, so that two runners never wait for each other."""
        for core in sorted(self._cores):
            turn = _lock(f"turn-{core.name}")
            if turn is None:
                self.leave_line()
                return
            self._turns[core.name] = turn

    def _is_turn_at(self, core: Core) -> bool:
        if self._turns:
            return True
        turn = _lock(f"turn-{core.name}")
        if turn:
            turn.close()
        return turn is not None

    def _claim_among(self, cores: list[Core]) -> HeldCores | None:
        locks = {}
        for core in cores:
            lock = _lock(f"core-{core.name}") if self._is_turn_at(core) else None
            if lock:
                locks[core.cpu] = lock
            if len(locks) == self._threads:
                return HeldCores(frozenset(locks), list(locks.values()))
        HeldCores(frozenset(locks), list(locks.values())).release()
        return None


def _lock(name: str) -> socket.socket | None:
    """Take a name among Linux's abstract sockets, unless it is taken. Nothing listens there.

    Unlike a file lock, that holds for all users whatever their folders, and leaves nothing behind.
    """
    lock = socket.socket(socket.AF_UNIX)
    try:
        lock.bind(f"\0incumbent-{name}")
    except OSError as error:
        lock.close()
        if error.errno != errno.EADDRINUSE:
            raise
        return None
    return lock


def _quota(cgroups: Path) -> float:
    """Return how many cores' worth of time a container may use, under either version of cgroups."""
    first_version = [_text(cgroups / f"cpu/cpu.cfs_{name}_us") for name in ("quota", "period")]
    quota, period = _text(cgroups / "cpu.max").split() or first_version
    return int(quota) / int(period) if quota.isdigit() else math.inf


def _numbers(ranges: str) -> set[int]:
    """Read a list like 0-3,8."""
    ends = [part.split("-") for part in ranges.split(",") if part]
    return {number for each in ends for number in range(int(each[0]), int(each[-1]) + 1)}


def _text(path: Path) -> str:
    with suppress(OSError):
        return path.read_text().strip()
    return ""
