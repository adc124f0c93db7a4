"""The journal: buffer, crash record and offline spool in one.

Each process appends to memory-mapped segments of its own, so a report costs no system call and survives `kill -9`.
`frames.py` has the layout of a segment, and `segments.py` that of the folder. This module opens and seals frames and
segments, and `hot_path.py` adds events to the frame that is open.
"""

import math
import mmap
import os
import random
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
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
from incumbent.recording.hot_path import Cursor
from incumbent.recording.provenance import describe_process
from incumbent_proto import limits, pb
from incumbent_proto.errors import DeliveryError, InputError
from incumbent_proto.events import EVENT
from incumbent_proto.files import leads_to, open_private
from incumbent_proto.locks import Lock

_FIRST_SEGMENT_BYTES = 64 << 10
_LARGEST_SEGMENT_BYTES = 4 << 20
_LARGEST_MESSAGE = limits.MESSAGE_BYTES // 2
_CONFIRM_SECONDS = 0.02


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

    def __init__(
        self, folder: Path, owner: str, jobs: int = 1, *, preface: bool = True, packages: tuple[str, ...] = ()
    ) -> None:
        """With `preface`, each segment starts by describing this process, which is one of `jobs` that run at once."""
        self.folder = folder
        self.owner = owner
        self.cursor = Cursor()
        self._jobs = jobs
        self._packages = packages
        self._has_preface = preface
        self._store: str | None = None
        self._reset()
        _JOURNALS.add(self)

    def _reset(self) -> None:
        """Become a new writer, which has no files yet."""
        self.cursor.clear()
        self.writer = os.urandom(8).hex()
        self._ids = random.Random()
        """A system call for each id would hand the interpreter to another thread."""
        self._lock: Lock | None = None
        self._path = ""
        self._opened = os.stat_result((0,) * 10)
        self._segments = 0
        """How many segments it has created."""
        self._frame = 0
        """The offset of the last frame."""
        self._preface = b""
        self._is_rescued = False
        self._confirmed_at = -math.inf

    def __reduce__(self) -> tuple[Callable[[Path, str], Journal], tuple[Path, str]]:
        return _unpickled, (self.folder, self.owner)

    def new_trace(self) -> Trace:
        """A new attempt, which only this process can write."""
        return Trace(self._ids.randbytes(12).hex(), self.writer)

    @property
    def name(self) -> str:
        """What its files' names start with."""
        return f"{self.owner}-{self.writer}"

    @property
    def position(self) -> tuple[int, int]:
        """The number of its last segment, and how far that is written."""
        return self._segments - 1, self.cursor.at

    def message(self, payload: bytes) -> None:
        if len(payload) > _LARGEST_MESSAGE:
            raise InputError(f"what is said about one run is limited to {_LARGEST_MESSAGE >> 20} MiB")
        self.cursor.with_mutex(self._append, MESSAGE, payload, seal(MESSAGE, payload))

    def open_frame(self, trace: Trace) -> int:
        """Start a frame for the attempt's next events, and return where they go. The caller holds the mutex."""
        self.check(trace)
        self._append(EVENTS, TRACE.pack(trace.run.encode(), self.count(trace)), GROWING)
        self.cursor.trace = trace
        return self.cursor.at

    def count(self, trace: Trace) -> int:
        """How many events the attempt has. They are counted by their bytes, which saves a step for each."""
        if trace is not self.cursor.trace:
            return trace.sealed
        return trace.sealed + (self.cursor.at - self._frame - HEAD.size - TRACE.size) // EVENT.size

    def end_trace(self, trace: Trace) -> int:
        """Mark the attempt as ended, and return how many events it has."""
        return self.cursor.with_mutex(self._end_trace, trace)

    def check(self, trace: Trace) -> None:
        """Raise `InputError` unless this process may still write the attempt."""
        if not trace.writer:
            raise InputError("this run has ended; report inside its `with` block")
        if trace.writer != self.writer:
            raise InputError("a run takes reports only from its own process, and only until the connection is closed")

    def confirm_now_and_then(self) -> None:
        """Confirm, unless that was just done. A system call after each short run would starve the shipper's thread."""
        now = time.monotonic()
        if now > self._confirmed_at + _CONFIRM_SECONDS:
            self._confirmed_at = now
            self.confirm()

    def confirm(self) -> None:
        """Raise `DeliveryError` if the file that it writes to was removed or replaced, after saving what that held."""
        if self._path and not leads_to(self._path, self._opened):
            self.cursor.with_mutex(self._rescue)
        self.check_not_rescued()

    def check_not_rescued(self) -> None:
        if self._is_rescued:
            raise removal_error(self.owner)

    def close(self) -> None:
        """Stop writing. Attempts that have not ended become interrupted."""
        # A signal handler may have interrupted the thread that holds the mutex.
        self.cursor.with_mutex_if_free(self._close, seconds=2)

    def _close(self) -> None:
        if self._lock:
            self._lock.close()
        self._reset()

    def _end_trace(self, trace: Trace) -> int:
        trace.writer = ""
        return self.count(trace)

    def _append(self, kind: int, payload: bytes, frame_seal: int) -> None:
        cursor = self.cursor
        if cursor.trace is not None:
            self._seal_events(cursor.trace)
        size = HEAD.size + padded(len(payload))
        if cursor.at + size > cursor.last and kind != CONTINUED:
            self._next_segment(size)
        at = self._frame = cursor.at
        cursor.map[at : at + HEAD.size + len(payload)] = HEAD.pack(kind, MARK, frame_seal) + payload
        cursor.at = cursor.words[1] = at + size

    def _seal_events(self, trace: Trace) -> None:
        """Close the open frame. Its seal is the second word of its head."""
        cursor = self.cursor
        frame_seal = seal(EVENTS, cursor.map[self._frame + HEAD.size : cursor.at])
        events = self.count(trace)
        # No call stands among these lines, so Ctrl-C cannot leave a sealed frame open to more events.
        cursor.words[self._frame // 8 + 1] = frame_seal
        trace.sealed = events
        cursor.trace = None

    def _next_segment(self, room: int) -> None:
        """Go on in a new segment with `room` bytes to spare. Segments double in size, so few runs take little space."""
        self._rescue()
        if self._has_preface and not self._preface:
            recorder = describe_process(self._jobs, self._packages)
            recorder.id = self.writer
            self._preface = pb.RecordRequest(recorders=[recorder]).SerializeToString()
        size = min(_FIRST_SEGMENT_BYTES << min(self._segments, 10), _LARGEST_SEGMENT_BYTES)
        size += room + padded(len(self._preface))
        self.cursor.last = 0  # If this fails, the next report tries again.
        header = MAGIC + START.to_bytes(8, sys.byteorder)
        self._create(header.ljust(size, b"\0"), self._segments, START)
        if self._preface:
            self._append(MESSAGE, self._preface, seal(MESSAGE, self._preface))

    def _create(self, contents: bytes, number: int, at: int) -> None:
        """Write a segment, map it, and put the cursor at the offset `at` in it.

        The file is not sparse, so that a full disk is an error here and no SIGBUS later.
        """
        cursor = self.cursor
        draft = segments.draft_path(self.folder, self.name)
        path = segments.segment_path(self.folder, self.name, number)
        try:
            lock = self._lock or self._take_lock()
            with open(draft, "wb", opener=open_private) as file:
                file.write(contents)
            if self._path and number == self._segments and cursor.at + HEAD.size <= len(cursor.map):
                self._append(CONTINUED, b"", seal(CONTINUED, b""))
            draft.replace(path)
            with path.open("r+b") as file:
                mapped = mmap.mmap(file.fileno(), 0)
                opened = os.fstat(file.fileno())
        except OSError as error:
            with suppress(OSError):
                draft.unlink()
            if isinstance(error, FileNotFoundError):
                raise removal_error(self.owner) from None
            raise DeliveryError(f"cannot write to the journal in {self.folder}: {error.strerror}") from None
        if segments.first_undelivered(self.folder, self.name) is None:
            lock.sign("." * (number + 1))
        words = memoryview(mapped).cast("Q")
        path_text = str(path)
        last = len(contents) - EVENT.size - HEAD.size  # There is always room to say that the segment is continued.
        # No call stands among these lines, so Ctrl-C cannot come between them.
        cursor.map, cursor.words = mapped, words
        cursor.at, cursor.last = at, last
        self._path, self._opened = path_text, opened
        self._segments = number + 1

    def _take_lock(self) -> Lock:
        """Show other processes that this writer lives."""
        self.folder.mkdir(mode=0o700, exist_ok=True)
        self._store = self._store or segments.store_of(self.folder, self.owner)
        lock = Lock(segments.lock_path(self.folder, self.name))
        lock.acquire()
        self._lock = lock  # Only now, so that Ctrl-C cannot leave the writer with a lock that it does not hold.
        return lock

    def _rescue(self) -> None:
        """If its file has gone, move what is still in memory to a safe place, and go on writing there."""
        if not self._path or leads_to(self._path, self._opened):
            return
        if self._lock:
            self._lock.close(remove=True)
        self.folder = places.rescued(self.owner)
        self._lock = None
        self._is_rescued = True
        with suppress(OSError):  # If this fails, so does `_create`, which names the cause.
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            segments.owner_path(self.folder, self.owner).write_bytes(os.fsencode(self._store or ""))
        self._create(self.cursor.map[:], self._segments - 1, self.cursor.at)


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
    """A forked child writes files of its own, and no thread is left in it to release a mutex."""
    for journal in _JOURNALS:
        journal.cursor.renew_mutex()
        journal._reset()


_JOURNALS: WeakSet[Journal] = WeakSet()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_leave_to_parent)
