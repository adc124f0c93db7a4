"""Cuts, budgets and targets as people write them: `2s`, `5000evals`, `50%`, `+1e-8`."""

import math
import re
from typing import Literal, NamedTuple

from incumbent_proto.errors import InputError

Clock = Literal["seconds", "evaluations"]

_SECONDS = {"ms": 0.001, "s": 1, "sec": 1, "second": 1, "min": 60, "minute": 60, "h": 3600, "hour": 3600}
_EVALUATIONS = ("eval", "evaluation", "fe")
_AMOUNT = re.compile(r"\s*([-+]?(?:\d[\d_]*\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*([a-z]*|%)\s*")


class Amount(NamedTuple):
    number: float
    unit: Clock | Literal["share"]

    def __str__(self) -> str:
        if self.unit == "share":
            return f"{100 * self.number:g}% of the budget"
        if self.unit == "seconds":
            return f"{self.number:g} s"
        return "1 evaluation" if round(self.number) == 1 else f"{self.number:,.0f} evaluations"


class Target(NamedTuple):
    """An objective value, or a distance or share by which the reference may be missed."""

    number: float
    kind: Literal["value", "distance", "share", "optimal"]


def _split(text: str) -> tuple[float, str | None]:
    match = _AMOUNT.fullmatch(text[:100].lower())
    try:
        return (float(match[1]), match[2]) if match and math.isfinite(float(match[1])) else (math.nan, None)
    except ValueError:
        return math.nan, None


def parse_amount(text: str, clock: Clock | None = None) -> Amount:
    """A time, an evaluation count or a share of the budget. A bare number needs `clock`."""
    number, unit = _split(text)
    if unit is not None and number >= 0:
        if unit == "%":
            return Amount(number / 100, "share")
        if scale := _SECONDS.get(unit) or _SECONDS.get(unit.removesuffix("s")):
            return Amount(number * scale if scale >= 1 else number / 1000, "seconds")
        if unit.removesuffix("s") in _EVALUATIONS:
            return Amount(number, "evaluations")
        if not unit and clock:
            return Amount(number, clock)
    raise InputError(f"cannot read {text!r:.60} as a time or an evaluation count; write it like 2s, 5000evals or 50%")


def parse_target(text: str) -> Target:
    if text.strip().lower() == "optimal":
        return Target(math.nan, "optimal")
    number, unit = _split(text)
    if unit == "%" and number >= 0:
        return Target(number / 100, "share")
    if unit == "":
        return Target(number, "distance" if text.lstrip().startswith("+") else "value")
    raise InputError(f"cannot read {text!r:.60} as a target; write it like 930, 1%, +1e-8 or optimal")
