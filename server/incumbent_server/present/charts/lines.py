"""Charts of curves and traces."""

import math
from collections import defaultdict

from incumbent_proto.text import printable
from incumbent_server.present.answer import Answer
from incumbent_server.present.charts import drawing
from incumbent_server.present.charts.drawing import (
    MOST_POINTS,
    Rows,
    Spec,
    axis,
    category,
    distinct,
    keep_bands_near,
    layer,
    own_legends,
    panels,
    rows_of,
    span,
    styles,
    toward,
)

_MOST_BANDS = 6
_WIDEST = 0.7
"""A band of shares that is nowhere narrower than this would only hide the lines."""


def _labelled(answer: Answer, rows: Rows) -> Rows:
    for row, version in zip(rows, rows_of(answer, version="version"), strict=True):
        row["solver"] += f"@{version['version']}" if version["version"] else ""
    return rows


def curves(answer: Answer) -> Spec:
    method, kind = answer.method, answer.method["kind"]
    rows = _labelled(
        answer,
        rows_of(
            answer, method["groups"], **{name: name for name in ("solver", "x", "y", "low", "high", "bound", "level")}
        ),
    )
    shown = set(distinct(rows, "panel")[: drawing.MOST_PANELS])
    rows = [row for place, row in enumerate(rows) if row["panel"] in shown or row["panel"] != rows[place - 1]["panel"]]
    if not (drawn := [row for row in rows if row["y"] is not None]):
        return drawing.message(
            "There is nothing to draw: at every point, some run has no solution. Try --statistic median, "
            "or --kind ecdf."
        )
    names, remarks = distinct(rows, "solver"), []
    if lacking := [name for name in names if name not in set(distinct(drawn, "solver"))]:
        remarks += drawing.wrapped(f"No line for {', '.join(lacking)}: its values are infinite.", 90)
    if kind in ("progress", "attainment", "ert", "cactus"):
        first = min(row["x"] for row in drawn)
        rows = [row for row in rows if row["x"] >= first] if kind != "cactus" else _thinned(rows)
    if kind == "attainment":
        rows = _levels_as_band(rows)
        remarks.append("Lines are what half of the runs attain, and bands reach from a tenth to nine tenths of them.")

    x: Spec = category("x") | {"title": printable(method["x"])}
    if (
        kind == "ert"
        and (positive := [row["x"] for row in rows if row["x"] > 0])
        and len(distinct(rows, "x")) > 12
        and method["targets"] != "value"
    ):
        rows = [row for row in rows if row["x"] >= min(positive)]
    if all(isinstance(row["x"], int | float) and not isinstance(row["x"], bool) for row in rows):
        harder = {"reverse": True} if kind == "ert" and method["targets"] != "value" else {}
        x = axis(
            "x",
            method["x"],
            span(rows, "x"),
            log=False if kind == "cactus" else None if kind in ("scaling", "ert") else True,
            **harder,
        )
        x["axis"] |= {"tickMinStep": 1} if all(isinstance(row["x"], int) for row in rows) else {}
    shares, one = kind in ("ecdf", "profile"), len(shown) == 1
    telling = {(row["panel"], row["solver"]) for row in rows if (row["high"] or 0) - (row["low"] or 0) < _WIDEST}
    for row in rows:
        if (shares and (row["panel"], row["solver"]) not in telling) or (kind == "scaling" and row["high"] == math.inf):
            row |= {"low": None, "high": None, "too_wide": True}
    values = span(drawn, "y", "bound", *["low", "high"] * (kind == "scaling"))
    y = axis(
        "y",
        toward(method["y"], method["better"]),
        values,
        log=False if shares else None,
        room=48 if one else 30,
        **{"domain": [0, 1]} if shares else {},
    )
    if not shares and kind != "scaling":
        keep_bands_near(rows, logarithmic=y["scale"]["type"] == "log")
    steps = {"interpolate": "step-after"} if kind in ("progress", "attainment", "ecdf", "profile") else {}
    colour, band = (
        styles(answer, names, "color", legend=False),
        {"x": x, "y": y | {"field": "low"}, "y2": {"field": "high"}},
    )
    layers = [layer("line", {"x": x, "y": y, **styles(answer, names, "color", "strokeDash")}, **steps)]
    if kind == "scaling":
        layers.insert(0, layer("rule", band | colour, only="low"))
    elif len(names) <= _MOST_BANDS:
        layers.insert(0, layer("area", band | colour, **steps))
    if kind == "scaling" or len(distinct(drawn, "x")) < 4 or (kind == "cactus" and len(rows) < 100):
        layers.append(layer("point", {"x": x, "y": y, **colour}, only="y", size=35))
    if any(row["bound"] is not None for row in rows):
        layers.append(layer("line", {"x": x, "y": y | {"field": "bound"}, **colour}, strokeWidth=1, **steps))
        remarks.append("Thin lines are dual bounds.")
    return own_legends(
        panels(rows, layers, *remarks, *drawing.band_remarks(rows), shared=("x", "y") if shares else ("x",))
    )


def _thinned(rows: Rows) -> Rows:
    step = -(-len(rows) // MOST_POINTS)
    return [
        row
        for place, row in enumerate(rows)
        if not place % step or place + 1 == len(rows) or rows[place + 1]["x"] < row["x"]
    ]


def _levels_as_band(rows: Rows) -> Rows:
    levels = {(row["panel"], row["solver"], row["x"], row["level"]): row["y"] for row in rows}
    return [
        row
        | {end: levels[row["panel"], row["solver"], row["x"], level] for end, level in (("low", 0.1), ("high", 0.9))}
        for row in rows
        if row["level"] == 0.5
    ]


def traces(answer: Answer) -> Spec:
    method = answer.method
    clock, traces = method["clock"], defaultdict(list)
    for row in rows_of(answer, ["instance"], run="run", solver="solver", x=clock, y="objective"):
        if row["x"] is not None and row["y"] is not None:
            traces[row["panel"], row["run"]].append(row)
    if not traces:
        return drawing.message(f"There is nothing to draw: no run reported a solution with its {clock}.")
    instances = sorted({panel for panel, _ in traces})
    drawn = [trace for (panel, _), trace in sorted(traces.items()) if panel in instances[: drawing.MOST_PANELS + 1]]
    drawn, rows = drawn[:: -(-len(drawn) // 200)], []
    times = [row["x"] for trace in drawn for row in trace]
    first, end = min((time for time in times if time > 0), default=1), max(*times, method.get("end") or 0)
    for trace in drawn:
        # Events that would fall on one pixel are drawn as the last of them.
        columns = {
            round(400 * math.log(max(row["x"], first) / first) / math.log(max(end / first, 2))): row for row in trace
        }
        rows += [row | {"x": max(row["x"], first)} for row in (*columns.values(), trace[-1] | {"x": end})]
    x = axis("x", clock, span(rows, "x"), log=True)
    y = axis("y", toward(method["value"], method["better"]), span(rows, "y"), room=48 if len(instances) == 1 else 30)
    look = styles(answer, distinct(rows, "solver"), "color", "strokeDash")
    lines = layer(
        "line",
        {"x": x, "y": y, "detail": {"field": "run"}, **look},
        interpolate="step-after",
        strokeWidth=1.5,
        strokeOpacity=max(0.35, 1 - len(drawn) / 60),
    )
    remarks = [f"{len(drawn):,} of {len(traces):,} runs."] * (len(drawn) < len(traces))
    return panels(
        rows, [lines, *[layer("point", {"x": x, "y": y, "color": look["color"]}, size=25)] * (len(rows) < 40)], *remarks
    )
