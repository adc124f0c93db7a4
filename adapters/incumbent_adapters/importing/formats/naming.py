"""Names the instances, solvers and runs in the data of COCO and IOHprofiler."""

from pathlib import Path

from incumbent import Instance
from incumbent_adapters import Reading
from incumbent_adapters.problems import bbob
from incumbent_proto.messages import Sense
from incumbent_proto.text import storable

_PLACEHOLDERS = ("", "alg", "algorithm_name", "algorithm", "put algorithm name")


def function_instance(
    reading: Reading, *, function: int, name: str, dimension: int, iid: int, sense: Sense, is_bbob: bool
) -> Instance:
    """Return an instance of a numbered function, and set the field's defaults. BBOB's own functions have no `name`."""
    if is_bbob:
        reading.analysis = dict(bbob.BbobProblem.analysis)
        reading.objective = bbob.BbobProblem.objective
        if not name:
            return bbob.described(function, dimension, iid)
    reading.analysis.setdefault("unit", "function")
    features: dict[str, int | str] = {"function": function, "dimension": dimension, "iid": iid}
    if name:
        features["function_name"] = name
    label = "-".join(filter(None, [f"f{function}", name, f"d{dimension}", f"i{iid}"]))
    return Instance(name=label, features=features, sense=sense, best_known=0 if is_bbob else None)


def solver_name(stated: str, index: Path, reading: Reading) -> str:
    """Return the name that an index states, or that of its folder if the logger's placeholder was left in."""
    if stated.strip().lower() not in _PLACEHOLDERS:
        return stated
    folder = storable(index.resolve().parent.name)
    reading.notes.append(f"The solver in {folder} has only the placeholder name {stated!r}, so it is named {folder!r}.")
    return folder


def next_label(solver: str, instance: Instance, index: Path, reading: Reading) -> str:
    """Return the next run's number within its folder. Those of two folders clash, unless one continues the other.

    A logger that finds its folder taken adds a number like `-1` to the name.
    """
    folder = index.parent
    key = (folder, solver, instance.name)
    reading.seen[key] += 1
    number = reading.seen[key]
    first, _, suffix = folder.name.rpartition("-")
    if not (first and suffix.isdecimal() and folder.with_name(first).is_dir()):
        return str(number)
    reading.notes.append(f"Runs of {solver!r} in folders like {first}-1 are taken as further runs of those in {first}.")
    return f"{suffix}/{number}"
