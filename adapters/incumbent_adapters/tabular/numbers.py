"""Reads a number as people write it, with either decimal mark and any usual thousands separator."""

import math
import re
from contextlib import suppress
from typing import Any

from incumbent_proto.messages import to_float

MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—", "?")
"""The words that stand for no number."""
_THOUSANDS_MARKS = {".": ",", ",": "."}
_SPACE_BETWEEN_THOUSANDS = re.compile(r"[ '’\u00a0\u202f\u2009](?=\d{3})")
_NUMBERS = {
    mark: re.compile(rf"[-+]?([1-9]\d{{0,2}}(\{thousands}\d{{3}})+|\d*)(\{mark}\d*)?(e[-+]?\d+)?|[-+]?inf(inity)?")
    for mark, thousands in _THOUSANDS_MARKS.items()
}


def parse_number(text: str, mark: str = ".") -> float | None:
    """Return the number that text with this decimal mark stands for, or None."""
    if mark == "." and "_" not in text:
        try:
            return as_number(float(text))
        except ValueError:
            pass
    text = _SPACE_BETWEEN_THOUSANDS.sub("", text).lower().replace("−", "-").replace("∞", "inf")
    if _NUMBERS[mark].fullmatch(text):
        with suppress(ValueError):
            return float(text.replace(_THOUSANDS_MARKS[mark], "").replace(",", "."))
    return None


def as_number(value: Any) -> float | None:
    """Return a cell that is no text as a float, or None if it is absent or NaN."""
    if value is None:
        return None
    number = to_float(value)
    return None if math.isnan(number) else number
