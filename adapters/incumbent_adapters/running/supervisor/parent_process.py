"""The supervisor's end of one parent process."""

import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from multiprocessing.connection import Connection, Pipe
from multiprocessing.reduction import send_handle
from typing import Any

import psutil

from incumbent_adapters.running.parent.orders import Briefing, ParentReport, RunRequest
from incumbent_adapters.running.supervisor import kernel
from incumbent_adapters.running.supervisor.memory import MemoryGauge, memory_fault
from incumbent_adapters.running.supervisor.output import SolverOutput
from incumbent_adapters.running.supervisor.tree import ProcessTree
from incumbent_proto.errors import Error

_POLL_SECONDS = 0.05
_POLLS_TO_COME_TO_REST = 10
_RESTING_CPU_SHARE = 0.03
_ENVIRONMENT = dict(os.environ)
"""The supervisor's environment before any generator has changed it."""


class StartError(Exception):
    """A solver's process has ended or was given up before its clock started. The message says which."""


class ParentProcess:
    def __init__(self, tree: ProcessTree, cores: frozenset[int], timeout: float) -> None:
        """Start it as the first process of a new tree. It may take `timeout` seconds over each step."""
        self._tree = tree
        self._timeout = timeout
        self._orders, their_orders = Pipe()
        self._output, their_output = os.pipe()
        self.can_fork = False
        tree.begin()
        try:
            self.pid = tree.start(
                [sys.executable, "-P", "-u", "-m", "incumbent_adapters.running.parent", str(their_orders.fileno())],
                cores,
                output=their_output,
                errors=their_output,
                descriptors=[their_orders.fileno()],
                environment=_ENVIRONMENT,
            )
        finally:
            their_orders.close()
            os.close(their_output)

    def prepare(self, briefing: Briefing, memory: int | None) -> None:
        """Wait until it has imported its solver and warmed it up, within so many bytes."""
        self._send(self._orders, briefing)
        self.report: ParentReport = self._receive(self._orders, memory)
        self.can_fork = self.report.can_fork

    def comes_to_rest(self) -> bool:
        """Whether its threads and helpers soon stop working, now that it is prepared. One that can fork has none."""
        if self.can_fork:
            return True
        for _ in range(_POLLS_TO_COME_TO_REST):
            before = self._tree.cpu_seconds(self._tree.processes())
            time.sleep(_POLL_SECONDS)
            processes = self._tree.processes()
            has_worked = self._tree.cpu_seconds(processes) - before > _RESTING_CPU_SHARE * _POLL_SECONDS
            if not has_worked and not any(kernel.status(process) == psutil.STATUS_RUNNING for process in processes):
                return True
        return False

    @contextmanager
    def run_process(self, request: RunRequest, cores: frozenset[int]) -> Iterator[Connection]:
        """Give the line to a process that has loaded its instance, and waits. It is the first process of the tree."""
        if self.can_fork:
            self._tree.begin()
        line, their_line = Pipe()
        with line:
            with their_line, suppress(ConnectionError):
                send_handle(self._orders, their_line.fileno(), self.pid)
            pid: int = self._receive(line)
            self._tree.follow(pid)
            if cores and self.can_fork:
                with suppress(ProcessLookupError):
                    os.sched_setaffinity(pid, cores)
            self._send(line, request)
            self._receive(line)
            yield line

    def output(self) -> SolverOutput:
        """Return what it and its forks print from now on."""
        return SolverOutput([os.dup(self._output)])

    def has_ended(self) -> bool:
        """An idle parent says nothing, so its connection is readable only then."""
        return self._orders.poll()

    def close(self) -> None:
        """End it. Unless it can fork, it must still be the first process of the tree."""
        if self.can_fork and not self.has_ended():
            os.kill(self.pid, signal.SIGKILL)
        self._tree.kill()
        self._orders.close()
        os.close(self._output)

    def _send(self, connection: Connection, message: object) -> None:
        with suppress(ConnectionError):  # A process that has ended is noticed when its reply is due.
            connection.send(message)

    def _receive(self, connection: Connection, memory: int | None = None) -> Any:
        """Return the next message, or raise `StartError`. What the process prints until then is no part of a run."""
        with closing(self.output()) as output:
            try:
                self._wait_for(connection, output, memory)
                message = connection.recv()
            except EOFError, ConnectionError:
                output.drain()
                last_line = output.tail.strip().rpartition("\n")[2][:200]
                raise StartError(
                    f"its process ended, saying {last_line!r}" if last_line else "its process ended"
                ) from None
            output.drain()
        if isinstance(message, Error):
            raise message
        return message

    def _wait_for(self, connection: Connection, output: SolverOutput, memory: int | None) -> None:
        gauge = MemoryGauge(self._tree, forked_from=None)
        deadline = time.monotonic() + self._timeout
        while True:
            readable = self._tree.wait([connection.fileno(), *output.streams], _POLL_SECONDS)
            if connection.fileno() in readable:
                return
            for stream in readable:
                output.read(stream)
            if self._tree.exit_code is not None:
                raise EOFError
            if time.monotonic() > deadline:
                raise StartError(f"it was not ready within {self._timeout:g} s")
            fault = memory_fault(gauge.sample(self._tree.processes()), memory) if memory else ""
            if fault:
                raise StartError(fault)
