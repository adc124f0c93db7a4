"""The methods paragraph of a report. It states only what the selected runs bear out."""

from collections.abc import Iterator
from typing import Any

from incumbent_server.present.answer import Answer, level, listing
from incumbent_server.queries.summary import NAMES
from incumbent_server.store.listings import Setting
from incumbent_server.values.selection import Selection

_EFFECTS = {"ratio": "geometric mean of cost ratios", "superiority": "share of run pairs won"}


def paragraph(selection: Selection, setting: Setting, summary: Answer, verdict: Answer | None, *, banded: bool) -> str:
    sentences = [*_runs(selection, setting, summary), *_values(summary.method)]
    if verdict and verdict.method["query"] == "compare":
        sentences.append(_comparison(verdict))
    if banded:
        sentences.append("Bands and tests over time hold for all cuts at once.")
    return " ".join([*sentences, "The analysis was made with Incumbent."])


def _runs(selection: Selection, setting: Setting, summary: Answer) -> Iterator[str]:
    method = summary.method
    solvers = [
        name if version == "unversioned" else f"{name} (version {version})"
        for name, version in zip(method["solvers"], method["versions"], strict=True)
    ]
    where = f", on {listing(setting.machines)}" if setting.machines else ""
    yield f"We ran {listing(solvers, 30)} on {method['description'].split(' · ')[1]}{where}."
    yield from (f"{note.partition(':')[0]}." for note in summary.notes if note.startswith("Left out") and ":" in note)
    if len(solvers) > 1 and selection.runs.position.all():
        yield f"All solvers had the same instances and seeds{', and were run in turns' if setting.interleaved else ''}."
    if selection.runs.verified.all():
        yield "Every final solution was verified outside the solver."


def _values(method: dict[str, Any]) -> Iterator[str]:
    timed = method["measure"] == "time"
    value = f"the {method['cut']}" if timed else f"its {method['value']}, {method['cut']}"
    shift = f", with a shift of {method['shift']:g}" if method["shift"] else ""
    floor = f", raised to at least {method['floor']:g}" if method["floor"] else ""
    yield f"A run's value is {value}{shift}{floor}."
    if not timed:
        yield "A run with no solution counted as the worst result."
    elif "PAR" in method["cut"]:
        yield "PARk counts a run that missed the target as k times its budget."
    else:
        yield "A run that missed the target counted as infinitely slow."
    yield (
        f"We report the {NAMES[method['statistic']]} with a {level(method['alpha'])} {method['interval']} "
        f"interval, taking {method['unit']} as the independent units."
    )


def _comparison(verdict: Answer) -> str:
    method = verdict.method
    about = "new instances of the same class" if method["scope"] == "class" else "these instances only"
    effects = listing(_EFFECTS.get(effect, effect) for effect in dict.fromkeys(verdict.table["effect"].to_pylist()))
    corrected = len(verdict.table) > 1 and method["correction"] != "none"
    correction = f", with {method['correction'].title()}'s correction" if corrected else ""
    return (
        f"Solvers were compared in pairs by the {effects}, using the {method['alternative']} {method['test_name']} "
        f"at α = {method['alpha']:g}{correction}. Conclusions are about {about}."
    )
