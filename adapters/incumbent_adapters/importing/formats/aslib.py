"""ASlib's scenarios (Bischl et al. 2016). Under a runtime measure, a solved run is a proof at its time."""

import csv
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from incumbent import Budget, Instance
from incumbent_adapters import Format, Reading, Result, hook
from incumbent_adapters.files import read_text
from incumbent_adapters.importing.formats.tables import number
from incumbent_proto.errors import suggest
from incumbent_proto.messages import EVENT


class Aslib(Format):
    name = "aslib"

    def claims(self, path: Path) -> bool:
        return path.name == "algorithm_runs.arff"

    def read(self, path: Path, reading: Reading) -> Iterator[Result]:
        import yaml

        try:
            about = yaml.safe_load(read_text(path.with_name("description.txt")))
        except yaml.YAMLError as error:
            raise ValueError(f"the description.txt beside it is not YAML: {' '.join(str(error).split())}") from None
        reading.seen["ASlib scenarios"] += 1
        if reading.seen["ASlib scenarios"] > 1:
            raise ValueError("each scenario has its own measure and cutoff, so import each into its own experiment")
        keys = ("performance_measures", "maximize", "performance_type")
        measures, maximise, kinds = (about[key] if isinstance(about[key], list) else [about[key]] for key in keys)
        if (measure := reading.options.measure or measures[0]) not in measures:
            raise ValueError(f"it has no measure {measure!r}; {suggest(measure, measures)}")
        if len(measures) > 1 and not reading.options.measure:
            reading.notes.append(f"The measure is {measure!r}. --measure picks another of {', '.join(measures)}.")
        timed = kinds[measures.index(measure)] == "runtime"
        sense: Any = "max" if maximise[measures.index(measure)] and not timed else "min"
        cutoff = number(str(about.get("algorithm_cutoff_time")), ".") if timed else None
        reading.analysis = {"par": 10, "statistic": "mean"} if timed else {"normalize": "none", "statistic": "mean"}
        reading.objective = "" if timed else measure

        features: dict[str, dict[str, float]] = {}
        for _, row in _rows(described) if (described := path.with_name("feature_values.arff")).exists() else ():
            values = {name: number(cell, ".") for name, cell in list(row.items())[2:]}
            features.setdefault(
                row["instance_id"], {name: value for name, value in values.items() if value is not None}
            )
        made: dict[str, set[str]] = defaultdict(set)
        for line, row in _rows(path):
            made[row["algorithm"]].add(row["instance_id"])
            if (value := number(row[measure], ".")) is None and row[measure] not in ("?", "NA", ""):
                raise ValueError(f"line {line} has {row[measure]!r:.40} as its {measure}")
            instance = Instance(name=row["instance_id"], features=features.pop(row["instance_id"], {}), sense=sense)
            result = Result(row["algorithm"], instance, row["repetition"], budget=Budget(cutoff))
            if row["runstatus"] in ("crash", "memout"):
                result.status, result.reason = "crashed", row["runstatus"]
            if timed and value is not None:
                solved = row["runstatus"] == "ok"
                # The time of an unsolved run may have been multiplied by a penalty already.
                result.seconds = value if solved else min(value, cutoff or math.inf)
                result.status = "optimal" if solved else result.status
            elif value is not None:
                result.events = EVENT.pack(math.nan, math.nan, value, math.nan)
            yield result
        instances = len(set(features).union(*made.values()))
        solvers = len({*made, *(about.get("metainfo_algorithms") or ())})
        if (pairs := sum(map(len, made.values()))) < instances * solvers:
            reading.notes.append(
                f"{path} has runs for only {pairs:,} of {instances * solvers:,} pairs of algorithm and instance. "
                "Is it cut short?"
            )


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row of an ARFF file, with its line."""
    names: list[str] = []
    for line_number, line in enumerate(read_text(path, "replace").splitlines(), 1):
        if attribute := re.match(r"""\s*@attribute\s+(?:'(.*?)'|"(.*?)"|(\S+))""", line, re.IGNORECASE):
            names.append(attribute[attribute.lastindex or 0])
        elif line.strip() and not line.lstrip().startswith(("@", "%")):
            (cells,) = csv.reader([line], quotechar='"' if '"' in line else "'", skipinitialspace=True)
            if len(cells) != len(names) or (names[-1] == "runstatus" and cells[-1].strip() not in _STATUSES):
                raise ValueError(
                    f"line {line_number} of {path.name} is cut short, or does not fit its {len(names)} attributes"
                )
            yield line_number, dict(zip(names, map(str.strip, cells), strict=True))


_STATUSES = ("ok", "timeout", "memout", "not_applicable", "crash", "other")


@hook
def incumbent_formats() -> list[type[Format]]:
    return [Aslib]
