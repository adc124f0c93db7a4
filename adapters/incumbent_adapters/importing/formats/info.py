"""The `.info` layout of COCO, old and new, and of early IOHprofiler: three lines for each data file."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from incumbent_adapters import Format, Reading, Result, hook
from incumbent_adapters.files import read_text
from incumbent_adapters.importing.formats import dat
from incumbent_proto.messages import Sense

_SETTING = re.compile(r"""(\w+)\s*=\s*(?:'(.*?)'(?=\s*(?:,|$))|"(.*?)"|([^,]*))""")
_ENTRY = re.compile(r"\s*(\d+):\s*([\d.e+]+)\|(\S+)\s*")
_BBOB = ("", "bbob", "bbob-noisy", "bbob-largescale")


class Info(Format):
    name = "coco"
    data_suffixes = (".dat",)

    def claims(self, path: Path) -> bool:
        return path.suffix == ".info"

    def read(self, path: Path, reading: Reading) -> Iterator[Result]:
        import numpy as np

        settings: dict[str, str] = {}
        waiting: dict[Path, list[Any]] = {}
        for number, line in enumerate(read_text(path, "replace").splitlines(), 1):
            if not line.strip() or line.startswith("%"):
                continue
            if "=" in line:
                settings = {key: "".join(value).strip() for key, *value in _SETTING.findall(line)}
                if "biobj" in settings.get("suite", "") or "indicator" in settings:
                    raise ValueError(dat.MULTI_OBJECTIVE)
                continue
            written, *entries = line.rstrip(", ").split(",")
            if not {"funcId", "DIM"} <= settings.keys() or not written.strip().endswith("dat"):
                raise ValueError(f"line {number} is not from COCO or IOHprofiler: {line!r:.60}")
            file = dat.beside(path, written)
            if file not in waiting:
                # A .dat file has the improvements, and a .tdat file has the state at fixed evaluations, up to the last.
                files = dict.fromkeys(
                    [file, *(each for end in (".dat", ".tdat") if (each := file.with_suffix(end)).exists())]
                )
                first, *more = (dat.runs_in(each, reading) for each in files)
                if any(len(runs) < len(first) - 1 for runs in more if runs):
                    raise ValueError(
                        f"{file.with_suffix('.tdat').name} is cut short: it has fewer runs than {file.name}"
                    )
                waiting[file] = [
                    np.concatenate([rows, *(runs[k] for runs in more if k < len(runs))]) for k, rows in enumerate(first)
                ]
            suite = settings.get("suite", "").lower()
            is_bbob = "Precision" in settings or suite == "bbob"
            solver = dat.solver_of(settings.get("algId", ""), path, reading)
            for entry in entries:
                if not (stated := _ENTRY.fullmatch(entry)):
                    if entry is not entries[-1] or not entry.strip().isdecimal():
                        raise ValueError(f"line {number} is cut short or damaged at {entry!r:.40}")
                    waiting[file][:1] = []
                    reading.notes.append(f"The last run in line {number} of {path} was aborted, and is left out.")
                    continue
                if not waiting[file]:
                    raise ValueError(f"{file.name} is cut short: it has fewer runs than line {number} lists")
                rows = waiting[file].pop(0)
                sense = "min" if is_bbob else _sense(settings, reading)
                name = ("" if suite in _BBOB else suite) if is_bbob else settings.get("funcName", "")
                instance = dat.instance_of(
                    int(settings["funcId"]), name, int(settings["DIM"]), int(stated[1]), sense, reading, is_bbob=is_bbob
                )
                if not waiting[file] and _stops_early(rows, float(stated[2]), float(stated[3]), sense):
                    raise ValueError(f"{file.name} is cut short: its last run does not reach {entry.strip()}")
                label, length = dat.label(solver, instance, path, reading), rows[:, 0].max(initial=float(stated[2]))
                yield Result(solver, instance, label, dat.improvements(rows, sense), evaluations=int(length))
        if not waiting:
            raise ValueError("it names no data file")
        reading.notes += [
            f"{file} ends with a run that its index lacks. It was aborted, and is left out."
            for file, runs in waiting.items()
            if runs
        ]


def _stops_early(rows: Any, evaluations: float, value: float, sense: Sense) -> bool:
    """Whether a trace falls short of its index on both counts. COCO's index has two digits, and may be less 1e-8."""
    if rows[:, 0].max(initial=0) >= evaluations:
        return False
    if sense == "max":
        return bool(rows[:, 1].max(initial=-math.inf) < value - 1e-4 * abs(value))
    return bool(rows[:, 1].min(initial=math.inf) > value + 0.06 * abs(value) + 1.1e-8)


def _sense(settings: dict[str, str], reading: Reading) -> Sense:
    if "maximization" in settings:
        return "max" if settings["maximization"].upper().startswith("T") else "min"
    if (sense := "max" if settings.get("suite") == "PBO" else reading.sense) is None:
        raise ValueError("it does not say whether lower or higher is better; pass --sense")
    return sense


@hook
def incumbent_formats() -> list[type[Format]]:
    return [Info]
