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
    """The name, the comparison, and the value without its quotes."""
    if not (parts := _CONDITION.fullmatch(text[:3000])):
        raise InputError(f'{option} takes a name, an operator and a value, like "jobs>=20"; not {text!r:.60}')
    value = parts[3].strip()
    return parts[1].strip(), _OPERATORS[parts[2]], value[1:-1] if re.fullmatch(r"\".*\"|'.*'", value) else value
