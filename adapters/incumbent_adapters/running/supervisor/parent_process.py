"""The supervisor's end of one parent process."""

import os
import signal
import sys
import time
from contextlib import closing, suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any

from incumbent_adapters.running.parent.orders import Preparation, Prepared, RunRequest
from incumbent_adapters.running.supervisor.memory import MemoryGauge, memory_fault
from incumbent_adapters.running.supervisor.output import SolverOutput
from incumbent_adapters.running.supervisor.tree import ProcessTree
from incumbent_proto.errors import Error

_POLL_SECONDS = 0.05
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
        self._line, their_line = Pipe()
        self._output, their_output = os.pipe()
        self.can_fork = False
        theirs = [their_orders.fileno(), their_line.fileno()]
        tree.begin()
        try:
            self.pid = tree.start(
                [sys.executable, "-P", "-u", "-m", "incumbent_adapters.running.parent", *map(str, theirs)],
                cores,
                output=their_output,
                errors=their_output,
                descriptors=theirs,
                environment=_ENVIRONMENT,
            )
        finally:
            their_orders.close()
            their_line.close()
            os.close(their_output)

    def prepare(self, preparation: Preparation, memory: int | None) -> Prepared:
        """Wait until it has imported its solver and warmed it up, within so many bytes."""
        self._send(self._orders, preparation)
        prepared: Prepared = self._receive(self._orders, memory)
        self.can_fork = prepared.can_fork
        return prepared

    def make_ready(self, request: RunRequest, cores: frozenset[int]) -> None:
        """Have a process wait for `go` with its instance loaded. It is then the first process of the tree."""
        if self.can_fork:
            self._tree.begin()
        self._send(self._orders, None)
        pid: int = self._receive(self._line)
        self._tree.follow(pid)
        if cores and self.can_fork:
            with suppress(ProcessLookupError):
                os.sched_setaffinity(pid, cores)
        self._send(self._line, request)
        self._receive(self._line)

    def go(self) -> SolverOutput:
        output = SolverOutput([os.dup(self._output)])
        self._send(self._line, None)
        return output

    def has_ended(self) -> bool:
        """An idle parent says nothing, so its connection is readable only then."""
        return self._orders.poll()

    def close(self) -> None:
        """End it. Unless it can fork, it must still be the first process of the tree."""
        if self.can_fork and not self.has_ended():
            os.kill(self.pid, signal.SIGKILL)
        self._tree.kill()
        self._orders.close()
        self._line.close()
        os.close(self._output)

    def _send(self, connection: Connection, message: object) -> None:
        with suppress(ConnectionError):  # A process that has ended is noticed when its reply is due.
            connection.send(message)

    def _receive(self, connection: Connection, memory: int | None = None) -> Any:
        """Return the next message, or raise `StartError`. What the process prints until then is no part of a run."""
        with closing(SolverOutput([os.dup(self._output)])) as output:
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
            if memory and (fault := memory_fault(gauge.sample(self._tree.processes()), memory)):
                raise StartError(fault)
