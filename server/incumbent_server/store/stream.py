"""Deals the instance stream."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count
from typing import NamedTuple

import msgspec

from incumbent_proto.seeds import seed_for


class Protections(msgspec.Struct, frozen=True):
    """As `pb.Protections`."""

    warm_up: bool = False
    pin: bool = False


class Design(msgspec.Struct):
    """As `pb.Design`, with the protections of the planned runs. It is stored as JSON."""

    seed: int = 1
    pool: list[str] = []
    generated: bool = False
    runs: int = 0
    repeats: int = 0
    fixed: dict[str, str] = {}
    protections: Protections = Protections()

    @property
    def size(self) -> int:
        return self.runs or self.repeats * len(self.pool)


class Position(NamedTuple):
    position: int
    member: str
    instance: str
    repeat: int


def deal(design: Design, dealt: Sequence[Position]) -> Iterator[Position]:
    """Yield the stream of the design's pool, without end: the positions already dealt, and then new ones.

    A new position goes to the member with the fewest so far, and among those to the next in a seeded shuffle. So the
    stream runs in shuffled rounds, and a member that joins later takes the next positions.
    """
    pool = set(design.pool)
    yield from (position for position in dealt if position.member in pool)
    if not pool:
        return
    turns = Counter(position.member for position in dealt)
    positions = count(len(dealt) + 1)
    joining: dict[int, list[str]] = {}  # A member joins in the round after the last that it has had.
    for member in dict.fromkeys(design.pool):
        joining.setdefault(turns[member], []).append(member)
    members: list[str] = []
    for turn in count(min(joining)):
        members = sorted(members + joining.pop(turn, []))
        number, repeat = divmod(turn, design.repeats or 1)
        for member in sorted(members, key=partial(seed_for, design.seed, repeat=-1 - turn)):
            if design.generated:
                yield Position(next(positions), member, f"{member}-{number + 1:04}", repeat + 1)
            else:
                yield Position(next(positions), member, member, turn + 1)


def planned(design: Design, dealt: Sequence[Position]) -> tuple[list[Position], list[Position]]:
    """Return the positions that the design asks for, and the new ones that were dealt on the way."""
    wanted: list[Position] = []
    new: list[Position] = []
    stream = deal(design, dealt)
    size = design.size if design.pool else 0
    while len(wanted) < size:
        position = next(stream)
        if position.position > len(dealt):
            new.append(position)
        if design.runs or position.repeat <= design.repeats:
            wanted.append(position)
    return wanted, new
