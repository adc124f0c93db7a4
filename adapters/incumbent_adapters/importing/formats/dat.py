"""What COCO's and IOHprofiler's layouts share: data files with a header line before each run, and names."""

import io
import re
import warnings
from pathlib import Path
from typing import Any

from incumbent import Instance
from incumbent_adapters import Reading
from incumbent_adapters.files import read_bytes
from incumbent_adapters.problems import bbob
from incumbent_proto.messages import Sense
from incumbent_proto.text import storable

MULTI_OBJECTIVE = "it holds multi-objective data, and Incumbent compares one objective"
_HEADER = re.compile(rb"\n[ \t]*([%\"A-Za-z][^\n]*)")
_VALUE_COLUMNS = ("best-so-far f(x)", "raw_y")
_PLACEHOLDERS = ("", "alg", "algorithm_name", "algorithm", "put algorithm name")


def beside(index: Path, written: str) -> Path:
    """The data file that an index names."""
    path = (index.parent / written.strip().replace("\\", "/")).resolve()
    if not path.is_relative_to(index.parent.resolve()):
        raise ValueError(f"it names {written}, which is outside its folder")
    return path


def runs_in(path: Path, reading: Reading) -> list[Any]:
    """For each run, an array with a row of evaluations and value for each line."""
    import numpy as np

    reading.used.add(path)
    data = b"\n" + read_bytes(path)
    if data.rstrip(b" \t")[-1:] != b"\n" and _is_cut_short(data):
        raise ValueError(f"{path.name} is cut short, in line {data.count(10):,}")
    headers, runs = list(_HEADER.finditer(data)), []
    if data[: headers[0].start() if headers else None].strip():
        raise ValueError(f"{path.name} has no header in line 1")
    for header, following in zip(headers, [*headers[1:], None], strict=False):
        text, body = header[1].decode(errors="replace"), data[header.end() : following and following.start()]
        names = re.findall(r'"(.*?)"', text) or text.split()
        column = (
            2 if text.startswith("%") else next((names.index(name) for name in _VALUE_COLUMNS if name in names), None)
        )
        try:
            if column is None:
                raise ValueError
            with warnings.catch_warnings(action="ignore"):  # A run may have no lines.
                runs.append(np.loadtxt(io.BytesIO(body), usecols=(0, column), ndmin=2, comments=None))
        except ValueError:
            first = data.count(10, 0, header.end())
            raise ValueError(
                f"{path.name} has no evaluation count and value in line {first + _first_fault(body, column):,}"
            ) from None
        if not ((runs[-1][:, 0] >= 0) & (runs[-1][:, 0] < 2**53)).all():
            raise ValueError(
                f"{path.name} has a run after line {data.count(10, 0, header.end()):,} whose counts are no counts"
            )
    return runs


def improvements(rows: Any, sense: Sense) -> bytes:
    """The events of the running best, in the order of evaluations."""
    import numpy as np

    rows = rows[np.argsort(rows[:, 0], kind="stable")]
    best = np.fmin.accumulate(np.append(np.inf, rows[:, 1] * (1 if sense == "min" else -1)))
    better = rows[best[1:] < best[:-1]]
    events = np.full((len(better), 4), np.nan, dtype="<f8")
    events[:, 1:3] = better
    return events.tobytes()


def instance_of(
    function: int, name: str, dimension: int, iid: int, sense: Sense, reading: Reading, *, is_bbob: bool
) -> Instance:
    if is_bbob:
        reading.analysis, reading.objective = dict(bbob.BbobProblem.analysis), bbob.BbobProblem.objective
        if not name:
            return bbob.described(function, dimension, iid)
    reading.analysis.setdefault("unit", "function")
    features = {"function": function, "dimension": dimension, "iid": iid} | ({"function_name": name} if name else {})
    label = "-".join(filter(None, [f"f{function}", name, f"d{dimension}", f"i{iid}"]))
    return Instance(name=label, features=features, sense=sense, best_known=0 if is_bbob else None)


def solver_of(stated: str, index: Path, reading: Reading) -> str:
    if stated.strip().lower() not in _PLACEHOLDERS:
        return stated
    folder = storable(index.resolve().parent.name)
    reading.notes.append(f"The solver in {folder} has only the placeholder name {stated!r}, so it is named {folder!r}.")
    return folder


def label(solver: str, instance: Instance, index: Path, reading: Reading) -> str:
    """The next run's number within its folder. Those of two folders clash, unless one continues the other.

    A logger that finds its folder taken adds a number like `-1` to the name.
    """
    folder = index.parent
    reading.seen[cell := (folder, solver, instance.name)] += 1
    first, _, suffix = folder.name.rpartition("-")
    if not (first and suffix.isdecimal() and folder.with_name(first).is_dir()):
        return str(reading.seen[cell])
    reading.notes.append(f"Runs of {solver!r} in folders like {first}-1 are taken as further runs of those in {first}.")
    return f"{suffix}/{reading.seen[cell]}"


def _is_cut_short(data: bytes) -> bool:
    """For a last line with no end: whether it is shorter than the one before."""
    *_, before, last = data[-100_000:].split(b"\n")
    return len(last.split()) != len(before.split()) or len(last.split()[-1].partition(b".")[2]) < len(
        before.split()[-1].partition(b".")[2]
    )


def _first_fault(body: bytes, column: int | None) -> int:
    for number, line in enumerate(body.split(b"\n")) if column else ():
        try:
            _ = line.strip() and (float(line.split()[0]), float(line.split()[column or 0]))
        except (ValueError, IndexError):
            return number
    return 0
