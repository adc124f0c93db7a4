"""Charts of curves."""

import math

from incumbent_proto.text import printable
from incumbent_server.present.answer import WordedAnswer
from incumbent_server.present.charts import drawing
from incumbent_server.present.charts.drawing import Rows, Spec, axis, distinct, layer, styles, values_of

_OF_SHARES = ("ecdf", "profile")
_IN_STEPS = ("progress", "attainment", "ecdf", "profile")
_MOST_BANDS = 6
_WIDEST_BAND = 0.7
"""A band of shares that is nowhere narrower than this would only hide the lines."""


def curves(answer: WordedAnswer) -> Spec:
    method = answer.method
    kind = method["kind"]
    rows = _rows(answer)
    panel_count = len(distinct(rows, "panel"))
    drawn = [row for row in rows if row["y"] is not None]
    if not drawn:
        return drawing.message(
            "There is nothing to draw: at every point, some run has no solution. Try --statistic median, "
            "or --kind ecdf."
        )
    names = distinct(rows, "solver")
    with_line = set(distinct(drawn, "solver"))
    remarks = []
    if without_line := [name for name in names if name not in with_line]:
        remarks += drawing.wrapped(f"No line for {', '.join(without_line)}: its values are infinite.", 90)
    if kind == "attainment":
        remarks.append("Lines are what half of the runs attain, and bands reach from a tenth to nine tenths of them.")

    rows = _points_to_draw(rows, drawn, method)
    x = _x_axis(rows, method)
    _drop_useless_bands(rows, kind)
    y = _y_axis(drawn, method, panel_count)
    if kind not in (*_OF_SHARES, "scaling"):
        drawing.keep_bands_near(rows, logarithmic=y["scale"]["type"] == "log")

    steps: Spec = {"interpolate": "step-after"} if kind in _IN_STEPS else {}
    colour = styles(answer, names, "color", legend=False)
    band = {"x": x, "y": y | {"field": "low"}, "y2": {"field": "high"}, **colour}
    layers = []
    if kind == "scaling":
        layers.append(layer("rule", band, only="low"))
    elif len(names) <= _MOST_BANDS:
        layers.append(layer("area", band, **steps))
    layers.append(layer("line", {"x": x, "y": y, **styles(answer, names, "color", "strokeDash")}, **steps))
    if kind == "scaling" or len(distinct(drawn, "x")) < 4 or (kind == "cactus" and len(rows) < 100):
        layers.append(layer("point", {"x": x, "y": y, **colour}, only="y", size=35))
    if values_of(rows, "bound"):
        layers.append(layer("line", {"x": x, "y": y | {"field": "bound"}, **colour}, strokeWidth=1, **steps))
        remarks.append("Thin lines are dual bounds.")
    shared = ("x", "y") if kind in _OF_SHARES else ("x",)
    return drawing.panels(rows, drawing.with_one_legend(layers), *remarks, *drawing.band_remarks(rows), shared=shared)


def _rows(answer: WordedAnswer) -> Rows:
    """Of a panel that is not shown, only the first row is kept, so that the caption can count the panels."""
    fields = {name: name for name in ("solver", "version", "x", "y", "low", "high", "bound", "level")}
    rows = drawing.rows_of(answer, answer.method["groups"], **fields)
    for row in rows:
        if version := row.pop("version"):
            row["solver"] += f"@{version}"
    shown = set(distinct(rows, "panel")[: drawing.MOST_PANELS])
    return [row for place, row in enumerate(rows) if row["panel"] in shown or row["panel"] != rows[place - 1]["panel"]]


def _has_relative_targets(method: Spec) -> bool:
    """Such targets get harder as they fall towards 0."""
    return bool(method["kind"] == "ert" and method["targets"] != "value")


def _points_to_draw(rows: Rows, drawn: Rows, method: Spec) -> Rows:
    kind = method["kind"]
    if kind == "cactus":
        return _thinned(rows)
    if kind in ("progress", "attainment", "ert"):
        first = min(row["x"] for row in drawn)
        rows = [row for row in rows if row["x"] >= first]
    if kind == "attainment":
        return _levels_as_band(rows)
    if _has_relative_targets(method) and len(distinct(rows, "x")) > 12:
        # Among many targets, that of 0 is left out, so that the axis can be logarithmic.
        return [row for row in rows if row["x"] > 0] or rows
    return rows


def _thinned(rows: Rows) -> Rows:
    """Keep evenly spaced rows, and the last of each line."""
    step = math.ceil(len(rows) / drawing.MOST_POINTS)
    kept = []
    for place, row in enumerate(rows):
        ends_line = place + 1 == len(rows) or rows[place + 1]["x"] < row["x"]
        if place % step == 0 or ends_line:
            kept.append(row)
    return kept


def _levels_as_band(rows: Rows) -> Rows:
    attained = {(row["panel"], row["solver"], row["x"], row["level"]): row["y"] for row in rows}

    def at_level(row: Spec, level: float) -> float | None:
        value: float | None = attained[row["panel"], row["solver"], row["x"], level]
        return value

    return [row | {"low": at_level(row, 0.1), "high": at_level(row, 0.9)} for row in rows if row["level"] == 0.5]


def _drop_useless_bands(rows: Rows, kind: str) -> None:
    useless = []
    if kind in _OF_SHARES:
        narrow = [row for row in rows if (row["high"] or 0) - (row["low"] or 0) < _WIDEST_BAND]
        useful = {(row["panel"], row["solver"]) for row in narrow}
        useless = [row for row in rows if (row["panel"], row["solver"]) not in useful]
    elif kind == "scaling":
        useless = [row for row in rows if row["high"] == math.inf]
    for row in useless:
        row.update(low=None, high=None, too_wide=True)


def _x_axis(rows: Rows, method: Spec) -> Spec:
    if not all(type(row["x"]) in (int, float) for row in rows):
        return drawing.category("x") | {"title": printable(method["x"])}
    log = {"cactus": False, "scaling": None, "ert": None}.get(method["kind"], True)
    scale: Spec = {"reverse": True} if _has_relative_targets(method) else {}
    x = axis("x", method["x"], values_of(rows, "x"), log=log, **scale)
    if all(isinstance(row["x"], int) for row in rows):
        x["axis"]["tickMinStep"] = 1
    return x


def _y_axis(drawn: Rows, method: Spec, panel_count: int) -> Spec:
    title = drawing.with_direction(method["y"], method["better"])
    room = drawing.room_for_y_title(panel_count)
    values = values_of(drawn, "y", "bound")
    if method["kind"] in _OF_SHARES:
        return axis("y", title, values, log=False, room=room, domain=[0, 1])
    if method["kind"] == "scaling":
        values += values_of(drawn, "low", "high")
    return axis("y", title, values, room=room)
