"""What a solution file says, whichever solver wrote it."""

from dataclasses import dataclass

from incumbent_adapters import UnverifiableError


@dataclass(frozen=True)
class Point:
    values: dict[str, float] | list[float]
    """By name, where the rest are 0, or in the order of the model's variables."""
    digits: int | None = None
    """The significant digits of the values, if the format rounds them to few."""
    objective: float | None = None
    """The objective that such a format states, which was computed before the rounding."""
    is_unfinished: bool = False
    """Whether the solver may have been stopped. An LP solver then writes where it was, feasible or not."""


class CutShortError(UnverifiableError):
    """A solver that is killed while it writes leaves part of a file, whose missing values must not be taken for 0."""

    def __init__(self) -> None:
        super().__init__("the file is cut short, or has a line that does not belong")
