"""The queries and their options. Each query is an RPC, a method of `Experiment` and a command, all of one name.

A query takes a group of options by inheriting from it, and an option's docstring is its help on the command line.
An option that is None takes the experiment's `[analysis]` default, or else the server's, and the server checks its
value. Methods for comparing and printing are not generated, since that would slow the start of every command.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, Literal

from incumbent_proto.errors import InputError, suggest

Names = Sequence[str] | None
"""Several names, or one text."""


@dataclass(kw_only=True, eq=False, repr=False)
class SelectionOptions:
    solvers: Names = None
    """Only these solvers, as A,B. NAME@VERSION picks a version other than the latest."""
    where: Names = None
    """Only instances with such a feature, like "jobs>=20". May be repeated."""


@dataclass(kw_only=True, eq=False, repr=False)
class MeasureOptions:
    at: str | None = None
    """The quality reached by then: 2s, 5000evals or 50%. By default, at the end of the budget."""
    target: str | float | None = None
    """The time needed to get there: 930, 1%, +1e-8 or optimal."""
    area: str | None = None
    """An area under the whole curve, like primal (the primal integral) or aocc (over the convergence curve)."""
    clock: Literal["seconds", "cpu", "evaluations"] | None = None
    """The clock of targets and areas. By default, the budget's. Without a CPU budget, cpu gives the time to a proof."""
    par: float | None = None
    """A run that misses the target counts as this many times its budget (2)."""
    normalize: str | None = None
    """What values are measured against: best, error, gap, none, or a solver. By default best, or error if that is 0."""
    shift: float | None = None
    """Added to both sides of every ratio."""
    floor: float | None = None
    """Smaller values, or errors, are raised to this."""
    ties: float | None = None
    """Objectives this close to the reference, relatively, count as equal to it."""
    tolerance: float | None = None
    """The relative tolerance of targets, claimed objectives and proofs (1e-6)."""


@dataclass(kw_only=True, eq=False, repr=False)
class InferenceOptions:
    by: Names = None
    """Answer for each value of these features."""
    per_instance: bool | None = None
    """Answer for each instance, over its runs."""
    unit: str | None = None
    """The feature whose families of instances count as independent."""
    alpha: float | None = None
    """The error rate of tests and intervals (0.05)."""
    statistic: Literal["geomean", "mean", "median", "iqm"] | None = None
    """The average that a summary is about, a curve draws, and a verdict compares."""
    resamples: int | None = None
    """How many bootstrap resamples or random permutations to draw (9,999)."""


@dataclass(kw_only=True, eq=False, repr=False)
class TestingOptions:
    scope: Literal["class", "suite"] | None = None
    """Ask about new instances like these (class, the default), or about these instances only (suite)."""
    effect: Literal["ratio", "superiority", "difference"] | None = None
    """What is estimated. By default, the ratio or difference of the summary's figures; with failures, superiority."""
    test: str | None = None
    """permutation (the default), bootstrap, sign, wilcoxon, mann-whitney, fisher or welch; for rank also mean-rank."""
    alternative: Literal["two-sided", "better", "worse"] | None = None
    """What a comparison is to show about solver A. Ranks are always two-sided."""
    correction: Literal["holm", "bonferroni", "none"] | None = None
    """For testing several rows at once (holm)."""
    margin: str | None = None
    """A difference too small to matter, like 0.5%."""
    baseline: str | None = None
    """Compare every other solver with this one, instead of all pairs."""


@dataclass(kw_only=True, eq=False, repr=False)
class Analysis(TestingOptions, InferenceOptions, MeasureOptions):
    """The options for which an experiment can hold defaults."""

    by: str | list[str] | None = None


@dataclass(eq=False, repr=False)
class Status:
    """Show how far each solver has come."""


@dataclass(kw_only=True, eq=False, repr=False)
class Runs(SelectionOptions):
    """List every run, including those that do not count."""

    run: str | None = None
    """Only the run whose id starts like this, with its details."""
    status: str | None = None
    """Only runs with this status."""
    details: bool | None = None
    """Add each run's log, solution and provenance."""
    latest: int | None = None
    """Only so many, of those that arrived last."""


@dataclass(kw_only=True, eq=False, repr=False)
class Events(SelectionOptions):
    """List every improvement."""

    run: str | None = None
    """Only the run whose id starts like this."""
    clock: Literal["seconds", "cpu", "evaluations"] | None = None
    """The clock of the chart."""


@dataclass(eq=False, repr=False)
class Stream:
    """List the instance stream: what to run, in which order, with which seed."""

    n: int | None = None
    """How many positions. By default, those that are planned."""


@dataclass(kw_only=True, eq=False, repr=False)
class Sample(InferenceOptions, MeasureOptions, SelectionOptions):
    """List the value of each run. Values are not normalised unless you ask."""

    size: int | None = None
    """Draw this many runs of each solver, spread evenly over the instances."""
    seed: int | None = None
    """The seed of that draw (1)."""


@dataclass(kw_only=True, eq=False, repr=False)
class Summary(InferenceOptions, MeasureOptions, SelectionOptions):
    """Summarise each solver's values, with an interval."""

    wide: bool | None = None
    """The table that papers print: instances down, solvers across."""
    columns: Names = None
    """Each solver's columns in the wide table, such as best,mean,sd."""


@dataclass(kw_only=True, eq=False, repr=False)
class ComparisonOptions(TestingOptions, InferenceOptions, MeasureOptions, SelectionOptions):
    require: Literal["better", "no-regression", "not-worse"] | None = None
    """What A must be, as a gate: the command exits with 3 if it is not."""
    over_time: bool | None = None
    """Compare at every cut at once, and say who leads when."""
    cuts: Names = None
    """With --over-time: how many cuts (50), or which, like 0.1s,1s."""


@dataclass(eq=False, repr=False)
class Compare(ComparisonOptions):
    """Say which solver is better, by how much, and how sure that is."""

    a: str | None = None
    b: str | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class Rank(TestingOptions, InferenceOptions, MeasureOptions, SelectionOptions):
    """Rank the solvers on each instance, and group those that cannot be told apart."""


@dataclass(kw_only=True, eq=False, repr=False)
class Plan(InferenceOptions, MeasureOptions, SelectionOptions):
    """Say how many instances and how many runs are needed, from the variance of the stored runs."""

    runs: int | None = None
    """Tabulate the ways to spend this many runs of each solver (100)."""
    max_instances: int | None = None
    """How many instances there are to be had."""
    precision: str | float | None = None
    """How far a solver's interval may reach from its mean, like 0.5%."""
    difference: str | float | None = None
    """A difference between solvers to detect with 80% power, like 1%."""


@dataclass(eq=False, repr=False)
class Curves(InferenceOptions, MeasureOptions, SelectionOptions):
    """Whole curves, with bands that hold at all cuts at once."""

    kind: Literal["progress", "ert", "ecdf", "attainment", "profile", "cactus", "scaling"] | None = None
    """Which curve (progress)."""
    _: KW_ONLY
    cuts: Names = None
    """How many cuts (50), or which, like 0.1s,1s."""
    targets: Names = None
    """For ert and ecdf: coco, or a list like 5%,1%,0%. By default, 50 that span what the runs reached."""
    restarts: bool | None = None
    """For ecdf: simulate restarting the runs that miss."""
    feature: str | None = None
    """For scaling: the feature along the x axis."""


@dataclass(kw_only=True, eq=False, repr=False)
class Audit(TestingOptions, InferenceOptions, MeasureOptions, SelectionOptions):
    """Check the experiment for the ways in which comparisons mislead, and say what to do about each."""


@dataclass(kw_only=True, eq=False, repr=False)
class Report(TestingOptions, InferenceOptions, MeasureOptions, SelectionOptions):
    """Write the verdict, charts, failures, audit and a methods paragraph as one page that works offline."""


@dataclass(kw_only=True, eq=False, repr=False)
class Import:
    """How to read results. It is no query: files are parsed in the client."""

    sense: Literal["min", "max"] | None = None
    """Whether lower or higher objectives are better. A table needs it."""
    wide: bool = False
    """The table has one column for each solver."""
    column: Names = None
    """Name a column, like solver=Algorithm or instance=function+dimension. May be repeated."""
    filter: Names = None
    """Only such rows, like settings=default. May be repeated."""
    features: Names = None
    """Columns that describe the instances."""
    rows_are_runs: bool = False
    """Each row is a run of its own, even where solver and instance repeat."""
    missing: Literal["skip", "failed"] | None = None
    """Whether a missing objective, like NaN, is a run that was not made or one with no solution."""
    failed: Literal["keep", "drop"] | None = None
    """Whether the objective in a row that says it failed is that run's best, or a stand-in for no solution."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark, where the numbers do not show it."""
    budget: str | None = None
    """What the runs were allowed, like 60s or 5000evals."""
    measure: str | None = None
    """Which of an ASlib scenario's measures to take."""
    solver: str | None = None
    """The solver's name, for results of one solver."""
    version: str | None = None
    """The solvers' version."""
    append: bool = False
    """Add the runs as further repeats, even where the store has other results under the same names."""


def build[T](kind: Callable[..., T], /, *args: Any, **options: Any) -> T:
    """Make one of these classes from a caller's options, with a clear error for an option that it lacks."""
    known = [field.name for field in fields(kind)]  # type: ignore[arg-type]
    for name in options:
        if name not in known:
            raise InputError(f"{kind.__name__.lower()} has no option {name!r}; {suggest(name, known)}")
    return kind(*args, **options)


def listed(names: Names | Mapping[str, object]) -> list[str]:
    """The texts of an option that may be one text, several, or a dict, whose items become `key=value`."""
    if isinstance(names, Mapping):
        return [f"{key}={value}" for key, value in names.items()]
    return [names] if isinstance(names, str) else list(names or ())
