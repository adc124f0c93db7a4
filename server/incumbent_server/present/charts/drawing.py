"""What all charts share: one look, one colour for each solver, and Vega-Lite's plumbing.

Rows go into a chart under fixed field names, so that users' names are only ever data.
"""

import math
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from incumbent_proto.text import printable
from incumbent_server.present.answer import Answer

Spec = dict[str, Any]
Rows = list[dict[str, Any]]

# Okabe and Ito's colours, without the yellow. Dashes and shapes tell apart solvers that share one.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ([1, 0], [7, 3], [2, 2], [9, 2, 2, 2])
_SHAPES = ("circle", "square", "triangle-up", "diamond")
GREY = "#767676"
WIDTH, HEIGHT, MOST_PANELS, MOST_POINTS = 460, 260, 12, 6000
_CONFIG = {
    "font": "Liberation Sans, Helvetica, Arial, sans-serif",
    "aria": False,
    "view": {"stroke": None},
    "axis": {
        "labelFontSize": 12,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "gridColor": "#ebebeb",
        "labelLimit": 340,
        "titlePadding": 8,
        "domainColor": GREY,
        "tickColor": GREY,
    },
    "legend": {
        "labelFontSize": 12,
        "orient": "bottom",
        "title": None,
        "labelLimit": 220,
        "symbolStrokeWidth": 2,
        "columnPadding": 14,
    },
    "header": {"labelFontSize": 12, "labelFontWeight": "bold", "title": None},
    "title": {"fontSize": 11, "fontWeight": "normal", "color": GREY, "anchor": "start", "orient": "bottom"},
    "text": {"fontSize": 12},
    "line": {"strokeWidth": 2, "invalid": "break-paths-filter-domains"},
    "area": {"opacity": 0.16, "invalid": "break-paths-filter-domains"},
    "point": {"filled": True, "size": 70, "opacity": 1},
}


def finish(spec: Spec, *remarks: str) -> Spec:
    caption = {"title": list(remarks)} if remarks else {}
    return {
        "$schema": "https://vega.github.io/schema/vega-lite/v6.json",
        **spec,
        **caption,
        "config": _CONFIG,
        "background": "white",
        "padding": 8,
    }


def message(text: str) -> Spec:
    """In place of a chart that would be blank."""
    mark = {"type": "text", "text": wrapped(text, 70), "color": GREY, "fontSize": 13}
    return finish({"data": {"values": [{}]}, "mark": mark, "width": WIDTH, "height": 60})


def rows_of(answer: Answer, groups: Sequence[str] = (), **fields: str | None) -> Rows:
    """The answer's rows, with `fields` named as given and the groups as one `panel`.

    What is not finite is None, except that an interval's ends may be infinite.
    """
    table = answer.table

    def cells(name: str | None) -> list[Any]:
        lost = math.isnan if name in ("low", "high") else lambda value: not math.isfinite(value)
        values = table[name].to_pylist() if name in table.column_names else [None] * len(table)
        return [printable(v) if isinstance(v, str) else None if isinstance(v, float) and lost(v) else v for v in values]

    keys = zip(*map(cells, groups), strict=True) if groups else [()] * len(table)
    panels = [
        ", ".join(
            f"{printable(name)} = {value}".removeprefix("instance = ") for name, value in zip(groups, key, strict=True)
        )
        for key in keys
    ]
    columns = {field: cells(name) for field, name in fields.items()} | {"panel": panels}
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def distinct(rows: Rows, field: str) -> list[Any]:
    return list(dict.fromkeys(row[field] for row in rows))


def styles(answer: Answer, names: Iterable[str], *channels: str, legend: bool = True, field: str = "solver") -> Spec:
    """Encodings of a solver's name. Its place among all solvers of the experiment decides how it looks."""
    palette = list(map(printable, answer.palette))
    places: dict[str, int] = {}
    for name in sorted(names := list(names), key=lambda name: name not in palette):
        own = name if name in palette else name.rpartition("@")[0]
        free = own in palette and palette.index(own) not in places.values()
        places[name] = palette.index(own) if free else max([len(palette) - 1, *places.values()]) + 1
    ranges = {
        "color": [_COLOURS[places[name] % len(_COLOURS)] for name in names],
        "strokeDash": [_DASHES[places[name] // len(_COLOURS) % len(_DASHES)] for name in names],
        "shape": [_SHAPES[places[name] // len(_COLOURS) % len(_SHAPES)] for name in names],
    }
    columns = max(2, min(5, WIDTH // (45 + 7 * min(max(map(len, names), default=1), 32))))
    key = {"columns": columns, **({"symbolType": "stroke", "symbolSize": 500} if "strokeDash" in channels else {})}
    return {
        channel: {
            "field": field,
            "type": "nominal",
            "scale": {"domain": names, "range": ranges[channel]},
            "legend": key if legend else None,
        }
        for channel in channels
    }


def axis(
    field: str, title: str, values: Iterable[float | None], *, log: bool | None = None, room: int = 75, **scale: Any
) -> Spec:
    """A number axis. Positive values get a logarithmic one if asked, or by default if they span much."""
    known = [value for value in values if value is not None]
    low, high = min(known, default=0), max(known, default=1)
    log = low > 0 and (high > 30 * low if log is None else log)
    look: Spec = {"tickCount": 6, "labelFlush": False, "labelOverlap": "greedy", "labelSeparation": 4}
    if log and high > 10 * low:
        first, last = math.floor(math.log10(low)), math.ceil(math.log10(high))
        steps = (1, 2, 5) if high < 500 * low else (1,)
        look["values"] = [
            float(f"{step}e{power}") for power in range(first, last + 1, (last - first) // 9 + 1) for step in steps
        ]
    if max(abs(low), abs(high)) >= 1e7 or (log and high > 10 * low):
        look["labelExpr"] = "format(datum.value, abs(datum.value) >= 1e6 || abs(datum.value) < 1e-3 ? '.6~e' : ',.6~r')"
    elif log:
        look["format"] = ",.6~r"
    if low == high and "domain" not in scale:
        scale["domain"] = [low - (pad := abs(low) * 0.05 or 1), high + pad]
    kind = {"type": "log" if log else "linear", "zero": False, "nice": False, "padding": 8}
    return {
        "field": field,
        "type": "quantitative",
        "title": wrapped(printable(title), room),
        "scale": kind | scale,
        "axis": look,
    }


def layer(mark: str, encoding: Spec, *, only: str | None = None, **look: Any) -> Spec:
    """`only` is a field that a row must have."""
    kept = {"transform": [{"filter": f"isValid(datum.{only})"}]} if only else {}
    return {"mark": {"type": mark, **look}, "encoding": encoding, **kept}


def panels(
    rows: Rows, layers: list[Spec], *remarks: str, height: int | Spec = HEIGHT, shared: Sequence[str] = ("x",)
) -> Spec:
    """The layers, once for each panel."""
    names = distinct(rows, "panel")
    if len(names) == 1:
        return finish({"data": {"values": rows}, "layer": layers, "width": WIDTH, "height": height}, *remarks)
    if len(names) > MOST_PANELS:
        remarks = (
            *remarks,
            f"The first {MOST_PANELS} of {len(names):,} panels; choose others with --where or --solvers.",
        )
    shown = {name: place for place, name in enumerate(names[:MOST_PANELS])}
    size = {"width": 250, "height": 170} if isinstance(height, int) else {"width": WIDTH, "height": height}
    spec = {
        "data": {"values": [row | {"place": shown[row["panel"]]} for row in rows if row["panel"] in shown]},
        "facet": {"field": "panel", "type": "nominal", "sort": {"field": "place", "op": "min"}},
        "columns": (2 if len(names) in (2, 4) else 3) if isinstance(height, int) else 1,
        "spec": {"layer": layers, **size},
        "resolve": {"scale": {channel: "shared" if channel in shared else "independent" for channel in "xy"}},
    }
    return finish(spec, *remarks)


def value_title(method: Spec) -> str:
    return (
        str(method["cut"])
        if method["measure"] == "time" and method["scale"] == "none"
        else f"{method['value']}, {method['cut']}"
    )


def toward(title: str, better: str | None) -> str:
    return f"{title} ({better} is better)" if better in ("lower", "higher") else title


def wrapped(text: str, room: int) -> list[str]:
    text = re.sub(r"\(\w+ is better\)|\d s\b", lambda kept: kept[0].replace(" ", "\u00a0"), text)
    return textwrap.wrap(text, room, max_lines=4) or [""]


def category(field: str) -> Spec:
    return {
        "field": field,
        "type": "nominal",
        "sort": None,
        "title": None,
        "axis": {"ticks": False, "domain": False, "labelPadding": 8},
    }


def span(rows: Rows, *fields: str) -> list[float | None]:
    return [row[field] for row in rows for field in fields]


def own_legends(spec: Spec) -> Spec:
    """Without this, a layer that has no legend would hide that of another."""
    layers = spec.get("spec", spec)["layer"]
    keyed = next(each["encoding"]["color"] for each in layers if each["encoding"].get("color", {}).get("legend"))
    for each in layers:
        each["encoding"] |= {"color": keyed} if "color" in each["encoding"] else {}
    return spec


def keep_bands_near(rows: Rows, *, logarithmic: bool) -> None:
    """Cut bands off a little beyond the lines, so that one wide band does not squash them all."""
    lines: dict[str, list[float]] = defaultdict(list)
    for row in rows:
        lines[row["panel"]] += [value for value in (row["y"], row["bound"]) if value is not None]
    ranges = {panel: (min(values), max(values)) for panel, values in lines.items() if values}
    for row in rows:
        if row["low"] is None or row["high"] is None or row["panel"] not in ranges:
            row["low"] = row["high"] = None
            continue
        low, high = ranges[row["panel"]]
        low, high = (low / 3, high * 3) if logarithmic else (low - (high - low) / 3, high + (high - low) / 3)
        row["low"], row["high"] = (min(max(row[end], low), high) for end in ("low", "high"))
        if (row["low"], row["high"]) == (low, high) and low < high:
            row["low"] = row["high"] = None
            row["too_wide"] = True


def band_remarks(rows: Rows) -> list[str]:
    return ["Where a band would fill the plot, it is left out."] if any("too_wide" in row for row in rows) else []
