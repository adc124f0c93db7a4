"""The journal: buffer, crash record and offline spool in one.

Each process appends to memory-mapped segments of its own, so a report costs no system call and survives `kill -9`.
A segment, `OWNER-WRITER.NUMBER.segment`, is a magic word, the offset up to which it is complete, and then frames:
a kind, a length, and a payload padded to 8 bytes. The writer holds `OWNER-WRITER.lock` for as long as it lives.
"""

import mmap
import os
import random
import struct
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import repeat, starmap
from pathlib import Path
from typing import Any
from weakref import WeakSet

from incumbent.provenance import describe_process
from incumbent_proto import pb
from incumbent_proto.errors import DeliveryError, InputError
from incumbent_proto.locks import Lock
from incumbent_proto.messages import EVENT

MAGIC = b"INCJRNL1"
START = 16
FRAME = struct.Struct("<II")
MESSAGE, EVENTS = 1, 2
"""The kinds of frame: a serialised message, or a `TRACE` header and that run's events."""
TRACE = struct.Struct("<24sQ")
GROWING = 0xFFFFFFFF
"""The length of an events frame that reaches to the complete offset."""
_SMALLEST, _LARGEST = 64 << 10, 4 << 20
_pack_event = EVENT.pack_into


@dataclass(slots=True)
class Trace:
    """The events of one attempt."""

    run: str
    writer: str
    """Empty once the attempt has ended."""
    count: int = 0


class Journal:
    """Writes for one process. In a forked or unpickled copy it starts files of its own."""

    def __init__(self, folder: Path, owner: str, jobs: int = 1, *, preface: bool = True) -> None:
        self.folder, self.owner = folder, owner
        self._jobs, self._preface = jobs, preface
        self._new_mutex()
        self._reset()
        _JOURNALS.add(self)

    def _new_mutex(self) -> None:
        self.mutex = threading.Lock()
        self.turns = starmap(self.mutex.acquire, repeat(()))
        """Each takes the mutex, at half the cost of `with`. Unlike after a call, Ctrl-C cannot come before a `try`."""

    def _reset(self) -> None:
        self.writer = os.urandom(8).hex()
        self._ids = random.Random()
        """A system call for each id would hand the interpreter to another thread."""
        self._lock: Lock | None = None
        self._map: Any = b""
        self._complete: Any = None
        self._number = self._at = self._last = self._frame = 0
        self._trace: Trace | None = None
        self._first_frame = b""

    def __reduce__(self) -> tuple[Callable[[Path, str], "Journal"], tuple[Path, str]]:
        return _unpickled, (self.folder, self.owner)

    def trace(self) -> Trace:
        """A new attempt, which only this process can write."""
        return Trace(self._ids.randbytes(12).hex(), self.writer)

    def message(self, payload: bytes) -> None:
        with self.mutex:
            self._append(MESSAGE, payload, len(payload))

    def event(self, trace: Trace, seconds: float, evaluations: float, objective: float, bound: float) -> None:
        """Append an event. The caller holds `mutex`."""
        at = self._at
        if trace is not self._trace or at > self._last:
            at = self._open_frame(trace)
        _pack_event(self._map, at, seconds, evaluations, objective, bound)
        self._at = self._complete[0] = at + 32
        trace.count += 1

    def check(self, trace: Trace) -> None:
        if not trace.writer:
            raise InputError("this run has ended; report inside its `with` block")
        if trace.writer != self.writer:
            raise InputError("a run takes reports only from its own process, and only until the connection is closed")

    def close(self) -> None:
        """Stop writing. Attempts that have not ended become interrupted."""
        if self.mutex.acquire(timeout=2):  # A signal handler may have interrupted the thread that holds it.
            try:
                if self._lock:
                    self._lock.close()
                self._reset()
            finally:
                self.mutex.release()

    def _open_frame(self, trace: Trace) -> int:
        self.check(trace)
        self._append(EVENTS, TRACE.pack(trace.run.encode(), trace.count), GROWING)
        self._trace = trace
        return self._at

    def _append(self, kind: int, payload: bytes, length: int) -> None:
        if self._trace is not None:
            FRAME.pack_into(self._map, self._frame, EVENTS, self._at - self._frame - FRAME.size)
            self._trace = None
        size = FRAME.size + (len(payload) + 7 & -8)
        if self._at + size > self._last:
            self._next_segment(size)
        at = self._frame = self._at
        self._map[at : at + FRAME.size + len(payload)] = FRAME.pack(kind, length) + payload
        self._at = self._complete[0] = at + size

    def _next_segment(self, room: int) -> None:
        name = f"{self.owner}-{self.writer}"
        try:
            if self._lock is None:
                if self._preface:
                    recorder = describe_process(self._jobs)
                    recorder.id = self.writer
                    self._first_frame = pb.RecordRequest(recorders=[recorder]).SerializeToString()
                self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._lock = Lock(self.folder / f"{name}.lock")
                self._lock.acquire()
            size = min(_SMALLEST << min(self._number, 10), _LARGEST) + room + len(self._first_frame)
            with (self.folder / f"{name}.{self._number:08}.segment").open("a+b") as file:
                # Real bytes, not a sparse file: a full disk must be an error here, not a SIGBUS later.
                file.write(MAGIC.ljust(size, b"\0")[file.tell() :])
                file.flush()
                self._map = mmap.mmap(file.fileno(), size)
        except OSError as error:
            self._last = 0
            raise DeliveryError(f"cannot write to the journal in {self.folder}: {error.strerror}") from None
        self._complete = memoryview(self._map)[len(MAGIC) : START].cast("Q")
        self._number, self._at, self._last = self._number + 1, START, size - EVENT.size
        if self._first_frame:
            self._append(MESSAGE, self._first_frame, len(self._first_frame))


@cache
def _unpickled(folder: Path, owner: str) -> Journal:
    return Journal(folder, owner)


def _leave_to_parent() -> None:
    for journal in _JOURNALS:
        journal._new_mutex()
        journal._reset()


_JOURNALS: WeakSet[Journal] = WeakSet()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_leave_to_parent)
