"""Finds the results on this machine that no process is delivering, and says how to deliver them."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from google.protobuf.message import DecodeError

from incumbent import places, segments
from incumbent.reader import Events, Item, Reader, UnreadableError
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
    refused: list[Path]
    damaged: list[Path]

    @property
    def waits(self) -> bool:
        return bool(self.runs or self.unreadable)

    def describe(self, here: str | None = None) -> str:
        """`here` is a store that the results may be meant for, even if they were recorded under another name."""
        lines = []
        if self.waits:
            what = f"Results of up to {count(self.runs, 'run')}" if self.runs else "Files that could not be read"
            if self.experiments:
                what += f" of {', '.join(map(repr, sorted(self.experiments))):.200}"
            lines += [f"{what} wait in {self.folder}. To deliver them:"]
            lines += [f"  {places.command(self.folder, here or self.store)}"]
            if here and self.store not in (None, here):
                lines += [f"They were recorded for {self.store}. If that is another store, name it instead."]
        if self.refused:
            lines += [f"Runs that were refused are kept in {self.folder / segments.REFUSED}. To send them again:"]
            lines += [f"  {places.command(self.folder, here or self.store, '--refused')}"]
        lines += [f"The damaged file {path} is set aside. Its sound part has been sent." for path in self.damaged]
        return "\n".join(lines)


def survey(folders: Iterable[Path]) -> list[Waiting]:
    """Those of the folders that hold anything. What a living process writes or will deliver is left out."""
    found = []
    for folder in folders:
        with suppress(OSError):
            each = _look_into(folder)
            if each.waits or each.refused or each.damaged:
                found.append(each)
    return found


def runs_in(items: Iterable[Item]) -> dict[str, str]:
    """The id of each run, with its experiment if its start is among the items."""
    runs: dict[str, str] = {}
    for item in items:
        if isinstance(item, Events):
            runs.setdefault(item.run, "")
        elif isinstance(item, bytes):
            for report in pb.RecordRequest.FromString(item).reports:
                runs[report.run] = report.start.experiment or runs.get(report.run, "")
    return runs


def refused_files(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"{segments.REFUSED}/*.batch"))


def read_refused(path: Path) -> pb.RecordRequest | None:
    """None if the file is damaged."""
    if not 0 < path.stat().st_size <= limits.MESSAGE_BYTES:
        return None
    try:
        return pb.RecordRequest.FromString(path.read_bytes())
    except DecodeError:
        return None


def _look_into(folder: Path) -> Waiting:
    runs: dict[str, str] = {}
    unreadable = 0
    store = str(folder.parent) if folder.name == "journal" else None
    for writer, listed in segments.listing(folder).items():
        owner = segments.owner_path(folder, segments.owner_of(writer))
        if is_held(owner) or is_held(segments.lock_path(folder, writer)):
            continue
        with suppress(OSError), owner.open("rb") as file:
            store = store or os.fsdecode(file.read(4096)) or None
        try:
            own = runs_in(Reader(folder, writer, is_alone=False).read(listed, ended=True))
        except UnreadableError:
            own = {}
        runs |= own
        if not own:
            unreadable += 1
    damaged = sorted(folder.glob(f"{segments.DAMAGED}/*"))
    return Waiting(folder, store, len(runs), set(runs.values()) - {""}, unreadable, refused_files(folder), damaged)
