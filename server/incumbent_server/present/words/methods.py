"""The methods paragraph of a report. It states only what the selected runs bear out."""

from collections.abc import Iterator

from incumbent_proto.text import listing
from incumbent_server.present.numbers import confidence_level
from incumbent_server.present.words import compare, notes, values
from incumbent_server.present.words.summary import kind_of_interval
from incumbent_server.queries.comparing.compare import Comparisons
from incumbent_server.queries.summary import SummaryResult
from incumbent_server.store.listings import Setting
from incumbent_server.values.measures.measure import ToGoal
from incumbent_server.values.notes import LeftOut, Timing
from incumbent_server.values.selection import RunSet

_EFFECTS = {
    "ratio": "ratio of their geometric means",
    "difference": "difference of their means",
    "superiority": "share of run pairs won",
}
_MOST_SOLVERS = 30


def paragraph(
    selection: RunSet, setting: Setting, summary: SummaryResult, verdict: Comparisons | None, *, has_bands: bool
) -> str:
    sentences = [*_runs(selection, setting, summary), *_values(summary)]
    if verdict:
        sentences.append(_comparison(verdict))
    if has_bands:
        sentences.append("Bands and tests over time hold for all cuts at once.")
    return " ".join([*sentences, "The analysis was made with Incumbent."])


def _runs(selection: RunSet, setting: Setting, summary: SummaryResult) -> Iterator[str]:
    summarised = summary.values.selection
    versions = (summarised.snapshot.versions[index].version for index in summarised.versions)
    solvers = [
        label if version == "unversioned" else f"{label} (version {version})"
        for label, version in zip(summarised.labels, versions, strict=True)
    ]
    where = f", on {listing(setting.machines)}" if setting.machines else ""
    yield f"We ran {listing(solvers, _MOST_SOLVERS)} on {values.design_of(summarised)}{where}."
    yield from (f"{notes.left_out(note)}." for note in summary.notes if isinstance(note.kind, LeftOut))
    if len(solvers) > 1 and selection.runs.position.all():
        in_turns = ", and were run in turns" if setting.interleaved else ""
        yield f"All solvers had the same instances and seeds{in_turns}."
    if selection.runs.verified.all():
        yield "Every final solution was verified outside the solver."


def _values(summary: SummaryResult) -> Iterator[str]:
    extent, when = summary.values.measure.extent, values.setting(summary.values)
    value = f"the {when}" if isinstance(extent, ToGoal) else f"its {values.noun(summary.values)}, {when}"
    yield f"A run's value is {value}."
    if not isinstance(extent, ToGoal):
        yield "A run with no solution counted as the worst result."
    elif extent.par is not None:
        yield "PARk counts a run that missed the target as k times its budget."
    else:
        yield "A run that missed the target counted as infinitely slow."
    yield from notes.sentences(summary.values.selection.noted(Timing.CPU_LIMIT))
    yield (
        f"We report the {values.STATISTICS[summary.statistic]} with a {confidence_level(summary.confidence.alpha)} "
        f"{kind_of_interval(summary)} interval, taking {values.units(summary.layout.unit)} as the independent units."
    )


def _comparison(verdict: Comparisons) -> str:
    testing, alpha = verdict.options.testing, verdict.options.confidence.alpha
    about = "these instances only" if compare.is_about_suite(verdict) else "new instances of the same class"
    effects = listing(dict.fromkeys(_EFFECTS[each.main.effect] for each in verdict.rows))
    is_corrected = testing.correction_divisor(len(verdict.rows)) > 1
    correction = f", with {testing.correction.title()}'s correction" if is_corrected else ""
    return (
        f"Solvers were compared in pairs by the {effects}, using the {testing.alternative} "
        f"{compare.names_of_tests(verdict)} at α = {alpha:g}{correction}. Conclusions are about {about}."
    )
