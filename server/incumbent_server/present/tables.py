"""An answer's table, for programs and for people. Names stay text in every format."""

import csv
import html
import io
import math
import re
import unicodedata
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa

from incumbent_proto.text import printable
from incumbent_server.present.answer import WordedAnswer
from incumbent_server.present.numbers import number, p_value

_VERBATIM = {"objective", "value", "bound", "best_known"}
"""Columns whose numbers are shown with every digit."""
_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def as_arrow(answer: WordedAnswer) -> bytes:
    sink = io.BytesIO()
    with pa.ipc.new_stream(sink, answer.table.schema) as writer:
        writer.write_table(answer.table)
    return sink.getvalue()


def as_json(answer: WordedAnswer) -> bytes:
    table = answer.table
    columns = []
    for column in table.columns:
        values = column.to_pylist()
        columns.append(_for_json(values) if pa.types.is_floating(column.type) else values)
    rows = [dict(zip(table.column_names, row, strict=True)) for row in zip(*columns, strict=True)]
    method = {name: _for_json(value) for name, value in answer.method.items()}
    whole = {"headline": answer.headline, "rows": rows, "method": method, "notes": list(answer.notes)}
    return msgspec.json.encode(whole, enc_hook=lambda numpy_scalar: _for_json(numpy_scalar.item())) + b"\n"


def _for_json(value: Any) -> Any:
    """JSON has no infinity, so that becomes text."""
    if isinstance(value, list):
        return [_for_json(item) for item in value]
    return str(value) if isinstance(value, float) and math.isinf(value) else value


def as_csv(answer: WordedAnswer) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def safe(texts: list[Any]) -> list[Any]:
        return [f"'{text}" if text and text.startswith(_FORMULA) else text for text in texts]

    table = answer.table
    columns = [safe(c.to_pylist()) if pa.types.is_string(c.type) else c.to_pylist() for c in table.columns]
    sink = io.StringIO()
    writer = csv.writer(sink, lineterminator="\n")
    writer.writerow(safe(table.column_names))
    writer.writerows(zip(*columns, strict=True))
    return sink.getvalue()


class Column(NamedTuple):
    name: str
    cells: list[str]
    numeric: bool


def shown(answer: WordedAnswer, rows: int | None = None, *, every: bool = False) -> list[Column]:
    """Return the columns that matter, or every one, with their values as people read them."""
    table = answer.table.slice(0, rows)
    return [
        Column(printable(name), _cells(name, table[name]), not pa.types.is_string(table[name].type))
        for name in (table.column_names if every else answer.columns or table.column_names)
    ]


def as_text(answer: WordedAnswer, rows: int | None = None) -> str:
    lines = [printable(answer.headline), *(f"  {printable(line)}" for line in description(answer)), ""]
    columns = shown(answer, rows)
    query = answer.method.get("query")
    if len(answer.table) == 1 and "log" in answer.table.column_names:
        lines += _one_run(answer, columns)
    elif query == "audit":
        for check, finding, advice in zip(*(column.cells for column in columns), strict=True):
            lines += [f"{check}: {finding}", f"  → {advice}"]
    elif len(answer.table):
        if query != "sql":
            columns = [_with_short_ids(column) for column in columns]
        lines += ["  ".join(row).rstrip() for row in zip(*map(_aligned, columns), strict=True)]
    lines += _more(answer, rows)
    if answer.notes:
        lines += ["", *(f"note: {printable(note)}" for note in answer.notes)]
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).rstrip() + "\n"


def _one_run(answer: WordedAnswer, columns: list[Column]) -> list[str]:
    """Give each field that has a value a line of its own. The log and the solution keep their line breaks."""
    (row,) = answer.table.to_pylist()
    lines = []
    for name, (cell,), _ in columns:
        if not cell:
            continue
        parts = map(printable, row[name].splitlines()) if name in ("log", "solution") else [cell]
        label = name
        for part in parts:
            lines.append(f"{label:<19} {part}")
            label = ""
    return lines


def _with_short_ids(column: Column) -> Column:
    if column.name != "run":
        return column
    return column._replace(cells=[cell[:8] for cell in column.cells])


def _aligned(column: Column) -> list[str]:
    """Pad a column's name and cells to one width on a terminal."""
    texts = [column.name, *column.cells]
    widths = [_width(text) for text in texts]
    room = max(widths)
    pad = str.rjust if column.numeric else str.ljust
    return [pad(text, room - width + len(text)) for text, width in zip(texts, widths, strict=True)]


def as_markdown(answer: WordedAnswer) -> str:
    columns = shown(answer, every=True)
    rows = [
        [markdown_text(column.name) for column in columns],
        ["---:" if column.numeric else "---" for column in columns],
        *zip(*(cells if numeric else map(markdown_text, cells) for _, cells, numeric in columns), strict=True),
    ]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def markdown_text(text: str) -> str:
    """Escape what Markdown would interpret. An underscore inside a word is harmless."""
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def as_html(answer: WordedAnswer, rows: int | None = None) -> str:
    columns = shown(answer, rows)
    head = "".join(f"<th>{html.escape(column.name)}</th>" for column in columns)
    cells = zip(*(column.cells for column in columns), strict=True)
    body = "".join(f"<tr>{''.join(f'<td>{html.escape(cell)}</td>' for cell in row)}</tr>" for row in cells)
    above = "".join(f"<br>{html.escape(line)}" for line in description(answer))
    below = "".join(f"<p><small>{html.escape(note)}</small></p>" for note in (*_more(answer, rows), *answer.notes))
    return f"<p><b>{html.escape(answer.headline)}</b>{above}</p><table><tr>{head}</tr>{body}</table>{below}"


def description(answer: WordedAnswer) -> list[str]:
    return str(answer.method.get("description", "")).splitlines()


def _cells(name: str, column: pa.ChunkedArray) -> list[str]:
    def cell(value: Any) -> str:
        match value:
            case None:
                return ""
            case bool():
                return "yes" if value else "no"
            case float() if name in _VERBATIM or math.isinf(value):
                return repr(value).removesuffix(".0")
            case float() if name == "p" or name.startswith("p_"):
                return p_value(value)
            case float():
                digits = 7 if name == "reference" else 5
                return number(value, digits).replace(",", "")
        return printable(str(value))

    return [cell(value) for value in column.to_pylist()]


def _more(answer: WordedAnswer, rows: int | None) -> list[str]:
    return [f"… and {len(answer.table) - rows:,} more rows"] if rows and len(answer.table) > rows else []


def _width(text: str) -> int:
    """Count the cells that the text takes on a terminal."""
    if text.isascii():
        return len(text)
    spacing = [character for character in text if not unicodedata.combining(character)]
    wide = [character for character in spacing if unicodedata.east_asian_width(character) in ("W", "F")]
    return len(spacing) + len(wide)
