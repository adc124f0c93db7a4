"""moptipy's logs: a text file for each run, with sections from `BEGIN_X` to `END_X`. It always minimises."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

from incumbent import Budget, Instance
from incumbent_adapters import Format, Reading, Result, hook
from incumbent_adapters.files import read_text
from incumbent_adapters.importing.formats.dat import MULTI_OBJECTIVE
from incumbent_proto.events import Event, pack_events

_NAME = re.compile(r"(.*)_0x[0-9a-f]+\.txt")
NumberedLines = list[tuple[int, str]]


class Moptipy(Format):
    name = "moptipy"

    def claims(self, path: Path) -> bool:
        if path.suffix != ".txt":
            return False
        with path.open("rb") as file:
            return bool(_NAME.fullmatch(path.name)) or file.read(6) == b"BEGIN_"

    def read(self, path: Path, reading: Reading) -> Iterator[Result]:
        lines = read_text(path).splitlines()
        if not lines:
            reading.notes.append(
                f"Empty logs, like those in {path.parent}, are runs that never ended, and are left out."
            )
            return
        sections = _sections(lines)
        if not {"STATE", "SETUP"} <= sections.keys():
            raise ValueError(
                f"it is cut short, or no moptipy log: it ends in line {len(lines)} without its STATE and SETUP"
            )
        state = _settings(sections["STATE"])
        setup = _settings(sections["SETUP"])
        if "bestFs" in state or "ARCHIVE_QUALITIES" in sections:
            raise ValueError(MULTI_OBJECTIVE)
        events = _events(sections.get("PROGRESS", []), state)
        reading.objective = setup.get("f.name", "")
        failure = next((f"its log has {name}" for name in sections if name.startswith("ERROR_IN")), "")
        yield Result(
            solver=setup["a.name"],
            instance=_instance(path, setup),
            label=setup["p.randSeed"],
            events=pack_events(events),
            status="crashed" if failure else "finished",
            seconds=float(state["totalTimeMillis"]) / 1000,
            evaluations=int(state["totalFEs"]),
            seed=int(setup["p.randSeed"]),
            budget=_budget(setup),
            reason=failure,
        )


def _settings(section: NumberedLines) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition(": ") for _, line in section)}


def _events(progress: NumberedLines, state: dict[str, str]) -> list[Event]:
    """Return the rows of the table of progress, and the last improvement if the table lacks it."""
    events = []
    if progress:
        (_, header), *rows = progress
        for number, line in rows:
            try:
                cells = dict(zip(header.split(";"), map(float, line.split(";")), strict=True))
                events.append(Event(seconds=cells["timeMS"] / 1000, evaluations=cells["fes"], objective=cells["f"]))
            except ValueError, KeyError:
                raise ValueError(f"line {number} is no row of progress: {line!r:.60}") from None
    last = Event(
        seconds=float(state["lastImprovementTimeMillis"]) / 1000,
        evaluations=float(state["lastImprovementFE"]),
        objective=float(state["bestF"]),
    )
    if last.objective < min((event.objective for event in events), default=math.inf):
        events.append(last)
    return events


def _instance(path: Path, setup: dict[str, str]) -> Instance:
    """A log is usually named for its solver, instance and seed."""
    named = _NAME.fullmatch(path.name)
    name = named[1].removeprefix(f"{setup['a.name']}_") if named else setup.get("y.inst.name", path.parent.name)
    features = {
        key.rpartition(".")[2]: int(value) for key, value in setup.items() if ".inst." in key and value.isdecimal()
    }
    return Instance(name=name, features=features, sense="min")


def _budget(setup: dict[str, str]) -> Budget:
    milliseconds = setup.get("p.maxTimeMillis")
    evaluations = setup.get("p.maxFEs")
    return Budget(
        seconds=float(milliseconds) / 1000 if milliseconds else None,
        evaluations=int(evaluations) if evaluations else None,
    )


def _sections(lines: list[str]) -> dict[str, NumberedLines]:
    sections: dict[str, NumberedLines] = {}
    current = None
    for number, line in enumerate(map(str.strip, lines), 1):
        if current is None and line.startswith("BEGIN_"):
            current = line.removeprefix("BEGIN_")
            sections[current] = []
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
