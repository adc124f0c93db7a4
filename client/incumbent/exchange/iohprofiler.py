"""Writes IOHprofiler's JSON layout."""

import json
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from incumbent.exchange.downloads import file_name
from incumbent.exchange.sql import tables
from incumbent_proto.errors import InputError

if TYPE_CHECKING:
    from incumbent.connection.bench import Bench


_TRACES = """SELECT solver, instance, sense, features, best_known, evaluations, status, trace FROM runs
        JOIN solvers USING (solver, version) JOIN instances USING (instance)
        LEFT JOIN (
            SELECT run, list((evaluations, objective) ORDER BY event) AS trace
            FROM events WHERE objective IS NOT NULL GROUP BY run
        ) USING (run) WHERE counted AND latest ORDER BY solver, instance, repeat"""


def write(bench: "Bench", experiment: str, folder: Path) -> None:
    """A folder for each solver. An instance is a function, unless its features say which function it belongs to."""
    with tables(bench, experiment) as database:
        rows = database.sql(_TRACES).fetchall()
    numbers: dict[str, int] = {}
    suites: dict[int, str] = defaultdict(lambda: "unknown_suite")
    functions: dict[tuple[str, int, str, str], dict[int, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for solver, instance, sense, features, best_known, length, status, trace in rows:
        if not trace or status == "invalid" or any(count is None for count, _ in trace):
            cause = "did not count evaluations" if trace and status != "invalid" else "has no solution"
            raise InputError(
                f"IOHprofiler's format cannot hold the run of {solver} on {instance}, which {cause}; export an archive"
            )
        known = json.loads(features or "{}")
        if all(isinstance(known.get(key), int) for key in ("function", "dimension", "iid")):
            function, dimension, iid = known["function"], known["dimension"], known["iid"]
            name = known.get("function_name", f"f{function}")
            if best_known == 0 and "function_name" not in known:
                suites[function] = "BBOB"
        else:
            function, name, dimension, iid = numbers.setdefault(instance, 1001 + len(numbers)), instance, 1, 1
        functions[solver, function, name, sense][dimension].append((iid, length, trace))
    for (solver, function, name, sense), dimensions in functions.items():
        own, scenarios = folder / file_name(solver), []
        for dimension, runs in dimensions.items():
            path = Path(f"data_f{function}_{file_name(name)}", f"IOHprofiler_f{function}_DIM{dimension}.dat")
            (own / path).parent.mkdir(parents=True, exist_ok=True)
            with (own / path).open("w") as file:
                for _, length, trace in runs:
                    lines = [*trace, *[(length, trace[-1][1])] * (length > trace[-1][0])]
                    file.write("evaluations raw_y\n" + "".join(f"{count} {value!r}\n" for count, value in lines))
            listed = [
                {"instance": iid, "evals": length, "best": {"evals": trace[-1][0], "y": trace[-1][1], "x": []}}
                for iid, length, trace in runs
            ]
            scenarios.append({"dimension": dimension, "path": path.as_posix(), "runs": listed})
        index = {"version": "0.3.17", "suite": suites[function], "function_id": function, "function_name": name}
        index |= {"maximization": sense == "max", "algorithm": {"name": solver, "info": ""}}
        index |= {"attributes": ["evaluations", "raw_y"], "scenarios": scenarios}
        (own / f"IOHprofiler_f{function}_{file_name(name)}.json").write_text(json.dumps(index, indent=1))
    if not functions:
        raise InputError(f"{experiment} has no runs to export")
