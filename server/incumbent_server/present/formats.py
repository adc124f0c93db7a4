"""Answers as bytes, in every format."""

import json
from collections.abc import Callable
from functools import partial

import pyarrow as pa

from incumbent_proto import pb
from incumbent_proto.errors import InputError
from incumbent_proto.messages import from_scalars, to_scalars
from incumbent_proto.text import printable
from incumbent_server.present import latex, pages, tables
from incumbent_server.present.answer import WordedAnswer
from incumbent_server.present.charts import catalogue as charts

_FORMATS: dict[int, Callable[[WordedAnswer], bytes | str]] = {
    pb.FORMAT_UNSPECIFIED: tables.as_json,
    pb.FORMAT_ARROW: tables.as_arrow,
    pb.FORMAT_JSON: tables.as_json,
    pb.FORMAT_CSV: tables.as_csv,
    pb.FORMAT_MARKDOWN: tables.as_markdown,
    pb.FORMAT_TEXT: tables.as_text,
    pb.FORMAT_LATEX: latex.as_latex,
    pb.FORMAT_VEGA_LITE: lambda answer: json.dumps(charts.chart(answer)),
    pb.FORMAT_SVG: partial(charts.picture, "svg"),
    pb.FORMAT_PDF: partial(charts.picture, "pdf"),
    pb.FORMAT_PNG: partial(charts.picture, "png", scale=2),
    pb.FORMAT_HTML: pages.as_page,
}
_PREVIEW_ROWS = 60


def answer(answer: WordedAnswer, format: int) -> tuple[pb.Head, bytes]:
    if format not in _FORMATS:
        raise InputError(f"this server has no format number {format}")
    head = pb.Head(
        headline=printable(answer.headline),
        method=to_scalars(answer.method),
        notes=map(printable, answer.notes),
        columns=answer.columns,
    )
    if format == pb.FORMAT_ARROW:
        head.palette.extend(answer.palette)
        head.text, head.html = tables.as_text(answer, _PREVIEW_ROWS).rstrip(), tables.as_html(answer, _PREVIEW_ROWS)
    data = _FORMATS[format](answer)
    return head, data.encode() if isinstance(data, str) else data


def again(request: pb.RenderRequest) -> tuple[pb.Head, bytes]:
    head = request.head
    try:
        table = pa.ipc.open_stream(request.arrow).read_all()
        table.validate(full=True)
        table.select(list(head.columns))
        given = WordedAnswer(
            head.headline, table, from_scalars(head.method), head.notes, list(head.columns), head.palette
        )
        return answer(given, request.format)
    except InputError:
        raise
    except (pa.ArrowException, OSError, LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"that is not an answer as the server gave it: {error!r:.200}") from None
