"""Asks the product's queries about arrays of objectives, with no store in between."""

from types import SimpleNamespace

import numpy as np

from incumbent_proto.errors import RefusedError
from incumbent_server.present import asking
from incumbent_server.store.experiments import Definition
from incumbent_server.store.snapshot import Instances, RunColumns, Snapshot, Version
from incumbent_server.store.traces import Traces

_FIRST_LOOK = 24
"""Earlier looks would only cost time, since a few more must come before any verdict."""


def snapshot(values, *, racing=False, budget=np.nan):
    """An experiment from objectives by solver, instance and run. NaN is a run that was not made.

    When `racing`, it plans one run on each instance in turn, and stops once it is decided.
    """
    solver, instance, repeat = np.nonzero(~np.isnan(values))
    n, (solvers, instances, _) = len(solver), values.shape
    zeros, absent, no = np.zeros(n, dtype=int), np.full(n, np.nan), np.zeros(n, dtype=bool)
    objective = values[solver, instance, repeat]
    runs = RunColumns(
        number=np.arange(n),
        version=solver,
        instance=instance,
        repeat=repeat + 1,
        counted=~no,
        position=instance + 1 if racing else zeros,
        **dict.fromkeys(("status", "doubt", "standing", "events", "cpu", "pinned", "warmed_up"), zeros),
        **dict.fromkeys(
            ("late", "verified", "unread", "cpu_clock", "crashed_before", "disturbed", "loss_unmeasured"), no
        ),
        **dict.fromkeys(("bound", "evaluations", "budget_evaluations", "cpu_seconds"), absent),
        **dict.fromkeys(("seconds", "budget_seconds"), np.full(n, budget)),
        objective=np.where(np.isinf(objective), np.nan, objective),
    )
    known = Instances([f"i{k}" for k in range(instances)], np.ones(instances), np.ones(instances), [None] * instances)
    plan = np.arange(1, instances + 1) if racing else zeros[:0]
    declared = {"params": None, "first_declared": 0, "age": 0, "planned": len(plan)}
    versions = [Version(f"s{k}", "1", stopping="racing" if racing else "", **declared) for k in range(solvers)]
    return Snapshot(Definition("calibration", 1, "objective", {}, None), known, versions, runs, plan)


def ask(values, query, *, racing=False, **options):
    return asking.answered(SimpleNamespace(traces=None), snapshot(values, racing=racing), query, options).answer


def ask_of_curves(curves, query, **options):
    """`curves` has each run's objective at 1 s, 2 s and so on, as a last axis along which it never rises."""
    cuts = curves.shape[-1]
    costs = curves[~np.isnan(curves[..., -1])]
    traces = Traces(cuts * np.arange(len(costs) + 1), np.tile(np.arange(1.0, cuts + 1), len(costs)), costs.ravel())
    cache = SimpleNamespace(blocks=lambda _, wanted, *__: [(np.arange(len(wanted)), wanted.number, traces)])
    options["cuts"] = [f"{cut}s" for cut in range(1, cuts + 1)]
    experiment = snapshot(curves[..., -1], budget=float(cuts))
    return asking.answered(SimpleNamespace(traces=cache), experiment, query, options).answer


def verdicts(values, **options):
    return ask(values, "Compare", **options).table["verdict"].to_pylist()


def has_winner(values, **options):
    return any(verdict.endswith("better") for verdict in verdicts(values, **options))


def passes(values, gate, **options):
    """Whether the first solver passes a gate against the second. None if the gate is refused."""
    try:
        return ask(values, "Compare", a="s0", b="s1", require=gate, **options).method["met"]
    except RefusedError:
        return None


def race(values, **options):
    """Ask `compare` as a race does, until a verdict falls. Returns the verdicts then, and the positions used."""
    positions, found = 0, []
    while positions < values.shape[1] and set(found) <= {"undecided"}:
        positions = min(max(int(np.ceil(1.03 * positions)), _FIRST_LOOK), values.shape[1])
        so_far = np.where(np.arange(values.shape[1])[:, None] < positions, values, np.nan)
        found = verdicts(so_far, racing=True, correction="bonferroni", **options)
    return found, positions
