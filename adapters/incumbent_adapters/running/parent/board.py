"""The latest values that a Python solver's process and its supervisor share, such as the solution.

They outlast a kill at any moment, and do not grow with the number of reports.
"""

import math
import mmap
import os
import struct
from pathlib import Path

_EVALUATIONS, _OTHER_CPU_SECONDS, _SOLUTIONS = range(3)
_NUMBERS_BYTES = 24
_FAULT_BYTES = 1000
_SOLUTION_HEAD = struct.Struct("dQ")
"""The objective, or NaN for none, and the solution's length."""


class Board:
    def __init__(self, folder: Path) -> None:
        """Open the board that `create` has put in the folder."""
        self._solution_files = [os.open(folder / f"solution-{turn}", os.O_RDWR | os.O_CREAT, 0o600) for turn in (0, 1)]
        with (folder / "board").open("r+b") as file:
            self._map = mmap.mmap(file.fileno(), 0)
        self._numbers = memoryview(self._map)[:_NUMBERS_BYTES].cast("d")

    @classmethod
    def create(cls, folder: Path) -> Board:
        folder.mkdir(exist_ok=True)
        (folder / "board").write_bytes(bytes(_NUMBERS_BYTES + _FAULT_BYTES))
        return cls(folder)

    def close(self) -> None:
        for descriptor in self._solution_files:
            os.close(descriptor)

    @property
    def evaluations(self) -> float:
        """The solver's last count. It is not positive if there is none."""
        return self._numbers[_EVALUATIONS]

    @evaluations.setter
    def evaluations(self, count: float) -> None:
        self._numbers[_EVALUATIONS] = count

    @property
    def other_cpu_seconds(self) -> float:
        """The CPU time of the solver's other processes, which the supervisor measures."""
        return self._numbers[_OTHER_CPU_SECONDS]

    @other_cpu_seconds.setter
    def other_cpu_seconds(self, seconds: float) -> None:
        self._numbers[_OTHER_CPU_SECONDS] = seconds

    @property
    def fault(self) -> str:
        """Why the harness could not write a report, if that has happened. The solver may have caught the error."""
        return self._map[_NUMBERS_BYTES:].rstrip(b"\0").decode(errors="replace")

    @fault.setter
    def fault(self, text: str) -> None:
        self._map[_NUMBERS_BYTES:] = os.fsencode(text)[:_FAULT_BYTES].ljust(_FAULT_BYTES, b"\0")

    def write_solution(self, objective: float | None, solution: bytes) -> None:
        """Two files take turns, so that the last solution stays whole while the next is written."""
        count = int(self._numbers[_SOLUTIONS]) + 1
        data = _SOLUTION_HEAD.pack(math.nan if objective is None else objective, len(solution)) + solution
        written = 0
        while written < len(data):
            written += os.pwrite(self._solution_files[count % 2], data[written:], written)
        self._numbers[_SOLUTIONS] = count

    def read_solution(self) -> tuple[float | None, bytes] | None:
        """Return the last solution and its objective, once the solver has ended."""
        count = int(self._numbers[_SOLUTIONS])
        if not count:
            return None
        file = self._solution_files[count % 2]
        objective, length = _SOLUTION_HEAD.unpack(os.pread(file, _SOLUTION_HEAD.size, 0))
        return None if math.isnan(objective) else objective, os.pread(file, length, _SOLUTION_HEAD.size)
