"""IOHprofiler's JSON layout: an index for each function, and a data file for each dimension."""

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path

from incumbent_adapters import Format, Reading, Result, hook
from incumbent_adapters.files import read_text
from incumbent_adapters.importing.formats import dat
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
        import numpy as np

        # Its writer spells numbers that are not finite as C does.
        index = json.loads(
            re.sub(
                r"(?<=[ \[,])(-?)(inf|nan)(?=[,\]}])",
                lambda m: "NaN" if m[2] == "nan" else f"{m[1]}Infinity",
                read_text(path),
            )
        )
        if any(re.fullmatch(r"(f|y|raw_y|obj)_?2", name, re.IGNORECASE) for name in index["attributes"]):
            raise ValueError(dat.MULTI_OBJECTIVE)
        function, name = index["function_id"], index["function_name"]
        sense: Sense = "max" if index["maximization"] else "min"
        is_bbob = sense == "min" and 0 < function <= 24 and name.lower() == _BBOB.split()[function - 1].lower()
        is_bbob |= (index.get("suite"), name) == ("BBOB", f"f{function}")  # As `export` writes it.
        solver = dat.solver_of(index["algorithm"]["name"], path, reading)
        params = {key: value for each in index.get("experiment_attributes", ()) for key, value in each.items()}
        for scenario in index["scenarios"]:
            file, listed = dat.beside(path, scenario["path"]), scenario["runs"]
            runs = dat.runs_in(file, reading)
            if len(runs) < len(listed):
                raise ValueError(f"{file.name} is cut short: it has {len(runs)} of {len(listed)} runs")
            if len(runs) > len(listed):
                reading.notes.append(f"{file} ends with a run that its index lacks. It was aborted, and is left out.")
            for run, rows in zip(listed, runs, strict=False):
                best, last = run["best"], rows[:, 0].max(initial=0)
                if last < best["evals"] and run is listed[-1] and run["evals"] > last:
                    raise ValueError(
                        f"{file.name} is cut short: its last run ends at evaluation {last:.0f} of {run['evals']}"
                    )
                # The data file rounds to ten decimals, and the index has the best value whole.
                place = rows[:, 0] == best["evals"]
                if place.any() and math.isclose(rows[place, 1][0], best["y"], rel_tol=1e-9, abs_tol=1e-9):
                    rounded = rows[:, 1] == rows[place, 1][0]
                    rows[rounded, 1] = (np.maximum if sense == "min" else np.minimum)(rows[rounded, 1], best["y"])
                    rows[place, 1] = best["y"]
                instance = dat.instance_of(
                    function,
                    "" if is_bbob else name,
                    scenario["dimension"],
                    run["instance"],
                    sense,
                    reading,
                    is_bbob=is_bbob,
                )
                seed = int(run["seed"]) if float(run.get("seed", -1)) >= 0 else None
                events, length = dat.improvements(rows, sense), int(max(run["evals"], last))
                yield Result(
                    solver,
                    instance,
                    dat.label(solver, instance, path, reading),
                    events,
                    evaluations=length,
                    seed=seed,
                    params=params,
                )


@hook
def incumbent_formats() -> list[type[Format]]:
    return [IohProfiler]
