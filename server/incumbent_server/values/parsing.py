"""Turns the options of a request into frozen, checked values, once, at the edge.

A query declares a subclass of `Options`. Each of its fields is one option, or a `Group` of options that queries share.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import MISSING, Field, dataclass, field, fields
from typing import Any, ClassVar, Literal, get_args, get_origin

import msgspec

from incumbent_proto.errors import InputError, suggest

Given = Mapping[str, Any]
"""Options by name, as they come off the wire."""


@dataclass(frozen=True, kw_only=True)
class Group:
    """Options that belong together."""


@dataclass(frozen=True, kw_only=True)
class Options(Group):
    """All that one query takes."""

    query: ClassVar[str]
    """How the query is named when it refuses an option."""
    leaves_out: ClassVar[tuple[str, ...]] = ()
    """The options of its groups that it does not take."""
    hint: ClassVar[str] = ""
    """Why it leaves those out, where that is not plain."""
    only_if_asked: ClassVar[tuple[str, ...]] = ()
    """The options that it takes from a request, but not from the experiment's defaults."""
    implies_target: ClassVar[bool] = False
    """Whether it measures the time to a target even if none is given."""
    only_errors: ClassVar[bool] = False
    """Whether it has references of its own, so that of all normalisations only errors change it."""


def read_by(parser: Callable[[Any, Given], Any], default: Any = None) -> Any:
    """Declares an option whose value `parser` makes from what was given for it, and from the other options."""
    return field(default=default, metadata={"parser": parser})


def parse[Q: Options](kind: type[Q], given: Given) -> Q:
    """An option that the query does not take is refused."""
    taken = names_of(kind)
    for name in given:
        if name not in taken:
            hint = f": {kind.hint}" if kind.hint and name in kind.leaves_out else ""
            raise InputError(f"{kind.query} takes no {flag(name)}{hint}")
    return _build(kind, given)


def names_of(kind: type[Options]) -> frozenset[str]:
    """The options that a query takes."""
    return frozenset(_names(kind)) - set(kind.leaves_out)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"{flag(name)} cannot be {value!r:.60}; {suggest(str(value), choices)}")


def _group_of(declared: Field[Any]) -> type[Group] | None:
    kind = declared.type
    return kind if isinstance(kind, type) and issubclass(kind, Group) else None


def _names(kind: type[Group]) -> Iterator[str]:
    for declared in fields(kind):
        if group := _group_of(declared):
            yield from _names(group)
        else:
            yield declared.name


def _build[G: Group](kind: type[G], given: Given) -> G:
    values: dict[str, Any] = {}
    for declared in fields(kind):
        if group := _group_of(declared):
            values[declared.name] = _build(group, given)
        elif declared.name in given:
            values[declared.name] = _read(declared, given)
    return kind(**values)


def _read(declared: Field[Any], given: Given) -> Any:
    name, value = declared.name, given[declared.name]
    parser = declared.metadata.get("parser", MISSING)
    if parser is not MISSING:
        return parser(value, given)
    for part in (declared.type, *get_args(declared.type)):
        if get_origin(part) is Literal:
            check_choice(name, value, get_args(part))
    try:
        return msgspec.convert(value, declared.type)
    except msgspec.ValidationError as error:
        bound = str(error).rpartition("` ")[2]  # Of a message like "Expected `float` >= 1.0".
        raise InputError(f"{flag(name)} must be {bound}") from None
