"""What all charts share: one look, one colour for each solver, and Vega-Lite's plumbing.

Rows go into a chart under fixed field names, so that users' names are only ever data.
"""

import math
import re
import textwrap
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from incumbent_proto.text import printable
from incumbent_server.present.answer import WordedAnswer

Spec = dict[str, Any]
Rows = list[dict[str, Any]]

# Okabe and Ito's colours, without the yellow. Dashes and shapes tell apart solvers that share one.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ([1, 0], [7, 3], [2, 2], [9, 2, 2, 2])
_SHAPES = ("circle", "square", "triangle-up", "diamond")
GREY = "#767676"
GUIDE_LINE: Spec = {"color": GREY, "strokeDash": [4, 3]}
WIDTH, HEIGHT = 460, 260
HEIGHT_BY_ROWS = {"step": 24}
MOST_PANELS = 12
MOST_POINTS = 6000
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
    """Give a chart the common look, with the remarks as its caption."""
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
    """Show a text in place of a chart that would be blank."""
    mark = {"type": "text", "text": wrapped(text, 70), "color": GREY, "fontSize": 13}
    return finish({"data": {"values": [{}]}, "mark": mark, "width": WIDTH, "height": 60})


def rows_of(answer: WordedAnswer, groups: Sequence[str] = (), **fields: str) -> Rows:
    """Return the answer's rows, with each of `fields` taken from the column that it names, and the groups as `panel`.

    What is not finite is None, except that an interval's ends may be infinite.
    """
    columns = {field: _cells(answer, name) for field, name in fields.items()}
    if groups:
        keys = zip(*(_cells(answer, name) for name in groups), strict=True)
        columns["panel"] = [", ".join(map(_group_label, groups, key, strict=True)) for key in keys]
    else:
        columns["panel"] = [""] * len(answer.table)
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def _cells(answer: WordedAnswer, name: str) -> list[Any]:
    if name not in answer.table.column_names:
        return [None] * len(answer.table)
    may_be_infinite = name in ("low", "high")

    def cell(value: Any) -> Any:
        if isinstance(value, str):
            return printable(value)
        if isinstance(value, float) and not math.isfinite(value):
            return value if may_be_infinite and math.isinf(value) else None
        return value

    return [cell(value) for value in answer.table[name].to_pylist()]


def _group_label(name: str, value: Any) -> str:
    return str(value) if name == "instance" else f"{printable(name)} = {value}"


def values_of(rows: Rows, *fields: str) -> list[float]:
    """Return the values that the rows have in these fields."""
    return [row[field] for row in rows for field in fields if row[field] is not None]


def at_most[T](items: list[T], most: int) -> list[T]:
    """Thin out a list that is not empty, evenly."""
    return items[:: math.ceil(len(items) / most)]


def distinct(rows: Rows, field: str) -> list[Any]:
    return list(dict.fromkeys(row[field] for row in rows))


def styles(answer: WordedAnswer, names: list[str], *channels: str, legend: bool = True) -> Spec:
    """Encode solvers' names in these channels. A solver looks the same in every chart of its experiment."""
    places = _places(list(map(printable, answer.palette)), names)
    ranges = {
        "color": [_COLOURS[places[name] % len(_COLOURS)] for name in names],
        "strokeDash": [_DASHES[places[name] // len(_COLOURS) % len(_DASHES)] for name in names],
        "shape": [_SHAPES[places[name] // len(_COLOURS) % len(_SHAPES)] for name in names],
    }
    longest_name = max(map(len, names), default=1)
    entry_width = 45 + 7 * min(longest_name, 32)
    key: Spec = {"columns": max(2, min(5, WIDTH // entry_width))}
    if "strokeDash" in channels:
        key |= {"symbolType": "stroke", "symbolSize": 500}
    return {
        channel: {
            "field": "solver",
            "type": "nominal",
            "scale": {"domain": names, "range": ranges[channel]},
            "legend": key if legend else None,
        }
        for channel in channels
    }


def _places(palette: list[str], names: list[str]) -> dict[str, int]:
    """A solver has its place in the palette. A `solver@version` takes that too if it is free, and else a new one."""
    places = {name: palette.index(name) for name in names if name in palette}
    for name in names:
        if name in places:
            continue
        solver = name.rpartition("@")[0]
        if solver in palette and palette.index(solver) not in places.values():
            places[name] = palette.index(solver)
        else:
            places[name] = max([len(palette) - 1, *places.values()]) + 1
    return places


def grey_without_solver(colour: Spec) -> Spec:
    return {"condition": {"test": "!isValid(datum.solver)", "value": GREY}, **colour}


def axis(
    field: str, title: str, values: Sequence[float], *, log: bool | None = None, room: int = 75, **scale: Any
) -> Spec:
    """Return a number axis, with `room` characters for each line of its title.

    Positive values get a logarithmic one if asked, or by default if they span much.
    """
    low, high = min(values, default=0), max(values, default=1)
    if log is None:
        log = high > 30 * low
    log = log and low > 0
    spans_decades = log and high > 10 * low
    look: Spec = {"tickCount": 6, "labelFlush": False, "labelOverlap": "greedy", "labelSeparation": 4}
    if spans_decades:
        look["values"] = _logarithmic_ticks(low, high)
    if spans_decades or max(abs(low), abs(high)) >= 1e7:
        look["labelExpr"] = "format(datum.value, abs(datum.value) >= 1e6 || abs(datum.value) < 1e-3 ? '.6~e' : ',.6~r')"
    elif log:
        look["format"] = ",.6~r"
    if low == high and "domain" not in scale:
        padding = abs(low) * 0.05 or 1
        scale["domain"] = [low - padding, high + padding]
    kind = {"type": "log" if log else "linear", "zero": False, "nice": False, "padding": 8}
    return {
        "field": field,
        "type": "quantitative",
        "title": wrapped(printable(title), room),
        "scale": kind | scale,
        "axis": look,
    }


def _logarithmic_ticks(low: float, high: float) -> list[float]:
    first, last = math.floor(math.log10(low)), math.ceil(math.log10(high))
    powers = range(first, last + 1, (last - first) // 9 + 1)
    digits = (1, 2, 5) if high < 500 * low else (1,)
    return [float(f"{digit}e{power}") for power in powers for digit in digits]


def room_for_y_title(panel_count: int) -> int:
    return 48 if panel_count == 1 else 30


def layer(mark: str, encoding: Spec, *, only: str | None = None, **look: Any) -> Spec:
    """`only` is a field that a row must have."""
    kept = {"transform": [{"filter": f"isValid(datum.{only})"}]} if only else {}
    return {"mark": {"type": mark, **look}, "encoding": encoding, **kept}


def panels(
    rows: Rows, layers: list[Spec], *remarks: str, height: int | Spec = HEIGHT, shared: Sequence[str] = ("x",)
) -> Spec:
    """Draw the layers once for each panel. The panels share the scales that `shared` names."""
    names = distinct(rows, "panel")
    if len(names) == 1:
        return finish({"data": {"values": rows}, "layer": layers, "width": WIDTH, "height": height}, *remarks)
    if len(names) > MOST_PANELS:
        remarks = (
            *remarks,
            f"The first {MOST_PANELS} of {len(names):,} panels; choose others with --where or --solvers.",
        )
    shown = {name: place for place, name in enumerate(names[:MOST_PANELS])}
    size: Spec
    if isinstance(height, int):
        size = {"width": 250, "height": 170}
        columns = 2 if len(names) in (2, 4) else 3
    else:  # Panels with a row for each name stand under one another.
        size = {"width": WIDTH, "height": height}
        columns = 1
    spec = {
        "data": {"values": [row | {"place": shown[row["panel"]]} for row in rows if row["panel"] in shown]},
        "facet": {"field": "panel", "type": "nominal", "sort": {"field": "place", "op": "min"}},
        "columns": columns,
        "spec": {"layer": layers, **size},
        "resolve": {"scale": {channel: "shared" if channel in shared else "independent" for channel in "xy"}},
    }
    return finish(spec, *remarks)


def value_title(method: Spec) -> str:
    if method["measure"] == "time" and method["scale"] == "none":
        return str(method["cut"])
    return f"{method['value']}, {method['cut']}"


def with_direction(title: str, better: str | None) -> str:
    return f"{title} ({better} is better)" if better in ("lower", "higher") else title


def wrapped(text: str, room: int) -> list[str]:
    """Break a text into lines, but not inside "(lower is better)" or between a number and its seconds."""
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


def with_one_legend(layers: list[Spec]) -> list[Spec]:
    """Give all coloured layers the same legend, since a layer that has none would hide that of another."""
    coloured = [each["encoding"] for each in layers if "color" in each["encoding"]]
    with_legend = next(encoding["color"] for encoding in coloured if encoding["color"]["legend"])
    for encoding in coloured:
        encoding["color"] = with_legend
    return layers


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
