"""A solver's version, from its label and its parameters. Versions are stored, so what these give must not change."""

import hashlib
import inspect
import json
from collections.abc import Mapping
from functools import partial
from types import CodeType
from typing import Any

from incumbent.stored_names import stored_name
from incumbent_proto.errors import InputError
from incumbent_proto.text import storable


def version_of(label: str | None, details: str) -> str:
    """A version: the label that people gave it, and a fingerprint of whatever else tells it apart."""
    label = "" if label is None else storable(str(label))
    fingerprint = hashlib.sha256(details.encode()).hexdigest()[:10] if details else ""
    return "+".join(part for part in (label, fingerprint) if part)


def params_text(params: Mapping[str, Any]) -> str:
    """The parameters as JSON that is the same in every process, or empty text if there are none."""
    if not params:
        return ""
    try:
        return storable(json.dumps(dict(params), sort_keys=True, default=_stand_in, ensure_ascii=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"cannot write the parameters as JSON: {error}") from None


def _stand_in(value: Any) -> Any:
    """What is written in place of a value that JSON cannot hold."""
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, CodeType):
        return [hashlib.sha256(value.co_code).hexdigest()[:10], value.co_consts, value.co_names]
    if "<" in getattr(value, "__qualname__", "") and inspect.isfunction(value):
        # The name of a lambda or a local function does not tell it from others.
        return [value.__code__, value.__defaults__, [cell.cell_contents for cell in value.__closure__ or ()]]
    if hasattr(value, "__qualname__"):
        return stored_name(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if " at 0x" in str(value):  # An address differs from one process to the next.
        return {type(value).__qualname__: vars(value)}
    return str(value)
