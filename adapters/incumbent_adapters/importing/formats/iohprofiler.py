"""IOHprofiler's JSON layout: an index for each function, and a data file for each dimension."""

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from incumbent_adapters import Format, Reading, Result, hook
from incumbent_adapters.files import read_text
from incumbent_adapters.importing.formats import dat, naming
from incumbent_adapters.importing.formats.dat import EVALUATIONS, VALUE, RunLog
from incumbent_proto.messages import Sense

# The suite is seldom stated, so BBOB is known by its functions' numbers and names.
_BBOB = (
    "Sphere Ellipsoid Rastrigin BuecheRastrigin LinearSlope AttractiveSector StepEllipsoid Rosenbrock "
    "RosenbrockRotated EllipsoidRotated Discus BentCigar SharpRidge DifferentPowers RastriginRotated Weierstrass "
    "Schaffers10 Schaffers1000 GriewankRosenbrock Schwefel Gallagher101 Gallagher21 Katsuura LunacekBiRastrigin"
)


class IohProfiler(Format):
    name = "iohprofiler"
    data_suffixes = (".dat",)

    def claims(self, path: Path) -> bool:
        return path.suffix == ".json" and path.name.startswith("IOHprofiler_")

    def read(self, path: Path, reading: Reading) -> Iterator[Result]:
        index = _read_index(path)
        sense: Sense = "max" if index["maximization"] else "min"
        is_bbob = _is_bbob(index)
        solver = naming.solver_name(index["algorithm"]["name"], path, reading)
        params = {key: value for each in index.get("experiment_attributes", ()) for key, value in each.items()}
        for scenario in index["scenarios"]:
            for run, log in _runs_with_logs(dat.data_file(path, scenario["path"]), scenario["runs"], reading):
                _restore_best_value(log, run["best"], sense)
                instance = naming.function_instance(
                    reading,
                    function=index["function_id"],
                    name="" if is_bbob else index["function_name"],
                    dimension=scenario["dimension"],
                    iid=run["instance"],
                    sense=sense,
                    is_bbob=is_bbob,
                )
                yield Result(
                    solver,
                    instance,
                    label=naming.next_label(solver, instance, path, reading),
                    events=dat.improvements(log, sense),
                    evaluations=int(max(run["evals"], log[:, EVALUATIONS].max(initial=0))),
                    seed=int(run["seed"]) if float(run.get("seed", -1)) >= 0 else None,
                    params=params,
                )


def _read_index(path: Path) -> Any:
    def as_json(match: re.Match[str]) -> str:
        sign, word = match.groups()
        return "NaN" if word == "nan" else f"{sign}Infinity"

    # Its writer spells numbers that are not finite as C does.
    index = json.loads(re.sub(r"(?<=[ \[,])(-?)(inf|nan)(?=[,\]}])", as_json, read_text(path)))
    if any(re.fullmatch(r"(f|y|raw_y|obj)_?2", name, re.IGNORECASE) for name in index["attributes"]):
        raise ValueError(dat.MULTI_OBJECTIVE)
    return index


def _is_bbob(index: Any) -> bool:
    function, name = index["function_id"], index["function_name"]
    if index.get("suite") == "BBOB" and name == f"f{function}":  # This is how `export` writes it.
        return True
    if index["maximization"] or not 0 < function <= 24:
        return False
    return bool(name.lower() == _BBOB.split()[function - 1].lower())


def _runs_with_logs(file: Path, runs: list[Any], reading: Reading) -> list[tuple[Any, RunLog]]:
    """Pair the runs that an index lists with their logs, unless the data file is cut short."""
    logs = dat.read_logs(file, reading)
    if len(logs) < len(runs):
        raise ValueError(f"{file.name} is cut short: it has {len(logs)} of {len(runs)} runs")
    if len(logs) > len(runs):
        reading.notes.append(dat.aborted_run_note(file))
    pairs = list(zip(runs, logs, strict=False))
    if pairs:
        run, log = pairs[-1]
        reached = log[:, EVALUATIONS].max(initial=0)
        if reached < run["best"]["evals"] and reached < run["evals"]:
            raise ValueError(
                f"{file.name} is cut short: its last run ends at evaluation {reached:.0f} of {run['evals']}"
            )
    return pairs


def _restore_best_value(log: RunLog, best: Any, sense: Sense) -> None:
    """The data file rounds to ten decimals, and the index has the best value whole."""
    import numpy as np

    at_best = log[:, EVALUATIONS] == best["evals"]
    if not at_best.any():
        return
    rounded = log[at_best, VALUE][0]
    if math.isclose(rounded, best["y"], rel_tol=1e-9, abs_tol=1e-9):
        # Other lines that round alike must not look better than the best.
        worse_of = np.maximum if sense == "min" else np.minimum
        log[log[:, VALUE] == rounded, VALUE] = worse_of(rounded, best["y"])
        log[at_best, VALUE] = best["y"]


@hook
def incumbent_formats() -> list[type[Format]]:
    return [IohProfiler]
