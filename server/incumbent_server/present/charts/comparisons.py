"""Charts of comparisons: the effect of each pair, and who leads over time."""

import math

from incumbent_server.present.answer import WordedAnswer
from incumbent_server.present.charts import drawing
from incumbent_server.present.charts.drawing import Rows, Spec, axis, category, distinct, layer, styles, values_of
from incumbent_server.present.charts.intervals import first_rows, fit_axis, interval_layers
from incumbent_server.values.options import Size

_NO_EFFECT = {"ratio": 1.0, "difference": 0.0, "superiority": 0.5}


def comparison(answer: WordedAnswer) -> Spec:
    fields = {name: name for name in ("a", "b", "effect", "low", "high", "verdict")}
    rows = drawing.rows_of(answer, answer.method["groups"], x="estimate", cut="x", **fields)
    for row in rows:
        row["solver"] = {"a_better": row["a"], "b_better": row["b"]}.get(row["verdict"])
        row["pair"] = f"{row['a']} {_against(row)}"
    if answer.method.get("over_time"):
        return _lead_over_time(answer, rows)
    return _effects(answer, rows)


def _against(row: Spec) -> str:
    return f"vs {row['b']} ({row['panel']})" if row["panel"] else f"vs {row['b']}"


def _winners(rows: Rows) -> list[str]:
    return [name for name in distinct(rows, "solver") if name]


def _effect_title(effect: str, method: Spec, names: tuple[str, str] | None = None) -> str:
    """Without `names`, the title speaks of the first solver and the second."""
    if effect == "superiority":
        first = names[0] if names else "the first solver"
        return f"share of run pairs that {first} wins (higher favours it)"
    quantity = "cost ratio" if effect == "ratio" else "difference"
    side = "higher" if effect == "difference" and method["better"] == "higher" else "lower"
    first, second = names or ("first", "second")
    favoured = first if names else "the first"
    return f"{method['value']}: {quantity} of {first} to {second} ({side} favours {favoured})"


def _margins(method: Spec) -> dict[str, list[float]]:
    """Return the ends of the margin, under the effect on whose scale it lies."""
    if not method.get("margin"):
        return {}
    size, is_relative, _ = Size.of("margin", method["margin"])
    return {"ratio": [math.exp(-size), math.exp(size)]} if is_relative else {"difference": [-size, size]}


def _effects(answer: WordedAnswer, rows: Rows) -> Spec:
    """Each kind of effect gets a plot of its own, since they have different scales."""
    rows, remarks = first_rows(rows)
    if len(rows) > 3 and len(distinct(rows, "a")) == 1:
        remarks.append(f"The first of each pair is {rows[0]['a']}.")
        rows = [row | {"pair": _against(row)} for row in rows]
    look = {"color": drawing.grey_without_solver(styles(answer, _winners(rows), "color", legend=False)["color"])}
    margins = _margins(answer.method)
    plots = []
    for effect in distinct(rows, "effect"):
        own = [row for row in rows if row["effect"] == effect]
        neutral = _NO_EFFECT[effect]
        margin = margins.get(effect, [])
        x = fit_axis(own, _effect_title(effect, answer.method), [neutral, *margin], log=effect == "ratio")
        guides = {"data": {"values": [{"x": neutral, "low": min(margin, default=0), "high": max(margin, default=0)}]}}
        layers = []
        if margin:
            layers.append(layer("rect", {"x": x | {"field": "low"}, "x2": {"field": "high"}}, color="#e4e4e4") | guides)
        layers.append(layer("rule", {"x": x}, **drawing.GUIDE_LINE) | guides)
        layers += interval_layers(own, x, category("pair"), look, if_missing="infinite")
        size = {"width": drawing.WIDTH - 60, "height": drawing.HEIGHT_BY_ROWS}
        plots.append({"data": {"values": own}, "layer": layers, **size})
    key = "The colour is the winner's; grey is undecided or equivalent."
    if margins:
        key += " The band is the margin."
    return drawing.finish({"vconcat": plots}, *remarks, key)


def _lead_over_time(answer: WordedAnswer, rows: Rows) -> Spec:
    effect = next((row["effect"] for row in rows if row["effect"] != "superiority"), "superiority")
    neutral = _NO_EFFECT[effect]
    for row, following in zip(rows, [*rows[1:], rows[-1]], strict=True):
        row["panel"] = row["pair"]
        row["until"] = max(following["cut"], row["cut"])
        row["y"] = row["x"]
        row["neutral"] = row["bound"] = neutral
        if row["effect"] != effect:
            row["y"] = row["low"] = row["high"] = None
    panel_count = len(distinct(rows, "panel"))
    names = (rows[0]["a"], rows[0]["b"]) if panel_count == 1 else None
    title = _effect_title(effect, answer.method, names)
    x = axis("cut", answer.method["x"], values_of(rows, "cut"), log=True)
    y = axis("y", title, values_of(rows, "y", "neutral"), room=drawing.room_for_y_title(panel_count))
    drawing.keep_bands_near(rows, logarithmic=y["scale"]["type"] == "log")
    steps: Spec = {"color": "black", "interpolate": "step-after"}
    layers = [
        layer("rule", {"y": y | {"field": "neutral", "aggregate": "max"}}, **drawing.GUIDE_LINE),
        layer("area", {"x": x, "y": y | {"field": "low"}, "y2": {"field": "high"}}, **steps),
        layer("line", {"x": x, "y": y}, **steps),
    ]
    leaders = _winners(rows)
    if leaders:
        strip = {"x": x, "x2": {"field": "until"}, "y": {"value": -10}, "y2": {"value": -2}}
        layers.insert(0, layer("rect", strip | styles(answer, leaders, "color"), only="solver"))
        key = "The strip at the top shows who is proven to lead."
    else:
        key = "No lead is proven at any cut."
    return drawing.panels(rows, layers, *drawing.band_remarks(rows), key)
