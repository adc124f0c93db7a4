"""Makes a `Table` of a file or a data frame."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from incumbent_adapters.files import check_fits_in_memory, read_text, room_to_unpack
from incumbent_adapters.tabular.delimited import parse_delimited
from incumbent_adapters.tabular.sizes import check_size
from incumbent_adapters.tabular.table import Table
from incumbent_proto.errors import InputError

_BYTES_FOR_A_NUMBER = 8


def read_table(path: Path, known_names: Iterable[str] = ()) -> Table:
    """Read CSV, TSV or Parquet. Names that the columns are likely to have help to find the header."""
    if path.suffix.lower() in (".parquet", ".pq"):
        return from_frame(_read_parquet(path))
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise InputError("save the sheet as CSV first")
    return parse_delimited(read_text(path), known_names)


def from_frame(frame: Any) -> Table:
    """Convert a pandas or polars data frame, an Arrow table, a dict of columns or a list of rows."""
    import pyarrow as pa

    try:
        columns = _columns_of(frame)
    except (TypeError, ValueError, pa.ArrowException) as error:
        raise InputError(f"that is not a table: {error}") from None
    lengths = set(map(len, columns.values()))
    if len(lengths) != 1:
        raise InputError("a table needs columns, all of one length")
    cleaned = {str(name).strip(): list(map(_clean, cells)) for name, cells in columns.items()}
    return Table(cleaned, lines=range(1, lengths.pop() + 1))


def _columns_of(frame: Any) -> dict[Any, list[Any]]:
    import pyarrow as pa

    if hasattr(frame, "reset_index"):  # An index of pandas is a column, unless it only numbers the rows.
        index_is_data = any(frame.index.names) or frame.index.inferred_type != "integer"
        frame = frame.reset_index(drop=not index_is_data)
    if hasattr(frame, "iloc") or isinstance(frame, Mapping):
        return {name: cells.tolist() if hasattr(cells, "tolist") else list(cells) for name, cells in frame.items()}
    table = pa.Table.from_pylist(frame) if isinstance(frame, list) else pa.table(frame)
    return dict(table.to_pydict())


def _clean(cell: Any) -> Any:
    if isinstance(cell, str):
        return cell.strip() or None
    is_missing = type(cell).__name__ in ("NAType", "NaTType") or (isinstance(cell, float) and math.isnan(cell))
    return None if is_missing else cell


def _read_parquet(path: Path) -> Any:
    """Parquet can pack millions of equal rows into a few bytes, so sizes are checked before anything is unpacked."""
    import pyarrow as pa
    from pyarrow import compute, parquet

    with path.open("rb") as file:  # Arrow takes only paths that are UTF-8.
        metadata = parquet.read_metadata(file)
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        chunks = [group.column(place) for group in groups for place in range(metadata.num_columns)]
        cells = sum(chunk.num_values for chunk in chunks)
        check_size(metadata.num_rows, cells)
        unpacked = max(_BYTES_FOR_A_NUMBER * cells, sum(chunk.total_uncompressed_size for chunk in chunks))
        if unpacked > room_to_unpack(path):
            raise InputError("it unpacks to hundreds of times its size; if you trust it, save it as CSV")
        table = parquet.ParquetFile(file, read_dictionary=metadata.schema.names).read()
    coded = [chunk for column in table.columns for chunk in column.chunks if pa.types.is_dictionary(chunk.type)]
    lengths = (compute.binary_length(chunk.dictionary).take(chunk.indices) for chunk in coded)
    check_fits_in_memory(sum(compute.sum(each).as_py() or 0 for each in lengths), "its texts")
    return table
