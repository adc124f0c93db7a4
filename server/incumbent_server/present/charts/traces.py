"""The chart of single runs' traces."""

import math
from collections import defaultdict

from incumbent_proto.amounts import CLOCK_UNITS
from incumbent_server.present.answer import WordedAnswer
from incumbent_server.present.charts import drawing
from incumbent_server.present.charts.drawing import Rows, Spec, axis, layer, values_of

_MOST_TRACES = 200
_PIXELS = 400


def traces(answer: WordedAnswer) -> Spec:
    method = answer.method
    units = CLOCK_UNITS[method["clock"]]
    column = "evaluations" if method["clock"] == "evaluations" else "seconds"
    by_run: dict[tuple[str, str], Rows] = defaultdict(list)
    for row in drawing.rows_of(answer, ["instance"], run="run", solver="solver", x=column, y="objective"):
        if row["x"] is not None and row["y"] is not None:
            by_run[row["panel"], row["run"]].append(row)
    if not by_run:
        return drawing.message(f"There is nothing to draw: no run reported a solution with its {units}.")
    instances = sorted({instance for instance, _ in by_run})
    kept = instances[: drawing.MOST_PANELS + 1]  # With one too many, the caption says that some are left out.
    drawn = [trace for (instance, _), trace in sorted(by_run.items()) if instance in kept]
    drawn = drawing.at_most(drawn, _MOST_TRACES)
    times = [row["x"] for trace in drawn for row in trace]
    start = min((time for time in times if time > 0), default=1)
    end = max(*times, method.get("end") or 0)
    rows = [row for trace in drawn for row in _visible_steps(trace, start, end)]

    title = drawing.with_direction(method["value"], method["better"])
    axes = {
        "x": axis("x", units, values_of(rows, "x"), log=True),
        "y": axis("y", title, values_of(rows, "y"), room=drawing.room_for_y_title(len(instances))),
    }
    look = drawing.styles(answer, drawing.distinct(rows, "solver"), "color", "strokeDash")
    line: Spec = {"interpolate": "step-after", "strokeWidth": 1.5, "strokeOpacity": max(0.35, 1 - len(drawn) / 60)}
    layers = [layer("line", {**axes, "detail": {"field": "run"}, **look}, **line)]
    if len(rows) < 40:
        layers.append(layer("point", {**axes, "color": look["color"]}, size=25))
    remarks = [f"{len(drawn):,} of {len(by_run):,} runs."] if len(drawn) < len(by_run) else []
    return drawing.panels(rows, layers, *remarks)


def _visible_steps(trace: Rows, start: float, end: float) -> Rows:
    """Keep the last event on each pixel of a logarithmic axis from `start` to `end`, and carry the line to the end."""
    width = math.log(max(end / start, 2))
    by_pixel = {}
    for row in trace:
        pixel = round(_PIXELS * math.log(max(row["x"], start) / start) / width)
        by_pixel[pixel] = row
    steps = [*by_pixel.values(), trace[-1] | {"x": end}]
    return [row | {"x": max(row["x"], start)} for row in steps]
