"""Reads journals, also while they are being written."""

import mmap
import os
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from incumbent.recording import segments
from incumbent.recording.frames import CONTINUED, DAMAGE, EVENTS, MESSAGE, START, TRACE, Contents, padded
from incumbent.recording.segments import Segment
from incumbent_proto.errors import DeliveryError
from incumbent_proto.events import EVENT


class PackedEvents(NamedTuple):
    """Consecutive events of one run."""

    run: str
    first: int
    """How many of the run's events come before these."""
    packed: bytes


class Harm(Enum):
    """What is wrong with a file, as the end of a sentence about it."""

    HEADER = "has a damaged header"
    COPY = "is a stray copy"
    FRAMES = "is damaged or cut short"
    MISSING = "has been removed"


class Fault(NamedTuple):
    path: Path
    harm: Harm

    @property
    def loses_results(self) -> bool:
        return self.harm in (Harm.FRAMES, Harm.MISSING)


class UnreadableError(DeliveryError):
    """A segment that may well be sound, so it must stay where it is."""


Item = bytes | PackedEvents | Fault
"""What reading gives. Bytes are a serialised message."""


@dataclass(slots=True)
class Reader:
    """A place in one writer's segments. Copy it to be able to go back."""

    folder: Path
    writer: str
    is_alone: bool
    """Whether no other process delivers this writer's segments, so that any that is missing is lost."""
    segment: Segment | None = None
    frame: int = START
    offset: int = START
    """How far it has read. That is inside the frame at `frame`, if that frame may still grow."""
    is_continued: bool = False
    """Whether it has read to the frame that says that another segment follows."""

    def read(self, listed: list[Segment], *, ended: bool) -> Iterator[Item]:
        """What has not been read yet. `ended` says that the writer had ended before its segments were `listed`."""
        ahead = [each for each in listed if ended or not each.is_copy]
        wanted = 0
        if self.segment:
            ahead = [each for each in ahead if each >= self.segment]
            wanted = self.segment.number + 1 if self.is_continued else self.segment.number
        for segment, following in zip_longest(ahead, ahead[1:]):
            if segment.number > wanted:
                if not ended and self._path(wanted).exists():
                    return  # A listing can miss a file that is new.
                yield from self._missing(segment.number - 1)
            if segment != self.segment:
                self.go_to(segment)
            is_last = following is None or following.number == segment.number
            yield from self._read_segment(segment, ended=ended, is_last=is_last)
            wanted = segment.number + 1
        if not ahead and (ended or not self.is_continued):
            yield from self._missing(max(wanted, segments.first_undelivered(self.folder, self.writer) or 0))
        elif ended and self.is_continued and not segments.draft_path(self.folder, self.writer).exists():
            yield from self._missing(wanted)

    def go_to(self, segment: Segment | None) -> None:
        """Go to the start of a segment."""
        self.segment = segment
        self.frame = self.offset = START
        self.is_continued = False

    def passed(self, listed: list[Segment]) -> list[Segment]:
        """The segments that it has read and left behind."""
        return [each for each in listed if self.segment and each.number < self.segment.number and not each.is_copy]

    def _path(self, number: int) -> Path:
        return segments.segment_path(self.folder, self.writer, number)

    def _missing(self, number: int) -> Iterator[Fault]:
        """The fault for a segment that is not there, unless another process may have delivered it."""
        if self.is_alone or self._is_undelivered(number):
            yield Fault(self._path(number), Harm.MISSING)

    def _is_undelivered(self, number: int) -> bool:
        first = segments.first_undelivered(self.folder, self.writer)
        if first is not None:
            return number >= first
        # The first format does not say what has been delivered, but its segments are deleted in order.
        return self.segment is not None and self.segment.path.exists()

    def _read_segment(self, segment: Segment, *, ended: bool, is_last: bool) -> Iterator[Item]:
        path = segment.path
        is_finished = ended or not is_last
        try:
            with path.open("rb") as file:
                is_stub = os.fstat(file.fileno()).st_size < START
                data = None if is_stub else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except FileNotFoundError:
            yield from self._missing(segment.number)
            return
        except OSError as error:
            raise UnreadableError(f"cannot read the journal {path}: {error.strerror}") from None
        if segment.is_copy:
            yield Fault(path, Harm.COPY)
        if data is None:
            if is_finished:
                yield Fault(path, Harm.FRAMES)
            return
        with data:
            contents = Contents(data)
            if contents.is_from_later_release:
                raise UnreadableError(f"the journal {path} is from a later release; upgrade Incumbent to deliver it")
            if not contents.has_sound_magic:
                yield Fault(path, Harm.HEADER)
            if not contents.has_sound_length and (ended or contents.has_seals):
                yield Fault(path, Harm.FRAMES)
            if contents.has_sound_length or is_finished:
                yield from self._read_frames(path, data, contents, finished=is_finished)
        if contents.has_seals and not is_last and not self.is_continued and not segment.is_copy:
            yield Fault(path, Harm.FRAMES)

    def _read_frames(self, path: Path, data: mmap.mmap, contents: Contents, *, finished: bool) -> Iterator[Item]:
        for kind, at, start, end in contents.frames(self.frame, finished=finished):
            seen = self.offset
            self.offset = padded(end)
            self.frame = at if kind == EVENTS else self.offset
            if kind == MESSAGE:
                yield data[start:end]
            elif kind == EVENTS:
                run, first = TRACE.unpack_from(data, start)
                start += TRACE.size
                skipped = max(seen - start, 0)
                if start + skipped < end:
                    yield PackedEvents(run.decode(), first + skipped // EVENT.size, data[start + skipped : end])
            elif kind == CONTINUED:
                self.is_continued = True
            elif kind == DAMAGE:
                yield Fault(path, Harm.FRAMES)


class Drain:
    """Empties a private journal, which nothing ships."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.readers: dict[str, Reader] = {}

    def items(self) -> Iterator[bytes | PackedEvents]:
        """What has been written since the last call."""
        for writer, listed in segments.listing(self._folder).items():
            reader = self.readers.setdefault(writer, Reader(self._folder, writer, is_alone=True))
            for item in reader.read(listed, ended=False):
                if isinstance(item, Fault):
                    raise DeliveryError(f"the journal {item.path} {item.harm.value}")
                yield item
            for segment in reader.passed(listed):
                segment.path.unlink()
