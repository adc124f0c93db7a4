"""`compare`: which solver is better, by how much, and how sure that is."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from incumbent_proto.errors import InputError, RefusedError
from incumbent_server.queries.columns import table_of_rows
from incumbent_server.queries.comparing import gates
from incumbent_server.queries.comparing.comparison import Comparison, compare_pairs
from incumbent_server.queries.comparing.contrasts import wins_ties_losses
from incumbent_server.queries.comparing.costs import costs_for
from incumbent_server.queries.comparing.pairing import Pairing, choose_rivals, comparable
from incumbent_server.store import Store
from incumbent_server.store.snapshot import Snapshot
from incumbent_server.values.layout import with_features
from incumbent_server.values.notes import Note
from incumbent_server.values.options import TestOptions
from incumbent_server.values.values import Values, final_values


@dataclass(frozen=True, kw_only=True)
class CompareOptions(TestOptions):
    query = "compare"
    a: str | None = None
    b: str | None = None
    require: gates.Requirement | None = None
    over_time: bool = False
    """Always false here, since true selects the query in `over_time.py`."""

    def __post_init__(self) -> None:
        if self.testing.test == "mean-rank":
            raise InputError("the mean-rank test depends on all solvers at once; use `rank --test mean-rank`")
        if self.require and self.a is None and self.testing.baseline is None:
            raise InputError("--require needs the solver to judge: compare EXPERIMENT A B")
        if self.require == "not-worse" and self.testing.margin is None:
            raise InputError("--require not-worse needs --margin, the loss that you would accept, like 0.5%")


@dataclass(frozen=True)
class Comparisons:
    table: pa.Table
    """The columns of the features that make the groups, and then a row for each comparison."""
    values: Values
    rows: list[Comparison]
    options: CompareOptions
    has_mixed_hardware: bool
    objections: list[Note]
    """Why the gate is not met. Empty if it is, or if there is none."""


def compare(store: Store, snapshot: Snapshot, options: CompareOptions) -> Comparisons:
    selection, rivals = choose_rivals(snapshot, options, options.a, options.b)
    if options.require:
        gates.check_runs(selection)
    costs = costs_for(store.traces, final_values(store.traces, comparable(selection), options), options)
    values = costs.values
    if options.testing.test == "fisher" and not values.measure.has_goal:
        raise InputError("--test fisher compares hits and misses, so it needs --target")
    pairing = Pairing(values, options)
    comparisons = compare_pairs(costs, pairing, rivals, options)

    has_mixed_hardware = any(each.pair.has_mixed_hardware(values.measure.clock) for each in comparisons)
    objections: list[Note] = []
    if options.require:
        gates.check_scale(values.selection)
        gates.check_timing(values.selection)
        if has_mixed_hardware:
            raise RefusedError("--require cannot judge times that were measured on different models of CPU")
        objections += filter(None, (gates.objection(each, options.require) for each in comparisons))
    if options.require == "no-regression" and not objections:
        for each in comparisons:
            gates.check_can_fail(each)
    rows = [with_features(pairing.parts.values_in(each.pair.part), _row(each)) for each in comparisons]
    return Comparisons(
        table=table_of_rows(rows),
        values=values,
        rows=comparisons,
        options=options,
        has_mixed_hardware=has_mixed_hardware,
        objections=objections,
    )


def _row(comparison: Comparison) -> dict[str, Any]:
    main, alpha = comparison.main, comparison.alpha
    low, high = sorted(map(main.shown, main.interval(alpha, comparison.testing.alternative)))
    wins, ties, losses = wins_ties_losses(main.paired.instance_differences)
    a, b = comparison.pair.labels
    row = {
        "a": a,
        "b": b,
        "effect": main.effect,
        "estimate": main.shown(main.estimate),
        "low": low,
        "high": high,
        "test": main.test,
        "p": comparison.p,
        "p_adjusted": comparison.p_adjusted,
        "verdict": comparison.verdict.value,
        "instances": len(np.unique(comparison.pair.instances)),
        "wins": wins,
        "ties": ties,
        "losses": losses,
        "pairs": main.pairs,
    }
    if ratio := comparison.effects.partial_ratio:
        low, high = map(ratio.shown, ratio.interval(alpha))
        row |= {
            "solved": len(ratio.paired.a),
            "ratio_solved": ratio.shown(ratio.estimate),
            "low_solved": low,
            "high_solved": high,
            "p_solved": ratio.evidence.p("two-sided"),
        }
    return row
