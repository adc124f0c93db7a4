"""The phrases that say what values are, and what they rest on."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from incumbent_proto import limits
from incumbent_proto.amounts import CLOCK_UNITS, Amount
from incumbent_proto.text import count, listing
from incumbent_server.arrays import Ints
from incumbent_server.present.numbers import number
from incumbent_server.values.measures.measure import AtCut, Extent, OverSpan, ToGoal
from incumbent_server.values.notes import Unit
from incumbent_server.values.references import stopping_target
from incumbent_server.values.scales import Best
from incumbent_server.values.selection import RunSet
from incumbent_server.values.values import Values

STATISTICS = {"geomean": "geometric mean", "mean": "mean", "median": "median", "iqm": "interquartile mean"}
BETTER = {1: "lower", -1: "higher", 0: "mixed"}
"""By the direction of some values."""
_BEST = {Best.KNOWN: "the best known", Best.FOUND: "the best found", Best.SELECTED: "the best"}
_MOST_HITS = 5


def noun(values: Values) -> str:
    """Like "makespan relative to the best known"."""
    name, scale = values.measure.name, values.scale
    against = scale.against if isinstance(scale.against, str) else _BEST[scale.against]
    return {
        "none": name,
        "ratio": f"{name} relative to {against}",
        "gap": f"{name} gap to {against}, in %",
        "error": f"{name} error to {against}",
    }[scale.name]


def when(values: Values) -> str:
    return extent(values.measure.extent)


def setting(values: Values) -> str:
    """`when`, and all else that was done to the values and that a reader would not assume."""
    return ", ".join([when(values), *adjustments(values)])


def adjustments(values: Values) -> Iterator[str]:
    scale, measure = values.scale, values.measure
    if scale.shift:
        yield f"with a shift of {scale.shift:g}"
    if scale.floor is not None:
        yield f"with a floor of {scale.floor:g}"
    if scale.least:
        yield f"with a floor of {scale.least:g}" + ("" if scale.name == "error" else " in ratios")
    if scale.repairs and scale.repairs.shift.any():
        yield "with a shift of 1 where the reference is 0"
    if scale.repairs and scale.repairs.least.any():
        yield f"with a floor of {scale.repairs.least.max():g} where the reference is 0"
    if measure.options.ties:
        yield f"with ties within {measure.options.ties:g} of the reference"
    if measure.options.tolerance != limits.TOLERANCE:
        yield f"with a tolerance of {measure.options.tolerance:g}"
    if measure.cutter.stops is not None and not measure.has_goal:
        yield f"counted up to the target {stopping_target(values.selection.snapshot)}, at which runs stopped"


def extent(part: Extent) -> str:
    """Like "at 2 s", or "seconds to reach a proof, PAR2"."""
    match part:
        case AtCut(limits):
            cuts = dict.fromkeys(str(limit or "the end of the budget") for limit in limits)
            timed = ", timed in CPU seconds" if part.has_cpu_budgets else ""
            return f"at {' or '.join(cuts) or 'the end of each run'}{timed}"
        case OverSpan(clock, span):
            return f"over the {CLOCK_UNITS[clock]} of each instance" if span is None else f"over {Amount(span, clock)}"
        case ToGoal():
            within = f" within {part.cut}" if part.cut else ""
            penalty = "" if part.par is None else f", PAR{part.par:g}"
            return f"{CLOCK_UNITS[part.clock]} to reach {_goal(part)}{within}{penalty}"


def units(unit: Unit) -> str:
    return f"values of {unit.feature}" if unit.kind == "families" else unit.kind


def design_of(selection: RunSet) -> str:
    _, sizes = selection.cells
    return design(sizes, len(selection.instances)) + where(selection)


def where(selection: RunSet) -> str:
    return f", with {' and '.join(selection.where)}" if selection.where else ""


def design(sizes: Ints, instances: int) -> str:
    """Like "30 instances, one run each", from the number of runs in each cell."""
    fewest, most = int(sizes.min()), int(sizes.max())
    if fewest < most:
        return f"{count(instances, 'instance')}, {fewest} to {most} runs each"
    return f"{count(instances, 'instance')}, {'one run' if most == 1 else count(most, 'run')} each"


def hits(values: Values) -> str:
    """What a headline on times ends with. Of many solvers it names those with the most and the fewest."""
    if not values.measure.has_goal:
        return ""
    selection = values.selection
    made, hit = np.bincount(selection.solver), np.bincount(selection.solver, ~values.failed)
    tallies = [f"{label} {own:,.0f} of {runs:,}" for label, own, runs in zip(selection.labels, hit, made, strict=False)]
    if len(tallies) <= _MOST_HITS:
        return f"; hits: {listing(tallies, _MOST_HITS)}"
    order = np.argsort(hit / np.maximum(made, 1), kind="stable")
    return f"; hits: from {tallies[order[0]]} to {tallies[order[-1]]}"


def method_of(values: Values) -> dict[str, Any]:
    """The part of an answer's method that says what the values are."""
    selection = values.selection
    return {
        "measure": values.measure.kind,
        "value": noun(values),
        "cut": when(values),
        "clock": values.measure.clock,
        "better": BETTER[values.direction],
        "scale": values.scale.name,
        "shift": values.scale.shift,
        "floor": values.scale.least or values.scale.floor,
        "solvers": selection.labels,
        "versions": [selection.snapshot.versions[index].version for index in selection.versions],
    }


def _goal(part: ToGoal) -> str:
    target = part.goal.target
    if target.kind == "optimal":
        return "a proof"
    if target.kind == "value":
        return number(target.number, 12)
    return f"within {part.goal.text.strip(' +')} of the reference"
