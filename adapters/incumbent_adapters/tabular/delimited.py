"""Reads CSV as people save it: any usual separator, a title above the header, blank rows, padded cells."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from incumbent_adapters.tabular.sizes import check_size
from incumbent_adapters.tabular.table import Table, plain_name
from incumbent_proto.errors import InputError

_SEPARATORS = ",;\t|"
_LINES_SEARCHED_FOR_A_HEADER = 60


class _Header(NamedTuple):
    separator: str
    line: int
    names: list[str]


class _Likelihood(NamedTuple):
    """How much a line looks like the header. An earlier field outweighs all later ones."""

    known_names: int
    has_several_cells: bool
    earliness: int
    rows_as_wide: int
    has_rare_separator: bool


def parse_delimited(text: str, known_names: Iterable[str]) -> Table:
    header = _find_header(text, {plain_name(name) for name in known_names})
    line_count = text.count("\n")
    check_size(line_count, line_count * len(header.names))
    cells, lines = _parse_body(text, header)
    columns: dict[str, list[Any]] = {}
    for index, (name, column) in enumerate(zip(header.names, cells.columns, strict=True)):
        values = [cell.strip() or None for cell in column.to_pylist()]
        if name and name in columns:
            raise InputError(f"line {header.line} names the column {name!r} twice")
        if name:
            columns[name] = values
        elif any(values):
            columns[f"column {index + 1}" if index else ""] = values
    repeated_header = tuple(name or None for name in columns)
    rows = enumerate(zip(*columns.values(), strict=True))
    kept = [row for row, values in rows if any(values) and values != repeated_header]
    return Table(columns, lines, header.separator).only(kept)


def _parse_body(text: str, header: _Header) -> tuple[Any, list[int]]:
    """Return the rows below the header as an Arrow table of text, and the line of each."""
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    skipped: set[int] = set()
    ragged: list[Any] = []

    def skip_irregular(row: Any) -> str:
        skipped.add(row.number)
        if row.text.strip(f'{header.separator} \t"') and not row.text.lstrip().startswith("#"):
            ragged.append(row)
        return "skip"

    body = "".join(text.split("\n", header.line)[header.line :])
    if ' "' in body:  # Arrow takes a quote only straight after the separator.
        body = re.sub(rf'(^|{re.escape(header.separator)}) +"', r'\1"', body, flags=re.MULTILINE)
    labels = [str(index) for index in range(len(header.names))]
    cells = arrow_csv.read_csv(
        io.BytesIO(f"{body}\n".encode()),
        arrow_csv.ReadOptions(column_names=labels, use_threads=False, block_size=1 << 24),
        arrow_csv.ParseOptions(
            delimiter=header.separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=skip_irregular,
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(labels, pa.string())),
    )
    if ragged:
        row = ragged[0]
        raise InputError(
            f"line {header.line + row.number} has {row.actual_columns} cells, but the header has {len(labels)}: "
            f"{row.text!r:.80}"
        )
    numbers = range(1, len(cells) + len(skipped) + 1)
    return cells, [header.line + number for number in numbers if number not in skipped]


def _find_header(text: str, known: set[str]) -> _Header:
    head = [line[0].rstrip("\n") for line in islice(re.finditer(r".+\n?|\n", text), _LINES_SEARCHED_FOR_A_HEADER)]
    candidates = [candidate for separator in _SEPARATORS for candidate in _candidates(head, separator, known)]
    if not candidates:
        raise InputError("the table is empty")
    _, header = max(candidates)
    return header


def _candidates(head: list[str], separator: str, known: set[str]) -> Iterator[tuple[_Likelihood, _Header]]:
    """Yield the lines that name known columns or are filled out like the table, up to the first that names one."""
    rows = [_split(line, separator) for line in head]
    widths = [len(row) for row in rows if any(row)]
    if not widths:
        return
    usual_width = max(set(widths), key=lambda width: (widths.count(width), width))
    most_filled = max(_filled_cells(row) for row in rows if len(row) == usual_width)
    enough_filled = min(most_filled, max(2, most_filled - 1))  # The corner above the rows' names may be empty.
    for line, row in enumerate(rows, 1):
        known_names = sum(plain_name(cell) in known for cell in row)
        is_filled_out = len(row) == usual_width and _filled_cells(row) >= enough_filled
        if any(row) and (known_names > 1 or is_filled_out):
            likelihood = _Likelihood(
                known_names=known_names,
                has_several_cells=len(row) > 1,
                earliness=-line,
                rows_as_wide=widths.count(len(row)),
                has_rare_separator=separator != ",",
            )
            yield likelihood, _Header(separator, line, row)
            if known_names or not known:
                return


def _split(line: str, separator: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
    except csv.Error as error:
        raise InputError(f"that is not a table: {error}") from None


def _filled_cells(row: list[str]) -> int:
    return sum(1 for cell in row if cell)
