"""Finds the results on this machine that no process is delivering, and says how to deliver them."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from google.protobuf.message import DecodeError

from incumbent.recording import places, segments
from incumbent.recording.reader import Item, PackedEvents, Reader, UnreadableError
from incumbent_proto import limits, pb
from incumbent_proto.locks import is_held
from incumbent_proto.text import count


@dataclass(frozen=True)
class Waiting:
    """What one journal's folder holds."""

    folder: Path
    store: str | None
    """The store that the results were recorded for, where that is known."""
    runs: int
    """How many runs wait. The store may have some of them already."""
    experiments: set[str]
    unreadable: int
    """How many writers have left files that hold no run which can be read."""
    living: int
    """How many writers belong to running processes, which deliver their own results."""
    refused: list[Path]
    damaged: list[Path]

    @property
    def waits(self) -> bool:
        """Whether the folder holds anything that is still to be delivered."""
        return bool(self.runs or self.unreadable)

    def describe(self, here: str | None = None) -> str:
        """Say what the folder holds, and what to do about it.

        `here` is a store that the results may be meant for, even if they were recorded under another name.
        """
        lines = []
        if self.waits:
            what = f"Results of up to {count(self.runs, 'run')}" if self.runs else "Files that could not be read"
            if self.experiments:
                what += f" of {', '.join(map(repr, sorted(self.experiments))):.200}"
            lines += [f"{what} wait in {self.folder}. To deliver them:"]
            lines += [f"  {places.command(self.folder, here or self.store)}"]
            if here and self.store not in (None, here):
                lines += [f"They were recorded for {self.store}. If that is another store, name it instead."]
        if self.living:
            lines += [f"A running process has recorded into {self.folder}. It delivers that, or says why it cannot."]
        if self.refused:
            aside = self.folder / segments.REFUSED
            lines += [f"Runs that were refused are kept in {aside}, until you delete that folder or send them again:"]
            lines += [f"  {places.command(self.folder, here or self.store, '--refused')}"]
        lines += [f"The damaged file {path} is set aside. Its sound part has been sent." for path in self.damaged]
        return "\n".join(lines)


def survey(folders: Iterable[Path], owner: str = "") -> list[Waiting]:
    """Those of the folders that hold anything, apart from what the connection `owner` has recorded."""
    found = []
    for folder in folders:
        with suppress(OSError):
            each = _look_into(folder, owner)
            if each.waits or each.living or each.refused or each.damaged:
                found.append(each)
    return found


def runs_in(items: Iterable[Item]) -> dict[str, str]:
    """The id of each run, with its experiment if its start is among the items."""
    runs: dict[str, str] = {}
    for item in items:
        if isinstance(item, PackedEvents):
            runs.setdefault(item.run, "")
        elif isinstance(item, bytes):
            for report in pb.RecordRequest.FromString(item).reports:
                runs[report.run] = report.start.experiment or runs.get(report.run, "")
    return runs


def refused_files(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"{segments.REFUSED}/*.batch"))


def write_refused(folder: Path, batch: pb.RecordRequest) -> Path:
    """Keep a batch that the store has refused. It is on disk when this returns, so that its segments may go."""
    aside = folder / segments.REFUSED
    aside.mkdir(mode=0o700, exist_ok=True)
    draft = aside / f"{time.time_ns()}.new"
    try:
        with draft.open("wb") as file:
            file.write(batch.SerializeToString())
            file.flush()
            os.fsync(file.fileno())
        return draft.replace(draft.with_suffix(".batch"))
    finally:
        draft.unlink(missing_ok=True)


def read_refused(path: Path) -> pb.RecordRequest | None:
    """The batch in a file of `write_refused`, or None if that is damaged."""
    if not 0 < path.stat().st_size <= limits.MESSAGE_BYTES:
        return None
    try:
        return pb.RecordRequest.FromString(path.read_bytes())
    except DecodeError:
        return None


def _look_into(folder: Path, own: str) -> Waiting:
    runs: dict[str, str] = {}
    unreadable = living = 0
    store = segments.store_of(folder, own)
    for writer, listed in segments.listing(folder).items():
        owner = segments.owner_of(writer)
        if owner == own:
            continue
        if is_held(segments.owner_path(folder, owner)) or is_held(segments.lock_path(folder, writer)):
            living += 1
            continue
        store = store or segments.store_of(folder, owner)
        try:
            found = runs_in(Reader(folder, writer, is_alone=False).read(listed, ended=True))
        except UnreadableError:
            found = {}
        runs |= found
        if not found:
            unreadable += 1
    return Waiting(
        folder=folder,
        store=store,
        runs=len(runs),
        experiments=set(runs.values()) - {""},
        unreadable=unreadable,
        living=living,
        refused=refused_files(folder),
        damaged=sorted(folder.glob(f"{segments.DAMAGED}/*")),
    )
