"""What a runner and its supervisors say to each other."""

from pathlib import Path
from typing import Any, NamedTuple

from incumbent_adapters.experiment.fingerprints import Stamp
from incumbent_adapters.experiment.pool import Member
from incumbent_proto.messages import Sense


class Setup(NamedTuple):
    spec: bytes
    """Pickled, since loading its functions needs `modules` first."""
    folder: Path
    modules: list[str]


class Version(NamedTuple):
    solver: str
    version: str
    params: str
    files: dict[Path, tuple[Stamp, str]]
    """With their digests, so that a rebuild during the experiment is noticed."""


class Survey(NamedTuple):
    """What only importing the user's code can tell."""

    members: list[Member]
    versions: list[Version]
    sense: Sense
    objective: str
    analysis: dict[str, Any]
    fixed: dict[str, str]


class Job(NamedTuple):
    version: Version
    member: Member
    instance: str
    position: int
    repeat: int
    seed: int
    journal: tuple[Path, str, int]
    """The arguments of the `Journal` to write to."""


class Outcome(NamedTuple):
    status: str
    reason: str
    log: str
