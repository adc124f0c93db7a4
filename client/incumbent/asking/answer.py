"""What every query returns."""

import io
from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

from google.protobuf.message import Message

from incumbent.asking.chart import Chart
from incumbent.connection.channel import Channel
from incumbent_proto import pb, scratch
from incumbent_proto.errors import InputError, suggest
from incumbent_proto.messages import from_scalars

FORMATS: dict[str, Any] = {name.removeprefix("FORMAT_").lower(): number for name, number in pb.Format.items() if number}
FORMATS_BY_SUFFIX = {f".{name}": name for name in FORMATS} | {
    ".md": "markdown",
    ".txt": "text",
    ".tex": "latex",
    ".vl": "vega_lite",
}


def _join_parts(parts: Iterator[pb.Answer]) -> list[Any]:
    """An answer's head and its bytes. The parts are not kept, since a large answer would then be in memory twice."""
    first = next(parts)
    data = io.BytesIO()
    data.writelines(part.data for part in chain([first], parts))
    return [first.head, data.getvalue()]


class Answer:
    """A table, with a headline that says what it means, the method behind it, and notes on what was left out."""

    def __init__(self, channel: Channel, method: str, request: Message) -> None:
        self._channel = channel
        self._head, data = channel.call(method, request, gather=_join_parts)
        self.data: bytes = data
        """The answer as the server sent it."""
        self.headline: str = self._head.headline
        self.method: dict[str, Any] = from_scalars(self._head.method)
        self.notes: list[str] = list(self._head.notes)

    @cached_property
    def table(self) -> Any:
        """A `pyarrow.Table`."""
        import pyarrow as pa

        return pa.ipc.open_stream(self.data).read_all()

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = self.table.to_pylist()
        return rows

    def to_pandas(self) -> Any:
        return self.table.to_pandas()

    def to_polars(self) -> Any:
        import polars

        return polars.from_arrow(self.table)

    def to_json(self) -> str:
        return self.render("json").decode()

    def to_csv(self) -> str:
        return self.render("csv").decode()

    def to_markdown(self) -> str:
        return self.render("markdown").decode()

    def to_latex(self) -> str:
        return self.render("latex").decode()

    def render(self, format: str) -> bytes:
        """This very answer in another format, whatever has been recorded since."""
        if format not in FORMATS:
            raise InputError(f"there is no format {format!r}; {suggest(format, FORMATS)}")
        request = pb.RenderRequest(head=self._head, format=FORMATS[format], arrow=self.data)
        return Answer(self._channel, "Render", request).data

    def save(self, path: str | PathLike[str]) -> None:
        """Write it in the format that the file's extension names."""
        suffix = Path(path).suffix.lower()
        if suffix not in FORMATS_BY_SUFFIX:
            raise InputError(
                f"cannot tell a format from {Path(path).name!r}; end it with .pdf, .svg, .png, .html, .csv, "
                ".json, .md or .tex"
            )
        with scratch.draft_of(Path(path)) as draft:
            draft.write_bytes(self.render(FORMATS_BY_SUFFIX[suffix]))

    @cached_property
    def chart(self) -> Chart:
        return Chart(self.render)

    def __repr__(self) -> str:
        return self._head.text or self.headline

    def _repr_html_(self) -> str | None:
        return self._head.html or None
