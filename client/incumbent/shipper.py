"""Delivers journals to the server, and deletes what has been acknowledged."""

import math
import os
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from pathlib import Path
from weakref import WeakSet

from incumbent.channel import Channel
from incumbent.reader import Events, Reader, segments
from incumbent_proto import pb
from incumbent_proto.errors import AccessError, DeliveryError, Error, InputError, UnavailableError
from incumbent_proto.locks import Lock, is_held

_BATCH_BYTES = 6 << 20
_PAUSE, _LONGEST_PAUSE = 0.1, 5.0
_CALL_SECONDS = 120
FOREIGN = "a worker process can record through its parent's connection, but must connect() itself to ask questions"


class Shipper:
    """Ships what its connection and that connection's children write, and what ended connections have left."""

    def __init__(self, channel: Channel, folder: Path) -> None:
        self.folder, self.owner = folder, os.urandom(8).hex()
        self._channel = channel
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._lock = Lock(folder / f"{self.owner}.owner")
        self._lock.acquire()
        self._owners = {self.owner}
        self._answerable = {self.owner}
        """The owners whose undelivered or refused results are an error here."""
        self._gave_up, self._failures = -math.inf, 0
        self._readers: dict[str, Reader] = {}
        self._warnings: list[str] = []
        self._refusals: dict[str, str] = {}
        self._busy = threading.Lock()
        self._closed = threading.Event()
        self._pid = os.getpid()
        self._adopt_orphans()
        _SHIPPERS.add(self)
        threading.Thread(target=self._ship_forever, name="incumbent-shipper", daemon=True).start()

    def flush(self, patience: float) -> None:
        """Deliver all that has been written, retrying for `patience` seconds."""
        if self._pid != os.getpid():
            raise InputError(FOREIGN)
        deadline = time.monotonic() + patience
        cause: object = "the server does not answer"
        while (left := deadline - time.monotonic()) > 0 and self._busy.acquire(timeout=left):
            try:
                self._adopt_orphans()
                while self._ship(max(deadline - time.monotonic(), 1)):
                    deadline = time.monotonic() + patience
                self._warn()
                return
            except Error as error:
                cause = error
                if isinstance(error, AccessError) or not self._waiting():
                    break
            finally:
                self._busy.release()
            time.sleep(_PAUSE)
        self._gave_up = time.monotonic()
        if waiting := self._waiting():
            raise DeliveryError(
                f"{self._describe(waiting)} not delivered: {cause}\n"
                f"They wait in {self.folder}, and the next connection from this machine delivers them."
            )

    def deliver(self, patience: float, *, refused: bool) -> None:
        """As `flush`, but what ended connections have left counts as this one's own."""
        self._answerable = self._owners
        for path in sorted(self.folder.glob("refused/*.batch")) if refused else ():
            with self._busy:
                self._send(
                    batch := pb.RecordRequest.FromString(path.read_bytes()), patience, {range(len(batch.reports))}
                )
            path.unlink()
        self.flush(patience)

    def close(self, patience: float) -> None:
        if self._closed.is_set() or self._pid != os.getpid():
            return
        self._closed.set()
        try:
            self.flush(
                min(patience, 1) if time.monotonic() - self._gave_up < 5 else patience
            )  # Not all that time twice.
        finally:
            self._lock.close(remove=True)
        if self._refusals:
            raise DeliveryError(
                f"the store refused {len(self._refusals):,} run(s): {next(iter(self._refusals.values()))}\n"
                f"They are kept in {self.folder / 'refused'}, and `incumbent deliver --refused` sends them again."
            )

    def _waiting(self) -> dict[str, list[Path]]:
        """The segments with something that the server has not acknowledged."""
        own = {
            name: paths for name, paths in segments(self.folder).items() if name.partition("-")[0] in self._answerable
        }
        return {name: paths for name, paths in own.items() if any(self._unsent(name, paths))}

    def _unsent(self, name: str, paths: list[Path]) -> Iterator[bytes | Events]:
        reader = copy(self._readers.get(name, Reader()))
        return (item for path in paths for item in reader.read(path))

    def _describe(self, waiting: dict[str, list[Path]]) -> str:
        items = (item for name, paths in waiting.items() for item in self._unsent(name, paths))
        reports = ([item] if isinstance(item, Events) else pb.RecordRequest.FromString(item).reports for item in items)
        return f"results of {len({report.run for each in reports for report in each}):,} run(s) are"

    def _adopt_orphans(self) -> None:
        owners = {path.name[: len(self.owner)] for path in self.folder.glob("*.*")}
        for owner in owners - self._owners:
            if not is_held(lock := self.folder / f"{owner}.owner"):
                lock.unlink(missing_ok=True)
                self._owners.add(owner)

    def _ship_forever(self) -> None:
        pause = _PAUSE
        while not self._closed.wait(pause):
            try:
                with self._busy:
                    pause = 0 if self._ship(_CALL_SECONDS) else _PAUSE
            except (Error, OSError):
                pause = min(2 * pause + _PAUSE, _LONGEST_PAUSE)

    def _ship(self, timeout: float) -> bool:
        """Send one batch. True if more is waiting."""
        batch, size = pb.RecordRequest(), 0
        advanced: list[tuple[str, Reader, list[Path], bool]] = []
        mine = set()
        for name, listed in segments(self.folder).items():
            owner, _, writer = name.partition("-")
            if owner not in self._owners or size > _BATCH_BYTES:
                continue
            # In this order: whatever a writer has written is on disk by the time that its lock is free.
            gone = not is_held(self.folder / f"{name}.lock")
            paths = segments(self.folder, name).get(name, []) if gone else listed
            reader = copy(self._readers.get(name, Reader()))
            before = len(batch.reports)
            for path in paths:
                if size > _BATCH_BYTES:
                    gone = False
                    break
                for item in reader.read(path):
                    if isinstance(item, Events):
                        batch.reports.add(run=item.run, first=item.first, events=item.packed)
                        size += len(item.packed)
                    else:
                        size += batch.MergeFromString(item)
            if owner in self._answerable:
                mine.add(range(before, len(batch.reports)))
            if gone:
                batch.gone.append(writer)
            advanced.append((name, reader, paths, gone))
        if size or batch.gone:
            self._send(batch, timeout, mine)
        for name, reader, paths, gone in advanced:
            self._readers[name] = reader
            reader.discard(paths)
            if gone:
                del self._readers[name]
                for path in (*paths, self.folder / f"{name}.lock"):
                    path.unlink(missing_ok=True)
        return size > _BATCH_BYTES

    def _send(self, batch: pb.RecordRequest, timeout: float, mine: set[range]) -> None:
        try:
            (response,) = self._channel.call("Record", batch, timeout=timeout)
            refusals = {remark.run: remark.text for remark in response.refusals}
            self._warnings += [remark.text for remark in response.warnings]
        except (AccessError, UnavailableError):
            raise
        except Error as error:
            # A batch on which the server fails again and again must not block the journal for ever.
            self._failures += 1
            if not isinstance(error, InputError) and self._failures < 3:
                raise
            refusals = {report.run: str(error) for report in batch.reports}
        self._failures = 0
        if refusals:
            refused = pb.RecordRequest(
                recorders=batch.recorders, reports=[report for report in batch.reports if report.run in refusals]
            )
            (aside := self.folder / "refused").mkdir(exist_ok=True)
            (aside / f"{time.time_ns()}.batch").write_bytes(refused.SerializeToString())
            own = {batch.reports[index].run for indexes in mine for index in indexes}
            for run, text in refusals.items():
                if run in own:
                    self._refusals.setdefault(run, text)
                self._warnings.append(f"a run was refused, and is kept in {aside}: {text}")

    def _warn(self) -> None:
        waiting, self._warnings = list(dict.fromkeys(self._warnings)), []
        for text in waiting[:5]:
            warnings.warn(text + (f" (one of {len(waiting):,} warnings)" if len(waiting) > 5 else ""), stacklevel=5)


def _pause_for_fork() -> None:
    """gRPC prepares for a fork only while no call is under way."""
    _PAUSED.extend(shipper for shipper in list(_SHIPPERS) if shipper._busy.acquire(timeout=1))


def _resume() -> None:
    with suppress(IndexError):
        while True:
            _PAUSED.pop()._busy.release()


_SHIPPERS: WeakSet[Shipper] = WeakSet()
_PAUSED: list[Shipper] = []
if sys.platform != "win32":
    os.register_at_fork(before=_pause_for_fork, after_in_parent=_resume, after_in_child=_resume)
