"""An event's fields, and the bytes that stand for it in a journal and on the wire."""

import math
import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple


class Event(NamedTuple):
    """An improvement of a run's objective or bound, and when it came. NaN stands for a field that is absent."""

    seconds: float = math.nan
    evaluations: float = math.nan
    objective: float = math.nan
    bound: float = math.nan


EVENT_FIELDS = Event._fields
EVENT = struct.Struct(f"<{len(EVENT_FIELDS)}d")
"""A packed event is its fields in order, as little-endian doubles. Journals hold this layout, so it cannot change."""
EVENT_DTYPE = [(name, "<f8") for name in EVENT_FIELDS]
"""The same layout as NumPy takes it, for reading or writing many events by the names of their fields."""


def pack_events(events: Iterable[Event]) -> bytes:
    return b"".join([EVENT.pack(*event) for event in events])


def unpack_events(packed: bytes) -> Iterator[Event]:
    return map(Event._make, EVENT.iter_unpack(packed))


def count_events(packed: bytes) -> int:
    return len(packed) // EVENT.size
