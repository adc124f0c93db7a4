"""Reads one writer's journal while it is being written."""

import mmap
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from incumbent.journal import EVENTS, FRAME, MAGIC, MESSAGE, START, TRACE
from incumbent_proto.errors import DeliveryError
from incumbent_proto.messages import EVENT


class Events(NamedTuple):
    run: str
    first: int
    packed: bytes


def segments(folder: Path, writer: str = "*") -> dict[str, list[Path]]:
    """The segments of each writer, in order. A listing can miss a file that is new, so gaps are filled."""
    numbers: dict[str, list[int]] = {}
    for path in folder.glob(f"{writer}.[0-9]*.segment"):
        name, number, _ = path.name.rsplit(".", 2)
        numbers.setdefault(name, []).append(int(number))
    return {
        name: [folder / f"{name}.{number:08}.segment" for number in range(min(found), max(found) + 1)]
        for name, found in sorted(numbers.items())
    }


@dataclass(slots=True)
class Reader:
    """A place in a writer's segments. Copy it to be able to go back."""

    segment: str = ""
    frame: int = START
    offset: int = START
    """How far it has read. That is inside the frame at `frame`, if that frame may still grow."""

    def read(self, path: Path) -> Iterator[bytes | Events]:
        """The messages and events of a segment that have not been read yet."""
        if path.name < self.segment:
            return
        if path.name > self.segment:
            self.segment, self.frame, self.offset = path.name, START, START
        base, data = self.frame, b""
        # Another connection may have delivered the file, and its writer may not have filled it yet.
        with (
            suppress(FileNotFoundError, ValueError, TypeError),
            path.open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped,
        ):
            if mapped[: len(MAGIC)].strip(b"\0") not in (MAGIC, b""):
                raise DeliveryError(f"{path} is not a journal that this version of Incumbent can read")
            with memoryview(mapped)[len(MAGIC) : START].cast("Q") as header:
                complete = header[0]
            if complete > self.offset:
                data = mapped[base:complete]
        at, seen = 0, self.offset - base
        while at + FRAME.size <= len(data):
            kind, length = FRAME.unpack_from(data, at)
            start = at + FRAME.size
            end = min(start + length, len(data))
            self.frame, at = base + at, end + 7 & -8
            self.offset = base + at
            if kind == MESSAGE:
                self.frame = self.offset
                yield data[start:end]
            elif kind == EVENTS:
                run, first = TRACE.unpack_from(data, start)
                start += TRACE.size
                skipped = max(seen - start, 0)
                if start + skipped < end:
                    yield Events(run.decode(), first + skipped // EVENT.size, data[start + skipped : end])
            else:
                return  # The machine lost power before this page reached the disk.

    def discard(self, paths: list[Path]) -> None:
        """Delete the segments that it has left behind."""
        for path in paths:
            if path.name < self.segment:
                path.unlink(missing_ok=True)
