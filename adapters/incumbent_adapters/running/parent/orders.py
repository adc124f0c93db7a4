"""What a supervisor and a Python solver's processes say to each other.

A parent gets a `Briefing`, and answers with a `ParentReport`. For each run it is then handed a new line, which it
passes to the run's process. That says its id, gets a `RunRequest`, and goes on with the words of `Cue`.
"""

from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple

from incumbent import Budget
from incumbent_adapters.experiment.pool import Member


class Cue(Enum):
    """A run's process waits after each thing that it says, so the supervisor starts and stops its clocks exactly."""

    LOADED = auto()
    READY = auto()
    """The solver has called `run.start()`."""
    GO = auto()
    """The supervisor's answer to either."""
    DONE = auto()
    DONE_AFTER_LOADING = auto()
    """It is done, and has imported or compiled on the clock."""


class Shipment(NamedTuple):
    """An instance's data, on its way to another process."""

    pickled: bytes | None
    """It is None for data that cannot be pickled, which the other process has to make again from what follows."""
    libraries: frozenset[str]
    """The installed modules that unpickling imports."""
    pickled_spec: bytes
    member: Member
    name: str


class RunRequest(NamedTuple):
    instance: Shipment
    params: dict[str, Any]
    start: bytes
    """The run's start record."""
    budget: Budget
    awaits_ready: bool
    folder: Path
    """It holds the run's `Board`, and takes its journal."""


class Lesson(NamedTuple):
    """What a warm-up has loaded, so that a process that has seen no instance can load it too."""

    modules: tuple[str, ...] = ()
    compiled: tuple[tuple[str, tuple[bytes, str]], ...] = ()
    """For each function that numba has compiled: its pickled signatures, and a fingerprint of the globals it reads."""


class UsersCode(NamedTuple):
    """Where the user's modules and functions come from."""

    folder: Path
    import_path: list[str]
    """The runner's `sys.path`. It is empty on another machine, where a process keeps its own."""
    sent_by_value: frozenset[str]
    """The modules whose functions the runner has sent whole, and not by their names."""
    script: str | None
    """The file of the runner's main module."""


class Briefing(NamedTuple):
    code: UsersCode
    solver: str
    pickled_table: bytes
    budget: Budget
    lesson: Lesson
    warm_up: RunRequest | None


class ParentReport(NamedTuple):
    can_fork: bool
    """If it cannot, the parent makes one run itself."""
    lesson: Lesson
    changes: dict[str, str]
    """A fingerprint of each variable of the user's code that the warm-up has changed."""
