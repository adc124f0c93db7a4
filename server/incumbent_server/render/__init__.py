"""Answers as bytes, in every format."""

from collections.abc import Callable

import pyarrow as pa

from incumbent_proto import pb
from incumbent_proto.errors import InputError
from incumbent_proto.messages import from_scalars, to_scalars
from incumbent_server.analysis.answer import Answer
from incumbent_server.render import tables

_FORMATS: dict[int, Callable[[Answer], bytes | str]] = {
    pb.FORMAT_UNSPECIFIED: tables.as_json,
    pb.FORMAT_ARROW: tables.as_arrow,
    pb.FORMAT_JSON: tables.as_json,
    pb.FORMAT_CSV: tables.as_csv,
    pb.FORMAT_MARKDOWN: tables.as_markdown,
    pb.FORMAT_TEXT: tables.as_text,
}
_PREVIEW_ROWS = 60


def answer(answer: Answer, format: int) -> tuple[pb.Head, bytes]:
    if format not in _FORMATS:
        raise InputError(f"this server has no format number {format}")
    head = pb.Head(
        headline=answer.headline, method=to_scalars(answer.method), notes=answer.notes, columns=answer.columns
    )
    if format == pb.FORMAT_ARROW:
        head.text, head.html = tables.as_text(answer, _PREVIEW_ROWS).rstrip(), tables.as_html(answer, _PREVIEW_ROWS)
    data = _FORMATS[format](answer)
    return head, data.encode() if isinstance(data, str) else data


def again(request: pb.RenderRequest) -> tuple[pb.Head, bytes]:
    head = request.head
    try:
        table = pa.ipc.open_stream(request.arrow).read_all()
        table.validate(full=True)
        table.select(list(head.columns))
    except (pa.ArrowException, OSError, KeyError) as error:
        raise InputError(f"that is not the Arrow data of an answer: {error}") from None
    return answer(
        Answer(head.headline, table, from_scalars(head.method), head.notes, list(head.columns)), request.format
    )
