"""The data files of COCO and IOHprofiler: a header line before each run, and then a line for each evaluation logged."""

import io
import re
import warnings
from pathlib import Path
from typing import Any

from incumbent_adapters import Reading
from incumbent_adapters.files import read_bytes
from incumbent_proto.events import EVENT_DTYPE, EVENT_FIELDS
from incumbent_proto.messages import Sense

RunLog = Any
"""An array with a row for each line of a run, and the two columns below."""
EVALUATIONS, VALUE = 0, 1

MULTI_OBJECTIVE = "it holds multi-objective data, and Incumbent compares one objective"
_HEADER = re.compile(rb"\n[ \t]*([%\"A-Za-z][^\n]*)")
_COCO_VALUE_COLUMN = 2
_VALUE_NAMES = ("best-so-far f(x)", "raw_y")


def data_file(index: Path, written: str) -> Path:
    """Return the data file that an index names."""
    path = (index.parent / written.strip().replace("\\", "/")).resolve()
    if not path.is_relative_to(index.parent.resolve()):
        raise ValueError(f"it names {written}, which is outside its folder")
    return path


def read_logs(path: Path, reading: Reading) -> list[RunLog]:
    """Return the log of each run in a data file."""
    reading.used.add(path)
    data = b"\n" + read_bytes(path)

    def line_at(offset: int) -> int:
        return data.count(b"\n", 0, offset)

    if not data.rstrip(b" \t").endswith(b"\n") and _last_line_is_short(data):
        raise ValueError(f"{path.name} is cut short, in line {line_at(len(data)):,}")
    headers = list(_HEADER.finditer(data))
    starts = [*(header.start() for header in headers), len(data)]
    if data[: starts[0]].strip():
        raise ValueError(f"{path.name} has no header in line 1")
    logs = []
    for header, end in zip(headers, starts[1:], strict=True):
        body = data[header.end() : end]
        column = _value_column(header[1].decode(errors="replace"))
        log = None if column is None else _parse_log(body, column)
        if log is None:
            line = line_at(header.end()) + (_first_faulty_line(body, column) if column else 0)
            raise ValueError(f"{path.name} has no evaluation count and value in line {line:,}")
        counts = log[:, EVALUATIONS]
        if not ((counts >= 0) & (counts < 2**53)).all():
            raise ValueError(f"{path.name} has a run after line {line_at(header.end()):,} whose counts are no counts")
        logs.append(log)
    return logs


def improvements(log: RunLog, sense: Sense) -> bytes:
    """Return the packed events of the running best, in the order of evaluations."""
    import numpy as np

    log = log[np.argsort(log[:, EVALUATIONS], kind="stable")]
    costs = log[:, VALUE] * (1 if sense == "min" else -1)
    best = np.fmin.accumulate(np.append(np.inf, costs))
    better = log[best[1:] < best[:-1]]
    events = np.full(len(better) * len(EVENT_FIELDS), np.nan, dtype="<f8").view(EVENT_DTYPE)
    events["evaluations"] = better[:, EVALUATIONS]
    events["objective"] = better[:, VALUE]
    return events.tobytes()


def aborted_run_note(file: Path) -> str:
    return f"{file} ends with a run that its index lacks. It was aborted, and is left out."


def _value_column(header: str) -> int | None:
    if header.startswith("%"):
        return _COCO_VALUE_COLUMN
    names = re.findall(r'"(.*?)"', header) or header.split()
    return next((names.index(name) for name in _VALUE_NAMES if name in names), None)


def _parse_log(body: bytes, column: int) -> RunLog | None:
    import numpy as np

    try:
        with warnings.catch_warnings(action="ignore"):  # A run may have no lines.
            return np.loadtxt(io.BytesIO(body), usecols=(0, column), ndmin=2, comments=None)
    except ValueError:
        return None


def _last_line_is_short(data: bytes) -> bool:
    """Whether the last line has other cells than the one before it, or fewer decimals in its last cell."""
    before, last = (line.split() for line in data[-100_000:].split(b"\n")[-2:])
    if len(last) != len(before):
        return True
    return len(last[-1].partition(b".")[2]) < len(before[-1].partition(b".")[2])


def _first_faulty_line(body: bytes, column: int) -> int:
    for number, line in enumerate(body.split(b"\n")):
        cells = line.split()
        if not cells:
            continue
        try:
            float(cells[0])
            float(cells[column])
        except ValueError, IndexError:
            return number
    return 0
