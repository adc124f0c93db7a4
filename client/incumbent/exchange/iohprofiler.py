"""Writes IOHprofiler's JSON layout: a folder for each solver, with an index and data files for each function."""

import json
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from incumbent.exchange.downloads import file_name
from incumbent.exchange.tables import open_tables
from incumbent_proto.errors import InputError

if TYPE_CHECKING:
    from incumbent.bench import Bench

_FIRST_OWN_FUNCTION = 1001
"""Instances that belong to no function are numbered from here, clear of the numbers of the known suites."""
_RUNS = """SELECT solver, instance, sense, features, best_known, evaluations, status, trace FROM runs
    JOIN solvers USING (solver, version) JOIN instances USING (instance)
    LEFT JOIN (
        SELECT run, list((evaluations, objective) ORDER BY event) AS trace
        FROM events WHERE objective IS NOT NULL GROUP BY run
    ) USING (run) WHERE counted AND latest ORDER BY solver, instance, repeat"""


class _TracedRun(NamedTuple):
    solver: str
    instance: str
    sense: str
    features: str | None
    best_known: float | None
    evaluations: int
    status: str
    trace: list[tuple[int, float]]
    """The evaluation count and the objective of each improvement."""


class _Function(NamedTuple):
    number: int
    name: str
    sense: str


class _Placement(NamedTuple):
    """Where an instance stands in IOHprofiler's scheme."""

    function: _Function
    dimension: int
    iid: int
    is_bbob: bool


_RunsByDimension = dict[int, list[tuple[int, _TracedRun]]]
"""Each run comes with the `iid` of its instance."""


def write(bench: Bench, experiment: str, folder: Path) -> None:
    """Write the counted runs of each solver's latest version."""
    with open_tables(bench, experiment) as database:
        runs = list(map(_TracedRun._make, database.sql(_RUNS).fetchall()))
    if not runs:
        raise InputError(f"{experiment} has no runs to export")
    own_numbers: dict[str, int] = {}
    bbob_numbers = set()
    groups: dict[tuple[str, _Function], _RunsByDimension] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        _check_fits(run)
        placement = _place(run, own_numbers)
        if placement.is_bbob:
            bbob_numbers.add(placement.function.number)
        groups[run.solver, placement.function][placement.dimension].append((placement.iid, run))
    for (solver, function), by_dimension in groups.items():
        suite = "BBOB" if function.number in bbob_numbers else "unknown_suite"
        _write_function(folder / file_name(solver), solver, function, by_dimension, suite=suite)


def _check_fits(run: _TracedRun) -> None:
    if not run.trace or run.status == "invalid":
        cause = "has no solution"
    elif any(evaluations is None for evaluations, _ in run.trace):
        cause = "did not count evaluations"
    else:
        return
    raise InputError(
        f"IOHprofiler's format cannot hold the run of {run.solver} on {run.instance}, which {cause}; export an archive"
    )


def _place(run: _TracedRun, own_numbers: dict[str, int]) -> _Placement:
    """An instance is a function of its own, and is added to `own_numbers`, unless its features name its function."""
    features = json.loads(run.features or "{}")
    if not all(isinstance(features.get(key), int) for key in ("function", "dimension", "iid")):
        number = own_numbers.setdefault(run.instance, _FIRST_OWN_FUNCTION + len(own_numbers))
        return _Placement(_Function(number, run.instance, run.sense), dimension=1, iid=1, is_bbob=False)
    number = features["function"]
    return _Placement(
        _Function(number, features.get("function_name", f"f{number}"), run.sense),
        dimension=features["dimension"],
        iid=features["iid"],
        is_bbob=run.best_known == 0 and "function_name" not in features,
    )


def _write_function(folder: Path, solver: str, function: _Function, runs: _RunsByDimension, *, suite: str) -> None:
    stem = f"f{function.number}_{file_name(function.name)}"
    (folder / f"data_{stem}").mkdir(parents=True, exist_ok=True)
    scenarios = []
    for dimension, members in runs.items():
        path = f"data_{stem}/IOHprofiler_f{function.number}_DIM{dimension}.dat"
        with (folder / path).open("w") as file:
            file.writelines(_data_block(run) for _, run in members)
        entries = [_index_entry(iid, run) for iid, run in members]
        scenarios.append({"dimension": dimension, "path": path, "runs": entries})
    index = {
        "version": "0.3.17",
        "suite": suite,
        "function_id": function.number,
        "function_name": function.name,
        "maximization": function.sense == "max",
        "algorithm": {"name": solver, "info": ""},
        "attributes": ["evaluations", "raw_y"],
        "scenarios": scenarios,
    }
    (folder / f"IOHprofiler_{stem}.json").write_text(json.dumps(index, indent=1))


def _data_block(run: _TracedRun) -> str:
    """A run's lines in a data file. The last one gives the length of the run."""
    points = list(run.trace)
    found_at, best = points[-1]
    if run.evaluations > found_at:
        points.append((run.evaluations, best))
    return "evaluations raw_y\n" + "".join(f"{evaluations} {objective!r}\n" for evaluations, objective in points)


def _index_entry(iid: int, run: _TracedRun) -> dict[str, Any]:
    found_at, best = run.trace[-1]
    return {"instance": iid, "evals": run.evaluations, "best": {"evals": found_at, "y": best, "x": []}}
