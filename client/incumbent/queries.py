"""The queries and their options. Each class is an RPC, a method of `Experiment` and a command, all of one name.

An option that is None takes the experiment's `[analysis]` default, or else the server's. Methods for comparing
and printing are not generated, since that would slow the start of every command.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Names = Sequence[str] | None
"""Several names, or one text."""


@dataclass(kw_only=True, eq=False, repr=False)
class Selection:
    solvers: Names = None
    """Only these solvers, as A,B. NAME@VERSION picks a version other than the latest."""
    where: Names = None
    """Only instances with such a feature, like "jobs>=20". May be repeated."""


@dataclass(kw_only=True, eq=False, repr=False)
class Measure:
    at: str | None = None
    """The quality reached by then: 2s, 5000evals or 50%. By default, at the end of the budget."""
    target: str | float | None = None
    """The time needed to get there: 930, 1%, +1e-8 or optimal."""
    area: Literal["primal", "aocc"] | None = None
    """The area under the whole curve: the primal integral, or the area over the convergence curve."""
    clock: Literal["seconds", "evaluations"] | None = None
    """The clock of targets and areas. By default, the budget's."""
    par: float | None = None
    """A run that misses the target counts as this many times its budget (2)."""
    normalize: str | None = None
    """What values are measured against: best (the default), gap, none, or a solver."""
    shift: float | None = None
    """Added to both sides of every ratio."""
    floor: float | None = None
    """Smaller values are raised to this."""
    tolerance: float | None = None
    """The relative tolerance of targets, claimed objectives and proofs (1e-6)."""


@dataclass(kw_only=True, eq=False, repr=False)
class Inference:
    by: Names = None
    """Answer for each value of these features."""
    per_instance: bool | None = None
    """Answer for each instance, over its runs."""
    unit: str | None = None
    """The feature whose families of instances count as independent."""
    alpha: float | None = None
    """The error rate of tests and intervals (0.05)."""
    statistic: Literal["geomean", "mean", "median", "iqm"] | None = None
    """What a summary's interval is for."""
    resamples: int | None = None
    """How many bootstrap resamples or random permutations to draw (9,999)."""


@dataclass(kw_only=True, eq=False, repr=False)
class Testing:
    scope: Literal["class", "suite"] | None = None
    """Ask about new instances like these (class, the default), or about these instances only (suite)."""
    effect: Literal["ratio", "superiority", "difference"] | None = None
    """What is estimated. By default the ratio, or superiority if some values are not positive and finite."""
    test: str | None = None
    """permutation (the default), bootstrap, sign, wilcoxon, mann-whitney, fisher or welch; for rank also mean-rank."""
    alternative: Literal["two-sided", "better", "worse"] | None = None
    """What is to be shown about solver A."""
    correction: Literal["holm", "bonferroni", "none"] | None = None
    """For testing several rows at once (holm)."""
    margin: str | None = None
    """A difference too small to matter, like 0.5%."""
    baseline: str | None = None
    """Compare every other solver with this one, instead of all pairs."""


@dataclass(kw_only=True, eq=False, repr=False)
class Analysis(Testing, Inference, Measure):
    """The options for which an experiment can hold defaults."""

    by: str | list[str] | None = None


@dataclass(eq=False, repr=False)
class Status:
    """Show how far each solver has come."""


@dataclass(kw_only=True, eq=False, repr=False)
class Runs(Selection):
    """List every run, including those that do not count."""

    run: str | None = None
    """Only the run whose id starts like this, with its details."""
    status: str | None = None
    """Only runs with this status."""
    details: bool | None = None
    """Add each run's log, solution and provenance."""


@dataclass(kw_only=True, eq=False, repr=False)
class Events(Selection):
    """List every improvement."""

    run: str | None = None
    """Only the run whose id starts like this."""


@dataclass(eq=False, repr=False)
class Stream:
    """List the instance stream: what to run, in which order, with which seed."""

    n: int | None = None
    """How many positions. By default, those that are planned."""


@dataclass(kw_only=True, eq=False, repr=False)
class Sample(Inference, Measure, Selection):
    """List the value of each run. Values are not normalised unless you ask."""

    size: int | None = None
    """Draw this many runs of each solver, spread evenly over the instances."""
    seed: int | None = None
    """The seed of that draw (1)."""


@dataclass(kw_only=True, eq=False, repr=False)
class Summary(Inference, Measure, Selection):
    """Summarise each solver's values, with an interval."""

    wide: bool | None = None
    """The table that papers print: instances down, solvers across."""
    columns: Names = None
    """Each solver's columns in the wide table, such as best,mean,sd."""


@dataclass(kw_only=True, eq=False, repr=False)
class Comparing(Testing, Inference, Measure, Selection):
    require: Literal["better", "no-regression", "not-worse"] | None = None
    """What A must be, as a gate: the command exits with 3 if it is not."""


@dataclass(eq=False, repr=False)
class Compare(Comparing):
    """Say which solver is better, by how much, and how sure that is."""

    a: str | None = None
    b: str | None = None
