"""The words of `curves`."""

from dataclasses import replace
from typing import Any

from incumbent_proto.amounts import CLOCK_UNITS
from incumbent_proto.text import count
from incumbent_server.present.answer import WordedAnswer
from incumbent_server.present.numbers import confidence_level
from incumbent_server.present.words import notes, reservations, summary, values
from incumbent_server.present.words.over_time import time_axis
from incumbent_server.queries.curves.instances import Cactus, Profile
from incumbent_server.queries.curves.lines import Lines
from incumbent_server.queries.curves.quality import Attainment, ProgressCurves
from incumbent_server.queries.curves.scaling import ScalingCurves
from incumbent_server.queries.curves.targets import Ecdf, Ert
from incumbent_server.values.measures.measure import ToGoal
from incumbent_server.values.notes import Unit
from incumbent_server.values.values import Values

_TARGETS = {
    "value": ("value", "target"),
    "distance": ("distance", "target distance to the reference"),
    "share": ("gap in %", "target gap to the reference, in %"),
}
"""For each kind of target, what the method calls it, and the title of its axis."""


def progress(result: ProgressCurves) -> WordedAnswer:
    lines, final = result.lines, result.final
    band = _band("max-T bootstrap", lines)
    if result.statistic in ("median", "iqm"):
        band = f"the band holds the middle half of the {values.units(lines.layout.unit)}"
    y = f"{values.STATISTICS[result.statistic]} {values.noun(final)}"
    return _answer(
        lines, x=time_axis(result.cuts), y=y, better=_better(final), band=band, of=final, statistic=result.statistic
    )


def attainment(result: Attainment) -> WordedAnswer:
    final = result.final
    y = f"{values.noun(final)} that a share (level) of the runs attains"
    return _answer(result.lines, x=time_axis(result.cuts), y=y, better=_better(final), of=final)


def ert(result: Ert) -> WordedAnswer:
    kind, x = _TARGETS[result.targets.kind]
    y = f"expected running time, in {CLOCK_UNITS[result.clock]}"
    return _answer(result.lines, x=x, y=y, better="lower", band=_band("jackknife", result.lines), targets=kind)


def ecdf(result: Ecdf) -> WordedAnswer:
    y = "share of runs with a proof"
    if result.targets is not None:
        y = f"share of run–target pairs reached ({count(len(result.targets.x), 'target')})"
    if result.has_restarts:
        y += ", with simulated restarts"
    band = _band("Clopper–Pearson", result.lines)
    return _answer(result.lines, x=time_axis(result.cuts), y=y, better="higher", band=band)


def profile(result: Profile) -> WordedAnswer:
    x = f"{values.noun(result.values)} relative to the best solver's ({values.when(result.values)})"
    band = _band("Clopper–Pearson", result.lines, Unit("instances"))
    return _answer(result.lines, x=x, y="share of instances", better="higher", band=band, of=result.values)


def cactus(result: Cactus) -> WordedAnswer:
    extent = result.values.measure.extent
    assert isinstance(extent, ToGoal)
    y = values.extent(replace(extent, par=None))  # Only hits are drawn, so no penalty is in it.
    return _answer(result.lines, x="instances solved", y=y, better="lower", of=result.values)


def scaling(result: ScalingCurves) -> WordedAnswer:
    summarised, y = summary.summary(result.summary), summary.title(result.summary)
    method = summarised.method | {
        "description": f"{summarised.method['description']}, each for one point",
        "kind": "scaling",
        "x": result.feature,
        "y": y,
        "groups": result.groups,
    }
    headline = f"{y}, over {result.feature}{reservations.against(result.summary.values)}"
    return WordedAnswer(headline, result.table, method, summarised.notes)


def _answer(
    lines: Lines, *, x: str, y: str, better: str, band: str = "", of: Values | None = None, **more: Any
) -> WordedAnswer:
    table, selection = lines.table, lines.layout.selection
    adjustments = ", ".join(values.adjustments(of)) if of else ""
    if of:
        more |= {name: values.method_of(of)[name] for name in ("scale", "shift", "floor")}
    method = {
        "description": " · ".join(filter(None, [adjustments, values.design_of(selection), band])),
        "kind": lines.options.kind,
        "x": x,
        "y": y,
        "better": better,
        "groups": table.column_names[: len(lines.layout.parts.names)],
        "alpha": lines.options.confidence.alpha,
        **more,
    }
    shown = [name for name in table.column_names if table[name].null_count < len(table) or name == "y"]
    headline = f"{y}, over {x}{reservations.against_curves(selection)}"
    return WordedAnswer(headline, table, method, notes.sentences(selection.notes), shown)


def _band(how: str, lines: Lines, unit: Unit | None = None) -> str:
    level, units = confidence_level(lines.options.confidence.alpha), values.units(unit or lines.layout.unit)
    return f"{level} {how} bands over {units}, which hold at all points at once"


def _better(final: Values) -> str:
    return "higher" if final.direction < 0 else "lower"
