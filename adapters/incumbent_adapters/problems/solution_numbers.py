"""Reads the numbers of a solution, so that a verifier can tell what it cannot read from what is wrong."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from incumbent_adapters import UnverifiableError


def items_of(values: Any) -> list[Any]:
    """Return the items of a list or an array. Anything else is unverifiable."""
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise UnverifiableError(f"it has {values!r:.60} where a list should be")
    return list(values)


def number(value: Any) -> float:
    """Return a number that may be written as text. None is how JSON holds a number that is not finite."""
    if value is None:
        return math.nan
    try:
        return float(value)
    except TypeError, ValueError, OverflowError:
        raise UnverifiableError(f"it has {value!r:.60} where a number should be") from None


def numbers(values: Any) -> list[float]:
    """Return the numbers of a list, or of text that has spaces between them."""
    if isinstance(values, str):
        values = values.split()
        if not values:
            raise UnverifiableError("it holds no numbers")
    return [number(value) for value in items_of(values)]


def whole_numbers(values: Any, what: str) -> list[int]:
    """Return `numbers` as integers. A fraction can be read, so it is wrong and not unverifiable."""
    found = numbers(values)
    if not all(value.is_integer() for value in found):
        raise ValueError(f"{what} must be whole numbers")
    return [int(value) for value in found]
