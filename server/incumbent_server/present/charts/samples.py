"""Charts of the runs' own values."""

from collections import defaultdict
from statistics import fmean

from incumbent_server.present.answer import WordedAnswer
from incumbent_server.present.charts import drawing
from incumbent_server.present.charts.drawing import MOST_POINTS, Rows, Spec, axis, category, distinct, layer, styles

Means = tuple[float | None, float | None]
"""Two solvers' mean values on an instance. A mean is None if one of its runs has no solution."""
_NOTHING = "There is nothing to draw: no run has a solution."


def sample(answer: WordedAnswer) -> Spec:
    """Draw two solvers against each other on each instance, or else each solver's values."""
    rows = drawing.rows_of(answer, solver="solver", instance="instance", x="value")
    names = distinct(rows, "solver")
    title = drawing.with_direction(drawing.value_title(answer.method), answer.method["better"])
    pairs = _paired_means(rows, names) if len(names) == 2 else []
    if len(pairs) > 1:
        return _scatter(answer, pairs, names, title)
    return _ticks(answer, rows, names, title)


def _paired_means(rows: Rows, names: list[str]) -> list[Means]:
    values: dict[str, dict[str, Rows]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        values[row["instance"]][row["solver"]].append(row)
    return [(_mean(runs[names[0]]), _mean(runs[names[1]])) for runs in values.values() if len(runs) == 2]


def _mean(runs: Rows) -> float | None:
    known = drawing.values_of(runs, "x")
    return fmean(known) if len(known) == len(runs) else None


def _ticks(answer: WordedAnswer, rows: Rows, names: list[str], title: str) -> Spec:
    solved = [row for row in rows if row["x"] is not None]
    if not solved:
        return drawing.message(_NOTHING)
    x = axis("x", title, drawing.values_of(solved, "x"))
    colour = styles(answer, names, "color", legend=False)
    ticks = layer("tick", {"x": x, "y": category("solver"), **colour}, opacity=0.6, thickness=2)
    remarks = []
    if len(solved) < len(rows):
        remarks.append(f"{len(rows) - len(solved):,} runs with no solution are not shown.")
    return drawing.panels(drawing.at_most(solved, MOST_POINTS), [ticks], *remarks, height=drawing.HEIGHT_BY_ROWS)


def _scatter(answer: WordedAnswer, pairs: list[Means], names: list[str], title: str) -> Spec:
    known = [value for pair in pairs for value in pair if value is not None]
    if not known:
        return drawing.message(_NOTHING)
    lowest, highest = min(known), max(known)
    higher_is_better = answer.method["better"] == "higher"
    worst = lowest if higher_is_better else highest
    points = [
        {
            "x": worst if a is None else a,
            "y": worst if b is None else b,
            "mark": "cross" if None in (a, b) else "circle",
            "solver": _better(a, b, names, higher_is_better=higher_is_better),
        }
        for a, b in drawing.at_most(pairs, MOST_POINTS)
    ]
    domain: Spec = {"domain": [lowest, highest]} if lowest < highest else {}
    axes = {
        "x": axis("x", f"{names[0]}: {title}", known, room=55, **domain),
        "y": axis("y", f"{names[1]}: {title}", known, room=55, **domain),
    }
    look = {
        "color": drawing.grey_without_solver(styles(answer, names, "color")["color"]),
        "shape": {"field": "mark", "type": "nominal", "scale": None},
    }
    diagonal = {"data": {"values": [{"x": end, "y": end} for end in (lowest, highest)]}}
    layers = [
        layer("line", axes, strokeWidth=1, **drawing.GUIDE_LINE) | diagonal,
        layer("point", axes | look, size=45, opacity=0.75),
    ]
    key = "Each point is an instance, in the better solver's colour."
    if any(None in pair for pair in pairs):
        key += " A cross has no solution."
    return drawing.finish({"data": {"values": points}, "layer": layers, "width": 330, "height": 330}, key)


def _better(a: float | None, b: float | None, names: list[str], *, higher_is_better: bool) -> str | None:
    if a == b:
        return None
    if a is None:
        return names[1]
    if b is None:
        return names[0]
    return names[0] if (a > b) == higher_is_better else names[1]
