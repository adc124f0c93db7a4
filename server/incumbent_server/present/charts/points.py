"""Charts of summaries, ranks and plans."""

from collections import defaultdict

from incumbent_server.present.answer import WordedAnswer
from incumbent_server.present.charts import drawing
from incumbent_server.present.charts.drawing import (
    GREY,
    HEIGHT_BY_ROWS,
    Rows,
    Spec,
    axis,
    category,
    distinct,
    layer,
    panels,
    rows_of,
    styles,
    values_of,
)
from incumbent_server.present.charts.intervals import first_rows, fit_axis, interval_layers
from incumbent_server.present.words.values import STATISTICS


def summary(answer: WordedAnswer) -> Spec:
    method = answer.method
    statistic = method["statistic"]
    fields = {name: name for name in ("solver", "version", "low", "high")}
    rows, remarks = first_rows(rows_of(answer, method["groups"], x=statistic, **fields))
    title = drawing.with_direction(f"{STATISTICS[statistic]} {drawing.value_title(method)}", method["better"])
    look = styles(answer, distinct(rows, "solver"), "color", "shape", legend=False)
    if rows[0]["version"] is not None:
        return _versions(rows, title, look, remarks)
    x = fit_axis(rows, title)
    layers = interval_layers(rows, x, category("solver"), look, if_missing="infinite or undefined")
    return panels(rows, layers, *remarks, height=HEIGHT_BY_ROWS, shared=())


def _versions(rows: Rows, title: str, look: Spec, remarks: list[str]) -> Spec:
    """Each solver gets a panel, in which its versions run from left to right."""
    if not values_of(rows, "x"):
        return drawing.message("There is nothing to draw: every version has a run with no solution.")
    for row in rows:
        row["panel"] = f"{row['solver']}, {row['panel']}" if row["panel"] else row["solver"]
    fit_axis(rows, title)  # This is called only for what it does to the far ends of intervals.
    room = drawing.room_for_y_title(len(distinct(rows, "panel")))
    y = axis("x", title, values_of(rows, "x", "low", "high"), room=room)
    x = category("version") | {"title": "version, oldest first", "axis": {"labelAngle": -35}}
    interval = {"x": x, "y": y | {"field": "low"}, "y2": {"field": "high"}, "color": look["color"]}
    layers = [
        layer("rule", interval, only="low", strokeWidth=2),
        layer("line", {"x": x, "y": y, "color": look["color"]}, strokeWidth=1),
        layer("point", {"x": x, "y": y, **look}, only="x"),
    ]
    return panels(rows, layers, *remarks, shared=("y",))


def ranks(answer: WordedAnswer) -> Spec:
    """Under the solvers' mean ranks, each group of several solvers gets a row that joins its members."""
    rows = rows_of(answer, answer.method["groups_by"], solver="solver", x="mean_rank", group="group")
    rows, remarks = first_rows(rows)
    groups: dict[tuple[str, str], list[float]] = defaultdict(list)
    for row in rows:
        row["row"] = row["solver"]
        for letter in row["group"].split():
            groups[row["panel"], letter].append(row["x"])
    bars: Rows = []
    for (panel, letter), members in groups.items():
        if len(members) > 1:
            bars += [{"panel": panel, "row": f"group {letter}", "member": member} for member in members]
    x = axis("x", "mean rank (lower is better)", values_of(rows, "x"), log=False)
    y = category("row") | {"sort": distinct([*rows, *bars], "row")}
    look = styles(answer, distinct(rows, "solver"), "color", "shape", legend=False)
    bar = {"x": x | {"field": "member"}, "y": y, "detail": {"field": "row"}}
    layers = [
        layer("point", {"x": x, "y": y, **look}, only="x"),
        layer("line", bar, only="member", color=GREY),
        layer("point", bar, only="member", color=GREY),
    ]
    key = "The dots of a group are solvers that cannot be told apart." if bars else "All solvers can be told apart."
    return panels([*rows, *bars], layers, *remarks, key, height=HEIGHT_BY_ROWS)


def plan(answer: WordedAnswer) -> Spec:
    rows = rows_of(answer, solver="solver", x="instances", y="error", runs="runs")
    rows = [row for row in rows if row["y"] is not None]
    if not rows:
        return drawing.message("There is nothing to draw: the variances cannot be estimated from these runs.")
    runs = rows[0]["x"] * rows[0]["runs"]
    value = answer.method["value"]
    if answer.method["logarithms"]:
        value = f"log {value}"
    x = axis("x", f"instances over which {runs:,.0f} runs are spread", values_of(rows, "x"), log=True)
    title = f"standard error of the mean {value} (lower is better)"
    y = axis("y", title, values_of(rows, "y"), room=drawing.room_for_y_title(1))
    names = distinct(rows, "solver")
    layers = [
        layer("line", {"x": x, "y": y, **styles(answer, names, "color", "strokeDash")}),
        layer("point", {"x": x, "y": y, **styles(answer, names, "color")}, size=35),
    ]
    return panels(rows, drawing.with_one_legend(layers))
