"""Takes a journal's folder to the store, one batch at a time. A file goes only once it is acknowledged or set aside."""

from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from incumbent.connection.channel import Channel
from incumbent.recording import places, segments, waiting
from incumbent.recording.reader import Fault, Harm, Item, PackedEvents, Reader, UnreadableError
from incumbent.recording.receipts import Receipts
from incumbent.recording.segments import Segment
from incumbent_proto import pb
from incumbent_proto.errors import AccessError, Error, UnavailableError
from incumbent_proto.locks import is_held
from incumbent_proto.text import count

_BATCH_BYTES = 6 << 20
_RUNS_NAMED = 100
_TRIES = 3
"""A batch on which the server itself fails this often is set aside, so that it does not block the journal for ever."""


class Trouble(NamedTuple):
    text: str
    is_error: bool
    """Whether results that this connection answers for have not arrived."""
    advice: str = ""


class _Part(NamedTuple):
    """One writer's share of a batch."""

    reader: Reader
    listed: list[Segment]
    is_done: bool
    """Whether the writer has ended, and this is the last of its results."""
    faults: list[Fault]
    reports: slice
    """Where its reports stand in the batch."""


@dataclass
class _Load:
    """A batch, with what is needed to move on once the store has acknowledged it."""

    batch: pb.RecordRequest = field(default_factory=pb.RecordRequest)
    parts: list[_Part] = field(default_factory=list)
    size: int = 0


class Courier:
    """Carries what `owner` writes and what ended connections have left. One thread uses it at a time."""

    def __init__(self, channel: Channel, folder: Path, owner: str, *, is_alone: bool) -> None:
        """`is_alone` says that no other process takes the owner's segments."""
        self._channel = channel
        self._folder = folder
        self._owner = owner
        self._is_alone = is_alone
        self._owners = {owner}
        self.answers_for_all = False
        """Whether it is an error here if the results of other owners do not arrive."""
        self.has_seen_own = False
        """Whether the owner has ever had a segment in the folder."""
        self.readers: dict[str, Reader] = {}
        """For each writer, the place up to which the store has acknowledged its segments."""
        self._troubles: dict[Trouble, None] = {}
        self._faults: set[Fault] = set()
        self._receipts = Receipts()
        self._failures = 0

    def adopt_orphans(self) -> None:
        """From now on, also carry the segments of the owners that have ended."""
        owners = set(map(segments.owner_of, segments.listing(self._folder)))
        for owner in owners - self._owners:
            if not is_held(segments.owner_path(self._folder, owner)):
                self._owners.add(owner)

    def unsent(self, *, own: bool) -> set[str]:
        """The runs with something unacknowledged: those that this connection answers for, or else the others."""
        runs: set[str] = set()
        for writer, listed in self._listing().items():
            if self._answers_for(writer) == own:
                try:
                    runs.update(waiting.runs_in(self._unsent_items(writer, listed)))
                except UnreadableError as error:
                    self._tell(str(error), is_error=own)
        return runs

    def carry(self, timeout: float) -> bool:
        """Send one batch, and return whether more is to be sent."""
        load = self._gather()
        if load.size or load.batch.gone:
            response = self._send(load.batch, timeout)
            if self._receipts.is_from_new_server(response):
                # A restored store lacks what it has acknowledged, and the segments that are left may still hold that.
                for reader in self.readers.values():
                    reader.go_to(reader.segment)
                return True
            own = [part.reports for part in load.parts if self._answers_for(part.reader.writer)]
            self._take_response(load.batch, response, own)
        for part in load.parts:
            self._advance(part)
        if load.size > _BATCH_BYTES:
            return True
        if self._receipts.need_checking:
            self._check_receipts(timeout)
        return False

    def carry_refused(self, path: Path, timeout: float) -> None:
        """Send again a batch that the store has refused."""
        batch = waiting.read_refused(path)
        if batch is None:
            self._note_fault(Fault(path, Harm.FRAMES), own=True)
            self._set_aside(path)
        else:
            self._take_response(batch, self._send(batch, timeout), [slice(None)])
            path.unlink(missing_ok=True)

    def take_troubles(self) -> list[Trouble]:
        """What has gone wrong since the last call. Another thread may be carrying meanwhile."""
        troubles = list(self._troubles)
        for trouble in troubles:
            self._troubles.pop(trouble, None)
        return troubles

    def _tell(self, text: str, *, is_error: bool, advice: str = "") -> None:
        self._troubles[Trouble(text, is_error, advice)] = None

    def _unsent_items(self, writer: str, listed: list[Segment]) -> Iterator[Item]:
        """A writer's unsent items. Losses among them are told, since what cannot be read would pass for delivered."""
        for item in self._reader(writer).read(listed, ended=False):
            if isinstance(item, Fault) and item.loses_results and item not in self._faults:
                self._tell(f"the journal {item.path} {item.harm.value}", is_error=self._answers_for(writer))
            yield item

    def _listing(self) -> dict[str, list[Segment]]:
        # A writer is not forgotten just because its files have vanished.
        found: dict[str, list[Segment]] = {writer: [] for writer in self.readers} | segments.listing(self._folder)
        found = {writer: listed for writer, listed in found.items() if segments.owner_of(writer) in self._owners}
        self.has_seen_own |= self._owner in map(segments.owner_of, found)
        return found

    def _answers_for(self, writer: str) -> bool:
        return self.answers_for_all or segments.owner_of(writer) == self._owner

    def _reader(self, writer: str) -> Reader:
        """A copy of the writer's reader, so that its place stays where it is until the store has acknowledged."""
        is_alone = self._is_alone and segments.owner_of(writer) == self._owner
        return copy(self.readers.get(writer)) or Reader(self._folder, writer, is_alone)

    def _gather(self) -> _Load:
        """Read the next batch from the writers' segments."""
        load = _Load()
        found = self._listing()
        # All that a writer has written is there once its lock is free, so the folder is listed again after that.
        ended = {writer for writer in found if not is_held(segments.lock_path(self._folder, writer))}
        if ended:
            again = segments.listing(self._folder)
            found = {writer: again.get(writer, []) for writer in found}
        for writer, listed in found.items():
            if load.size > _BATCH_BYTES:
                break
            reader = self._reader(writer)
            before = len(load.batch.reports)
            faults: list[Fault] = []
            try:
                is_done = _pack(reader.read(listed, ended=writer in ended), load, faults) and writer in ended
            except UnreadableError as error:
                is_done = False
                self._tell(str(error), is_error=self._answers_for(writer))
            if is_done:
                load.batch.gone.append(segments.recorder_of(writer))
            reports = slice(before, len(load.batch.reports))
            load.parts.append(_Part(reader=reader, listed=listed, is_done=is_done, faults=faults, reports=reports))
        return load

    def _send(self, batch: pb.RecordRequest, timeout: float) -> pb.RecordResponse:
        try:
            response: pb.RecordResponse = self._channel.call("Record", batch, timeout=timeout)[0]
        except Error as error:
            if not error.from_store or isinstance(error, AccessError | UnavailableError):
                raise
            self._failures += 1
            if self._failures < _TRIES or not batch.reports:
                raise
            refusals = [pb.Remark(run=run, text=str(error)) for run in {report.run for report in batch.reports}]
            response = pb.RecordResponse(refusals=refusals)
        self._failures = 0
        return response

    def _take_response(self, batch: pb.RecordRequest, response: pb.RecordResponse, own: list[slice]) -> None:
        """Act on refusals and warnings. `own` says which reports of the batch this connection answers for."""
        refusals = {remark.run: remark.text for remark in response.refusals}
        own_reports = [report for part in own for report in batch.reports[part]]
        if refusals:
            self._keep_refused(batch, refusals, {report.run for report in own_reports})
        for remark in response.warnings:
            self._tell(remark.text, is_error=False)
        self._receipts.add([each.run for each in own_reports if each.HasField("end") and each.run not in refusals])

    def _keep_refused(self, batch: pb.RecordRequest, refusals: dict[str, str], own: set[str]) -> None:
        reports = [report for report in batch.reports if report.run in refusals]
        kept = pb.RecordRequest(recorders=batch.recorders, reports=reports, gone=batch.gone)
        aside = waiting.write_refused(self._folder, kept).parent
        by_cause: dict[tuple[str, bool], list[str]] = {}
        for run, cause in refusals.items():
            by_cause.setdefault((cause, run in own), []).append(run)
        again = places.command(self._folder, self._channel.name, "--refused")
        advice = (
            f"What was refused is kept in {aside}. If the cause cannot be mended, make those runs again and delete "
            f"that folder. If it can, then send them again:\n  {again}"
        )
        for (cause, is_own), runs in by_cause.items():
            self._tell(f"the store refused {_name_runs(runs)}: {cause}", is_error=is_own, advice=advice)

    def _check_receipts(self, timeout: float) -> None:
        lost = self._receipts.lost(lambda request: self._channel.call("Record", request, timeout=timeout)[0])
        if lost:
            text = (
                f"the store no longer has {_name_runs(lost)} that it had acknowledged, "
                "as after a restore from a backup; make them again"
            )
            self._tell(text, is_error=True)

    def _advance(self, part: _Part) -> None:
        """Take the reader's new place, and clear away the files behind it."""
        writer = part.reader.writer
        self.readers[writer] = part.reader
        copies = [Fault(each.path, Harm.COPY) for each in part.listed if each.is_copy and part.is_done]
        for fault in (*part.faults, *copies):
            if fault.loses_results or Fault(fault.path, Harm.FRAMES) not in part.faults:
                self._note_fault(fault, own=self._answers_for(writer))
        faulty = {fault.path for fault in self._faults}
        behind = part.listed if part.is_done else part.reader.passed(part.listed)
        # The lock is changed first, because it says which segments must be there.
        if part.is_done:
            segments.lock_path(self._folder, writer).unlink(missing_ok=True)
        elif behind and part.reader.segment:
            segments.note_delivered(self._folder, writer, part.reader.segment.number)
        for segment in behind:
            if segment.path in faulty:
                self._set_aside(segment.path)
            else:
                segment.path.unlink(missing_ok=True)
        if part.is_done:
            segments.draft_path(self._folder, writer).unlink(missing_ok=True)
            del self.readers[writer]

    def _note_fault(self, fault: Fault, *, own: bool) -> None:
        if fault in self._faults:
            return
        self._faults.add(fault)
        text = f"the journal {fault.path} {fault.harm.value}"
        if fault.harm is not Harm.MISSING:
            text += f". Its sound part has been sent, and it is set aside in {self._folder / segments.DAMAGED}"
        if fault.loses_results:
            text += ". Runs in it may be lost: `incumbent run` makes planned ones again"
        self._tell(text, is_error=own and fault.loses_results)

    def _set_aside(self, path: Path) -> None:
        aside = self._folder / segments.DAMAGED
        aside.mkdir(mode=0o700, exist_ok=True)
        with suppress(FileNotFoundError):  # Another connection was faster.
            path.replace(aside / path.name)


def _pack(items: Iterator[Item], load: _Load, faults: list[Fault]) -> bool:
    """Add items until the batch is full, and return whether that was all of them."""
    batch = load.batch
    for item in items:
        if isinstance(item, bytes):
            load.size += batch.MergeFromString(item)
        elif isinstance(item, PackedEvents):
            batch.reports.add(run=item.run, first=item.first, events=item.packed)
            load.size += len(item.packed)
        else:
            faults.append(item)
        if load.size > _BATCH_BYTES:
            return False
    return True


def _name_runs(runs: list[str]) -> str:
    """Like "2 runs (1f0c22ab, 90e1d3c4)", with ids as long as `incumbent runs` shows them."""
    more = f", and {len(runs) - _RUNS_NAMED:,} more" if len(runs) > _RUNS_NAMED else ""
    return f"{count(len(runs), 'run')} ({', '.join(run[:8] for run in runs[:_RUNS_NAMED])}{more})"
