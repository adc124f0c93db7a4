"""Conditions like `jobs>=20`."""

import operator
import re
from collections.abc import Callable
from typing import Any

from incumbent_proto.errors import InputError

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "<=": operator.le,
    ">=": operator.ge,
    "!=": operator.ne,
    "==": operator.eq,
    "=": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}
_CONDITION = re.compile(rf"(.+?)({'|'.join(_OPERATORS)})(.*)", re.DOTALL)


def parse_condition(option: str, text: str) -> tuple[str, Callable[[Any, Any], Any], str]:
    """The name, the comparison, and the value without its quotes. An error names the `option` that was given."""
    parts = _CONDITION.fullmatch(text[:3000])
    if not parts:
        raise InputError(f'{option} takes a name, an operator and a value, like "jobs>=20"; not {text!r:.60}')
    name, symbol, value = (part.strip() for part in parts.groups())
    if re.fullmatch(r"\".*\"|'.*'", value):
        value = value[1:-1]
    return name, _OPERATORS[symbol], value
