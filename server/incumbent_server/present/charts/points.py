"""Charts of estimates: summaries, comparisons, ranks, plans and samples."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from incumbent_server.present.answer import Answer
from incumbent_server.present.charts import drawing
from incumbent_server.present.charts.drawing import (
    GREY,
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
from incumbent_server.queries.summary import NAMES
from incumbent_server.values.settings import parse_size

_MOST_ROWS = 60
_STEP = {"step": 24}
_RULE: Spec = {"color": GREY, "strokeDash": [4, 3]}


def _capped(rows: Rows) -> tuple[Rows, list[str]]:
    return rows[:_MOST_ROWS], [f"The first {_MOST_ROWS} of {len(rows):,} rows."] * (len(rows) > _MOST_ROWS)


def _scale(rows: Rows, title: str, marks: Sequence[float] = (), *, log: bool | None = None) -> Spec:
    """The axis for points and intervals. An end that is infinite, or too far off to show, goes to the edge."""
    points = [*marks, *(row["x"] for row in rows if row["x"] is not None)]
    least, most = min(points, default=0), max(points, default=1)
    log = least > 0 and (most > 30 * least if log is None else log)
    reach = 100 * max(most - least, abs(least), abs(most)) or math.inf
    low, high = (least / 1e4, most * 1e4) if log else (least - reach, most + reach)
    shown = [*points, *(end for end in span(rows, "low", "high") if end is not None and low < end < high)]
    first, last = min(shown, default=0), max(shown, default=1)
    step = max(last / first, 16) ** 0.1 if log else (last - first or abs(last) or 1) / 10
    for row in rows:
        if row["low"] is None or row["high"] is None or row["x"] is None:
            row["low"] = row["high"] = None
            continue
        if row["low"] < first:
            row["low"] = row["open_low"] = first / step if log else first - step
        if row["high"] > last:
            row["high"] = row["open_high"] = last * step if log else last + step
    return axis("x", title, [*marks, *span(rows, "x", "low", "high")], log=log)


def _intervals(rows: Rows, x: Spec, y: Spec, look: Spec, lacking: str) -> list[Spec]:
    """A point and its interval in each row, or words where there is none. An arrowhead is an end beyond the edge."""
    for row in rows:
        row["words"] = lacking if row["x"] is None else None
    return [
        layer(
            "rule",
            {"x": x | {"field": "low"}, "x2": {"field": "high"}, "y": y, "color": look["color"]},
            only="low",
            strokeWidth=2,
        ),
        *(
            layer("point", {"x": x | {"field": end}, "y": y, "color": look["color"]}, only=end, shape=f"triangle-{way}")
            for end, way in (("open_low", "left"), ("open_high", "right"))
            if any(end in row for row in rows)
        ),
        layer("point", {"x": x, "y": y, **look}, only="x"),
        layer("text", {"y": y, "text": {"field": "words"}, "x": {"value": 6}}, only="words", align="left", color=GREY),
    ]


def summary(answer: Answer) -> Spec:
    method = answer.method
    rows, remarks = _capped(
        rows_of(
            answer, method["groups"], solver="solver", version="version", x=method["statistic"], low="low", high="high"
        )
    )
    title = toward(f"{NAMES[method['statistic']]} {drawing.value_title(method)}", method["better"])
    look = styles(answer, distinct(rows, "solver"), "color", "shape", legend=False)
    if rows[0]["version"] is None:
        x = _scale(rows, title)
        return panels(
            rows,
            _intervals(rows, x, category("solver"), look, "infinite or undefined"),
            *remarks,
            height=_STEP,
            shared=(),
        )
    for row in rows:
        row["panel"] = ", ".join(filter(None, [row["solver"], row["panel"]]))
    _scale(rows, title)
    if not any(row["x"] is not None for row in rows):
        return drawing.message("There is nothing to draw: every version has a run with no solution.")
    y = axis("x", title, span(rows, "x", "low", "high"), room=48 if len(distinct(rows, "panel")) == 1 else 30)
    x = category("version") | {"title": "version, oldest first", "axis": {"labelAngle": -35}}
    layers = [
        layer(
            "rule",
            {"x": x, "y": y | {"field": "low"}, "y2": {"field": "high"}, "color": look["color"]},
            only="low",
            strokeWidth=2,
        ),
        layer("line", {"x": x, "y": y, "color": look["color"]}, strokeWidth=1),
        layer("point", {"x": x, "y": y, **look}, only="x"),
    ]
    return panels(rows, layers, *remarks, shared=("y",))


def _effect_title(effect: str, method: dict[str, Any]) -> tuple[str, float]:
    """The axis title, and the value that means no effect."""
    if effect == "superiority":
        return "share of run pairs that the first solver wins (higher favours it)", 0.5
    side = "higher" if effect == "difference" and method["better"] == "higher" else "lower"
    return (
        f"{method['value']}: {'cost ratio' if effect == 'ratio' else 'difference'} of first to second ({side} "
        "favours the first)",
        float(effect == "ratio"),
    )


def comparison(answer: Answer) -> Spec:
    method = answer.method
    fields = {name: name for name in ("a", "b", "effect", "low", "high", "verdict")}
    rows = rows_of(answer, method["groups"], x="estimate", cut="x", **fields)
    for row in rows:
        row["solver"] = {"a_better": row["a"], "b_better": row["b"]}.get(row["verdict"])
        row["pair"] = f"{row['a']} vs {row['b']}" + f" ({row['panel']})" * bool(row["panel"])
    if method.get("over_time"):
        return _lead(answer, rows)
    rows, remarks = _capped(rows)
    if len(rows) > 3 and len(distinct(rows, "a")) == 1:
        remarks.append(f"The first of each pair is {rows[0]['a']}.")
        rows = [row | {"pair": row["pair"].removeprefix(f"{row['a']} ")} for row in rows]
    colour = styles(answer, distinct([row for row in rows if row["solver"]], "solver"), "color", legend=False)["color"]
    look = {"color": {"condition": {"test": "!isValid(datum.solver)", "value": GREY}, **colour}}
    size, relative = parse_size("margin", method["margin"]) if method.get("margin") else (0, False)
    parts = []
    for effect in distinct(rows, "effect"):
        own, (title, neutral) = [row for row in rows if row["effect"] == effect], _effect_title(effect, method)
        margin = [math.exp(-size), math.exp(size)] if relative else [-size, size]
        margin = margin if size and effect == ("ratio" if relative else "difference") else []
        x = _scale(own, title, [neutral, *margin], log=effect == "ratio")
        once = {"data": {"values": [{"x": neutral, "low": min(margin, default=0), "high": max(margin, default=0)}]}}
        layers = [layer("rect", {"x": x | {"field": "low"}, "x2": {"field": "high"}}, color="#e4e4e4") | once] * bool(
            margin
        )
        layers += [layer("rule", {"x": x}, **_RULE) | once, *_intervals(own, x, category("pair"), look, "infinite")]
        parts.append({"data": {"values": own}, "layer": layers, "width": drawing.WIDTH - 60, "height": _STEP})
    remarks.append(
        "The colour is the winner's; grey is undecided or equivalent." + " The band is the margin." * bool(size)
    )
    return drawing.finish({"vconcat": parts}, *remarks)


def _lead(answer: Answer, rows: Rows) -> Spec:
    effect = "ratio" if any(row["effect"] == "ratio" for row in rows) else "superiority"
    title, neutral = _effect_title(effect, answer.method)
    for row, following in zip(rows, [*rows[1:], rows[-1]], strict=True):
        row |= {
            "panel": row["pair"],
            "until": max(following["cut"], row["cut"]),
            "neutral": neutral,
            "y": row["x"],
            "bound": neutral,
        }
        if row["effect"] != effect:
            row["y"] = row["low"] = row["high"] = None
    one = len(distinct(rows, "panel")) == 1
    if one:
        title = (
            title.replace("first to second", "{a} to {b}".format_map(rows[0]))
            .replace("the first solver", "{a}".format_map(rows[0]))
            .replace("favours the first", f"favours {rows[0]['a']}")
        )
    x, y = (
        axis("cut", answer.method["x"], span(rows, "cut"), log=True),
        axis("y", title, span(rows, "y", "neutral"), room=48 if one else 30),
    )
    keep_bands_near(rows, logarithmic=y["scale"]["type"] == "log")
    leaders = distinct([row for row in rows if row["solver"]], "solver")
    layers = [
        layer(
            "rect",
            {
                "x": x,
                "x2": {"field": "until"},
                "y": {"value": -10},
                "y2": {"value": -2},
                **styles(answer, leaders, "color"),
            },
            only="solver",
        ),
        layer("rule", {"y": y | {"field": "neutral", "aggregate": "max"}}, **_RULE),
        layer(
            "area",
            {"x": x, "y": y | {"field": "low"}, "y2": {"field": "high"}},
            color="black",
            interpolate="step-after",
        ),
        layer("line", {"x": x, "y": y}, color="black", interpolate="step-after"),
    ]
    return panels(
        rows,
        layers if leaders else layers[1:],
        *drawing.band_remarks(rows),
        "The strip at the top shows who is proven to lead." if leaders else "No lead is proven at any cut.",
    )


def ranks(answer: Answer) -> Spec:
    rows, remarks = _capped(rows_of(answer, answer.method["groups_by"], solver="solver", x="mean_rank", group="group"))
    members: dict[tuple[str, str], list[float]] = defaultdict(list)
    for row in rows:
        row["row"] = row["solver"]
        for letter in row["group"].split():
            members[row["panel"], letter].append(row["x"])
    bars = [
        {"panel": panel, "row": f"group {letter}", "member": member}
        for (panel, letter), ranks in members.items()
        for member in ranks * (len(ranks) > 1)
    ]
    x, y = axis("x", "mean rank (lower is better)", span(rows, "x"), log=False), category("row")
    y["sort"] = distinct([*rows, *bars], "row")
    layers = [
        layer(
            "point",
            {"x": x, "y": y, **styles(answer, distinct(rows, "solver"), "color", "shape", legend=False)},
            only="x",
        ),
        *(
            layer(mark, {"x": x | {"field": "member"}, "y": y, "detail": {"field": "row"}}, only="member", color=GREY)
            for mark in ("line", "point")
        ),
    ]
    remarks.append(
        "The dots of a group are solvers that cannot be told apart." if bars else "All solvers can be told apart."
    )
    return panels([*rows, *bars], layers, *remarks, height=_STEP)


def plan(answer: Answer) -> Spec:
    rows = [
        row for row in rows_of(answer, solver="solver", x="instances", y="error", runs="runs") if row["y"] is not None
    ]
    if not rows:
        return drawing.message("There is nothing to draw: the variances cannot be estimated from these runs.")
    x = axis(
        "x", f"instances over which {rows[0]['x'] * rows[0]['runs']:,.0f} runs are spread", span(rows, "x"), log=True
    )
    y = axis(
        "y",
        f"standard error of the mean {'log ' * answer.method['logarithms']}{answer.method['value']} (lower is better)",
        span(rows, "y"),
        room=48,
    )
    names = distinct(rows, "solver")
    layers = [
        layer("line", {"x": x, "y": y, **styles(answer, names, "color", "strokeDash")}),
        layer("point", {"x": x, "y": y, **styles(answer, names, "color")}, size=35),
    ]
    return own_legends(panels(rows, layers))


def sample(answer: Answer) -> Spec:
    """Two solvers against each other on each instance, or else each solver's values."""
    method, rows = answer.method, rows_of(answer, solver="solver", instance="instance", x="value")
    names, title = distinct(rows, "solver"), toward(drawing.value_title(method), method["better"])
    cells: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        cells[row["instance"]][row["solver"]].append(row["x"])
    pairs = (
        [
            [None if None in runs[name] else fmean(runs[name]) for name in names]
            for runs in cells.values()
            if len(runs) == 2
        ]
        if len(names) == 2
        else []
    )
    if not (
        known := [value for pair in pairs for value in pair if value is not None]
        if len(pairs) > 1
        else span([row for row in rows if row["x"] is not None], "x")
    ):
        return drawing.message("There is nothing to draw: no run has a solution.")
    if len(pairs) < 2:
        finite = [row for row in rows if row["x"] is not None]
        ticks = layer(
            "tick",
            {"x": axis("x", title, known), "y": category("solver"), **styles(answer, names, "color", legend=False)},
            opacity=0.6,
            thickness=2,
        )
        remarks = [f"{len(rows) - len(finite):,} runs with no solution are not shown."] * (len(finite) < len(rows))
        return panels(finite[:: -(-len(finite) // MOST_POINTS)], [ticks], *remarks, height=_STEP)
    ends, sign = [min(known), max(known)], -1 if method["better"] == "higher" else 1  # type: ignore[type-var]
    worst = ends[sign > 0]
    points = [
        {
            "x": worst if a is None else a,
            "y": worst if b is None else b,
            "mark": "cross" if None in (a, b) else "circle",
            "solver": None if a == b else names[a is None or (b is not None and sign * b < sign * a)],
        }
        for a, b in pairs[:: -(-len(pairs) // MOST_POINTS)]
    ]
    domain: Spec = {"domain": ends} if ends[0] != ends[1] else {}
    x, y = (axis(field, f"{name}: {title}", known, room=55, **domain) for field, name in zip("xy", names, strict=True))
    colour = {"condition": {"test": "!isValid(datum.solver)", "value": GREY}, **styles(answer, names, "color")["color"]}
    layers = [
        layer("line", {"x": x, "y": y}, strokeWidth=1, **_RULE)
        | {"data": {"values": [{"x": end, "y": end} for end in ends]}},
        layer(
            "point",
            {"x": x, "y": y, "color": colour, "shape": {"field": "mark", "type": "nominal", "scale": None}},
            size=45,
            opacity=0.75,
        ),
    ]
    remark = "Each point is an instance, in the better solver's colour." + " A cross has no solution." * any(
        None in pair for pair in pairs
    )
    return drawing.finish({"data": {"values": points}, "layer": layers, "width": 330, "height": 330}, remark)
