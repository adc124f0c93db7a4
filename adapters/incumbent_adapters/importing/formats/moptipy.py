"""moptipy's logs: a text file for each run, with sections from `BEGIN_X` to `END_X`. It always minimises."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

from incumbent import Budget, Instance
from incumbent_adapters import Format, Reading, Result, hook
from incumbent_adapters.files import read_text
from incumbent_adapters.importing.formats.dat import MULTI_OBJECTIVE
from incumbent_proto.messages import EVENT

_NAME = re.compile(r"(.*)_0x[0-9a-f]+\.txt")


class Moptipy(Format):
    name = "moptipy"

    def claims(self, path: Path) -> bool:
        if path.suffix != ".txt":
            return False
        with path.open("rb") as file:
            return bool(_NAME.fullmatch(path.name)) or file.read(6) == b"BEGIN_"

    def read(self, path: Path, reading: Reading) -> Iterator[Result]:
        if not (lines := read_text(path).splitlines()):
            reading.notes.append(
                f"Empty logs, like those in {path.parent}, are runs that never ended, and are left out."
            )
            return
        sections = _sections(lines)
        if not {"STATE", "SETUP"} <= sections.keys():
            raise ValueError(
                f"it is cut short, or no moptipy log: it ends in line {len(lines)} without its STATE and SETUP"
            )
        state, setup = (
            {key: value for _, line in sections[name] for key, _, value in [line.partition(": ")]}
            for name in ("STATE", "SETUP")
        )
        if "bestFs" in state or "ARCHIVE_QUALITIES" in sections:
            raise ValueError(MULTI_OBJECTIVE)
        events = []
        for number, line in sections.get("PROGRESS", [])[1:]:
            try:
                cells = dict(zip(sections["PROGRESS"][0][1].split(";"), map(float, line.split(";")), strict=True))
                events.append((cells["timeMS"] / 1000, cells["fes"], cells["f"]))
            except (ValueError, KeyError):
                raise ValueError(f"line {number} is no row of progress: {line!r:.60}") from None
        last = (
            float(state["lastImprovementTimeMillis"]) / 1000,
            float(state["lastImprovementFE"]),
            float(state["bestF"]),
        )
        if last[2] < min((event[2] for event in events), default=math.inf):
            events.append(last)

        solver, named = setup["a.name"], _NAME.fullmatch(path.name)
        name = named[1].removeprefix(f"{solver}_") if named else setup.get("y.inst.name", path.parent.name)
        features = {
            key.rpartition(".")[2]: int(value) for key, value in setup.items() if ".inst." in key and value.isdecimal()
        }
        seconds, evaluations = setup.get("p.maxTimeMillis"), setup.get("p.maxFEs")
        reading.objective = setup.get("f.name", "")
        failure = next((f"its log has {name}" for name in sections if name.startswith("ERROR_IN")), "")
        yield Result(
            solver,
            Instance(name=name, features=features, sense="min"),
            setup["p.randSeed"],
            b"".join(EVENT.pack(*event, math.nan) for event in events),
            "crashed" if failure else "finished",
            float(state["totalTimeMillis"]) / 1000,
            int(state["totalFEs"]),
            int(setup["p.randSeed"]),
            Budget(float(seconds) / 1000 if seconds else None, int(evaluations) if evaluations else None),
            reason=failure,
        )


def _sections(lines: list[str]) -> dict[str, list[tuple[int, str]]]:
    sections: dict[str, list[tuple[int, str]]] = {}
    current = None
    for number, line in enumerate(map(str.strip, lines), 1):
        if current is None and line.startswith("BEGIN_"):
            sections[current := line.removeprefix("BEGIN_")] = []
        elif line == f"END_{current}":
            current = None
        elif current and line and not line.startswith("#"):
            sections[current].append((number, line))
    if current:
        raise ValueError(f"it is cut short in line {len(lines)}, inside its {current}")
    return sections


@hook
def incumbent_formats() -> list[type[Format]]:
    return [Moptipy]
