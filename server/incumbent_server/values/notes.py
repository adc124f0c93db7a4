"""What an answer says beside its table. A note is data, and `present/words/notes.py` has its words."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal, NamedTuple

from incumbent_proto.errors import InputError, NotFoundError


class Unit(NamedTuple):
    """What counts as independent evidence."""

    kind: Literal["runs", "instances", "families"]
    feature: str | None = None
    """The feature that defines the families."""


@dataclass(frozen=True)
class Note:
    """Each kind uses the fields that it needs."""

    kind: Enum
    solvers: tuple[str, ...] = ()
    instances: tuple[str, ...] = ()
    counts: tuple[int, ...] = ()
    """One for each of `solvers`, if the note counts their runs."""
    names: tuple[str, ...] = ()
    """Of other things, such as versions."""
    number: float = 0
    unit: Unit = Unit("instances")  # noqa: RUF009, since it cannot change


class LeftOut(Enum):
    """Why instances, or solvers, are not in an answer."""

    NOT_RUN_BY_ALL = auto()
    UNBOUNDED = auto()
    INFEASIBLE = auto()
    NO_BASELINE = auto()
    ZERO_REFERENCE = auto()
    FAILED = auto()
    NO_RUNS = auto()


class Tally(Enum):
    """Runs that a reader should know of, counted for each solver."""

    CRASHED = auto()
    INVALID = auto()
    FALSE_CLAIM = auto()
    OTHER_BUDGET = auto()
    LATE = auto()
    UNREAD = auto()
    REPEATED_SEED = auto()
    REPLACED = auto()
    RETRIED = auto()
    REPLACED_CRASH = auto()
    REPLACED_WRONG_ANSWER = auto()
    UNVERIFIED = auto()
    RUNNING = auto()
    NOT_MADE = auto()


class Timing(Enum):
    """What a reader should know of the times on which an answer rests."""

    DISTURBED = auto()
    RETRY_NEEDS_CLOCK = auto()
    LOSS_UNMEASURED = auto()
    UNPINNED = auto()
    NOT_WARMED_UP = auto()
    CPU_LIMIT = auto()
    PAST_CPU_LIMIT = auto()


class Caveat(Enum):
    """About how the values came to be."""

    VERSIONS_PASSED_OVER = auto()
    NO_BEST_KNOWN = auto()
    SOME_WITHOUT_BEST_KNOWN = auto()
    BEST_KNOWN_BEATEN = auto()
    LOOSE_PROOF = auto()
    DISPUTED = auto()
    TABLE_SUSPECT = auto()
    CUT_SHORT = auto()
    PLAN_RAISED = auto()
    NO_EVALUATIONS = auto()
    MISSES_WITHOUT_LENGTH = auto()
    ZERO_REFERENCE = auto()
    ACROSS_ZERO = auto()
    MEASURED_FROM_RECORD = auto()
    NO_RATIOS = auto()


class NotedError(InputError):
    """A question cannot be answered, for the reason that a note gives."""

    def __init__(self, note: Note) -> None:
        super().__init__(note.kind.name)
        self.note = note


class NothingLeftError(NotedError, NotFoundError):
    """Every instance has been left out."""
