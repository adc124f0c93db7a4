"""Builds the Arrow tables of results."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa


def table_of_columns(columns: Mapping[str, Any]) -> pa.Table:
    """NaN becomes a missing value."""
    return pa.table({name: _column(values) for name, values in columns.items()})


def table_of_rows(rows: Sequence[Mapping[str, Any]]) -> pa.Table:
    """A key that some rows lack is a missing value there."""
    names = dict.fromkeys(name for row in rows for name in row)
    return table_of_columns({name: [row.get(name) for row in rows] for name in names})


def _column(values: Any) -> Any:
    return values if isinstance(values, pa.ChunkedArray) else pa.array(values, from_pandas=True)
