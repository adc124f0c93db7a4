"""Estimates as points with intervals, one to a row."""

import math
from collections.abc import Sequence

from incumbent_server.present.charts.drawing import GREY, Rows, Spec, axis, layer, values_of

_MOST_ROWS = 60


def first_rows(rows: Rows) -> tuple[Rows, list[str]]:
    """Return as many rows as a chart can show, and a remark if there are more."""
    if len(rows) <= _MOST_ROWS:
        return rows, []
    return rows[:_MOST_ROWS], [f"The first {_MOST_ROWS} of {len(rows):,} rows."]


def fit_axis(rows: Rows, title: str, marks: Sequence[float] = (), *, log: bool | None = None) -> Spec:
    """Return the axis for the rows and for some further `marks`.

    An end that is infinite, or too far off to show, is moved to the edge and marked as `open_low` or `open_high`.
    """
    points = [*marks, *values_of(rows, "x")]
    least, most = min(points, default=0), max(points, default=1)
    if log is None:
        log = most > 30 * least
    log = log and least > 0
    reach = 100 * max(most - least, abs(least), abs(most)) or math.inf
    low, high = (least / 1e4, most * 1e4) if log else (least - reach, most + reach)
    shown = [*points, *(end for end in values_of(rows, "low", "high") if low < end < high)]
    first, last = min(shown, default=0), max(shown, default=1)
    if log:
        factor = max(last / first, 16) ** 0.1
        left_edge, right_edge = first / factor, last * factor
    else:
        step = (last - first or abs(last) or 1) / 10
        left_edge, right_edge = first - step, last + step
    for row in rows:
        if row["low"] is None or row["high"] is None or row["x"] is None:
            row["low"] = row["high"] = None
            continue
        if row["low"] < first:
            row["low"] = row["open_low"] = left_edge
        if row["high"] > last:
            row["high"] = row["open_high"] = right_edge
    return axis("x", title, [*marks, *values_of(rows, "x", "low", "high")], log=log)


def interval_layers(rows: Rows, x: Spec, y: Spec, look: Spec, *, if_missing: str) -> list[Spec]:
    """Draw a point and its interval in each row, or words where there is none. An arrowhead is an open end."""
    for row in rows:
        row["words"] = if_missing if row["x"] is None else None
    place = {"y": y, "color": look["color"]}
    layers = [layer("rule", {"x": x | {"field": "low"}, "x2": {"field": "high"}, **place}, only="low", strokeWidth=2)]
    for end, shape in (("open_low", "triangle-left"), ("open_high", "triangle-right")):
        if any(end in row for row in rows):
            layers.append(layer("point", {"x": x | {"field": end}, **place}, only=end, shape=shape))
    layers.append(layer("point", {"x": x, "y": y, **look}, only="x"))
    words = {"y": y, "text": {"field": "words"}, "x": {"value": 6}}
    layers.append(layer("text", words, only="words", align="left", color=GREY))
    return layers
