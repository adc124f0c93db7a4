"""The resident memory of a solver's processes. It is sampled, since a limit on address space breaks SciPy and Java."""

import resource
import time
from contextlib import suppress

import psutil

from incumbent_adapters.running.supervisor import kernel
from incumbent_adapters.running.supervisor.tree import MAXRSS_BYTES, ProcessTree

_PAUSE_FACTOR = 25
"""Counting shared pages holds up the solver, so a count is followed by a pause so many times as long."""


class MemoryGauge:
    def __init__(self, tree: ProcessTree, forked_from: int | None) -> None:
        """`forked_from` is the parent that holds the solver's imports, if the first process is a copy of one."""
        self._tree = tree
        self._forked_from = forked_from
        self._peak = 0
        self._next_count = 0.0

    def sample(self, processes: list[psutil.Process]) -> int:
        """Return the most bytes that the tree has been seen to hold, with shared pages counted once."""
        sizes = {}
        for process in processes:
            with suppress(psutil.Error):
                sizes[process.pid] = process.memory_info().rss
        self._peak = max([self._peak, *sizes.values()])
        began = time.monotonic()
        if sum(sizes.values()) > self._peak and began >= self._next_count:
            used = self._count_once(sizes)
            if used > self._peak:
                # A process that starts or ends during a count can make it too high, so a second one has to agree.
                self._peak = max(self._peak, min(used, self._count_once(sizes)))
            ended = time.monotonic()
            self._next_count = ended + _PAUSE_FACTOR * (ended - began)
        return self._peak

    def peak(self) -> int | None:
        """Return the peak, once the tree has ended. The kernel knows that of a single process, however brief."""
        from_kernel = self._tree.peak_reaped
        if self._forked_from is None:
            # For a process that the supervisor has started, the kernel's figure begins at the supervisor's size.
            inherited = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * MAXRSS_BYTES + (1 << 20)
            if from_kernel <= inherited:
                from_kernel = 0
        return max(self._peak, from_kernel) or None

    def _count_once(self, sizes: dict[int, int]) -> int:
        """Where the system cannot tell which pages are shared, only the largest process is certain."""
        total = sum(shares.total for pid in sizes if (shares := kernel.shares(pid)))
        parent = None if self._forked_from is None else kernel.shares(self._forked_from)
        if parent:
            total += parent.shared_data
        return min(total, sum(sizes.values()))


def memory_fault(used: int, limit: int | None) -> str:
    """Return the reason for failing a run that has used so many bytes, or nothing if it is within the limit."""
    if limit and used > limit:
        return f"it used {used / 1e6:,.0f} MB, and budget.memory is {limit / 1e6:,.0f} MB"
    return ""
