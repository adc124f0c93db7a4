"""Delivers a connection's journal in the background, and says so if anything has not arrived."""

import math
import os
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from weakref import WeakSet

from incumbent.connection.channel import Channel
from incumbent.recording import places, segments, waiting
from incumbent.recording.courier import Courier, Trouble
from incumbent.recording.journal import Journal, removal_error
from incumbent_proto.errors import AccessError, DeliveryError, Error, InputError
from incumbent_proto.locks import Lock, is_abandoned
from incumbent_proto.text import count, for_terminal

_PAUSE = 0.1
_PAUSE_BESIDE_TIMED_RUNS = 2.0
"""Storing even a small batch takes the server 20 ms. At the usual pace that would disturb runs on its machine."""
_LONGEST_PAUSE = 5.0
_CALL_SECONDS = 120
_TROUBLES_SHOWN = 10
WORKERS_CANNOT_ASK = (
    "a worker process can record through its parent's connection, but must connect() itself to ask questions"
)


class Shipper:
    """Ships what its connection and that connection's children write, and what ended connections have left."""

    def __init__(self, channel: Channel, folder: Path) -> None:
        self._channel = channel
        self._folder = folder
        self._owner = os.urandom(8).hex()
        self.journal = Journal(folder, self._owner)
        self._lock = self._claim()
        self._courier = Courier(channel, folder, self._owner, is_alone=self._lock is not None)
        self._errors: list[Trouble] = []
        self._warned: set[str] = set()
        self._gave_up_at = -math.inf
        self._pause = _PAUSE
        self._busy = threading.Lock()
        self._closed = threading.Event()
        self._pid = os.getpid()
        _SHIPPERS.add(self)

    def start(self) -> None:
        """Ship in the background from now on."""
        with suppress(OSError):
            self._courier.adopt_orphans()
        threading.Thread(target=self._ship_forever, name="incumbent-shipper", daemon=True).start()

    @contextmanager
    def sparingly(self) -> Iterator[None]:
        """Ship less often inside the block."""
        self._pause = _PAUSE_BESIDE_TIMED_RUNS
        try:
            yield
        finally:
            self._pause = _PAUSE

    def check(self) -> None:
        """Raise `DeliveryError` if the journal was removed or replaced during recording, after saving what it held.

        A connection that has recorded nothing goes on with whatever folder is there now.
        """
        if not self._has_sent_own_journal():
            self.journal.confirm()
        if self._lock is None or not self._lock.removed():
            return
        if self._courier.has_seen_own:
            raise removal_error(self._owner)
        if self._folder.parent.exists():
            self._lock = self._claim() or self._lock

    def flush(self, patience: float) -> None:
        """Deliver all that has been written, retrying for `patience` seconds."""
        if self._pid != os.getpid():
            raise InputError(WORKERS_CANNOT_ASK)
        self.check()
        cause = self._ship_all(patience)
        self.check()
        if cause is None:
            self._tell_troubles()
            return
        self._gave_up_at = time.monotonic()
        own = self._courier.unsent(own=True)
        others = self._courier.unsent(own=False)
        self._tell_troubles()
        if others:
            self._warn(f"results of up to {count(len(others), 'run')} from earlier wait in {self._folder}: {cause}")
        if own:
            self._sync()
            raise DeliveryError(
                f"results of {len(own):,} run(s) are not delivered: {cause}\n"
                f"They wait in {self._folder}. The next connection from this machine delivers them, and so does:\n"
                f"  {places.command(self._folder, self._channel.name)}"
            )

    def deliver(self, patience: float, *, refused: bool) -> None:
        """Flush, counting what ended connections have left as this one's own, and raise an error for any loss."""
        self._courier.answers_for_all = True
        try:
            again = waiting.refused_files(self._folder) if refused else []
            self.flush(patience)  # This comes first, since a refused part may follow on one that waits.
            for path in again:
                with self._busy:
                    self._courier.carry_refused(path, patience)
            self._tell_troubles()
        finally:
            self._courier.answers_for_all = False
        self._raise_errors()

    def close(self, patience: float) -> None:
        """Deliver what is left, and raise `DeliveryError` for all that has not arrived since the connection opened."""
        if self._closed.is_set() or self._pid != os.getpid():
            return
        self._closed.set()
        if time.monotonic() - self._gave_up_at < 5:  # It has just waited, and need not take all that time twice.
            patience = min(patience, 1)
        try:
            try:
                self.check()
            finally:
                self.journal.close()
            self.flush(patience)
        except DeliveryError as error:
            self._errors.insert(0, Trouble(str(error), is_error=True))
        finally:
            self._leave()
        self._raise_errors()

    def _raise_errors(self) -> None:
        errors, self._errors = self._errors, []
        if errors:
            raise DeliveryError(_describe(errors))

    def _has_sent_own_journal(self) -> bool:
        reader = self._courier.readers.get(self.journal.name)
        if reader is None or reader.segment is None:
            return False
        return (reader.segment.number, reader.offset) == self.journal.position

    def _claim(self) -> Lock | None:
        """Take the owner's lock. Where nothing can be written there is none, but questions can still be asked."""
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = Lock(segments.owner_path(self._folder, self._owner))
        except OSError:
            return None
        lock.acquire()
        lock.sign(self._channel.name)
        return lock

    def _leave(self) -> None:
        """Clear away the files of ended owners, apart from those that name the store for results that still wait."""
        lock, self._lock = self._lock, None
        if lock:
            lock.close()
        with suppress(OSError):
            files = segments.owner_files(self._folder)
            ended = [path for path in files if path.stem == self._owner or is_abandoned(path)]
            needed = set(map(segments.owner_of, segments.listing(self._folder)))
            for path in ended:
                if path.stem not in needed:
                    path.unlink(missing_ok=True)

    def _ship_all(self, patience: float) -> str | None:
        """Send batches until none is left. Returns None then, or else the cause of giving up."""
        deadline = time.monotonic() + patience
        cause = "the server does not answer"
        while time.monotonic() < deadline and self._busy.acquire(timeout=max(deadline - time.monotonic(), 0)):
            try:
                self._courier.adopt_orphans()
                while self._courier.carry(max(deadline - time.monotonic(), 1)):
                    deadline = time.monotonic() + patience
                return None
            except OSError as error:
                return f"cannot use {error.filename or self._folder}: {error.strerror}"
            except Error as error:
                cause = str(error)
                is_final = error.from_store and isinstance(error, AccessError)
                if is_final or not self._courier.unsent(own=True):
                    break
            finally:
                self._busy.release()
            time.sleep(_PAUSE)
            self.check()
        return cause

    def _ship_forever(self) -> None:
        pause = _PAUSE
        while not self._closed.wait(pause):
            pause = min(2 * pause + _PAUSE, _LONGEST_PAUSE)  # This holds unless a batch gets through.
            lock = self._lock
            if lock and lock.removed():
                continue  # What the folder holds now is not what was written to it.
            with suppress(Error, OSError), self._busy:
                pause = 0 if self._courier.carry(_CALL_SECONDS) else self._pause

    def _sync(self) -> None:
        """Write the segments to disk, since what has to wait for long should survive a power cut."""
        with suppress(OSError):
            for path in self._folder.glob(f"{self._owner}-*.segment"):
                with path.open("r+b") as file:
                    os.fsync(file.fileno())

    def _tell_troubles(self) -> None:
        troubles = self._courier.take_troubles()
        self._errors += [trouble for trouble in troubles if trouble.is_error]
        # Closing raises the errors, and they are warned of only if that may be far off.
        closes_soon = self._closed.is_set() or self._courier.answers_for_all
        warned = [trouble for trouble in troubles if not (trouble.is_error and closes_soon)]
        if warned:
            self._warn(_describe(warned))

    def _warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            warnings.warn(for_terminal(text), stacklevel=6)


def _describe(troubles: list[Trouble]) -> str:
    """A line for each trouble, and then each piece of advice once."""
    texts = list(dict.fromkeys(trouble.text for trouble in troubles))
    if len(texts) > _TROUBLES_SHOWN:
        texts[_TROUBLES_SHOWN:] = [f"… and {len(texts) - _TROUBLES_SHOWN:,} more like these"]
    advice = dict.fromkeys(trouble.advice for trouble in troubles if trouble.advice)
    return "\n".join([*texts, *advice])


def _pause_for_fork() -> None:
    """Hold up all shipping, because gRPC prepares for a fork only while no call is under way."""
    for shipper in list(_SHIPPERS):
        if shipper._busy.acquire(timeout=1):
            _PAUSED.append(shipper)


def _resume() -> None:
    with suppress(IndexError):
        while True:
            _PAUSED.pop()._busy.release()


_SHIPPERS: WeakSet[Shipper] = WeakSet()
_PAUSED: list[Shipper] = []
if sys.platform != "win32":
    os.register_at_fork(before=_pause_for_fork, after_in_parent=_resume, after_in_child=_resume)
