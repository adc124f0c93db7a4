"""The layout of a journal's segment, and how its sound frames are told from damage.

A segment is a magic word, the offset up to which it is complete, and then frames, each padded to 8 bytes. A frame is
its kind and a mark, a seal (the payload's length and CRC-32), and the payload. Only the last frame may lack
its seal, while events are still being added. After damage, reading goes on at the next mark.

In the first format, a frame is only its kind, its length and its payload. Damage is known there by what it looks like.
"""

import re
import struct
from collections.abc import Iterator
from mmap import mmap
from typing import NamedTuple
from zlib import crc32

from google.protobuf.message import DecodeError

from incumbent_proto import pb
from incumbent_proto.events import EVENT

MAGIC = b"INCJRNL2"
FIRST_MAGIC = b"INCJRNL1"
START = 16
"""Where the first frame stands."""

MESSAGE = 1
"""The payload is a serialised message."""
EVENTS = 2
"""The payload is a `TRACE` and that run's next events."""
CONTINUED = 3
"""The segment ends here, and there is a next one."""
DAMAGE = 0
"""Not a frame, but a stretch that cannot be read."""

MARK = b"\xf5INC\xc1\xf7\x7f"
"""No text has these bytes, and no event does, since with a kind before them they are a signalling NaN."""
HEAD = struct.Struct("<B7sQ")
GROWING = 2**64 - 1
"""In place of a seal: the frame reaches to the complete offset."""
TRACE = struct.Struct("<24sQ")
"""A run's id, and how many of its events come before."""

_PIECE = 5120
"""For more bytes, `crc32` lets go of the interpreter. A solver's thread that does so often starves the shipper's."""
_FIRST_HEAD = struct.Struct("<II")
_FIRST_GROWING = 2**32 - 1
_FIRST_CANDIDATE = re.compile(rb"[\x01\x02]\0\0\0")
_RUN_ID = re.compile(rb"[0-9a-f]{24}")
_BLANK = bytes(2 * EVENT.size)
"""What a lost sector leaves. Two events in a row are never all zero, since each improves on the one before."""


class Frame(NamedTuple):
    kind: int
    at: int
    start: int
    """Where the payload starts."""
    end: int


def seal(kind: int, payload: bytes) -> int:
    """One word, with the payload's length in its low half and a checksum of kind and payload in its high half."""
    if len(payload) <= _PIECE:
        return len(payload) | (crc32(payload, kind) << 32)
    checksum = kind
    for start in range(0, len(payload), _PIECE):
        checksum = crc32(payload[start : start + _PIECE], checksum)
    return len(payload) | (checksum << 32)


def padded(offset: int) -> int:
    """The offset, rounded up to a multiple of 8."""
    return (offset + 7) // 8 * 8


class Contents:
    """A segment at one moment. Its writer may be adding to it."""

    def __init__(self, data: mmap) -> None:
        self._data = data
        with memoryview(data)[len(MAGIC) : START].cast("Q") as header:
            complete = header[0]  # This is one load, so the writer cannot be halfway through changing it.
        magic = data[: len(MAGIC)]
        self.is_from_later_release = bool(re.fullmatch(rb"INCJRNL[3-9]", magic))
        self.has_seals = magic == MAGIC or data.find(MARK) >= 0
        self.has_sound_magic = magic == (MAGIC if self.has_seals else FIRST_MAGIC)
        self.has_sound_length = START <= complete <= len(data) and complete == padded(complete)
        self._complete = complete if self.has_sound_length else len(data)

    def frames(self, at: int, *, finished: bool) -> Iterator[Frame]:
        """The frames from `at` on, and the damage between them.

        Once a segment is `finished`, sound frames past the complete offset count too, because a power cut can leave
        the header older than the rest.
        """
        limit = len(self._data) if finished else self._complete
        frame_at = self._sealed_frame if self.has_seals else self._first_format_frame
        while at < limit:
            frame = frame_at(at)
            if frame is None:
                frame = next(filter(None, map(frame_at, self._candidates(at, limit))), None)
                if frame or at < self._complete:
                    yield Frame(DAMAGE, at, at, frame.at if frame else self._complete // 8 * 8)
                if frame is None:
                    return
            yield frame
            at = padded(frame.end)

    def _candidates(self, after: int, limit: int) -> Iterator[int]:
        """The offsets at which a frame may start again after damage."""
        if self.has_seals:
            mark = self._data.find(MARK, after + 2, limit)
            while mark >= 0:
                yield mark - 1  # The byte of its kind comes before a frame's mark.
                mark = self._data.find(MARK, mark + 1, limit)
        else:
            places = [match.start() for match in _FIRST_CANDIDATE.finditer(self._data, after + 8, self._complete)]
            yield from (place for place in places if place == padded(place))

    def _sealed_frame(self, at: int) -> Frame | None:
        """The sound frame at this offset, if there is one."""
        data = self._data
        start = at + HEAD.size
        if start > len(data):
            return None
        kind, mark, stored_seal = HEAD.unpack_from(data, at)
        if mark != MARK:
            return None
        if stored_seal == GROWING:
            # After a power cut, a frame can look unsealed although others follow it.
            sound = kind == EVENTS and data.find(MARK, start, self._complete) < 0
            return self._unsealed_events(at, start, self._complete) if sound else None
        end = start + (stored_seal & 0xFFFFFFFF)
        if end > len(data) or seal(kind, data[start:end]) != stored_seal:
            return None
        return Frame(kind, at, start, end)

    def _first_format_frame(self, at: int) -> Frame | None:
        """The frame at this offset, if it looks sound."""
        data = self._data
        start = at + _FIRST_HEAD.size
        if start > self._complete:
            return None
        kind, length = _FIRST_HEAD.unpack_from(data, at)
        end = start + length
        if kind == EVENTS and length == _FIRST_GROWING:
            return self._unsealed_events(at, start, self._complete)
        if kind == EVENTS and length % EVENT.size == 0:
            return self._unsealed_events(at, start, min(end, self._complete))
        if kind != MESSAGE or not start < end <= self._complete or self._touches_blank(start, end):
            return None
        try:
            request = pb.RecordRequest.FromString(data[start:end])
        except DecodeError:
            return None
        return Frame(MESSAGE, at, start, end) if request.reports or request.recorders or request.gone else None

    def _unsealed_events(self, at: int, start: int, end: int) -> Frame | None:
        end -= (end - start) % EVENT.size
        if end < start + TRACE.size or not _RUN_ID.match(self._data[start : start + TRACE.size]):
            return None
        return None if self._touches_blank(start, end) else Frame(EVENTS, at, start, end)

    def _touches_blank(self, start: int, end: int) -> bool:
        """Whether a blank stretch covers any of these bytes."""
        return self._data.find(_BLANK, start, min(end + len(_BLANK) - 1, self._complete)) >= 0
