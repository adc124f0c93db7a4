"""`--shard`: the part of the stream that one runner of a job array makes."""

import re
from typing import NamedTuple

from incumbent_proto.errors import InputError


class Shard(NamedTuple):
    number: int
    """Which shard this is, counted from 1."""
    total: int

    def has(self, position: int) -> bool:
        return (position - 1) % self.total == self.number - 1


def parse_shard(text: str | None) -> Shard:
    if text is None:
        return Shard(1, 1)
    match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)
    if not match or not 0 < int(match[1]) <= int(match[2]):
        raise InputError(f"--shard takes I/N, with I from 1 to N; not {text!r}")
    return Shard(int(match[1]), int(match[2]))
