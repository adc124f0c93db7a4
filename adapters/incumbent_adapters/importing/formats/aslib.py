"""ASlib's scenarios (Bischl et al. 2016). Under a runtime measure, a solved run is a proof at its time."""

import csv
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from incumbent import Budget, Instance
from incumbent_adapters import Format, Reading, Result, hook
from incumbent_adapters.files import read_text
from incumbent_adapters.tabular.numbers import parse_number
from incumbent_proto.errors import suggest
from incumbent_proto.events import Event, pack_events
from incumbent_proto.messages import Sense

_RUN_STATUSES = ("ok", "timeout", "memout", "not_applicable", "crash", "other")
_ATTRIBUTE = re.compile(r"""\s*@attribute\s+(?:'(.*?)'|"(.*?)"|(\S+))""", re.IGNORECASE)


class _PerformanceMeasure(NamedTuple):
    name: str
    is_runtime: bool
    sense: Sense
    cutoff: float | None


class Aslib(Format):
    name = "aslib"

    def claims(self, path: Path) -> bool:
        return path.name == "algorithm_runs.arff"

    def read(self, path: Path, reading: Reading) -> Iterator[Result]:
        description = _read_description(path.with_name("description.txt"))
        reading.seen["ASlib scenarios"] += 1
        if reading.seen["ASlib scenarios"] > 1:
            raise ValueError("each scenario has its own measure and cutoff, so import each into its own experiment")
        measure = _choose_measure(description, reading)
        if measure.is_runtime:
            reading.analysis = {"par": 10, "statistic": "mean"}
            reading.objective = ""
        else:
            reading.analysis = {"normalize": "none", "statistic": "mean"}
            reading.objective = measure.name

        unsent_features = _read_features(path.with_name("feature_values.arff"))
        instances_by_solver: dict[str, set[str]] = defaultdict(set)
        for line, row in _arff_rows(path):
            name = row["instance_id"]
            instances_by_solver[row["algorithm"]].add(name)
            # An instance's features are sent once, with its first run.
            instance = Instance(name=name, features=unsent_features.pop(name, {}), sense=measure.sense)
            yield _result(row, line, instance, measure)

        instances = set(unsent_features).union(*instances_by_solver.values())
        solvers = {*instances_by_solver, *(description.get("metainfo_algorithms") or ())}
        pairs = sum(map(len, instances_by_solver.values()))
        all_pairs = len(instances) * len(solvers)
        if pairs < all_pairs:
            reading.notes.append(
                f"{path} has runs for only {pairs:,} of {all_pairs:,} pairs of algorithm and instance. Is it cut short?"
            )


def _read_description(path: Path) -> Any:
    import yaml

    try:
        return yaml.safe_load(read_text(path))
    except yaml.YAMLError as error:
        raise ValueError(f"the description.txt beside it is not YAML: {' '.join(str(error).split())}") from None


def _choose_measure(description: Any, reading: Reading) -> _PerformanceMeasure:
    def as_list(key: str) -> list[Any]:
        value = description[key]
        return value if isinstance(value, list) else [value]

    names = as_list("performance_measures")
    maximised = as_list("maximize")
    kinds = as_list("performance_type")
    name = reading.options.measure or names[0]
    if name not in names:
        raise ValueError(f"it has no measure {name!r}; {suggest(name, names)}")
    if len(names) > 1 and not reading.options.measure:
        reading.notes.append(f"The measure is {name!r}. --measure picks another of {', '.join(names)}.")
    place = names.index(name)
    is_runtime = kinds[place] == "runtime"
    return _PerformanceMeasure(
        name=name,
        is_runtime=is_runtime,
        sense="max" if maximised[place] and not is_runtime else "min",
        cutoff=parse_number(str(description.get("algorithm_cutoff_time"))) if is_runtime else None,
    )


def _read_features(path: Path) -> dict[str, dict[str, float]]:
    """Return the features of each instance, from its first row. They follow the columns of instance and repetition."""
    features: dict[str, dict[str, float]] = {}
    if path.exists():
        for _, row in _arff_rows(path):
            values = {name: parse_number(cell) for name, cell in list(row.items())[2:]}
            known = {name: value for name, value in values.items() if value is not None}
            features.setdefault(row["instance_id"], known)
    return features


def _result(row: dict[str, str], line: int, instance: Instance, measure: _PerformanceMeasure) -> Result:
    cell = row[measure.name]
    value = parse_number(cell)
    if value is None and cell not in ("?", "NA", ""):
        raise ValueError(f"line {line} has {cell!r:.40} as its {measure.name}")
    result = Result(row["algorithm"], instance, row["repetition"], budget=Budget(measure.cutoff))
    if row["runstatus"] in ("crash", "memout"):
        result.status = "crashed"
        result.reason = row["runstatus"]
    if value is None:
        return result
    if not measure.is_runtime:
        result.events = pack_events([Event(objective=value)])
    elif row["runstatus"] == "ok":
        result.status = "optimal"
        result.seconds = value
    else:  # The time of an unsolved run may have been multiplied by a penalty already.
        result.seconds = min(value, measure.cutoff or math.inf)
    return result


def _arff_rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each row of an ARFF file, with the number of its line."""
    names: list[str] = []
    for number, line in enumerate(read_text(path, "replace").splitlines(), 1):
        if attribute := _ATTRIBUTE.match(line):
            names.append(attribute[attribute.lastindex or 0])
        elif line.strip() and not line.lstrip().startswith(("@", "%")):
            (cells,) = csv.reader([line], quotechar='"' if '"' in line else "'", skipinitialspace=True)
            if len(cells) != len(names) or (names[-1] == "runstatus" and cells[-1].strip() not in _RUN_STATUSES):
                raise ValueError(
                    f"line {number} of {path.name} is cut short, or does not fit its {len(names)} attributes"
                )
            yield number, dict(zip(names, map(str.strip, cells), strict=True))


@hook
def incumbent_formats() -> list[type[Format]]:
    return [Aslib]
