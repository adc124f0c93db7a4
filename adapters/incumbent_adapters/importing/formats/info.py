"""The `.info` layout of COCO, old and new, and of early IOHprofiler: three lines for each data file.

The first line has the settings, the second is a comment, and the third names the file and lists its runs.
"""

import math
import re
from collections.abc import Iterator
from pathlib import Path

from incumbent import Instance
from incumbent_adapters import Format, Reading, Result, hook
from incumbent_adapters.files import read_text
from incumbent_adapters.importing.formats import dat, naming
from incumbent_adapters.importing.formats.dat import EVALUATIONS, VALUE, RunLog
from incumbent_proto.messages import Sense

_SETTING = re.compile(r"""(\w+)\s*=\s*(?:'(.*?)'(?=\s*(?:,|$))|"(.*?)"|([^,]*))""")
_ENTRY = re.compile(r"\s*(?P<iid>\d+):\s*(?P<evaluations>[\d.e+]+)\|(?P<value>\S+)\s*")
_BBOB_SUITES = ("", "bbob", "bbob-noisy", "bbob-largescale")


class Info(Format):
    name = "coco"
    data_suffixes = (".dat",)

    def claims(self, path: Path) -> bool:
        return path.suffix == ".info"

    def read(self, path: Path, reading: Reading) -> Iterator[Result]:
        return _IndexReader(path, reading).results()


class _IndexReader:
    def __init__(self, path: Path, reading: Reading) -> None:
        self._path = path
        self._reading = reading
        self._settings: dict[str, str] = {}
        self._unlisted: dict[Path, list[RunLog]] = {}
        """The runs of each data file that the index has not yet listed. Several lines may name one file."""

    def results(self) -> Iterator[Result]:
        for number, line in enumerate(read_text(self._path, "replace").splitlines(), 1):
            if not line.strip() or line.startswith("%"):
                continue
            if "=" in line:
                self._settings = _parse_settings(line)
            else:
                yield from self._results_in_line(line, number)
        if not self._unlisted:
            raise ValueError("it names no data file")
        self._reading.notes += [dat.aborted_run_note(file) for file, logs in self._unlisted.items() if logs]

    def _results_in_line(self, line: str, number: int) -> Iterator[Result]:
        written, *entries = line.rstrip(", ").split(",")
        if not {"funcId", "DIM"} <= self._settings.keys() or not written.strip().endswith("dat"):
            raise ValueError(f"line {number} is not from COCO or IOHprofiler: {line!r:.60}")
        file = dat.data_file(self._path, written)
        if file not in self._unlisted:
            self._unlisted[file] = _read_merged_logs(file, self._reading)
        logs = self._unlisted[file]
        solver = naming.solver_name(self._settings.get("algId", ""), self._path, self._reading)
        for place, entry in enumerate(entries, 1):
            stated = _ENTRY.fullmatch(entry)
            if not stated:
                # The number of an instance is written as its run starts, and the rest as it ends.
                if place < len(entries) or not entry.strip().isdecimal():
                    raise ValueError(f"line {number} is cut short or damaged at {entry!r:.40}")
                del logs[:1]
                self._reading.notes.append(
                    f"The last run in line {number} of {self._path} was aborted, and is left out."
                )
                continue
            if not logs:
                raise ValueError(f"{file.name} is cut short: it has fewer runs than line {number} lists")
            log = logs.pop(0)
            sense = self._sense()
            instance = self._instance(int(stated["iid"]), sense)
            evaluations = float(stated["evaluations"])
            if not logs and _stops_early(log, evaluations, float(stated["value"]), sense):
                raise ValueError(f"{file.name} is cut short: its last run does not reach {entry.strip()}")
            yield Result(
                solver,
                instance,
                label=naming.next_label(solver, instance, self._path, self._reading),
                events=dat.improvements(log, sense),
                evaluations=int(log[:, EVALUATIONS].max(initial=evaluations)),
            )

    @property
    def _suite(self) -> str:
        return self._settings.get("suite", "").lower()

    @property
    def _is_bbob(self) -> bool:
        return "Precision" in self._settings or self._suite == "bbob"

    def _sense(self) -> Sense:
        if self._is_bbob:
            return "min"
        if "maximization" in self._settings:
            return "max" if self._settings["maximization"].upper().startswith("T") else "min"
        if self._settings.get("suite") == "PBO":
            return "max"
        if self._reading.sense is None:
            raise ValueError("it does not say whether lower or higher is better; pass --sense")
        return self._reading.sense

    def _instance(self, iid: int, sense: Sense) -> Instance:
        name = self._settings.get("funcName", "")
        if self._is_bbob:
            name = "" if self._suite in _BBOB_SUITES else self._suite
        return naming.function_instance(
            self._reading,
            function=int(self._settings["funcId"]),
            name=name,
            dimension=int(self._settings["DIM"]),
            iid=iid,
            sense=sense,
            is_bbob=self._is_bbob,
        )


def _parse_settings(line: str) -> dict[str, str]:
    settings = {key: "".join(spellings).strip() for key, *spellings in _SETTING.findall(line)}
    if "biobj" in settings.get("suite", "") or "indicator" in settings:
        raise ValueError(dat.MULTI_OBJECTIVE)
    return settings


def _read_merged_logs(file: Path, reading: Reading) -> list[RunLog]:
    """A .dat file has the improvements, and a .tdat file has the state at fixed evaluations, up to the last."""
    import numpy as np

    siblings = [file.with_suffix(".dat"), file.with_suffix(".tdat")]
    logs = dat.read_logs(file, reading)
    others = [dat.read_logs(each, reading) for each in siblings if each != file and each.exists()]
    if any(0 < len(other) < len(logs) - 1 for other in others):
        raise ValueError(f"{file.with_suffix('.tdat').name} is cut short: it has fewer runs than {file.name}")
    return [
        np.concatenate([log, *(other[run] for other in others if run < len(other))]) for run, log in enumerate(logs)
    ]


def _stops_early(log: RunLog, evaluations: float, value: float, sense: Sense) -> bool:
    """Whether a log falls short of its index on both counts. COCO's index has two digits, and may be less 1e-8."""
    if log[:, EVALUATIONS].max(initial=0) >= evaluations:
        return False
    if sense == "max":
        return bool(log[:, VALUE].max(initial=-math.inf) < value - 1e-4 * abs(value))
    return bool(log[:, VALUE].min(initial=math.inf) > value + 0.06 * abs(value) + 1.1e-8)


@hook
def incumbent_formats() -> list[type[Format]]:
    return [Info]
