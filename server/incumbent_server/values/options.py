"""The groups of options that queries share, with their defaults and their valid values."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta

from incumbent_proto import limits
from incumbent_proto.amounts import Amount, Clock, Target, parse_amount, parse_size, parse_target
from incumbent_proto.errors import InputError
from incumbent_server.stats.evidence import Alternative
from incumbent_server.values.parsing import Given, Group, Options, flag, read_by

Statistic = Literal["geomean", "mean", "median", "iqm"]
Effect = Literal["ratio", "superiority", "difference"]
Test = Literal["permutation", "bootstrap", "sign", "wilcoxon", "mann-whitney", "fisher", "welch", "mean-rank"]
Resamples = Annotated[int, Meta(ge=99, le=limits.RESAMPLES)]


class Goal(NamedTuple):
    """A target, and how the user wrote it."""

    target: Target
    text: str

    @classmethod
    def of(cls, text: str) -> Goal:
        return cls(parse_target(text), text)


class Size(NamedTuple):
    """The size of an effect, such as a margin."""

    amount: float
    """If it is relative, this is a difference of logarithms."""
    is_relative: bool
    text: str

    @classmethod
    def of(cls, option: str, text: str) -> Size:
        number, is_relative = parse_size(flag(option), text)
        return cls(math.log1p(number / 100) if is_relative else number, is_relative, text)


def split(texts: list[str], _: Given | None = None) -> tuple[str, ...]:
    """The items of an option that may be repeated, or written with commas."""
    items = (item.strip() for text in texts for item in text.split(","))
    return tuple(dict.fromkeys(item for item in items if item))


@dataclass(frozen=True, kw_only=True)
class Selecting(Group):
    """Which runs a question is about."""

    solvers: tuple[str, ...] = ()
    where: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Cutting(Group):
    """Where traces are cut, and on which clock."""

    clock: Clock | None = None
    at: Amount | None = read_by(lambda text, given: parse_amount(text, given.get("clock")))


NON_TARGET_MEASURE_OPTIONS = ("area",)
MEASURE_OPTIONS = ("target", *NON_TARGET_MEASURE_OPTIONS)
"""The options of `Measuring` that choose a measure. With none of them, the measure is the objective."""


@dataclass(frozen=True, kw_only=True)
class Measuring(Group):
    """How a trace becomes a number."""

    target: Goal | None = read_by(lambda text, _: Goal.of(text))
    area: str | None = None
    par: Annotated[float, Meta(ge=1)] = 2
    floor: float | None = None
    ties: Annotated[float, Meta(ge=0, lt=1)] = 0
    tolerance: Annotated[float, Meta(ge=0, lt=1)] = limits.TOLERANCE

    @property
    def choices(self) -> list[str]:
        """The options that were given and that choose a measure."""
        return [name for name in MEASURE_OPTIONS if getattr(self, name)]

    def __post_init__(self) -> None:
        if len(self.choices) > 1:
            raise InputError(f"{' and '.join(map(flag, self.choices))} are different measures; choose one")
        if self.floor is not None and not math.isfinite(self.floor):
            raise InputError("--floor must be finite")


@dataclass(frozen=True, kw_only=True)
class Scaling(Group):
    """How the values of different instances are put together."""

    normalize: str | None = None
    shift: float = 0

    def __post_init__(self) -> None:
        if not math.isfinite(self.shift):
            raise InputError("--shift must be finite")


@dataclass(frozen=True, kw_only=True)
class Grouping(Group):
    """Which rows an answer has, and what counts as independent within a row."""

    by: tuple[str, ...] = read_by(split, ())
    per_instance: bool = False
    unit: str | None = None

    @property
    def by_version(self) -> bool:
        return "version" in self.by

    @property
    def features(self) -> list[str]:
        """The features whose values make the groups."""
        names = [name for name in self.by if name != "version"]
        if self.per_instance and "instance" not in names:
            names.append("instance")
        return names


@dataclass(frozen=True, kw_only=True)
class Confidence(Group):
    """How sure intervals and tests are to be."""

    alpha: Annotated[float, Meta(ge=1e-6, lt=0.5)] = 0.05
    resamples: Resamples = 9999


@dataclass(frozen=True, kw_only=True)
class Testing(Group):
    """How solvers are compared."""

    scope: Literal["class", "suite"] = "class"
    effect: Effect | None = None
    test: Test | None = None
    alternative: Alternative = "two-sided"
    correction: Literal["holm", "bonferroni", "none"] = "holm"
    margin: Size | None = read_by(lambda text, _: Size.of("margin", text))
    baseline: str | None = None

    def correction_divisor(self, tests: int) -> int:
        """Among how many tests the error rate is divided."""
        return 1 if self.correction == "none" else tests


@dataclass(frozen=True, kw_only=True)
class ValueOptions(Options):
    """What every query on values takes."""

    selecting: Selecting
    cutting: Cutting
    measuring: Measuring
    scaling: Scaling
    grouping: Grouping


@dataclass(frozen=True, kw_only=True)
class TestOptions(ValueOptions):
    """What every query that compares solvers takes."""

    confidence: Confidence
    testing: Testing
    statistic: Statistic | None = None


@dataclass(frozen=True, kw_only=True)
class Defaults(TestOptions):
    """All options for which an experiment can hold a default."""

    query = "an experiment's analysis"
