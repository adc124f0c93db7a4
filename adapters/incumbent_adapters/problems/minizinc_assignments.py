"""A solution of a MiniZinc model, and the files through which MiniZinc can check it."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from incumbent_adapters import NoSolutionError, UnverifiableError

OBJECTIVE = re.compile(r"^_objective = (\S+);\n?", re.MULTILINE)
_ASSIGNED = re.compile(r"('[^'\n]+'|\b[A-Za-z]\w*)(\s*=(?!=))")
_COMMENT = re.compile(r"%.*")
_SEPARATOR = re.compile(r"^-{10}\s*$", re.MULTILINE)
_STATUS = re.compile(r"^={5}\w*={5}\s*$", re.MULTILINE)


@dataclass(frozen=True)
class Assignments:
    given: str | Mapping[str, Any]
    """Text in the format of `.dzn`, or values by name."""

    @classmethod
    def read(cls, solution: Any) -> Self:
        """Of several solutions in MiniZinc's own output, the last counts."""
        if isinstance(solution, Mapping):
            return cls(solution)
        if not isinstance(solution, str):
            raise UnverifiableError("it is neither `.dzn` text nor a dict of values by name")
        text = _STATUS.sub("", _COMMENT.sub("", OBJECTIVE.sub("", solution)))
        blocks = [block for block in _SEPARATOR.split(text) if block.strip()]
        if not blocks and _STATUS.search(solution) and not _SEPARATOR.search(solution):
            raise NoSolutionError
        return cls(blocks[-1] if blocks else "")

    @property
    def names(self) -> list[str]:
        if isinstance(self.given, str):
            return [name.strip("'") for name, _ in _ASSIGNED.findall(self.given)]
        return list(self.given)

    def write(self, folder: Path) -> Path:
        if isinstance(self.given, str):
            file = folder / "solution.dzn"
            file.write_text(self.given)
        else:
            file = folder / "solution.json"
            file.write_text(json.dumps(self.given))
        return file

    def write_loosely(self, folder: Path, floats: Mapping[str, int], width: float) -> list[Path]:
        """Write files that hold each of `floats` only within a relative `width` of its value, and fix the rest.

        `floats` has the number of dimensions of each variable. Its values go to a new parameter.
        """
        parameters = {name: f"incumbent_given_{place}" for place, name in enumerate(floats)}
        lines = [
            "predicate incumbent_near(array[int] of var float: x, array[int] of float: v) =",
            f"  forall(i in index_set(v))(let {{ float: slack = {width:.1e} * max(abs(v[i]), 1.0) }} in",
            "    x[i] >= v[i] - slack /\\ x[i] <= v[i] + slack);",
        ]
        for name, parameter in parameters.items():
            if floats[name]:
                lines.append(f"array[{', '.join(['int'] * floats[name])}] of float: {parameter};")
                lines.append(f"constraint incumbent_near(array1d('{name}'), array1d({parameter}));")
            else:
                lines.append(f"float: {parameter};")
                lines.append(f"constraint incumbent_near(['{name}'], [{parameter}]);")
        file = folder / "near.mzn"
        file.write_text("\n".join(lines))
        return [file, self._renamed(parameters).write(folder)]

    def _renamed(self, new: Mapping[str, str]) -> Self:
        if isinstance(self.given, str):
            return type(self)(_ASSIGNED.sub(lambda each: new.get(each[1].strip("'"), each[1]) + each[2], self.given))
        return type(self)({new.get(name, name): value for name, value in self.given.items()})
