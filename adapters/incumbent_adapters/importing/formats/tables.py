"""Reads tables as people save them: any usual separator, a title above the header, blank rows, padded cells."""

import csv
import io
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from incumbent_adapters.files import need_memory, read_text, room_to_unpack
from incumbent_proto import limits
from incumbent_proto.errors import InputError
from incumbent_proto.messages import to_float

_SEPARATORS = ",;\t|"
_HEAD_LINES = 60
_NUMBER_BYTES = 8
_CELL_BYTES, _ROW_BYTES = 100, 400
"""The least memory that importing takes."""
MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—", "?")
_GROUPING = re.compile(r"[ '’\u00a0\u202f\u2009](?=\d{3})")
_NUMBERS = {
    mark: re.compile(rf"[-+]?([1-9]\d{{0,2}}(\{other}\d{{3}})+|\d*)(\{mark}\d*)?(e[-+]?\d+)?|[-+]?inf(inity)?")
    for mark, other in (".,", ",.")
}


@dataclass
class Table:
    columns: dict[str, list[Any]]
    """Cells from text are text, and an empty one is None."""
    lines: Sequence[int]
    """Where each row stands, for messages."""
    separator: str = ","
    decimal: str | None = None

    def find(self, synonyms: Iterable[str]) -> str | None:
        """The column with the first of these names that any has, in any letter case and spacing."""
        for synonym in synonyms:
            if len(found := [name for name in self.columns if key(name) == key(synonym)]) > 1 and synonym not in found:
                raise InputError(f"the columns {found[0]!r} and {found[1]!r} could both be meant by {synonym!r}")
            if found:
                return synonym if synonym in found else found[0]
        return None

    def only(self, rows: Sequence[int]) -> "Table":
        columns = {name: [cells[row] for row in rows] for name, cells in self.columns.items()}
        return Table(columns, [self.lines[row] for row in rows], self.separator, self.decimal)

    def numbers(self, names: Sequence[str]) -> list[list[float | None]]:
        """Columns as numbers. Their cells together show whether the decimal mark is a point or a comma."""
        texts = {cell for name in names for cell in self.columns[name] if isinstance(cell, str)}
        mark = self.decimal or self._decimal_mark(texts, names)
        read = {text: number(text, mark) for text in texts}
        for text, value in read.items():
            if value is None and text.lower() not in MISSING:
                raise InputError(f"{self.place(names, lambda cell, text=text: cell == text)}, which is not a number")  # type: ignore[misc]
        return [
            [read[cell] if isinstance(cell, str) else _plain(cell) for cell in self.columns[name]] for name in names
        ]

    def features(self, name: str) -> list[Any]:
        """A column as numbers if all its cells are, and otherwise as it is."""
        cells = self.columns[name]
        if any(isinstance(cell, bool) or (isinstance(cell, str) and re.match(r"0\d", cell)) for cell in cells):
            return cells
        try:
            (values,) = self.numbers([name])
        except AmbiguousError:
            raise
        except (InputError, TypeError):
            return cells
        whole = all(value is None or (value.is_integer() and abs(value) < 2**53) for value in values)
        return [int(value) if whole and value is not None else value for value in values]

    def place(self, names: Sequence[str], test: Callable[[Any], bool]) -> str:
        """Like "line 7 has 'x' under 'cost'", for the first cell that passes the test."""
        row, name = min((row, name) for name in names for row, cell in enumerate(self.columns[name]) if test(cell))
        return f"line {self.lines[row]} has {self.columns[name][row]!r:.60} under {name!r}"

    def _decimal_mark(self, texts: set[str], names: Sequence[str]) -> str:
        if self.separator != ";" and not any("," in text for text in texts):
            return "."
        readings = {text: (number(text, "."), number(text, ",")) for text in texts}
        point = {text for text, (dot, comma) in readings.items() if dot is not None and comma is None}
        commas = {text for text, (dot, comma) in readings.items() if comma is not None and dot is None}
        if point and commas:
            first, second = (self.place(names, cells.__contains__) for cells in (point, commas))
            raise AmbiguousError(f"{first} but {second}; use one decimal mark throughout")
        unclear = {text for text, (dot, comma) in readings.items() if dot != comma}
        if unclear and not (point or commas) and (self.separator != ";" or any("." in text for text in unclear)):
            raise AmbiguousError(
                f"{self.place(names, unclear.__contains__)}, which may or may not be in the thousands; "
                "save numbers without thousands separators, or import with --decimal point or comma"
            )
        return "." if point else ","


class AmbiguousError(InputError):
    """Numbers that could be read in two ways."""


def key(name: str) -> str:
    """A column's name, without what people vary."""
    return re.sub(r"[\W_]+", "", name).lower()


def from_frame(frame: Any) -> Table:
    """From a pandas or polars data frame, an Arrow table, or a dict of columns."""
    import pyarrow as pa

    try:
        if hasattr(frame, "reset_index"):
            named = any(frame.index.names) or frame.index.inferred_type != "integer"
            frame = frame.reset_index(drop=not named)
        if hasattr(frame, "iloc") or isinstance(frame, Mapping):
            cells = {
                name: column.tolist() if hasattr(column, "tolist") else list(column) for name, column in frame.items()
            }
        else:
            cells = (pa.Table.from_pylist(frame) if isinstance(frame, list) else pa.table(frame)).to_pydict()
    except (TypeError, ValueError, pa.ArrowException) as error:
        raise InputError(f"that is not a table: {error}") from None
    if len(sizes := set(map(len, cells.values()))) != 1:
        raise InputError("a table needs columns, all of one length")
    return Table(
        {str(name).strip(): list(map(_cell, column)) for name, column in cells.items()}, range(1, sizes.pop() + 1)
    )


def read(path: Path, known: Iterable[str] = ()) -> Table:
    """From CSV, TSV or Parquet. `known` column names help to find the header."""
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    if path.suffix.lower() in (".parquet", ".pq"):
        return from_frame(_read_parquet(path))
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise InputError("save the sheet as CSV first")
    text = read_text(path)
    separator, start, names = _header(text, {key(name) for name in known})
    _check_size(text.count("\n"), text.count("\n") * len(names))
    skipped: set[int] = set()
    ragged: list[Any] = []

    def irregular(row: Any) -> str:
        skipped.add(row.number)
        if row.text.strip(f'{separator} \t"') and not row.text.lstrip().startswith("#"):
            ragged.append(row)
        return "skip"

    body = text.split("\n", start)[start:] or [""]
    labels = [str(index) for index in range(len(names))]
    # Arrow takes a quote only straight after the separator.
    padded = (
        re.sub(rf'(^|{re.escape(separator)}) +"', r'\1"', body[0], flags=re.MULTILINE) if ' "' in body[0] else body[0]
    )
    cells = arrow_csv.read_csv(
        io.BytesIO(f"{padded}\n".encode()),
        arrow_csv.ReadOptions(column_names=labels, use_threads=False, block_size=1 << 24),
        arrow_csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=irregular
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(labels, pa.string())),
    )
    if ragged:
        row = ragged[0]
        raise InputError(
            f"line {start + row.number} has {row.actual_columns} cells, but the header has {len(names)}: "
            f"{row.text!r:.80}"
        )
    lines = [start + count for count in range(1, len(cells) + len(skipped) + 1) if count not in skipped]
    columns: dict[str, list[Any]] = {}
    for index, (name, column) in enumerate(zip(names, cells.columns, strict=True)):
        values = [cell.strip() or None for cell in column.to_pylist()]
        if name in columns and name:
            raise InputError(f"line {start} names the column {name!r} twice")
        if name or any(values):
            columns[name if name or not index else f"column {index + 1}"] = values
    heading = tuple(name or None for name in columns)
    rows = [row for row, values in enumerate(zip(*columns.values(), strict=True)) if any(values) and values != heading]
    return Table(columns, lines, separator).only(rows)


def _read_parquet(path: Path) -> Any:
    """Parquet can pack millions of equal rows into a few bytes, so sizes are checked before anything is unpacked."""
    import pyarrow as pa
    from pyarrow import compute, parquet

    with path.open("rb") as file:  # Arrow takes only paths that are UTF-8.
        about = parquet.read_metadata(file)
        groups = map(about.row_group, range(about.num_row_groups))
        chunks = [group.column(place) for group in groups for place in range(about.num_columns)]
        cells = sum(chunk.num_values for chunk in chunks)
        _check_size(about.num_rows, cells)
        if max(_NUMBER_BYTES * cells, sum(chunk.total_uncompressed_size for chunk in chunks)) > room_to_unpack(path):
            raise InputError("it unpacks to hundreds of times its size; if you trust it, save it as CSV")
        table = parquet.ParquetFile(file, read_dictionary=about.schema.names).read()
    coded = [chunk for column in table.columns for chunk in column.chunks if pa.types.is_dictionary(chunk.type)]
    lengths = (compute.binary_length(chunk.dictionary).take(chunk.indices) for chunk in coded)
    need_memory(sum(compute.sum(each).as_py() or 0 for each in lengths), "its texts")
    return table


def _check_size(rows: int, cells: int) -> None:
    if rows > limits.ROWS:
        raise InputError(f"it has {rows:,} rows, and a table is limited to {limits.ROWS:,}; import it in parts")
    need_memory(rows * _ROW_BYTES + cells * _CELL_BYTES, f"its {rows:,} rows")


def _header(text: str, known: set[str]) -> tuple[str, int, list[str]]:
    """The separator, the header's line and its names: the first line that names known columns, or is filled out."""
    head = [line[0].rstrip("\n") for line in islice(re.finditer(r".+\n?|\n", text), _HEAD_LINES)]
    candidates = []
    for separator in _SEPARATORS:
        try:
            rows = [
                [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
                for line in head
            ]
        except csv.Error as error:
            raise InputError(f"that is not a table: {error}") from None
        widths = [len(row) for row in rows if any(row)]
        if not widths:
            continue
        width = max(set(widths), key=lambda size: (widths.count(size), size))
        filled = max(sum(map(bool, row)) for row in rows if len(row) == width)
        for line, row in enumerate(rows, 1):
            hits, named = sum(key(cell) in known for cell in row), sum(map(bool, row))
            if any(row) and (hits > 1 or (len(row) == width and named >= min(filled, max(2, filled - 1)))):
                candidates.append(
                    ((hits, len(row) > 1, -line, widths.count(len(row)), separator != ","), separator, line, row)
                )
                if hits or not known:
                    break
    if not candidates:
        raise InputError("the table is empty")
    _, separator, line, names = max(candidates)
    return separator, line, names


def number(text: str, mark: str) -> float | None:
    if mark == "." and "_" not in text:
        try:
            return _plain(float(text))
        except ValueError:
            pass
    text = _GROUPING.sub("", text).lower().replace("−", "-").replace("∞", "inf")
    if not _NUMBERS[mark].fullmatch(text):
        return None
    try:
        return float(text.replace("," if mark == "." else ".", "").replace(",", "."))
    except ValueError:
        return None


def _plain(value: Any) -> float | None:
    return None if value is None or math.isnan(value := to_float(value)) else value


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return value.strip() or None
    missing = type(value).__name__ in ("NAType", "NaTType") or (isinstance(value, float) and math.isnan(value))
    return None if missing else value
