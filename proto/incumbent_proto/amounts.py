"""Cuts, budgets and targets as people write them: `2s`, `5000evals`, `50%`, `+1e-8`."""

import math
import re
from typing import Any, Literal, NamedTuple

from incumbent_proto.errors import InputError

Clock = Literal["seconds", "cpu", "evaluations"]
CLOCK_UNITS: dict[Clock, str] = {"seconds": "seconds", "cpu": "CPU seconds", "evaluations": "evaluations"}
"""What each clock counts, in words."""

_SECONDS = {"s": 1, "sec": 1, "second": 1, "min": 60, "minute": 60, "h": 3600, "hour": 3600}
_EVALUATIONS = ("eval", "evaluation", "fe")
_AMOUNT = re.compile(r"\s*([-+]?(?:\d[\d_]*\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*([a-z]*|%)\s*")


class Amount(NamedTuple):
    """A time, a count of evaluations, or a share of the budget."""

    number: float
    unit: Clock | Literal["share"]

    def __str__(self) -> str:
        if self.unit == "share":
            return f"{100 * self.number:g}% of the budget"
        if self.unit == "seconds":
            return f"{self.number:g} s"
        if self.unit == "cpu":
            return "1 CPU second" if self.number == 1 else f"{self.number:g} CPU seconds"
        return "1 evaluation" if round(self.number) == 1 else f"{self.number:,.0f} evaluations"


class Target(NamedTuple):
    """An objective value, or a distance or share by which the reference may be missed."""

    number: float
    kind: Literal["value", "distance", "share", "optimal"]

    @property
    def is_relative(self) -> bool:
        """Whether the target depends on a reference."""
        return self.kind in ("distance", "share")

    def highest_cost(self, reference: Any, sign: Any, *, tolerance: float = 0.0, rounding: Any = 0.0) -> Any:
        """The highest cost that reaches the target, where a cost is an objective times its `sign`.

        `reference` is a cost too. It, `sign` and `rounding` may be floats or arrays, and the result is of their kind.
        A share is widened by `tolerance`, and any relative target by `rounding`. Only a proof reaches the target
        "optimal", so that one has no cost.
        """
        if self.kind == "value":
            return sign * self.number
        if self.kind == "distance":
            return reference + self.number + rounding
        return reference + (self.number + tolerance) * abs(reference) + rounding


def _number_and_unit(text: str) -> tuple[float, str | None]:
    """The unit is empty after a bare number, and None if the text is not a finite number with a unit."""
    match = _AMOUNT.fullmatch(text[:100].lower())
    if not match:
        return math.nan, None
    try:
        number = float(match[1])
    except ValueError:
        return math.nan, None
    return (number, match[2]) if math.isfinite(number) else (math.nan, None)


def parse_amount(text: str, clock: Clock | None = None) -> Amount:
    """Read a time, an evaluation count or a share of the budget. A bare number needs `clock`."""
    number, unit = _number_and_unit(text)
    if unit is not None and number >= 0:
        singular = unit if unit in ("s", "ms") else unit.removesuffix("s")
        time: Clock = "cpu" if clock == "cpu" else "seconds"
        if unit == "%":
            return Amount(number / 100, "share")
        if singular == "ms":
            return Amount(number / 1000, time)  # Multiplying by 0.001 would round twice.
        if singular in _SECONDS:
            return Amount(number * _SECONDS[singular], time)
        if singular in _EVALUATIONS:
            return Amount(number, "evaluations")
        if not unit and clock:
            return Amount(number, clock)
    raise InputError(f"cannot read {text!r:.60} as a time or an evaluation count; write it like 2s, 5000evals or 50%")


def parse_target(text: str) -> Target:
    """Read a value (`930`), a share (`1%`), a distance (`+1e-8`) or the word `optimal`."""
    if text.strip().lower() == "optimal":
        return Target(math.nan, "optimal")
    number, unit = _number_and_unit(text)
    if unit == "%" and number >= 0:
        return Target(number / 100, "share")
    if unit == "":
        return Target(number, "distance" if text.lstrip().startswith("+") else "value")
    raise InputError(f"cannot read {text!r:.60} as a target; write it like 930, 1%, +1e-8 or optimal")


def parse_size(option: str, text: str) -> tuple[float, bool]:
    """Read the size of an effect, like `0.5%` or `10`. The second result is whether the number is a percentage."""
    try:
        number = float(text.strip().removesuffix("%"))
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise InputError(f"{option} is a positive percentage or amount, like 0.5% or 10; not {text!r:.60}")
    return number, text.strip().endswith("%")
