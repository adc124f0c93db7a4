"""The options of a query, with their defaults and their valid values."""

import math
import re
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import msgspec
from msgspec import Meta

from incumbent_proto import limits
from incumbent_proto.amounts import Clock, parse_amount, parse_target
from incumbent_proto.errors import InputError, suggest
from incumbent_server.stats.evidence import Alternative

Test = Literal["permutation", "bootstrap", "sign", "wilcoxon", "mann-whitney", "fisher", "welch", "mean-rank"]
_KINDS = ("target", "area")
_SCALE = ("normalize", "shift", "floor")


class Settings(msgspec.Struct, kw_only=True):
    """The options that queries share. A query with more has a subclass."""

    solvers: list[str] = []
    where: list[str] = []

    at: str | None = None
    target: str | None = None
    area: Literal["primal", "aocc"] | None = None
    clock: Clock | None = None
    par: Annotated[float, Meta(ge=1)] = 2
    normalize: str | None = None
    shift: float = 0
    floor: float | None = None
    ties: Annotated[float, Meta(ge=0, lt=1)] = 0
    tolerance: Annotated[float, Meta(ge=0, lt=1)] = limits.TOLERANCE

    by: list[str] = []
    per_instance: bool = False
    unit: str | None = None
    alpha: Annotated[float, Meta(ge=1e-6, lt=0.5)] = 0.05
    statistic: Literal["geomean", "mean", "median", "iqm"] | None = None
    resamples: Annotated[int, Meta(ge=99, le=limits.RESAMPLES)] = 9999

    scope: Literal["class", "suite"] = "class"
    effect: Literal["ratio", "superiority", "difference"] | None = None
    test: Test | None = None
    alternative: Alternative = "two-sided"
    correction: Literal["holm", "bonferroni", "none"] = "holm"
    margin: str | None = None
    baseline: str | None = None

    asked: frozenset[str] = frozenset()
    """The options that the request itself gave."""

    def __post_init__(self) -> None:
        if self.target is not None and self.area:
            raise InputError("--target and --area are different measures; choose one")
        if not math.isfinite(self.shift + (self.floor or 0)):
            raise InputError("--shift and --floor must be finite")
        if self.at is not None:
            parse_amount(self.at, self.clock)
        if self.target is not None:
            parse_target(self.target)
        if self.margin is not None:
            parse_size("margin", self.margin)


S = TypeVar("S", bound=Settings)


def settle(kind: type[S], asked: Mapping[str, Any], defaults: Mapping[str, Any]) -> S:
    """The request's options over the experiment's defaults.

    Defaults that belong to one measure, such as a shift for objectives, do not carry over to another.
    """
    if measure := {name for name in ("at", *_KINDS) if name in asked}:
        same = all((name in measure) == (name in defaults) for name in _KINDS)
        dropped = ("at", *_KINDS) if same else ("at", *_KINDS, *_SCALE, "margin")
        defaults = {name: value for name, value in defaults.items() if name not in dropped}
    options = {**defaults, **asked, "asked": frozenset(asked)}
    for name, choices in _choices(kind).items():
        if name in options and options[name] not in choices:
            raise InputError(f"{flag(name)} cannot be {options[name]!r:.60}; {suggest(options[name], choices)}")
    try:
        return msgspec.convert(options, kind)
    except msgspec.ValidationError as error:
        if found := re.fullmatch(r"Expected `\w+` (.*) - at `\$\.(\w+)`", str(error)):
            raise InputError(f"{flag(found[2])} must be {found[1]}") from None
        raise InputError(str(error)) from None


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def split(names: list[str]) -> list[str]:
    return list(dict.fromkeys(part.strip() for name in names for part in name.split(",") if part.strip()))


def parse_size(name: str, text: str) -> tuple[float, bool]:
    """A positive size of an effect, and whether it is relative. A relative one is a difference of logarithms."""
    relative = text.strip().endswith("%")
    try:
        size = float(text.strip().removesuffix("%"))
    except ValueError:
        size = math.nan
    if not 0 < size < math.inf:
        raise InputError(f"{flag(name)} is a positive percentage or amount, like 0.5% or 10; not {text!r:.60}")
    return (math.log1p(size / 100) if relative else size), relative


@cache
def _choices(kind: type[Settings]) -> dict[str, tuple[str, ...]]:
    return {
        field.name: get_args(part)
        for field in msgspec.structs.fields(kind)
        for part in (field.type, *get_args(field.type))
        if get_origin(part) is Literal
    }
