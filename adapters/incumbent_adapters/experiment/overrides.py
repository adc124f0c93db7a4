"""`--set`: changes keys of an experiment before it is checked."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from incumbent_adapters.blame import blaming
from incumbent_proto.errors import InputError

Overrides = Sequence[str] | Mapping[str, Any]
_TEXT_KEYS = r"\s*(name|solvers\..*\.version)\s*"
"""The values of these keys stay as typed: a version 1.10 is not the number 1.1."""


def apply_overrides(document: dict[str, Any], overrides: Overrides) -> None:
    if isinstance(overrides, str):
        changes = [_parse(overrides)]
    elif isinstance(overrides, Mapping):
        changes = [(key, as_document(value)) for key, value in overrides.items()]
    else:
        changes = [_parse(text) for text in overrides]
    for key, value in changes:
        with blaming(f"--set {key}"):
            _set(document, key, value)


def as_document(value: Any) -> Any:
    """Copy tables that were given from Python, with paths as text and ranges as lists, as a file would have them."""
    if type(value) is dict:
        return {key: as_document(item) for key, item in value.items()}
    if type(value) in (list, range):
        return [as_document(item) for item in value]
    return str(value) if isinstance(value, Path) else value


def _parse(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set takes KEY=VALUE, like design.runs=20; not {text!r}")
    if value.startswith(("'", '"')) or not re.fullmatch(_TEXT_KEYS, key):
        with suppress(tomllib.TOMLDecodeError):
            return key, tomllib.loads(f"value = {value}")["value"]
    return key, value


def _set(document: dict[str, Any], key: str, value: Any) -> None:
    *parents, name = _split_key(key)
    table = document
    for parent in parents:
        table = table.setdefault(parent, {})
        if not isinstance(table, dict):
            raise InputError(f"{parent} is not a table")
    is_count = table is document.get("design") and name in ("runs", "repeats")
    if is_count and "files" in (document.get("instances") or {}):
        # A design on files has one of the two, so setting one replaces the other.
        table.pop("repeats" if name == "runs" else "runs", None)
    table[name] = value


def _split_key(key: str) -> list[str]:
    """Split a dotted key as TOML does, so that a part in quotes may hold dots."""
    parts = []
    nested = tomllib.loads(f"{key} = 0")
    while isinstance(nested, dict):
        ((part, nested),) = nested.items()
        parts.append(part)
    return parts
