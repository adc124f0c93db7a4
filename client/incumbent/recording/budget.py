"""What a run may spend."""

import math
from dataclasses import dataclass, field
from functools import lru_cache

from incumbent_proto import limits
from incumbent_proto.amounts import parse_amount
from incumbent_proto.errors import InputError


class BudgetSpent(BaseException):
    """Raised by a wrapped function to end its run. It is no `Exception`, so a solver does not catch it by accident."""


@dataclass(frozen=True, slots=True)
class Budget:
    seconds: float | None = None
    evaluations: int | None = None
    target: float | None = None
    """The objective value at which to stop."""
    threads: int = 1
    memory: int | None = None
    """In bytes."""
    cpu_clock: bool = field(default=False, repr=False)  # The stored checksums of imported runs hold this `repr`.
    """Whether `seconds`, and all times of the run, are the CPU time of the solver's processes."""

    def is_far_exceeded(self, seconds: float | None, evaluations: int | None) -> bool:
        """Whether a run of this length is over a limit by more than a tenth, and by more than one unit.

        A result that comes later than that does not count even as late.
        """
        return _is_far_over(seconds, self.seconds) or _is_far_over(evaluations, self.evaluations)


def _is_far_over(length: float | None, limit: float | None) -> bool:
    if not length or not limit:
        return False
    return length > limit + max(1, limit / 10)


@lru_cache(maxsize=256)
def parse_budget(text: str | None) -> Budget:
    """Read a budget like `10s` or `5000evals`. None is a budget with no limit."""
    if text is None:
        return Budget()
    number, unit = parse_amount(str(text))
    if unit == "share" or not 0 < number <= limits.EVALUATIONS:
        raise InputError(f"a budget is a positive amount like 10s or 5000evals, not {text!r}")
    return Budget(seconds=number) if unit == "seconds" else Budget(evaluations=math.ceil(number))
