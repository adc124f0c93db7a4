"""The journal: buffer, crash record and offline spool in one.

Each process appends to memory-mapped segments of its own, so a report costs no system call and survives `kill -9`.
`frames.py` has the layout of a segment, and `segments.py` that of the folder.
"""

import math
import mmap
import os
import random
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import repeat, starmap
from pathlib import Path
from typing import Any
from weakref import WeakSet

from incumbent.recording import places, segments
from incumbent.recording.frames import (
    CONTINUED,
    EVENTS,
    GROWING,
    HEAD,
    MAGIC,
    MARK,
    MESSAGE,
    START,
    TRACE,
    padded,
    seal,
)
from incumbent.recording.provenance import describe_process
from incumbent_proto import limits, pb
from incumbent_proto.errors import DeliveryError, InputError
from incumbent_proto.files import leads_to, open_private
from incumbent_proto.locks import Lock
from incumbent_proto.messages import EVENT

_SMALLEST, _LARGEST = 64 << 10, 4 << 20
_LARGEST_MESSAGE = limits.MESSAGE_BYTES // 2
_CONFIRM_SECONDS = 0.02
_pack_event = EVENT.pack_into


@dataclass(slots=True)
class Trace:
    """The events of one attempt."""

    run: str
    writer: str
    """Empty once the attempt has ended."""
    sealed: int = 0
    """How many of its events are in sealed frames."""


class Journal:
    """Writes for one process. In a forked or unpickled copy it starts files of its own."""

    def __init__(self, folder: Path, owner: str, jobs: int = 1, *, preface: bool = True) -> None:
        self.folder, self.owner = folder, owner
        self._jobs, self._preface = jobs, preface
        self._store: str | None = None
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
        self._words: Any = None
        """The map as 64-bit words. Storing one is atomic, so a reader never sees half of an offset or a seal."""
        self._path, self._opened = "", os.stat_result((0,) * 10)
        self._number = self._at = self._last = self._frame = 0
        self._trace: Trace | None = None
        self._first_frame = b""
        self._is_rescued, self._confirmed = False, -math.inf

    def __reduce__(self) -> tuple[Callable[[Path, str], "Journal"], tuple[Path, str]]:
        return _unpickled, (self.folder, self.owner)

    def trace(self) -> Trace:
        """A new attempt, which only this process can write."""
        return Trace(self._ids.randbytes(12).hex(), self.writer)

    @property
    def name(self) -> str:
        """What its files' names start with."""
        return f"{self.owner}-{self.writer}"

    @property
    def position(self) -> tuple[int, int]:
        """The number of its last segment, and how far that is written."""
        return self._number - 1, self._at

    def message(self, payload: bytes) -> None:
        if len(payload) > _LARGEST_MESSAGE:
            raise InputError(f"what is said about one run is limited to {_LARGEST_MESSAGE >> 20} MiB")
        with self.mutex:
            self._append(MESSAGE, payload, seal(MESSAGE, payload))

    def event(self, trace: Trace, seconds: float, evaluations: float, objective: float, bound: float) -> None:
        """Append an event. The caller holds `mutex`."""
        at = self._at
        if trace is not self._trace or at > self._last:
            at = self._open_frame(trace)
        _pack_event(self._map, at, seconds, evaluations, objective, bound)
        self._at = self._words[1] = at + 32

    def count(self, trace: Trace) -> int:
        """How many events the attempt has. They are counted by their bytes, which saves a step for each."""
        growing = self._at - self._frame - HEAD.size - TRACE.size if trace is self._trace else 0
        return trace.sealed + growing // EVENT.size

    def check(self, trace: Trace) -> None:
        if not trace.writer:
            raise InputError("this run has ended; report inside its `with` block")
        if trace.writer != self.writer:
            raise InputError("a run takes reports only from its own process, and only until the connection is closed")

    def confirm_now_and_then(self) -> None:
        """A system call after each short run would take the interpreter from the shipper's thread, and delay it."""
        if (now := time.monotonic()) > self._confirmed + _CONFIRM_SECONDS:
            self._confirmed = now
            self.confirm()

    def confirm(self) -> None:
        """Raise `DeliveryError` if the file that it writes to was removed or replaced, after saving what that held."""
        if self._path and not leads_to(self._path, self._opened):
            with self.mutex:
                self._rescue()
        self.check_not_rescued()

    def check_not_rescued(self) -> None:
        if self._is_rescued:
            raise removal_error(self.owner)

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
        self._append(EVENTS, TRACE.pack(trace.run.encode(), self.count(trace)), GROWING)
        self._trace = trace
        return self._at

    def _append(self, kind: int, payload: bytes, sealed: int) -> None:
        if self._trace is not None:
            self._words[self._frame // 8 + 1] = seal(EVENTS, self._map[self._frame + HEAD.size : self._at])
            self._trace.sealed, self._trace = self.count(self._trace), None
        size = HEAD.size + padded(len(payload))
        if self._at + size > self._last and kind != CONTINUED:
            self._next_segment(size)
        at = self._frame = self._at
        self._map[at : at + HEAD.size + len(payload)] = HEAD.pack(kind, MARK, sealed) + payload
        self._at = self._words[1] = at + size

    def _next_segment(self, room: int) -> None:
        self._rescue()
        if self._preface and not self._first_frame:
            recorder = describe_process(self._jobs)
            recorder.id = self.writer
            self._first_frame = pb.RecordRequest(recorders=[recorder]).SerializeToString()
        size = min(_SMALLEST << min(self._number, 10), _LARGEST) + room + padded(len(self._first_frame))
        self._last = 0  # If this fails, the next report tries again.
        self._create((MAGIC + START.to_bytes(8, sys.byteorder)).ljust(size, b"\0"), self._number, START)
        if self._first_frame:
            self._append(MESSAGE, self._first_frame, seal(MESSAGE, self._first_frame))

    def _create(self, contents: bytes, number: int, at: int) -> None:
        """Write a segment and map it. Its bytes are real, so that a full disk is an error here and no SIGBUS later."""
        draft, path = segments.draft_path(self.folder, self.name), segments.segment_path(self.folder, self.name, number)
        try:
            if self._lock is None:
                self.folder.mkdir(mode=0o700, exist_ok=True)
                self._lock = Lock(segments.lock_path(self.folder, self.name))
                self._lock.acquire()
                self._store = self._store or segments.store_of(self.folder, self.owner)
            with open(draft, "wb", opener=open_private) as file:
                file.write(contents)
            if self._path and number == self._number and self._at + HEAD.size <= len(self._map):
                self._append(CONTINUED, b"", seal(CONTINUED, b""))
            draft.replace(path)
            with path.open("r+b") as file:
                mapped, opened = mmap.mmap(file.fileno(), 0), os.fstat(file.fileno())
        except OSError as error:
            with suppress(OSError):
                draft.unlink()
            if isinstance(error, FileNotFoundError):
                raise removal_error(self.owner) from None
            raise DeliveryError(f"cannot write to the journal in {self.folder}: {error.strerror}") from None
        if segments.first_undelivered(self.folder, self.name) is None:
            self._lock.sign("." * (number + 1))
        words, name = memoryview(mapped).cast("Q"), str(path)
        last = len(contents) - EVENT.size - HEAD.size  # There is always room to say that the segment is continued.
        # No call stands among these lines, so Ctrl-C cannot come between them.
        self._map, self._words, self._path, self._opened = mapped, words, name, opened
        self._number, self._at, self._last = number + 1, at, last

    def _rescue(self) -> None:
        """If its file has gone, move what is still in memory to a safe place, and go on writing there."""
        if not self._path or leads_to(self._path, self._opened):
            return
        if self._lock:
            self._lock.close(remove=True)
        self.folder, self._lock, self._is_rescued = places.rescued(self.owner), None, True
        with suppress(OSError):  # Writing names the cause.
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            segments.owner_path(self.folder, self.owner).write_bytes(os.fsencode(self._store or ""))
        self._create(self._map[:], self._number - 1, self._at)


def removal_error(owner: str) -> DeliveryError:
    text = "the journal or the store's folder was removed or replaced during recording, so runs may be lost"
    folder = places.rescued(owner)
    if folder.exists():
        command = places.command(folder, segments.store_of(folder, owner))
        text += "\nWhat the journal held is saved. Restore the store or create the experiment anew, then deliver it:"
        text += f"\n  {command}"
    return DeliveryError(text)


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
