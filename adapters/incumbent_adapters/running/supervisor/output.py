"""A solver's output, as lines and as the tail that is kept, in bounded memory."""

import os
import re

from incumbent_proto import limits
from incumbent_proto.text import hide_tokens

_COLOURS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_LINE_END = re.compile(rb"[\r\n]")
_TAIL_CHARACTERS = 8 << 10
_HELD_BYTES = 8 * _TAIL_CHARACTERS
"""Enough that a token is hidden whole before the tail is cut, whatever colours and long characters there are."""


def _text(data: bytes | bytearray) -> str:
    text = data.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n")
    return _COLOURS.sub("", text) if "\x1b" in text else text


def _lines(data: bytes | bytearray) -> list[str]:
    return [line for line in _text(data).split("\n") if line]


class SolverOutput:
    def __init__(self, streams: list[int]) -> None:
        self._all = streams
        self._partial = {stream: bytearray() for stream in streams}
        """The unfinished line of each stream that is still open."""
        self._tail = b""
        self._skipping: set[int] = set()
        """The streams that are in the middle of a line that is past the limit."""
        self.overlong: str | None = None
        """The start of the first line that was past the limit, and was skipped."""
        for stream in streams:
            os.set_blocking(stream, False)

    @property
    def streams(self) -> list[int]:
        return list(self._partial)

    @property
    def tail(self) -> str:
        return hide_tokens(_text(self._tail))[-_TAIL_CHARACTERS:].replace("\0", "")

    def read(self, stream: int) -> list[str]:
        """Return the lines that have been completed. A line ends at LF, CR or the end of the output."""
        try:
            data = os.read(stream, 1 << 16)
        except BlockingIOError:
            return []
        except OSError:  # This is how a terminal says that it has been closed.
            data = b""
        return self._take(stream, data)

    def drain(self) -> list[str]:
        """Return the rest of the lines, once every writer is dead."""
        lines = []
        for stream in self.streams:
            while stream in self._partial:
                try:
                    data = os.read(stream, 1 << 16)
                except OSError:
                    data = b""
                lines += self._take(stream, data)
        return lines

    def close(self) -> None:
        """Close the streams. The solver must be dead, since closing its terminal would hang it up."""
        for stream in self._all:
            os.close(stream)

    def _take(self, stream: int, data: bytes) -> list[str]:
        partial = self._partial[stream]
        self._tail = (self._tail + data)[-_HELD_BYTES:]
        if not data:
            del self._partial[stream]
            return _lines(partial)
        line_end = _LINE_END.search(data)
        first_end = line_end.start() if line_end else len(data)
        if len(partial) + first_end > limits.SOLUTION_BYTES:
            self.overlong = self.overlong or _text(partial[:60])
            self._skipping.add(stream)
            partial.clear()
        if stream in self._skipping:
            data = data[first_end:]
            if line_end:
                self._skipping.remove(stream)
        if not line_end:
            partial += data
            return []
        end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        lines = _lines(partial + data[:end])
        partial[:] = data[end:]
        return lines
