"""What every solver adapter must do. Plugin authors call `check_solver` from their own tests."""

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from unittest.mock import patch

import psutil

import incumbent
from incumbent_proto import scratch

_MARK = "INCUMBENT_CONFORMANCE"


def check_solver(
    solver: Mapping[str, Any], instances: Mapping[str, Any], budget: Mapping[str, Any], *, randomised: bool = True
) -> None:
    """Run a solver on its first instance, and raise `AssertionError` with what it does wrong.

    The arguments are tables of an experiment file. Choose an instance on which the solver improves several times
    within the budget. `randomised` says that different seeds should give different runs.
    """
    with scratch.folder() as folder, incumbent.connect(folder) as bench:
        design = {"runs": 3, "repeats": 3} if "files" not in instances else {"repeats": 3}
        spec = {"instances": dict(instances), "budget": dict(budget), "design": design, "solvers": {"s": dict(solver)}}
        with patch.dict(os.environ, {_MARK: str(folder)}):
            first = _checked_traces(bench.run(spec | {"name": "first"}, progress=False))
            again = _checked_traces(bench.run(spec | {"name": "again"}, progress=False))
        left = [process for process in psutil.process_iter() if _is_marked(process, str(folder))]
        _require(not left, f"it leaves processes behind: {left}")
    for one, other in zip(first, again, strict=True):
        shared = min(len(one), len(other))
        _require(one[:shared] == other[:shared], f"one seed gives two different runs: {one} and {other}")
    if randomised:
        shortest = min(map(len, first))
        _require(len({tuple(trace[:shortest]) for trace in first}) > 1, "different seeds give the same run")


def _checked_traces(experiment: incumbent.Experiment) -> list[list[float]]:
    """Check each run, and return its objectives. Reports that are out of order show as a crash."""
    traces = []
    for run in experiment.runs(details=True).rows:
        _require(
            run["status"] not in ("crashed", "invalid"), f"a run is {run['status']}: {run['reason']}\n{run['log']}"
        )
        _require(not run["killed"], "it overran its budget and the grace period, and was killed")
        _require((run["evaluations"] or 0) <= (run["budget_evaluations"] or 2**53), "it overran its evaluations")
        _require(
            run["objective"] is not None and not run["late"], f"it reports nothing within its budget\n{run['log']}"
        )
        events = [event for event in experiment.events(run=run["run"]).rows if event["objective"] is not None]
        traces.append([event["objective"] for event in events])
    _require(max(map(len, traces)) > 1, "it reports only one result, so it shows no progress")
    return traces


def _is_marked(process: psutil.Process, mark: str) -> bool:
    with suppress(psutil.Error):
        return process.pid != os.getpid() and process.environ().get(_MARK) == mark
    return False


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise AssertionError(fault)
